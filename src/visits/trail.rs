//! One trail: the pages that one person has had since they arrived.

use serde::{Deserialize, Serialize};

use super::effect::Counts;
use crate::base::clock::Seconds;
use crate::identity::page::PageKey;
use crate::model::Dwell;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trail {
    pub id: TrailId,
    pub started: Seconds,
    pub last_seen: Seconds,
    pub views: u32,
    /// One of its pages has had links.
    pub is_counted: bool,
    /// It began without cookies and nobody has signed in since, so any cookie is not that of a login.
    pub is_signed_out: bool,
    /// Its distinct pages, the most recent last.
    pub steps: Vec<Step>,
}

/// It is random, so that replicas never take two people's trails for one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrailId {
    pub(super) nonce: u16,
    /// Tells the trail from the visitor's others in the log. It is 0 for their first.
    pub tag: u16,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub page: PageKey,
    pub kind: StepKind,
    /// A shared cache may keep the page, and hand it to people whom the proxy never sees ask for it.
    pub is_shared: bool,
    /// It was reached by one of a panel's links.
    pub is_followed: bool,
    /// The low halves of the keys of its panel's links.
    pub offered: Box<[u32]>,
}

/// The later a kind is here, the more it says.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum StepKind {
    /// It is no view, but a click may come from it: an error page, a form's answer or a frame.
    Passed,
    /// It counts as read once a click comes from it.
    Prefetched,
    Read,
}

/// What a panel may know of the reading that led to it.
#[derive(Default)]
pub struct VisitSoFar {
    /// The pages that were read, the most recent last.
    pub pages: Vec<PageKey>,
    pub dwell: Option<Dwell>,
}

impl Step {
    pub fn new(page: PageKey, kind: StepKind) -> Self {
        Self { page, kind, is_shared: false, is_followed: false, offered: Box::default() }
    }

    pub fn offers(&self, page: PageKey) -> bool {
        self.offered.contains(&(page.bits() as u32))
    }
}

impl Trail {
    pub fn new(is_first: bool, is_signed_out: bool, now: Seconds) -> Self {
        let id = TrailId { nonce: fastrand::u16(..), tag: if is_first { 0 } else { fastrand::u16(1..) } };
        // Most trails are one page.
        let steps = Vec::with_capacity(1);
        Self { id, started: now, last_seen: now, views: 0, is_counted: false, is_signed_out, steps }
    }

    pub fn step(&self, page: PageKey) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.page == page)
    }

    pub fn last_read(&self) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.kind == StepKind::Read)
    }

    /// Leaves out shared pages, since other people may have joined the trail at those.
    pub fn so_far(&self, now: Seconds) -> VisitSoFar {
        let read = self.steps.iter().filter(|step| step.kind == StepKind::Read && !step.is_shared);
        let since = |time: Seconds| now.saturating_sub(time) as f32;
        let dwell =
            Dwell { previous: since(self.last_seen), mean: since(self.started) / self.views.max(1) as f32 };
        VisitSoFar { pages: read.map(|step| step.page).collect(), dwell: Some(dwell) }
    }

    /// A page that is already there becomes the latest, unless it is now had in a lesser way.
    pub fn add(&mut self, step: Step, now: Seconds) {
        if step.kind == StepKind::Read {
            self.views = self.views.saturating_add(1);
            self.last_seen = now;
        }
        match self.steps.iter().position(|earlier| earlier.page == step.page) {
            Some(at) if self.steps[at].kind > step.kind => self.steps[at].is_shared |= step.is_shared,
            Some(at) => {
                let earlier = self.steps.remove(at);
                self.steps.push(Step { is_shared: step.is_shared || earlier.is_shared, ..step });
            }
            None => self.steps.push(step),
        }
    }

    /// Notes the links that a page was sent with.
    pub fn offer(&mut self, page: PageKey, links: &[PageKey]) {
        if let Some(step) = self.steps.iter_mut().rfind(|step| step.page == page) {
            step.offered = links.iter().map(|link| link.bits() as u32).collect();
        }
    }

    /// Returns what one view of a page adds to the counts.
    pub fn count_view(&mut self, page: PageKey) -> Counts {
        let Some(step) = self.step(page) else { return Counts::default() };
        let follows = step.is_followed.into();
        let has_links = !step.offered.is_empty();
        let is_first_with_links = has_links && !self.is_counted;
        self.is_counted |= has_links;
        Counts {
            visits: is_first_with_links.into(),
            pages: self.is_counted.into(),
            offers: has_links.into(),
            follows,
        }
    }

    /// Either copy may have pages that the other lacks, if a replica once went without Redis.
    pub fn merge(&mut self, mut other: Self) {
        if (other.last_seen, other.views) > (self.last_seen, self.views) {
            std::mem::swap(self, &mut other);
        }
        other.steps.retain(|step| self.step(step.page).is_none());
        self.steps.splice(..0, other.steps);
        self.views = self.views.max(other.views);
        self.is_counted |= other.is_counted;
        self.is_signed_out &= other.is_signed_out;
    }
}
