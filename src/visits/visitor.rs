//! Which of a visitor's trails a request belongs to.
//!
//! One address and browser can be many people. A click proves only that its maker had the page that it
//! came from. So a click continues a trail only if no other trail, present or forgotten, has that page.
//! Every page in a trail was then opened by the person who is asking.

use serde::{Deserialize, Serialize};

use super::effect::Counts;
use super::trail::{Step, StepKind, Trail, TrailId, VisitSoFar};
use crate::base::clock::Seconds;
use crate::identity::page::PageKey;
use crate::identity::tempo::Tempo;
use crate::identity::visitor::continues_visit;

const MAX_TRAILS: usize = 12;
const MAX_STEPS_PER_TRAIL: usize = 100;
const MAX_STEPS: usize = 160;

/// Where a request comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// Another site, or nowhere that it says.
    Outside,
    /// A page of this site, under its canonical address.
    Page(PageKey),
    /// A referrer with no path. That is the front page, unless the site trims its referrers.
    Root(PageKey),
    /// A page of this site that is not named.
    Unnamed,
}

impl Source {
    /// The page that the referrer names, whether or not it has been trimmed.
    pub fn page(self) -> Option<PageKey> {
        match self {
            Self::Page(page) | Self::Root(page) => Some(page),
            Self::Outside | Self::Unnamed => None,
        }
    }
}

/// One request, as far as trails go.
#[derive(Clone, Copy)]
pub struct Move {
    pub page: PageKey,
    pub kind: StepKind,
    pub source: Source,
    /// The source is on the screen, which a frame or a script's fetch does not show.
    pub shows_source_is_read: bool,
    pub is_shared: bool,
    /// The page's script tells of it, as it does for everyone who is shown the page, even by a cache.
    pub is_reported: bool,
    /// A cache may have handed out some of the site's pages unseen.
    pub site_has_shared_pages: bool,
    /// The visitor is known by a cookie, and so is one person.
    pub is_one_person: bool,
    pub has_cookies: bool,
    pub has_login: bool,
    pub time: Seconds,
}

/// The trail that a request has joined.
#[derive(Clone, Copy)]
pub struct Joined {
    pub trail: TrailId,
    /// The trail is new, and begins at the source, which is logged under another.
    pub has_branched: bool,
    /// The source was prefetched, and now counts as a view.
    pub confirms_prefetch: Option<PageKey>,
    pub is_signed_out: bool,
}

/// Everyone with one address and browser, or with one cookie.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visitor {
    /// The trail that was last used is last.
    pub(super) trails: Vec<Trail>,
    forgotten: Option<Box<Forgotten>>,
    /// One of its referrers has had a path, so that they are not trimmed.
    sends_paths: bool,
    pub(super) tempo: Tempo,
    /// What it has added to the counts.
    pub(super) counted: Counted,
    /// The period in which this replica last put it in Redis.
    #[serde(skip)]
    pub shared_in: u16,
}

/// A visitor's share of the counts, which is taken back if it turns out to be a scraper.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counted {
    pub is_scraper: bool,
    pub views: u8,
    pub counts: [u8; 4],
}

/// The pages of trails that have been dropped, as a Bloom filter. A wrong yes only makes a panel less personal.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Forgotten([u64; 16]);

enum Choice {
    Continue(usize),
    /// Several people may have this page.
    BranchFrom(PageKey),
    Start,
}

impl Visitor {
    pub(super) fn with_trail(trail: Trail) -> Self {
        Self { trails: vec![trail], ..Self::default() }
    }

