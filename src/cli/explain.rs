//! `awars explain`.

use std::io::Write;

use anyhow::{Context, Result};
use clap::Args;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use super::serve::Where;
use super::{Files, block_on, stdout};
use crate::augment::Settings;
use crate::catalog::{NotListed, Progress};
use crate::identity::hosts::is_nameless;
use crate::identity::page::{Page, split_absolute};
use crate::message::fields::{is_html, value};
use crate::model::Share;
use crate::recommend::LinkQuery;
use crate::serve::rehearse;
use crate::visits::live::VisitSoFar;

#[derive(Args)]
pub struct Explain {
    /// A page's path, or its whole address
    url: String,
    #[command(flatten)]
    site: Where,
    /// A header to send, such as "Cookie: session=1"
    #[arg(long, short = 'H', value_name = "HEADER")]
    header: Vec<String>,
    /// The request's method. The request really is sent to the origin
    #[arg(long, default_value = "GET")]
    method: Method,
}

impl Explain {
    pub fn run(self, files: &Files) -> Result<()> {
        let (authority, target) = split_absolute(self.url.as_bytes()).unwrap_or((b"", self.url.as_bytes()));
        let (authority, target) =
            (str::from_utf8(authority)?, str::from_utf8(target)?.split('#').next().unwrap_or_default());
        anyhow::ensure!(
            target.starts_with('/'),
            "`{}` is not a path like /docs/, or an address that starts with http:// or https://",
            self.url.escape_debug()
        );
        let all = self.site.apply(files.config()?);
        let mut config = all.select(Some(authority)).or_else(|_| all.select(files.site.as_deref()))?;
        // The answer is for the visitors who are not held out, if there are any.
        if config.holdout != Share::percent(100) {
            config.holdout = Share::percent(0);
        }

        let mut headers = HeaderMap::new();
        let browser = [
            (USER_AGENT, "Mozilla/5.0 (awars explain)"),
            (ACCEPT, "text/html"),
            (ACCEPT_ENCODING, "gzip, br, zstd"),
        ];
        headers.extend(browser.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // The proxy's own address says nothing about the site's name.
        if !is_nameless(authority) {
            headers.insert(HOST, authority.parse()?);
        }
        for header in &self.header {
            let (name, value) =
                header.split_once(':').with_context(|| format!("{header:?} is not like \"Name: value\""))?;
            headers.insert(name.parse::<HeaderName>()?, value.trim().parse()?);
        }
        let found = block_on(rehearse(&config, self.method, target, headers))??;
        let (recommender, page, mut out) = (&found.recommender, Page::parse(target), stdout());
        let catalog = &recommender.catalog;

        let field = |name| value(&found.headers, name).escape_ascii().to_string();
        let target =
            if found.status.is_redirection() { format!(", to {}", field(LOCATION)) } else { String::new() };
        writeln!(
            out,
            "{} answers {}{target}.",
            page.as_ref().map_or("The page", Page::as_str),
            found.status
        )?;
        match (found.outcome, &page) {
            (Some(Err(reason)), _) => writeln!(
                out,
                "Panel: no, because {reason} ({}).\n  {}",
                <&str>::from(reason),
                reason.remedy()
            )?,
            (Some(Ok(())), Some(page)) => {
                writeln!(out, "Panel: yes. On the first page of a visit, it links to:")?;
                let (settings, visit) = (Settings::new(&config)?, VisitSoFar::default());
                let link_query =
                    LinkQuery { page: page.key(), visit: &visit, language: None, settings: &settings.links };
                for link in recommender.links(link_query) {
                    let listing = &catalog.listing(link);
                    writeln!(
                        out,
                        "  {} ({}): {}",
                        listing.text,
                        listing.page,
                        recommender.evidence(link_query, link)
                    )?;
                }
            }
            _ if !found.status.is_success() => {
                writeln!(out, "Panel: no, because only an answer of 200 gets one.")?
            }
            _ => writeln!(
                out,
                "Panel: no, because it is sent as `{}`, and only text/html gets one.",
                field(CONTENT_TYPE)
            )?,
        }
        if let Some(page) = page {
            match (catalog.why_not_listed(page.key()), catalog.listing_of(page.key())) {
                (None, Some(number)) => {
                    let listing = &catalog.listing(number);
                    writeln!(
                        out,
                        "Recommended: it may be, as \"{}\" at {}. Anyone could find it, and it is open to them.",
                        listing.text, listing.page
                    )?;
                    if recommender.structure.is_site_wide(number) && !config.panel.site_wide_links {
                        writeln!(
                            out,
                            "  But nearly every page links to it, so panels leave it out. Set panel.site_wide_links = true, or pin it."
                        )?;
                    }
                }
                (Some(NotListed::Unlinked), _)
                    if found.status != StatusCode::OK || !is_html(&found.headers) =>
                {
                    writeln!(out, "Recommended: no, because it is not a page.")?
                }
                (reason, _) => reason.iter().try_for_each(|reason| {
                    writeln!(out, "Recommended: no, because {reason}.\n  {}", reason.remedy())
                })?,
            }
        }
        if let Progress::Blocked(fault) = &catalog.progress {
            writeln!(out, "The catalog cannot work: {fault}.")?;
        }
        Ok(out.flush()?)
    }
}
