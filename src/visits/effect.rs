//! Counts what the panel does, and compares visitors who get it with a holdout who do not.
//!
//! Visitors are what is randomised, and one visitor's visits resemble each other. So counts are
//! kept in buckets of visitors, and the spread between buckets gives the confidence intervals.

use std::collections::BTreeMap;

use serde::Serialize;

use super::version_1;
use crate::base::clock::{DAY, Seconds};
use crate::base::data_dir::{DataDir, files_in};
use crate::base::store::{self, Stored};
use crate::identity::visitor::VisitorId;
use crate::model::Share;

const BUCKETS: usize = 64;
/// With fewer visits in a group, the intervals cannot be trusted.
pub const MIN_VISITS: u64 = 200;
/// Student's t for 97.5% with 63 degrees of freedom, so that two intervals hold together at 95%.
const CRITICAL_VALUE: f64 = 2.30;

/// From the first page of a visit that had links to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub visits: u64,
    pub pages: u64,
    /// Pages that had links, shown or not.
    pub offers: u64,
    /// Those after which the next page was one of the links.
    pub follows: u64,
}

/// What one page view does to the counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Add(Counts),
    /// The visitor has turned out to be a scraper, and had added this much.
    TakeBack {
        views: u64,
        counts: Counts,
    },
}

impl Counts {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Add(more) => self.add(more),
            // Some of it may have been counted on another day, or by another replica.
            Change::TakeBack { counts, .. } => {
                self.visits = self.visits.saturating_sub(counts.visits);
                self.pages = self.pages.saturating_sub(counts.pages);
                self.offers = self.offers.saturating_sub(counts.offers);
                self.follows = self.follows.saturating_sub(counts.follows);
            }
        }
    }

    fn add(&mut self, more: Self) {
        self.visits += more.visits;
        self.pages += more.pages;
        self.offers += more.offers;
        self.follows += more.follows;
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Effect {
    /// One for each holdout share that has been in force, the latest last. Groups from different
    /// periods cannot be compared.
    pub(super) trials: Vec<Trial>,
    /// The counts of each day, by days since 1970.
    pub days: BTreeMap<u32, Day>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Day {
    pub views: u64,
    /// The counts with the panel, and those without.
    pub groups: [Counts; 2],
}

impl Stored for Effect {
    const KIND: &str = "effect";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<version_1::Effect, _>];
}

#[derive(Clone, Serialize)]
pub struct Trial {
    pub holdout: Share,
    /// The buckets with the panel, and those without.
    pub(super) groups: [Vec<Counts>; 2],
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub with_panel: f64,
    pub without_panel: f64,
    /// The confidence interval of the difference.
    pub interval: [f64; 2],
}

pub fn is_held_out(visitor: VisitorId, holdout: Share) -> bool {
    (visitor.0 as u32) < holdout.of(u32::MAX)
}

impl Effect {
    /// Counts one page view.
    pub fn count(&mut self, visitor: VisitorId, holdout: Share, time: Seconds, change: Change) {
        let day = self.days.entry(time / DAY).or_default();
        let group = usize::from(is_held_out(visitor, holdout));
        day.views = match change {
            Change::Add(_) => day.views + 1,
            Change::TakeBack { views, .. } => day.views.saturating_sub(views),
        };
        day.groups[group].apply(change);
        if self.latest().is_none_or(|trial| trial.holdout != holdout) {
            let earlier = self
                .trials
                .iter()
                .position(|trial| trial.holdout == holdout)
                .map(|at| self.trials.remove(at));
            self.trials.push(earlier.unwrap_or_else(|| Trial {
                holdout,
                groups: [(); 2].map(|()| vec![Counts::default(); BUCKETS]),
            }));
        }
        if let Some(trial) = self.trials.last_mut() {
            trial.groups[group][(visitor.0 >> 32) as usize % BUCKETS].apply(change);
        }
    }

    /// With the counts of the other replicas, whose copies are in the data directory.
    pub fn of_fleet(mut self, data_dir: &DataDir) -> anyhow::Result<Self> {
        for path in files_in(&data_dir.peers(), |name| name.ends_with(".effect"))? {
            self.merge(store::load(&path)?.unwrap_or_default());
        }
        Ok(self)
    }

    pub fn merge(&mut self, other: Self) {
        for (number, more) in other.days {
            let day = self.days.entry(number).or_default();
            day.views += more.views;
            day.groups.iter_mut().zip(more.groups).for_each(|(counts, more)| counts.add(more));
        }
        for more in other.trials.into_iter().rev() {
            match self.trials.iter_mut().find(|trial| trial.holdout == more.holdout) {
                Some(trial) => trial
                    .groups
                    .iter_mut()
                    .flatten()
                    .zip(more.groups.concat())
                    .for_each(|(counts, more)| counts.add(more)),
                None => self.trials.insert(0, more),
            }
        }
    }

    pub fn latest(&self) -> Option<&Trial> {
        self.trials.last()
    }

    /// The counts of everyone who ever had the panel.
    pub fn shown(&self) -> Counts {
        total(self.trials.iter().flat_map(|trial| &trial.groups[0]))
    }
}

fn total<'a>(buckets: impl IntoIterator<Item = &'a Counts>) -> Counts {
    let mut total = Counts::default();
    buckets.into_iter().for_each(|counts| total.add(*counts));
    total
}

