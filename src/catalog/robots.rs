//! robots.txt (RFC 9309).

use super::fetch::{Answer, FetchError, Fetcher, Wanted};
use super::scope::Scope;
use crate::identity::page::Page;

/// RFC 9309, section 2.5.
const MAX_BYTES: usize = 500 << 10;

/// What the site allows to the agent `awars`.
pub struct Robots(Option<texting_robots::Robot>);

impl Robots {
    /// A file that cannot be parsed allows nothing.
    pub fn new(text: &[u8]) -> Self {
        Self(texting_robots::Robot::new("awars", text).ok())
    }

    /// Allows nothing, until the file has been fetched.
    pub(super) fn unknown() -> Self {
        Self(None)
    }

    pub fn allows(&self, page: &Page) -> bool {
        self.0.as_ref().is_some_and(|robot| robot.allowed(page.as_str()))
    }

    pub(super) fn sitemaps(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |robot| &robot.sitemaps)
    }
}

/// Returns the text of the site's robots.txt.
pub async fn fetch(fetcher: &mut Fetcher, scope: &Scope) -> Result<Vec<u8>, FetchError> {
    let location = Page::parse("/robots.txt").expect("a valid path");
    match fetcher.follow(scope, location, Wanted::File(MAX_BYTES)).await? {
        Answer::Found { body, .. } => body.ok_or(FetchError::Undecodable),
        // RFC 9309, section 2.3.1.3: no robots.txt allows everything.
        Answer::Redirect(_) | Answer::Refused(_) => Ok(Vec::new()),
    }
}
