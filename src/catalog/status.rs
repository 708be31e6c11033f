//! The catalog's verdict on one page.

use super::ListingId;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageStatus {
    /// The page is this listing, under its own address or an alias.
    Public(ListingId),
    /// It redirects outsiders to this listing, and may show others something private.
    MovedTo(ListingId),
    Not(NotListed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, thiserror::Error)]
pub enum NotListed {
    #[error("no sitemap or fetched public page links to it")]
    Unlinked,
    #[error("robots.txt disallows it")]
    Disallowed,
    #[error("it has not been fetched yet")]
    Pending,
    #[error("the origin failed when asked for it")]
    Unreachable,
    #[error("it answers {0} to an outside visitor")]
    Status(u16),
    #[error("it redirects an outside visitor")]
    Redirects,
    #[error("it is not an HTML page")]
    NotHtml,
    #[error("it says noindex")]
    Noindex,
    #[error("it has a password form")]
    PasswordForm,
    #[error("it opts out, by header or meta tag")]
    OptedOut,
    #[error("it is another view of a page, such as a print view")]
    View,
    #[error("it has no title or heading")]
    Untitled,
    #[error("panel.list_only or panel.never_list excludes it")]
    Excluded,
}

impl PageStatus {
    pub fn listing(self) -> Option<ListingId> {
        match self {
            Self::Public(listing) | Self::MovedTo(listing) => Some(listing),
            Self::Not(_) => None,
        }
    }

    /// Whether an outsider's fetch showed that the page is not public.
    pub fn is_refused(self) -> bool {
        use NotListed::{Noindex, NotHtml, PasswordForm, Redirects, Status};
        matches!(self, Self::MovedTo(_) | Self::Not(Status(_) | Redirects | NotHtml | Noindex | PasswordForm))
    }
}

impl NotListed {
    /// What the owner can do about it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Unlinked => "Add a sitemap, set catalog.start_pages, or run with --crawl.",
            Self::Disallowed => "Allow the user agent `awars` in robots.txt.",
            Self::Pending => "Wait until a person has visited it and its turn has come, or run with --crawl.",
            Self::Unreachable => "See the origin's own log.",
            Self::Status(_) | Self::Redirects => {
                "That is right for a page that is private or gone. If the site answers only to its own host name, set --public-url to that name. \
                 If it lives under a sub-path, add that path to --origin."
            }
            Self::Excluded => "Change those patterns.",
            Self::Untitled => "Give pages a <title>.",
            Self::OptedOut => "Remove its X-Awars header or awars meta tag.",
            Self::Noindex => "Remove noindex from its robots meta tag or X-Robots-Tag.",
            Self::NotHtml | Self::PasswordForm | Self::View => {
                "That is as intended, and no setting changes it."
            }
        }
    }
}