impl Trial {
    pub fn visits(&self) -> [u64; 2] {
        self.groups.each_ref().map(|group| total(group).visits)
    }

    /// Pages for each visit, and follows for each offer. `None` while there is too little data.
    pub fn compare(&self) -> Option<[Comparison; 2]> {
        let is_spread =
            |group: &Vec<Counts>| group.iter().filter(|bucket| bucket.visits > 0).count() >= BUCKETS / 2;
        let is_enough =
            self.visits().iter().all(|&visits| visits >= MIN_VISITS) && self.groups.iter().all(is_spread);
        is_enough.then(|| {
            [
                self.ratio(|counts| (counts.pages, counts.visits)),
                self.ratio(|counts| (counts.follows, counts.offers)),
            ]
        })
    }

    /// The variance of a ratio of sums, by the delta method.
    fn ratio(&self, parts: fn(&Counts) -> (u64, u64)) -> Comparison {
        let [(with_panel, first), (without_panel, second)] = self.groups.each_ref().map(|group| {
            let (above, below) = parts(&total(group));
            let ratio = above as f64 / below.max(1) as f64;
            let below = below.max(1) as f64;
            let squares: f64 = group
                .iter()
                .map(parts)
                .map(|(above, below)| (above as f64 - ratio * below as f64).powi(2))
                .sum();
            (ratio, squares * BUCKETS as f64 / (BUCKETS - 1) as f64 / below.powi(2))
        });
        let difference = with_panel - without_panel;
        let margin = CRITICAL_VALUE * (first + second).sqrt();
        Comparison { with_panel, without_panel, interval: [difference - margin, difference + margin] }
    }
}

impl Comparison {
    pub fn is_clear(&self) -> bool {
        self.interval[0] > 0.0 || self.interval[1] < 0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Visitors differ in how much they read, and some come back many times. With the panel,
    /// a reader goes on to one of its links with `lift` more chance.
    fn simulate(seed: u64, visitors: usize, lift: f64) -> Option<[Comparison; 2]> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut effect = Effect::default();
        let holdout = Share::percent(10);
        for _ in 0..visitors {
            let visitor = VisitorId(random.u64(..));
            let appetite = 0.2 + 0.5 * random.f64();
            let lift = if is_held_out(visitor, holdout) { 0.0 } else { lift };
            for _ in 0..[1, 1, 1, 2, 8][random.usize(..5)] {
                let mut counts = Counts { visits: 1, pages: 1, offers: 1, follows: 0 };
                while let Some(draw) = Some(random.f64()).filter(|&draw| draw < appetite + lift) {
                    counts.add(Counts {
                        visits: 0,
                        pages: 1,
                        offers: 1,
                        follows: (draw < appetite * 0.3 + lift).into(),
                    });
                }
                effect.count(visitor, holdout, 0, Change::Add(counts));
            }
        }
        effect.latest()?.compare()
    }

    #[test]
    fn a_planted_effect_is_found() {
        for seed in 0..10 {
            assert!(
                simulate(seed, 10_000, 0.08).unwrap().iter().all(|found| found.interval[0] > 0.0),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn no_effect_is_claimed_in_about_one_run_in_twenty() {
        let claims = (0..600)
            .filter(|&seed| simulate(seed, 2000, 0.0).unwrap().iter().any(Comparison::is_clear))
            .count();
        println!("{claims} claims in 600 runs");
        assert!((1..=36).contains(&claims));
    }

    #[test]
    fn too_little_data_gives_no_comparison() {
        assert!(simulate(0, 300, 0.2).is_none());
    }
}
