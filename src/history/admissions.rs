//! What another server's log shows of whom that server lets have each page.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::identity::page::PageKey;

const MAX_PAGES: usize = 500_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Admissions(IndexMap<PageKey, Admission, foldhash::fast::RandomState>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Admission {
    /// The public network with this digest has had the page, with no user name.
    OneNetwork(u16),
    TwoNetworks,
    /// Someone was refused it, or sent elsewhere. A log does not show cookies, so those who got it may have had one.
    Guarded,
}

impl Admissions {
    pub fn add(&mut self, page: PageKey, admission: Admission) {
        let known = self.0.entry(page).or_insert(admission);
        *known = match (*known, admission) {
            (Admission::Guarded, _) | (_, Admission::Guarded) => Admission::Guarded,
            (known, admission) if known == admission => known,
            _ => Admission::TwoNetworks,
        };
    }

    pub fn merge(&mut self, other: Self) {
        for (page, admission) in other.0 {
            self.add(page, admission);
        }
        if self.0.len() > MAX_PAGES {
            self.0.retain(|_, admission| !matches!(admission, Admission::OneNetwork(_)));
            self.0.truncate(MAX_PAGES / 2);
        }
    }

    pub fn open_pages(&self) -> Vec<PageKey> {
        self.0
            .iter()
            .filter(|(_, admission)| **admission == Admission::TwoNetworks)
            .map(|(page, _)| *page)
            .collect()
    }
}
