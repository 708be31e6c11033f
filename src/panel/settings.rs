//! The `[panel]` table of `proxy.toml`.

use std::path::PathBuf;

use serde::Deserialize;

use crate::base::values::{Age, at_least, list, optional};
use crate::identity::page::Page;
use crate::identity::patterns::Patterns;
use crate::rewrite::{Place, Placement, Position, Selector};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub log_only: bool,
    #[serde(deserialize_with = "at_least::<1, _>")]
    pub links: usize,
    pub style: Style,
    pub heading: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub selector: Option<Selector>,
    pub position: Position,
    pub template: Option<PathBuf>,
    pub stylesheet: Option<PathBuf>,
    pub show_on: Patterns,
    pub hide_on: Patterns,
    pub list_only: Patterns,
    pub never_list: Patterns,
    #[serde(deserialize_with = "list")]
    pub pinned: Vec<Page>,
    pub site_wide_links: bool,
    #[serde(deserialize_with = "optional")]
    pub max_age: Option<Age>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            log_only: false,
            links: 5,
            style: Style::Block,
            heading: None,
            selector: None,
            position: Position::End,
            template: None,
            stylesheet: None,
            show_on: Patterns::default(),
            hide_on: Patterns::default(),
            list_only: Patterns::default(),
            never_list: Patterns::default(),
            pinned: Vec::new(),
            site_wide_links: false,
            max_age: None,
        }
    }
}

impl Settings {
    pub fn placement(&self) -> Placement {
        let chosen = self.selector.clone().map(|selector| Place { selector, position: self.position });
        Placement { chosen, ..Placement::default() }
    }

    /// Whether the owner's patterns let a page have a panel.
    pub fn shows_on(&self, page: &Page) -> bool {
        !self.hide_on.matches(page) && (self.show_on.is_empty() || self.show_on.matches(page))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    Block,
    Bar,
    Cards,
}
