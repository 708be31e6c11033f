//! The owner's say in the catalog.

use serde::Deserialize;

use crate::base::values::list;
use crate::identity::page::Page;
use crate::identity::patterns::Patterns;

/// The `[catalog]` table of `proxy.toml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub crawl: bool,
    #[serde(deserialize_with = "list")]
    pub start_pages: Vec<Page>,
}

/// All of the configuration that a page's status depends on.
#[derive(Clone, Default, PartialEq)]
pub struct Policy {
    /// Pages that anyone could find, although nothing links to them.
    pub start_pages: Vec<Page>,
    pub crawl: bool,
    pub list_only: Patterns,
    pub never_list: Patterns,
}

impl Policy {
    pub(super) fn excludes(&self, page: &Page) -> bool {
        self.never_list.matches(page) || !self.list_only.is_empty() && !self.list_only.matches(page)
    }
}
