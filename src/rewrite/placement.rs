//! The places in a page at which a fragment may go, in order of preference.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

/// The first of these that a page has is taken: the owner's place or a marker, a learned place, the foot.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Placement {
    pub chosen: Option<Place>,
    /// Each counts only if exactly one element matches it, since several would be the entries of a list.
    pub learned: Arc<[Place]>,
    /// Not even a marker counts, because the page's own script would remove a fragment from there.
    pub is_foot_only: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Place {
    pub selector: Selector,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Position {
    Before,
    Start,
    #[default]
    End,
    After,
}

/// Which of a [`Placement`]'s places a page turned out to have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PlaceFound {
    Chosen,
    Marker,
    /// It holds the place's index.
    Learned(usize),
    #[default]
    Foot,
}

/// A CSS selector that lol_html can follow, with its text.
#[derive(Clone, Debug)]
pub struct Selector(Arc<(Box<str>, lol_html::Selector)>);

impl Placement {
    /// Whether finding the place takes a look at each of the page's elements.
    pub(super) fn has_selectors(&self) -> bool {
        !self.is_foot_only && (self.chosen.is_some() || !self.learned.is_empty())
    }
}

impl Place {
    /// Inside the `<awars-panel>` element that an owner may put in a page.
    pub fn marker() -> Self {
        static MARKER: LazyLock<Selector> =
            LazyLock::new(|| "awars-panel".parse().expect("a valid selector"));
        Self { selector: MARKER.clone(), position: Position::Start }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let relation = match self.position {
            Position::Before => "before",
            Position::Start => "at the start of",
            Position::End => "at the end of",
            Position::After => "after",
        };
        write!(f, "{relation} `{}`", self.selector.as_str())
    }
}

impl Selector {
    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    pub fn parsed(&self) -> &lol_html::Selector {
        &self.0.1
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed =
            text.parse().map_err(|cause| format!("`{text}` is not a usable CSS selector: {cause}"))?;
        Ok(Self(Arc::new((text.into(), parsed))))
    }
}
