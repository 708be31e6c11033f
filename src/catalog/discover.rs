//! Learns a site's public address from the origin itself, and never from a visitor.

use super::fetch::{Answer, FetchError, Fetcher, Wanted};
use super::reading::canonical_url;
use super::scope::Scope;
use crate::identity::hosts::SiteHosts;
use crate::identity::site_url::SiteUrl;

const MAX_MOVES: usize = 3;

/// The address that the front page's redirect or canonical link names, if the origin serves the
/// site under it. Otherwise the origin's own.
pub async fn public_url(fetcher: &mut Fetcher) -> Result<SiteUrl, FetchError> {
    let origin = fetcher.origin.primary().url.clone();
    let mut best = origin.clone();
    let mut candidate = Scope { site: origin.clone(), hosts: SiteHosts::default(), origin };
    for _ in 0..=MAX_MOVES {
        let named = match fetcher.follow(&candidate, candidate.site.front_page(), Wanted::Html, None).await? {
            Answer::Found { headers, body } => {
                best = candidate.site.clone();
                body.and_then(|body| canonical_url(&body, &headers))
            }
            Answer::Redirect(target) => target,
            Answer::Refused(_) | Answer::Unchanged(_) => None,
        };
        match named.and_then(|url| candidate.site.moved_to(&url)) {
            Some(moved) if moved != candidate.site => candidate.site = moved,
            _ => break,
        }
    }
    Ok(best)
}
