//! `awars explain`.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use http::header::{CONTENT_TYPE, HOST, HeaderName, LOCATION};
use http::{Method, Request, StatusCode};

use super::serve::Where;
use super::{Files, block_on, stdout};
use crate::catalog::{NotListed, Progress};
use crate::identity::hosts::is_nameless;
use crate::identity::page::{Page, PageKey, split_absolute};
use crate::message::fields::{is_html, value};
use crate::model::Share;
use crate::recommend::{self, LinkQuery, Recommender};
use crate::serve::SitePlan;
use crate::serve::dry_run::{DryRun, SiteCopy, browsers_request};
use crate::visits::VisitSoFar;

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
        let authority = str::from_utf8(authority)?;
        let target = str::from_utf8(target)?.split('#').next().unwrap_or_default();
        ensure!(
            target.starts_with('/'),
            "`{}` is not a path like /docs/, or an address that starts with http:// or https://",
            self.url.escape_debug()
        );
        let file = self.site.apply(files.config()?);
        let mut config = file.select(Some(authority)).or_else(|_| file.select(files.site.as_deref()))?;
        // The answer is for the visitors who are not held out, if there are any.
        if config.holdout != Share::percent(100) {
            config.holdout = Share::percent(0);
        }
        let plan = SitePlan::new(config)?;
        let page = Page::parse(target);
        let request = self.request(authority, target)?;
        let (run, recommender) = block_on(async {
            let site = SiteCopy::load(&plan, page.as_ref()).await?;
            anyhow::Ok((site.send(request).await?, site.recommender()))
        })??;

        let mut report = Explanation {
            out: stdout(),
            run: &run,
            recommender: &recommender,
            settings: &plan.settings.links,
        };
        report.answer(page.as_ref())?;
        report.panel(page.as_ref())?;
        if let Some(Ok(place)) = &run.place {
            writeln!(report.out, "Place: a panel goes {}", place.words)?;
        }
        if let Some(fault) = plan.settings.renderer.mistyped_name() {
            writeln!(report.out, "In panel.template, {fault}.")?;
        }
        if let Some(page) = &page {
            report.listing(page.key())?;
        }
        if let Progress::Blocked(fault) = &recommender.catalog.progress {
            writeln!(report.out, "The catalog cannot work: {fault}.")?;
        }
        Ok(report.out.flush()?)
    }

    /// A browser's request, with the owner's own headers on top.
    fn request(&self, authority: &str, target: &str) -> Result<Request<()>> {
        let mut request = browsers_request(target)?;
        *request.method_mut() = self.method.clone();
        // The proxy's own address says nothing about the site's name.
        if !is_nameless(authority) {
            request.headers_mut().insert(HOST, authority.parse()?);
        }
        for header in &self.header {
            let (name, value) =
                header.split_once(':').with_context(|| format!("{header:?} is not like \"Name: value\""))?;
            request.headers_mut().insert(name.parse::<HeaderName>()?, value.trim().parse()?);
        }
        Ok(request)
    }
}

struct Explanation<'a, W> {
    out: W,
    run: &'a DryRun,
    recommender: &'a Recommender,
    settings: &'a recommend::Settings,
}

impl<W: Write> Explanation<'_, W> {
    fn header(&self, name: HeaderName) -> String {
        value(&self.run.headers, name).escape_ascii().to_string()
    }

    fn answer(&mut self, page: Option<&Page>) -> io::Result<()> {
        let status = self.run.status;
        let target =
            if status.is_redirection() { format!(", to {}", self.header(LOCATION)) } else { String::new() };
        writeln!(self.out, "{} answers {status}{target}.", page.map_or("The page", Page::as_str))
    }

    fn panel(&mut self, page: Option<&Page>) -> io::Result<()> {
        let Some(outcome) = &self.run.outcome else {
            if !self.run.status.is_success() {
                return writeln!(self.out, "Panel: no, because only an answer of 200 gets one.");
            }
            let media_type = self.header(CONTENT_TYPE);
            return writeln!(
                self.out,
                "Panel: no, because it is sent as `{media_type}`, and only text/html gets one."
            );
        };
        if let Some(reason) = outcome.reason() {
            return writeln!(
                self.out,
                "Panel: no, because {reason} ({}).\n  {}",
                <&str>::from(reason),
                reason.remedy()
            );
        }
        writeln!(self.out, "Panel: yes. On the first page of a visit, it links to:")?;
        let Some((page, links)) = page.zip(outcome.links()) else { return Ok(()) };
        let recommender = self.recommender;
        let visit = VisitSoFar::default();
        let query = LinkQuery {
            page: page.key(),
            visit: &visit,
            language: None,
            is_forwarded: false,
            settings: self.settings,
        };
        for link in links.iter().filter_map(|&link| recommender.catalog.listing_of(link)) {
            let listing = recommender.catalog.listing(link);
            writeln!(
                self.out,
                "  {} ({}): {}",
                listing.text,
                listing.page,
                recommender.evidence(query, link)
            )?;
        }
        Ok(())
    }

    /// Says whether other pages' panels may link to the page.
    fn listing(&mut self, page: PageKey) -> io::Result<()> {
        let recommender = self.recommender;
        let catalog = &recommender.catalog;
        let is_page = self.run.status == StatusCode::OK && is_html(&self.run.headers);
        match catalog.why_not_listed(page) {
            Some(NotListed::Unlinked) if !is_page => {
                return writeln!(self.out, "Recommended: no, because it is not a page.");
            }
            Some(reason) => {
                return writeln!(self.out, "Recommended: no, because {reason}.\n  {}", reason.remedy());
            }
            None => {}
        }
        let Some(id) = catalog.listing_of(page) else { return Ok(()) };
        let listing = catalog.listing(id);
        writeln!(
            self.out,
            "Recommended: it may be, as \"{}\" at {}. Anyone could find it, and it is open to them.",
            listing.text, listing.page
        )?;
        writeln!(self.out, "  It is {}.", listing.facts().join(", "))?;
        if listing.is_site_wide && !self.settings.site_wide_links {
            writeln!(
                self.out,
                "  But nearly every page links to it, so panels leave it out. Set panel.site_wide_links = true, or pin it."
            )?;
        }
        Ok(())
    }
}
