//! The `[panel]` table of `proxy.toml`.

use std::path::PathBuf;

use serde::Deserialize;

use crate::base::values::{Age, When, at_least, list, optional, parsed};
use crate::identity::page::Page;
use crate::identity::patterns::Patterns;
use crate::rewrite::{Place, Position, Selector};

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
    #[serde(deserialize_with = "parsed")]
    pub script: When,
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
            script: When::Auto,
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
    /// The owner's place, unless that is the foot of the page.
    pub fn chosen_place(&self) -> Option<Place> {
        let selector = self.selector.clone().filter(|_| !self.chooses_foot())?;
        Some(Place { selector, position: self.position })
    }

    /// Whether the panel goes to the end of the content where the owner has chosen no place. A bar does
    /// not, since an element around the content may keep it from docking to the window.
    pub fn follows_content(&self) -> bool {
        !self.chooses_foot() && (self.style != Style::Bar || self.template.is_some())
    }

    fn chooses_foot(&self) -> bool {
        let is_body = |selector: &Selector| selector.as_str().trim().eq_ignore_ascii_case("body");
        self.position == Position::End && self.selector.as_ref().is_some_and(is_body)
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
