//! What visitors' requests have shown about each address. It is kept by digest, so that an address's
//! length costs nothing.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::door::EVIDENCE_LIFETIME;
use crate::base::clock::Seconds;
use crate::identity::page::PageKey;

/// The most addresses to remember besides those in the survey.
const MAX_STRAYS: usize = 100_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sightings(IndexMap<PageKey, Sighting, foldhash::fast::RandomState>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sighting {
    /// The first person to have opened it while signed out.
    pub opened_by: Option<u32>,
    pub was_opened_signed_in: bool,
    /// The two public networks that last had it without credentials, and when. The later is first.
    networks: [Option<(u16, Seconds)>; 2],
    /// When logs were imported in which two public networks had it.
    pub open_in_logs: Option<Seconds>,
    pub denial: Option<Denial>,
}

/// A visitor without credentials was turned away, which outranks what the catalog gets.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Denial {
    pub status: u16,
    pub person: Option<u32>,
    /// The first public network to have had the page since.
    pub since_admitted: Option<u16>,
}

impl Sightings {
    pub fn get(&self, page: PageKey) -> Option<&Sighting> {
        self.0.get(&page)
    }

    pub fn entry(&mut self, page: PageKey) -> &mut Sighting {
        self.0.entry(page).or_default()
    }

    pub fn lift_denial(&mut self, page: PageKey) {
        if let Some(sighting) = self.0.get_mut(&page) {
            sighting.denial = None;
        }
    }

    pub fn lift_denials_of(&mut self, person: u32) {
        for sighting in self.0.values_mut() {
            sighting.denial.take_if(|denial| denial.person == Some(person));
        }
    }

    pub fn denied_pages(&self) -> impl Iterator<Item = PageKey> {
        self.0.iter().filter(|(_, sighting)| sighting.denial.is_some()).map(|(page, _)| *page)
    }

    pub fn opened_pages(&self) -> impl Iterator<Item = PageKey> {
        self.0.iter().filter(|(_, sighting)| sighting.was_opened()).map(|(page, _)| *page)
    }

    /// Once there are too many, forgets the older half of the addresses that are not surveyed.
    pub fn keep_within_bounds(&mut self, surveyed: usize, is_surveyed: impl Fn(PageKey) -> bool) {
        if self.0.len() > surveyed + MAX_STRAYS {
            let mut newer = self.0.len();
            self.0.retain(|page, _| {
                newer -= 1;
                newer < MAX_STRAYS / 2 || is_surveyed(*page)
            });
        }
    }
}

impl Sighting {
    pub fn was_opened(&self) -> bool {
        self.opened_by.is_some() || self.was_opened_signed_in
    }

    /// Whether two public networks have lately had it without credentials, live or in imported logs.
    pub fn is_seen_open(&self, now: Seconds) -> bool {
        self.open_since().is_some_and(|since| since + EVIDENCE_LIFETIME > now)
    }

    /// Whether that evidence is missing, or will soon be too old.
    pub fn wants_evidence(&self, now: Seconds) -> bool {
        !self.is_seen_open(now + EVIDENCE_LIFETIME * 9 / 10)
    }

    fn open_since(&self) -> Option<Seconds> {
        self.networks[1].map(|(_, time)| time).max(self.open_in_logs)
    }

    /// Notes that someone without credentials has had it.
    pub fn note_admission(&mut self, network: Option<u16>, person: Option<u32>, now: Seconds) {
        if let Some(network) = network {
            if self.networks[0].is_some_and(|(latest, _)| latest != network) {
                self.networks[1] = self.networks[0];
            }
            self.networks[0] = Some((network, now));
        }
        // One admission by itself may be that of someone on the premises.
        self.denial.take_if(|denial| {
            let is_second_network =
                network.is_some_and(|network| *denial.since_admitted.get_or_insert(network) != network);
            is_second_network || person.is_some() && denial.person == person
        });
    }
}
