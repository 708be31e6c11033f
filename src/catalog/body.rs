//! What a page is about and where it leads, as the catalog keeps it.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::identity::page::PageKey;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum Kind {
    /// A post, a chapter or any other page that is there to be read.
    #[default]
    #[strum(to_string = "an article")]
    Article,
    #[strum(to_string = "a product")]
    Product,
    /// A list that is worth opening, such as the contents of a manual's chapter.
    #[strum(to_string = "an index")]
    Index,
    /// A list of posts or products by tag, author, category or date.
    #[strum(to_string = "an archive")]
    Archive,
    /// A search, a basket, an attachment, or a wiki's talk page.
    #[strum(to_string = "a utility page")]
    Utility,
}

/// As the page states it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Price {
    pub amount: String,
    pub currency: Option<String>,
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.amount)?;
        self.currency.as_ref().map_or(Ok(()), |currency| write!(f, " {currency}"))
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// It changes whenever the terms or the links do.
    pub digest: u64,
    pub terms: Terms,
    /// The links within the site that make a page findable, each once and in order.
    pub links: Vec<Link>,
}

impl Body {
    pub fn new(terms: Terms, links: Vec<Link>) -> Self {
        let mut hasher = siphasher::sip::SipHasher13::new();
        (&terms, &links).hash(&mut hasher);
        Self { digest: hasher.finish(), terms, links }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.terms.text) + size_of_val(&*self.links)
    }
}

#[derive(Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Terms {
    /// Those of the title and the page's own content, the commonest first.
    pub text: Vec<TermCount>,
    pub title: Vec<Term>,
    /// Those of the last part of its address.
    pub address: Vec<Term>,
    /// The single words that another page would call it by.
    pub names: Vec<Term>,
}

/// The digest of a word's stem. Its lowest four bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term(u32);

impl Term {
    pub fn of(stem: &str) -> Self {
        Self::from_digest(crc32fast::hash(stem.as_bytes()))
    }

    pub fn from_digest(digest: u32) -> Self {
        Self(digest & !TermCount::LEVELS)
    }
}

/// A term, with the logarithm of its count in the lowest four bits.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct TermCount(u32);

impl TermCount {
    const LEVELS: u32 = 0xf;
    const STEPS: f32 = 3.0;

    pub fn new(term: Term, count: u32) -> Self {
        Self(term.0 | (((count as f32).ln() * Self::STEPS).round() as u32).min(Self::LEVELS))
    }

    pub fn term(self) -> Term {
        Term::from_digest(self.0)
    }

    /// One more than the logarithm of the count.
    pub fn weight(self) -> f32 {
        1.0 + (self.0 & Self::LEVELS) as f32 / Self::STEPS
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[repr(Rust, packed(4))]
pub struct Link {
    pub target: PageKey,
    pub role: Role,
    /// How much of the page's content only stands for the target, as an entry in a list does.
    pub listed_bytes: u16,
}

/// What a link is for. A page that links to one target in several ways keeps the latest of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    /// It is in a menu, a sidebar, a footer or the like.
    #[default]
    Template,
    /// It stands apart in the content, as an entry in a list does.
    Listed,
    /// It is one of a few that stand apart at the start or the end of the content.
    Edge,
    /// It is in a sentence.
    Prose,
    /// It leads to one of the page's tags or categories, or to its author.
    Filing,
    /// It leads to the previous page, the next one or a parent.
    Paging,
}

impl Role {
    /// A panel never repeats such a link.
    pub fn is_navigation(self) -> bool {
        matches!(self, Self::Filing | Self::Paging)
    }

    pub fn is_in_content(self) -> bool {
        matches!(self, Self::Listed | Self::Edge | Self::Prose)
    }
}
