//! What visitors, the owner and the model tell the crawler.

use serde::{Deserialize, Serialize};

use super::{Crawler, Review};
use crate::base::clock::Seconds;
use crate::catalog::sightings::{Denial, Sighting};
use crate::catalog::survey::{MAX_PAGES, SurveyedPage};
use crate::identity::page::{Page, PageKey};
use crate::identity::site_url::SiteUrl;
use crate::model::{Model, OpenPages};

/// What changes no listing, but only the reason for a page having none, is published within this time.
const REPORT_DELAY: Seconds = 3;
const MIN_REFUSALS_OF_BAN: usize = 12;
const MAX_REFUSED_PEOPLE: usize = 10_000;

/// Something that a request has shown. Replicas pass these to each other, so the layout is part of that of Redis.
#[derive(Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum Hint {
    /// A person has loaded this unknown page, coming from that one.
    Visited { page: Page, referrer: Option<PageKey> },
    /// A visitor's response contradicts the page's verdict.
    Doubt(PageKey),
    /// The owner wants the page fetched now.
    Recheck(Page),
    /// A person has loaded a page that the catalog may not yet fetch.
    Opened { page: Page, opener: Opener },
    /// A request without credentials has had the page. `network` is a digest of a public one.
    Admitted { page: PageKey, network: Option<u16>, person: Option<u32> },
    /// A request without credentials was turned away.
    Denied { page: PageKey, status: u16, person: Option<u32> },
    /// A panel has linked to the page.
    Shown(PageKey),
    /// Someone who may be an editor has changed something.
    Edited,
    /// A request has come through another server.
    Forwarded { by_own_server: bool },
    /// A visitor has asked under this address, which the owner has not named.
    Host(SiteUrl),
}

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Opener {
    /// A digest of their network if that is public, since one person can have many browsers, or else of the visitor.
    pub person: u32,
    pub is_signed_out: bool,
    /// They are at this very machine.
    pub is_owner: bool,
}

/// What the mined logs say of the site's pages.
#[derive(Default)]
pub struct MinedPages {
    /// Those that more than one visitor has had, the most visited first.
    pub read: Vec<Page>,
    pub open: OpenPages,
}

impl MinedPages {
    pub fn of(model: &Model) -> Self {
        let read = model.names().zip(&model.has_several_readers).filter(|(_, has_several)| **has_several);
        Self {
            read: read.filter_map(|(name, _)| Page::parse(name)).collect(),
            open: model.open_pages.clone(),
        }
    }
}

impl Hint {
    /// Whether outsiders can cause any number of these, so that they must leave room for the others.
    pub fn is_routine(&self) -> bool {
        !matches!(self, Self::Doubt(_) | Self::Recheck(_) | Self::Edited | Self::Forwarded { .. })
    }
}

impl Crawler {
    pub fn take_hint(&mut self, hint: Hint, now: Seconds) {
        match hint {
            Hint::Visited { page, referrer } => {
                if !self.survey.sightings.get(page.key()).is_some_and(Sighting::was_opened) {
                    self.note_unknown_page(page.key(), referrer, now);
                }
            }
            Hint::Doubt(page) => self.doubt(page, now),
            Hint::Recheck(page) => self.recheck(&page, now),
            Hint::Opened { page, opener } => self.note_reader(&page, opener, now),
            Hint::Admitted { page, network, person } => self.note_admission(page, network, person, now),
            Hint::Denied { page, status, person } => {
                self.note_denial(page, Denial { status, person, since_admitted: None })
            }
            Hint::Shown(page) => self.note_shown(page, now),
            Hint::Edited => self.note_signed_in_write(now),
            Hint::Forwarded { by_own_server } => {
                if self.survey.door.note_forwarding(by_own_server, now) {
                    self.note_edit();
                }
            }
            Hint::Host(address) => self.note_host(address, now),
        }
        self.bound_sightings();
    }

    pub fn take_mined_pages(&mut self, mined: &MinedPages, now: Seconds) {
        for entry in self.survey.pages.values_mut() {
            entry.attention.rank = None;
        }
        for (page, rank) in mined.read.iter().zip(0..) {
            // The log does not say who was signed in.
            let sighting = self.survey.sightings.get(page.key());
            if !sighting.is_some_and(|seen| seen.was_opened_signed_in && seen.opened_by.is_none()) {
                self.vouch_for(page, now);
            }
            if let Some(entry) = self.survey.pages.get_mut(&page.key()) {
                entry.attention.rank = Some(rank);
            }
        }
        for &page in &mined.open.pages {
            let sighting = self.survey.sightings.entry(page);
            if sighting.open_in_logs < Some(mined.open.imported) && sighting.denial.is_none() {
                sighting.open_in_logs = Some(mined.open.imported);
                self.note_change();
            }
        }
        self.bound_sightings();
    }

