//! The catalog's verdict on one page.

use super::ListingId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageStatus {
    /// The page is this listing, under its own address or an alias.
    Public(ListingId),
    /// It redirects outsiders to this listing, and may show others something private.
    MovedTo(ListingId),
    Not(NotListed),
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, thiserror::Error,
)]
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
    #[error("it looks like an action, a search or a secret, and no sitemap has it")]
    LooksLikeAction,
    #[error("too few signed-out people have opened it for it to be safe to fetch")]
    TooFewReaders,
    #[error("a server stands before awars, and nothing shows yet that it lets outsiders have this page")]
    NotSeenFromOutside,
    #[error("the server before awars does not let outsiders have it")]
    ClosedToOutsiders,
    #[error("it only says that there is no such page")]
    ErrorPage,
    #[error("it is an archive: a list of posts or products by tag, author, category or date")]
    Archive,
    #[error("it is not there to be read, like a search, account, attachment or talk page")]
    Utility,
    #[error("it is a product that is sold out")]
    SoldOut,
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
        use NotListed::{ErrorPage, Noindex, NotHtml, PasswordForm, Redirects, Status};
        matches!(
            self,
            Self::MovedTo(_)
                | Self::Not(Status(_) | Redirects | NotHtml | Noindex | PasswordForm | ErrorPage)
        )
    }
}

impl NotListed {
    /// What the owner can do about it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Unlinked => "Add a sitemap, set catalog.start_pages, or run with --crawl.",
            Self::Disallowed => "Allow the user agent `awars` in robots.txt.",
            Self::Pending => "Wait until people have visited it and its turn has come, or run with --crawl.",
            Self::Unreachable => "See the origin's own log.",
            Self::Status(_) | Self::Redirects => {
                "That is right for a page that is private or gone. If the site answers only to its own host name, set --public-url to that name. \
                 If it lives under a sub-path, add that path to --origin."
            }
            Self::LooksLikeAction => {
                "If it is an ordinary page, add it to a sitemap or to catalog.start_pages."
            }
            Self::TooFewReaders => "Add a sitemap, run with --crawl, or wait for a second reader.",
            Self::NotSeenFromOutside => {
                "Set public_url to the address that visitors type, so that awars can try it there. \
                 Otherwise it is listed once two public networks have had it without credentials."
            }
            Self::ClosedToOutsiders => "That is right for a private page. Otherwise see that server's rules.",
            Self::Archive | Self::Utility | Self::SoldOut => "To link to it anyway, add it to panel.pinned.",
            Self::Excluded => "Change those patterns.",
            Self::Untitled => "Give pages a <title>.",
            Self::OptedOut => "Remove its X-Awars header or awars meta tag.",
            Self::Noindex => "Remove noindex from its robots meta tag or X-Robots-Tag.",
            Self::NotHtml | Self::PasswordForm | Self::View | Self::ErrorPage => {
                "That is as intended, and no setting changes it."
            }
        }
    }
}
