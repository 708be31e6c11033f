//! Each problem that `awars check` can find, and its fix.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use http::StatusCode;
use url::Url;

use crate::augment::NoPanel;
use crate::base::store::StoreError;
use crate::catalog::{FetchError, Holdup};
use crate::fleet::RedisServer;
use crate::identity::page::Page;
use crate::identity::site_url::SiteUrl;
use crate::proxy::{CertificateFault, Endpoint};
use crate::rewrite::Selector;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("awars cannot listen on {address}: {cause}.")]
    AddressTaken { address: SocketAddr, cause: io::Error },
    #[error("The data directory {path} cannot be written: {cause}.")]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{0}.")]
    Model(StoreError),
    #[error("Mining sets a file aside: {0}.")]
    DamagedHistory(String),
    #[error("{0}")]
    Holdup(Holdup),
    #[error("The panel is switched off.")]
    SwitchedOff,
    #[error("Redis at {server:?} does not work: {cause}.")]
    Redis { server: RedisServer, cause: redis::RedisError },
    #[error("The origin {endpoint} does not work: {cause}.")]
    Origin { endpoint: Endpoint, cause: FetchError },
    #[error("The site takes its address to be {site}, which bypasses the proxy on {proxy}.")]
    AddressBypassesProxy { site: SiteUrl, proxy: SocketAddr },
    #[error("The front page links to {}, which bypasses the proxy.", origin.authority())]
    LinkBypassesProxy { site: SiteUrl, origin: SiteUrl },
    #[error("The front page redirects to {target}, which bypasses the proxy.")]
    RedirectBypassesProxy { site: SiteUrl, target: Url },
    #[error("The front page redirects in a loop.")]
    RedirectLoop { site: SiteUrl },
    #[error("The front page is not HTML.")]
    NotHtml,
    #[error("The front page answers {status} when asked for as {site}.")]
    Refused { site: SiteUrl, status: StatusCode },
    #[error("Pages say `Cache-Control: no-transform`, so they get no panel.")]
    NoTransform,
    #[error("The front page opts out of awars.")]
    OptedOut,
    #[error("The front page says noindex. Such pages get no panel and are never recommended.")]
    Noindex,
    #[error("The front page gets no panel, because {0}.")]
    NoPanel(NoPanel),
    #[error("The Content-Security-Policy blocks the panel's stylesheet, so the panel is a bare list.")]
    StylesheetBlocked,
    #[error("{0} gets no panel, because {reason}.", reason = NoPanel::ScriptForbidden)]
    ScriptBlocked(Page),
    #[error(
        "panel.selector `{}` matches nothing on the pages that were tried: {}",
        selector.as_str(),
        pages.iter().map(Page::as_str).collect::<Vec<_>>().join(" ")
    )]
    SelectorUnmatched { selector: Selector, pages: Vec<Page> },
    #[error("In panel.template, {0}.")]
    Template(anyhow::Error),
    #[error("robots.txt bans the site, so no page can be recommended.")]
    RobotsBan,
    #[error("robots.txt cannot be read, so no page can be recommended: {0}.")]
    RobotsUnreadable(FetchError),
}

impl Problem {
    pub fn keeps_pages_from_being_tried(&self) -> bool {
        matches!(
            self,
            Self::Origin { .. } | Self::Model(_) | Self::Unwritable { .. } | Self::RobotsUnreadable(_)
        )
    }

    pub fn fix(&self) -> String {
        let set_address = |site: &SiteUrl| {
            format!(
                "Tell the application that its address is {site}, or set public_url to the address that visitors use."
            )
        };
        let fix = match self {
            Self::AddressTaken { .. } => {
                "Stop what is using it, or change `listen`, `admin` or `tls.listen`."
            }
            Self::Unwritable { .. } => "Give this user write access, or choose another with --data-dir.",
            Self::Model(_) => "Run `awars mine`.",
            Self::DamagedHistory(_) => "Until then, the rest of the history is mined without it.",
            Self::Holdup(holdup) => return holdup.remedy(),
            Self::SwitchedOff => NoPanel::SwitchedOff.remedy(),
            Self::Redis { .. } => {
                "Check its address and password. It must be Redis 6.2 or later, or Valkey, and not a cluster."
            }
            Self::Origin { cause, .. } => fix_for_origin(cause),
            Self::AddressBypassesProxy { .. } => {
                "Change the application's address, or set public_url to it if another proxy is there."
            }
            Self::LinkBypassesProxy { site, .. } | Self::RedirectBypassesProxy { site, .. } => {
                return set_address(site);
            }
            Self::RedirectLoop { site } => {
                return format!(
                    "{} If it insists on HTTPS, have it honour X-Forwarded-Proto.",
                    set_address(site)
                );
            }
            Self::NotHtml => "If the site lives under a sub-path, add that path to `origin`.",
            Self::Refused { .. } => {
                "Set public_url to the site's own host name and sub-path. Only pages that are open to everyone are recommended."
            }
            Self::NoTransform => "Remove that, or set ignore_no_transform = true.",
            Self::OptedOut => "If every page does, remove the X-Awars header or the awars meta tag.",
            Self::Noindex => "Remove noindex from X-Robots-Tag and the robots meta tag.",
            Self::NoPanel(reason) => reason.remedy(),
            Self::StylesheetBlocked => "Add 'self' to style-src.",
            Self::ScriptBlocked(_) => NoPanel::ScriptForbidden.remedy(),
            Self::SelectorUnmatched { .. } => {
                "Correct it, or remove it so that the panel follows the content. If it is for other pages, try one with `awars explain`."
            }
            Self::Template(_) => "Correct the name.",
            Self::RobotsBan => "Add a group with `User-agent: awars` and `Allow: /`.",
            Self::RobotsUnreadable(_) => "Have it answer 200 or 404.",
        };
        fix.into()
    }
}

fn fix_for_origin(cause: &FetchError) -> &'static str {
    let certificate_fault = match cause {
        FetchError::Origin(failure) => failure.certificate_fault(),
        _ => None,
    };
    match certificate_fault {
        Some(CertificateFault::IsAuthority) => {
            "Make its certificate anew with `-addext basicConstraints=critical,CA:FALSE`, and set origin_ca to it."
        }
        Some(CertificateFault::Untrusted) => {
            "Use the name on the origin's certificate, or set origin_ca to the authority that issued it."
        }
        None => "Start the site, and check the scheme, host and port in `origin`.",
    }
}