    /// Whether a page still waits for the fetch that a hint asked for.
    pub fn awaits_recheck(&self, page: PageKey) -> bool {
        self.survey.pages.get(&page).is_some_and(|entry| entry.due.is_urgent())
    }

    /// One person's click may have been an action. An address that two have opened while signed out is a page.
    fn note_reader(&mut self, page: &Page, opener: Opener, now: Seconds) {
        let sighting = self.survey.sightings.entry(page.key());
        let is_news = !sighting.was_opened();
        sighting.was_opened_signed_in |= !opener.is_signed_out;
        if opener.is_signed_out {
            let is_second_reader = *sighting.opened_by.get_or_insert(opener.person) != opener.person;
            // An owner who tries awars out is the only reader there is.
            let is_owners_plain_click = opener.is_owner && page.parameters().count() <= 1;
            if is_second_reader || is_owners_plain_click {
                self.vouch_for(page, now);
            }
        }
        if is_news {
            self.review_by(Review::At(now + REPORT_DELAY));
            self.note_detail();
        }
    }

    fn note_admission(&mut self, page: PageKey, network: Option<u16>, person: Option<u32>, now: Seconds) {
        let sighting = self.survey.sightings.entry(page);
        let state = |sighting: &Sighting| [sighting.wants_evidence(now), sighting.denial.is_some()];
        let before = state(sighting);
        sighting.note_admission(network, person, now);
        if state(sighting) != before && self.survey.pages.contains_key(&page) {
            self.note_change();
        }
        self.note_detail();
    }

    fn note_denial(&mut self, page: PageKey, denial: Denial) {
        if denial.person.is_some_and(|person| self.is_banned(person, page)) {
            return;
        }
        let sighting = self.survey.sightings.entry(page);
        // A second person's refusal shows that it is not about either of them.
        let earlier = sighting.denial.replace(denial);
        if earlier.is_some_and(|earlier| earlier.person != denial.person) {
            sighting.denial = Some(Denial { person: None, ..denial });
        }
        if earlier.is_none() && self.survey.pages.contains_key(&page) {
            self.note_edit();
        }
    }

    /// Someone who is refused the front page, or most of the site, says nothing about any page. Counts this refusal.
    fn is_banned(&mut self, person: u32, page: PageKey) -> bool {
        if self.refusals.len() >= MAX_REFUSED_PEOPLE {
            self.refusals.clear();
        }
        let is_front_page = self.survey.landing_page().is_some_and(|landing| landing.page.key() == page);
        let is_new = self.survey.pages.get(&page).is_some_and(SurveyedPage::is_accepted)
            && self.survey.sightings.get(page).is_none_or(|sighting| sighting.denial.is_none());
        let limit = MIN_REFUSALS_OF_BAN.max(self.survey.pages.len() * 3 / 4);
        let refusals = self.refusals.entry(person).or_default();
        let was_banned = *refusals >= limit;
        *refusals = if is_front_page { usize::MAX } else { refusals.saturating_add(is_new.into()) };
        let is_banned = *refusals >= limit;
        if is_banned && !was_banned {
            self.survey.sightings.lift_denials_of(person);
            self.note_change();
        }
        is_banned
    }

    fn recheck(&mut self, page: &Page, now: Seconds) {
        self.vouch_for(page, now);
        if let Some(entry) = self.survey.pages.get_mut(&page.key()) {
            entry.attention.doubted = None;
            self.make_urgent(page.key(), now);
        }
        self.review_by(Review::Soon);
    }

    fn vouch_for(&mut self, page: &Page, now: Seconds) {
        let limit = if self.queue.is_survey_full { 0 } else { MAX_PAGES };
        if let Some(entry) = self.survey.enter(page, limit, now).filter(|entry| !entry.is_vouched_for) {
            entry.is_vouched_for = true;
            self.note_change();
        }
    }

    fn bound_sightings(&mut self) {
        let pages = &self.survey.pages;
        self.survey.sightings.keep_within_bounds(pages.len(), |page| pages.contains_key(&page));
    }
}
