//! The live visits and the counts as version 1 stored them. These types never change.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::trail::{Step, StepKind, Trail};
use super::{Visitor, effect, live};
use crate::base::clock::Seconds;
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorId;
use crate::model::Share;

#[derive(Deserialize)]
pub struct SavedVisits(Vec<(VisitorId, Visit)>);

#[derive(Deserialize)]
pub struct Visit {
    started: Seconds,
    last_seen: Seconds,
    views: u32,
    is_counted: bool,
    pages: Vec<PageKey>,
    offered: Box<[PageKey]>,
}

#[derive(Deserialize)]
pub struct Effect {
    trials: Vec<Trial>,
    days: BTreeMap<u32, Day>,
}

#[derive(Deserialize)]
struct Trial {
    holdout: Share,
    groups: [Vec<Counts>; 2],
}

#[derive(Deserialize)]
struct Day {
    views: u64,
    groups: [Counts; 2],
}

#[derive(Deserialize)]
struct Counts {
    visits: u64,
    pages: u64,
    offers: u64,
    follows: u64,
}

impl From<SavedVisits> for live::SavedVisits {
    fn from(SavedVisits(visits): SavedVisits) -> Self {
        Self(visits.into_iter().map(|(visitor, visit)| (visitor, visit.into())).collect())
    }
}

impl From<Visit> for Visitor {
    fn from(Visit { started, last_seen, views, is_counted, pages, offered }: Visit) -> Self {
        let steps = pages.iter().map(|&page| Step::new(page, StepKind::Read)).collect();
        let mut trail = Trail { last_seen, views, is_counted, steps, ..Trail::new(true, false, started) };
        if let Some(&last) = pages.last() {
            trail.offer(last, &offered);
        }
        Self::with_trail(trail)
    }
}

impl From<Effect> for effect::Effect {
    fn from(Effect { trials, days }: Effect) -> Self {
        Self {
            trials: trials.into_iter().map(Into::into).collect(),
            days: days.into_iter().map(|(number, day)| (number, day.into())).collect(),
        }
    }
}

impl From<Trial> for effect::Trial {
    fn from(Trial { holdout, groups }: Trial) -> Self {
        Self { holdout, groups: groups.map(|buckets| buckets.into_iter().map(Into::into).collect()) }
    }
}

impl From<Day> for effect::Day {
    fn from(Day { views, groups }: Day) -> Self {
        Self { views, groups: groups.map(Into::into) }
    }
}

impl From<Counts> for effect::Counts {
    fn from(Counts { visits, pages, offers, follows }: Counts) -> Self {
        Self { visits, pages, offers, follows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::store::fixtures;
    use crate::visits::Source;
    use crate::visits::tests::view;

    /// The first visitor in the fixture's access log, and the time of their last page.
    const VISITOR: VisitorId = VisitorId(0x9e4c_9e2e_91f6_ac7c);
    const LAST_SEEN: Seconds = 1_798_883_461;

    #[test]
    fn released_visits_go_on() {
        let visits = live::LiveVisits::restored(10, fixtures::upgrade("version-1/sessions.awars"));
        assert_eq!(visits.count(), 2);
        let [tea, pots, cups] = ["/tea", "/pots", "/cups"].map(PageKey::of);
        let (joined, so_far) = visits.enter(VISITOR, &view(cups, Source::Page(pots), LAST_SEEN)).unwrap();
        assert_eq!((so_far.pages, joined.trail.tag), (vec![tea, pots], 0));
        let counts = effect::Counts { visits: 0, pages: 1, offers: 0, follows: 1 };
        assert_eq!(visits.count_view(VISITOR, joined.trail, cups, None), effect::Change::Add(counts));
    }

    #[test]
    fn released_counts_are_kept() {
        let effect: effect::Effect = fixtures::upgrade("version-1/effect.awars");
        let expected = effect::Counts { visits: 1, pages: 2, offers: 2, follows: 1 };
        assert_eq!(effect.shown(), expected);
        assert_eq!(effect.days[&(LAST_SEEN / crate::base::clock::DAY)].groups[0], expected);
    }
}
