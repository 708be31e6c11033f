//! Keeps traffic within a bound, whatever outsiders send. What says least about readers goes first.

use rayon::slice::ParallelSliceMut;

use super::Traffic;
use super::tally::{Skipped, Tally};
use crate::identity::tempo::Tempo;
use crate::identity::visitor::continues_visit;
use crate::mining::{PageNames, View};

/// Once traffic is over its budget, it keeps only the latest so many one-page visits.
const MAX_LONE_VIEWS: usize = 200_000;
const MAX_ROBOTS: usize = 1_000_000;

#[derive(Clone, Copy)]
pub struct Budget {
    pub views: usize,
    pub name_bytes: usize,
}

impl Budget {
    /// For mining beside a live site.
    pub const AUTOMATIC: Self = Self { views: 4_000_000, name_bytes: 48 << 20 };
    /// For a command, whose user has chosen how much to read, but not what outsiders have put in it.
    pub const ANY_VIEWS: Self = Self { views: usize::MAX, ..Self::AUTOMATIC };
    pub const NONE: Self = Self { views: usize::MAX, name_bytes: usize::MAX };
}

impl Default for Budget {
    fn default() -> Self {
        Self::NONE
    }
}

/// What kind of visit a view is in.
#[derive(Clone, Copy, PartialEq)]
enum VisitKind {
    Lone,
    Hurried,
    Reading,
}

impl Traffic {
    /// Once over the budget, it goes down to two thirds, so that this is not done again at once.
    pub(super) fn keep_within(&mut self, budget: Budget, tally: &mut Tally) {
        if self.robots.len() > MAX_ROBOTS {
            self.robots.drain(..MAX_ROBOTS / 2);
        }
        if self.views.len() <= budget.views && self.names.bytes() <= budget.name_bytes {
            return;
        }
        self.complete_branches();
        self.views.par_sort_by_key(|view| view.time);
        let mut kinds = kinds(&self.views);
        self.drop_lone_views(&mut kinds, tally);
        self.drop_rare_pages(budget.name_bytes / 3 * 2, &mut kinds, tally);
        let max_views = budget.views / 3 * 2;
        if self.views.len() > max_views {
            self.drop_views(&mut kinds, Skipped::RobotBehaviour, tally, |_, kind| kind == VisitKind::Hurried);
        }
        let excess = self.views.len().saturating_sub(max_views);
        self.views.drain(..excess);
        tally.leave_out(Skipped::OverBudget, excess as u64);
        tally.is_cut |= excess > 0;
        self.drop_unused_names();
    }

    fn drop_lone_views(&mut self, kinds: &mut Vec<VisitKind>, tally: &mut Tally) {
        let uses = self.uses();
        self.drop_views(kinds, Skipped::Flood, tally, |view, kind| {
            kind == VisitKind::Lone && uses[view.page as usize] == 1
        });
        let mut left = kinds.iter().filter(|&&kind| kind == VisitKind::Lone).count();
        self.drop_views(kinds, Skipped::Flood, tally, |_, kind| {
            let is_dropped = kind == VisitKind::Lone && left > MAX_LONE_VIEWS;
            left -= usize::from(is_dropped);
            is_dropped
        });
    }

    /// Keeps the pages that have the most views for the length of their address.
    fn drop_rare_pages(&mut self, max_bytes: usize, kinds: &mut Vec<VisitKind>, tally: &mut Tally) {
        let uses = self.uses();
        let bytes = |page: u32| PageNames::bytes_of(self.names.name(page));
        let mut pages: Vec<u32> = (0..uses.len() as u32).filter(|&page| uses[page as usize] > 0).collect();
        pages.sort_by_cached_key(|&page| (bytes(page) << 20) / uses[page as usize] as usize);
        let mut is_kept = vec![false; uses.len()];
        let mut total = 0;
        for page in pages {
            total += bytes(page);
            is_kept[page as usize] = total <= max_bytes;
        }
        self.drop_views(kinds, Skipped::Flood, tally, |view, _| !is_kept[view.page as usize]);
        let kept_pages =
            |visit: &[u32]| visit.iter().copied().filter(|&page| is_kept[page as usize]).collect::<Vec<_>>();
        self.visits = self.visits.iter().map(kept_pages).filter(|visit| !visit.is_empty()).collect();
    }

