//! Learns a site's public address from the origin itself, and never from a visitor.

use super::fetch::{Answer, Fetcher, Wanted};
use super::inspect::canonical_url;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;

const MAX_MOVES: usize = 3;

/// The address that the front page's redirect or canonical link names, if the origin serves the
/// site under it. Otherwise the origin's own.
pub async fn public_url(fetcher: &mut Fetcher) -> Result<SiteUrl, String> {
    let mut candidate = fetcher.origin.primary().url.clone();
    let mut best = candidate.clone();
    let root = Page::parse(candidate.prefix()).ok_or("the origin's path is too long")?;
    for _ in 0..=MAX_MOVES {
        let named =
            match fetcher.follow(&fetcher.scope(candidate.clone()), root.clone(), Wanted::Html).await? {
                Answer::Found { headers, body } => {
                    best = candidate.clone();
                    body.and_then(|body| canonical_url(&body, &headers))
                }
                Answer::Redirect(target) => target,
                Answer::Refused(_) => None,
            };
        match named.and_then(|url| candidate.moved_to(&url)).filter(|moved| *moved != candidate) {
            Some(moved) => candidate = moved,
            None => break,
        }
    }
    Ok(best)
}