    /// The visitor as replicas share it.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    pub(super) fn last_seen(&self) -> Seconds {
        self.trails.iter().map(|trail| trail.last_seen).max().unwrap_or(0)
    }

    pub(super) fn steps(&self) -> usize {
        self.trails.iter().map(|trail| trail.steps.len()).sum()
    }

    /// Whether the views are likely those of several people, so that their tempo says nothing.
    pub(super) fn is_crowd(&self) -> bool {
        self.sends_paths && self.trails.len() > 1
    }

    /// The reading that led to a request.
    pub(super) fn so_far(&self, step: &Move) -> VisitSoFar {
        self.so_far_by(&self.choose(step), step)
    }

    /// Adds a request to its trail, before its response is sent, since a reader may click on a page
    /// that is still loading.
    pub(super) fn enter(&mut self, step: &Move) -> (Joined, VisitSoFar) {
        self.forget_ended_trails(step.time);
        let is_awaited = self.awaiting_report(step).is_some();
        if step.kind == StepKind::Read && !self.trails.is_empty() && !is_awaited {
            self.tempo.add(step.time.saturating_sub(self.last_seen()));
        }
        let choice = self.choose(step);
        let so_far = self.so_far_by(&choice, step);
        let source = self.source_page(step);
        let confirms_prefetch =
            source.filter(|&page| step.shows_source_is_read && self.is_only_prefetched(page));
        let is_followed = self.is_followed(&choice, step);
        let is_branch = source.is_some_and(|source| self.held(source).count() > 1);
        self.sends_paths |= matches!(step.source, Source::Page(_));

        let mut trail = match choice {
            Choice::Continue(at) => self.trails.remove(at),
            Choice::BranchFrom(_) | Choice::Start => self.new_trail(&choice, source, step),
        };
        if let Some(prefetched) = confirms_prefetch.and_then(|page| trail.step(page)) {
            trail.add(Step { kind: StepKind::Read, ..prefetched.clone() }, step.time);
        }
        trail.is_signed_out &= !step.has_login;
        let is_shared = step.is_shared && !step.is_one_person;
        trail.add(Step { is_shared, is_followed, ..Step::new(step.page, step.kind) }, step.time);
        if let Some(added) =
            trail.steps.last_mut().filter(|added| step.is_reported && added.page == step.page)
        {
            added.is_shared = false;
        }
        let joined = Joined {
            trail: trail.id,
            has_branched: (matches!(choice, Choice::BranchFrom(_)) || is_awaited && is_branch)
                && so_far.pages.len() == 1
                && confirms_prefetch.is_none(),
            confirms_prefetch,
            is_signed_out: trail.is_signed_out,
        };
        // Most visitors have one trail.
        self.trails.reserve_exact(1);
        self.trails.push(trail);
        self.keep_within_bounds();
        (joined, so_far)
    }

    pub(super) fn trail_mut(&mut self, id: TrailId) -> Option<&mut Trail> {
        self.trails.iter_mut().rfind(|trail| trail.id == id)
    }

    /// Adds what another replica knows.
    pub(super) fn merge(&mut self, other: Self) {
        if other.last_seen() >= self.last_seen() {
            self.tempo = other.tempo;
            self.counted = other.counted;
        }
        self.sends_paths |= other.sends_paths;
        if let Some(theirs) = other.forgotten {
            self.forgotten.get_or_insert_default().merge(&theirs);
        }
        for trail in other.trails {
            match self.trail_mut(trail.id) {
                Some(own) => own.merge(trail),
                None => self.trails.push(trail),
            }
        }
        self.trails.sort_by_key(|trail| trail.last_seen);
        self.keep_within_bounds();
    }

    /// The page that a request comes from, if that is known.
    fn source_page(&self, step: &Move) -> Option<PageKey> {
        match step.source {
            Source::Page(page) => Some(page),
            Source::Root(page) if self.sends_paths => Some(page),
            Source::Root(_) | Source::Unnamed | Source::Outside => None,
        }
    }

    fn choose(&self, step: &Move) -> Choice {
        let is_live = |&at: &usize| continues_visit(self.trails[at].last_seen, step.time);
        if step.is_one_person {
            return (0..self.trails.len()).rfind(is_live).map_or(Choice::Start, Choice::Continue);
        }
        if let Some(at) = self.awaiting_report(step).filter(is_live) {
            return Choice::Continue(at);
        }
        let Some(source) = self.source_page(step) else {
            let has_one_trail = self.trails.len() == 1 && self.forgotten.is_none() && is_live(&0);
            let continues =
                has_one_trail && step.source != Source::Outside && !self.may_come_from_cache(step);
            return if continues { Choice::Continue(0) } else { Choice::Start };
        };
        let mut holders =
            self.trails.iter().enumerate().filter_map(|(at, trail)| Some((at, trail.step(source)?)));
        let is_forgotten = self.forgotten.as_ref().is_some_and(|forgotten| forgotten.may_have(source));
        match (holders.next(), holders.next()) {
            (None, _) if !is_forgotten => Choice::Start,
            // Anyone may have had a shared page from a cache. They may join the trail only where
            // their own page is shared too, since those are left out of the reading so far.
            (Some((at, held)), None)
                if !is_forgotten && is_live(&at) && (!held.is_shared || step.is_shared) =>
            {
                Choice::Continue(at)
            }
            _ => Choice::BranchFrom(source),
        }
    }

    /// The trail that was started when the reported page was fetched. It holds nothing that the report does not
    /// name itself, so it does no harm if someone else has started it.
    fn awaiting_report(&self, step: &Move) -> Option<usize> {
        let is_named = |held: &Step| held.page == step.page || Some(held.page) == step.source.page();
        let awaits = |trail: &Trail| {
            trail.step(step.page).is_some_and(|held| held.kind == StepKind::Prefetched)
                && trail.steps.iter().all(is_named)
        };
        self.trails.iter().rposition(|trail| step.is_reported && awaits(trail))
    }

    /// Whether a request with no known source may come from a page that the proxy never saw it get.
    fn may_come_from_cache(&self, step: &Move) -> bool {
        let has_seen_root =
            matches!(step.source, Source::Root(root) if self.held(root).any(|held| !held.is_shared));
        step.site_has_shared_pages && !step.is_shared && !has_seen_root
    }

    fn so_far_by(&self, choice: &Choice, step: &Move) -> VisitSoFar {
        let holds = |page, kind| self.held(page).any(|held| held.kind == kind);
        match *choice {
            Choice::Continue(at) => {
                let mut so_far = self.trails[at].so_far(step.time);
                so_far.pages.extend(self.source_page(step).filter(|&page| self.is_only_prefetched(page)));
                so_far
            }
            Choice::BranchFrom(page) if holds(page, StepKind::Passed) && !holds(page, StepKind::Read) => {
                VisitSoFar::default()
            }
            Choice::BranchFrom(page) => VisitSoFar { pages: vec![page], dwell: None },
            Choice::Start => VisitSoFar::default(),
        }
    }

    /// A new trail holds its source too, since its reader may go back there.
    fn new_trail(&self, choice: &Choice, source: Option<PageKey>, step: &Move) -> Trail {
        let is_first = self.trails.is_empty() && self.forgotten.is_none();
        let mut trail = Trail::new(is_first, !step.has_cookies, step.time);
        if let Some(page) = source {
            let best_known =
                self.held(page).reduce(|best, held| if held.kind >= best.kind { held } else { best });
            let first = match (choice, best_known) {
                (Choice::BranchFrom(_), Some(held)) => Step { is_shared: false, ..held.clone() },
                (Choice::BranchFrom(_), None) => Step::new(page, StepKind::Read),
                // It was had without the proxy's knowledge, and so others may have it too.
                _ => Step { is_shared: true, ..Step::new(page, StepKind::Passed) },
            };
            trail.add(first, step.time);
        }
        trail
    }

    fn held(&self, page: PageKey) -> impl Iterator<Item = &Step> {
        self.trails.iter().filter_map(move |trail| trail.step(page))
    }

    fn is_only_prefetched(&self, page: PageKey) -> bool {
        self.held(page).any(|held| held.kind == StepKind::Prefetched)
            && !self.held(page).any(|held| held.kind == StepKind::Read)
    }

    /// Whether the page is one that the source's panel offered. A reload is no second click.
    fn is_followed(&self, choice: &Choice, step: &Move) -> bool {
        match *choice {
            Choice::Continue(at) => {
                let trail = &self.trails[at];
                let source = self.source_page(step).and_then(|page| trail.step(page)).or(trail.last_read());
                source.is_some_and(|source| source.offers(step.page))
                    && trail.step(step.page).is_none_or(|earlier| earlier.kind != StepKind::Read)
            }
            Choice::BranchFrom(source) => self.held(source).any(|held| held.offers(step.page)),
            Choice::Start => false,
        }
    }

    fn forget_ended_trails(&mut self, now: Seconds) {
        if !continues_visit(self.last_seen(), now) {
            *self = Self { shared_in: self.shared_in, ..Self::default() };
        }
        while let Some(at) = self.trails.iter().position(|trail| !continues_visit(trail.last_seen, now)) {
            self.forget_trail(at);
        }
    }

    /// Drops one-page trails before the others, and of each kind the one that was used longest ago.
    fn keep_within_bounds(&mut self) {
        for trail in &mut self.trails {
            let excess = trail.steps.len().saturating_sub(MAX_STEPS_PER_TRAIL);
            for step in trail.steps.drain(..excess) {
                self.forgotten.get_or_insert_default().add(step.page);
            }
        }
        while self.trails.len() > MAX_TRAILS || self.steps() > MAX_STEPS {
            let older_half = &self.trails[..self.trails.len() / 2];
            self.forget_trail(older_half.iter().position(|trail| trail.steps.len() == 1).unwrap_or(0));
        }
    }

    fn forget_trail(&mut self, at: usize) {
        let forgotten = self.forgotten.get_or_insert_default();
        for step in self.trails.remove(at).steps {
            forgotten.add(step.page);
        }
    }
}

impl Counted {
    pub fn add(&mut self, Counts { visits, pages, offers, follows }: Counts) {
        self.views = self.views.saturating_add(1);
        for (own, more) in self.counts.iter_mut().zip([visits, pages, offers, follows]) {
            *own = own.saturating_add(more as u8);
        }
    }

    pub fn counts(self) -> Counts {
        let [visits, pages, offers, follows] = self.counts.map(u64::from);
        Counts { visits, pages, offers, follows }
    }
}

impl Forgotten {
    /// The two words and bits that stand for a page.
    fn places(page: PageKey) -> [(usize, u64); 2] {
        [page.bits(), page.bits() >> 32].map(|bits| ((bits >> 6) as usize % 16, 1 << (bits % 64)))
    }

    fn add(&mut self, page: PageKey) {
        for (word, bit) in Self::places(page) {
            self.0[word] |= bit;
        }
    }

    fn may_have(&self, page: PageKey) -> bool {
        Self::places(page).iter().all(|&(word, bit)| self.0[word] & bit != 0)
    }

    fn merge(&mut self, other: &Self) {
        for (own, theirs) in self.0.iter_mut().zip(other.0) {
            *own |= theirs;
        }
    }
}
