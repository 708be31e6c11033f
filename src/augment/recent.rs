//! What addresses have lately answered to visitors, for where the catalog does not know.

use http::HeaderValue;

use crate::identity::page::PageKey;

const REMEMBERED_PAGES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LastSeen {
    /// A visitor without credentials has had it, and all of it was fit for a panel.
    OpenPage,
    Page,
    /// Its headers or its body ruled a panel out.
    UnfitPage,
    NotHtml,
}

/// Addresses are kept by host, since an origin may show another site under another name.
pub(super) struct RecentPages(quick_cache::sync::Cache<(PageKey, PageKey), LastSeen>);

impl Default for RecentPages {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(REMEMBERED_PAGES))
    }
}

impl RecentPages {
    pub fn get(&self, host: &HeaderValue, page: PageKey) -> Option<LastSeen> {
        self.0.get(&Self::key(host, page))
    }

    pub fn set(&self, host: &HeaderValue, page: PageKey, seen: LastSeen) {
        // Looking first spares most requests the lock for writing.
        if self.get(host, page) != Some(seen) {
            self.0.insert(Self::key(host, page), seen);
        }
    }

    pub fn forget(&self, host: &HeaderValue, page: PageKey) {
        self.0.remove(&Self::key(host, page));
    }

    fn key(host: &HeaderValue, page: PageKey) -> (PageKey, PageKey) {
        (PageKey::of(host.to_str().unwrap_or_default()), page)
    }
}