    /// `kinds` has an item for each view, before and after.
    fn drop_views(
        &mut self,
        kinds: &mut Vec<VisitKind>,
        reason: Skipped,
        tally: &mut Tally,
        mut is_dropped: impl FnMut(&View, VisitKind) -> bool,
    ) {
        let mut kept = 0;
        for at in 0..self.views.len() {
            if !is_dropped(&self.views[at], kinds[at]) {
                self.views[kept] = self.views[at];
                kinds[kept] = kinds[at];
                kept += 1;
            }
        }
        tally.leave_out(reason, (self.views.len() - kept) as u64);
        self.views.truncate(kept);
        kinds.truncate(kept);
    }

    /// How many views each page has.
    fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.names.iter().len()];
        for page in self.views.iter().map(|view| view.page).chain(self.visits.items().iter().copied()) {
            uses[page as usize] += 1;
        }
        uses
    }

    fn drop_unused_names(&mut self) {
        let uses = self.uses();
        let numbers = self.names.retain(|page| uses[page as usize] > 0);
        for view in &mut self.views {
            view.page = numbers[view.page as usize];
        }
        for page in self.visits.items_mut() {
            *page = numbers[*page as usize];
        }
    }
}

/// `views` are in order of time.
fn kinds(views: &[View]) -> Vec<VisitKind> {
    let mut order: Vec<u32> = (0..views.len() as u32).collect();
    order.par_sort_unstable_by_key(|&at| (views[at as usize].visitor.0, at));
    let view = |at: &u32| views[*at as usize];
    let mut kinds = vec![VisitKind::Lone; views.len()];
    for visit in order.chunk_by(|a, b| {
        view(a).visitor.0 == view(b).visitor.0 && continues_visit(view(a).time, view(b).time)
    }) {
        let tempo = Tempo::of(visit.windows(2).map(|pair| view(&pair[1]).time - view(&pair[0]).time));
        let kind = match visit {
            [_] => VisitKind::Lone,
            _ if tempo.is_hurried() || tempo.is_inhuman() => VisitKind::Hurried,
            _ => VisitKind::Reading,
        };
        for &at in visit {
            kinds[at as usize] = kind;
        }
    }
    kinds
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::visitor::VisitorId;

    /// Ten readers of two pages each, and then whatever `flood` adds as visitor, time and address.
    fn readers_and(flood: impl Iterator<Item = (u64, u32, String)>) -> Traffic {
        let readers = (0..20).map(|at| (u64::from(at / 2), at * 40, format!("/read/{}", at % 2)));
        let mut traffic = Traffic::default();
        for (visitor, time, name) in readers.chain(flood) {
            let page = traffic.names.number(&name);
            traffic.views.push(View { visitor: VisitorId(visitor), time, page, ..View::default() });
        }
        traffic
    }

    fn readers_views(traffic: &Traffic) -> usize {
        traffic.views.iter().filter(|view| traffic.names.name(view.page).starts_with("/read/")).count()
    }

    #[test]
    fn every_kind_of_flood_goes_before_a_reader_does() {
        let long = "x".repeat(2000);
        let floods: [&dyn Fn(u32) -> (u64, u32, String); 3] = [
            &|at| (100 + u64::from(at), 1000 + at, format!("/filter?{at}")),
            &|at| (100 + u64::from(at / 8), 1000 + at, format!("/mapped/{}", at % 20)),
            &|at| (100 + u64::from(at / 4), 1000 + at * 50, format!("/{long}{}", at / 2)),
        ];
        for flood in floods {
            let mut traffic = readers_and((0..1000).map(flood));
            traffic.keep_within(Budget { views: 300, name_bytes: 20_000 }, &mut Tally::default());
            assert_eq!(readers_views(&traffic), 20);
            assert!(traffic.views.len() <= 200 && traffic.names.bytes() <= 20_000);
        }
    }

    #[test]
    fn of_too_many_readers_the_latest_stay() {
        let mut traffic = readers_and(std::iter::empty());
        let mut tally = Tally::default();
        traffic.keep_within(Budget { views: 15, ..Budget::NONE }, &mut tally);
        assert!(
            tally.is_cut && traffic.views.len() == 10 && traffic.views.iter().all(|view| view.time >= 400)
        );
    }
}
