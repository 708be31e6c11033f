//! Session identification and the `d_min` filter (AWARS paper, section IV.A).

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};

use crate::base::clock::Seconds;
use crate::base::lists::Lists;
use crate::identity::tempo::Tempo;
use crate::identity::visitor::{VisitorId, continues_visit};

/// Page names, numbered in order of first sight. Only the names are stored.
#[derive(Default, Serialize)]
pub struct PageNames {
    names: indexmap::IndexSet<Box<str>, foldhash::fast::RandomState>,
    #[serde(skip)]
    bytes: usize,
}

impl PageNames {
    pub fn number(&mut self, name: &str) -> u32 {
        let add = |all: &mut Self| {
            all.bytes += Self::bytes_of(name);
            all.names.insert_full(name.into()).0
        };
        self.names.get_index_of(name).unwrap_or_else(|| add(self)) as u32
    }

    pub fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn bytes_of(name: &str) -> usize {
        name.len() + 48
    }

    /// Returns, for each old number that is kept, the new one.
    pub fn retain(&mut self, is_kept: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(self.names.len());
        let mut kept = 0;
        self.names.retain(|_| {
            let stays = is_kept(numbers.len() as u32);
            numbers.push(kept);
            kept += u32::from(stays);
            stays
        });
        self.bytes = self.iter().map(Self::bytes_of).sum();
        numbers
    }
}

/// One page view by a person.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(Rust, packed(4))]
pub struct View {
    pub visitor: VisitorId,
    pub time: Seconds,
    pub page: u32,
    /// The size of a 200 response, else 0.
    pub bytes: u32,
    /// A digest of the visitor's network.
    pub network: u16,
    /// The page was among the links in the visitor's last panel.
    pub prompted: bool,
    /// Which file the view was read from.
    #[serde(skip)]
    pub source: u16,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub page: u32,
    /// Seconds until the next view. The last page takes the visit's mean, and a lone one 0.
    pub dwell: f32,
    pub bytes: u32,
    pub prompted: bool,
}

/// What a log knows of a visit, and a session file does not.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub start: Seconds,
    pub network: u16,
    /// It is the same on all of one visitor's visits.
    pub person: u32,
    pub tempo: Tempo,
}

/// In order of their start.
#[derive(Default)]
pub struct Visits {
    pub names: Arc<PageNames>,
    pub steps: Lists<Step>,
    pub circumstances: Vec<Option<Circumstances>>,
    /// Pages that no panel will link to, which must not crowd out those that one might.
    pub unlinkable: Arc<HashSet<u32>>,
}

/// How many views were left out of the visits, and why.
#[derive(Default)]
pub struct Dropped {
    pub copies: usize,
    pub by_robots: usize,
    pub too_short: usize,
}

impl Visits {
    pub fn untimed(names: PageNames, visits: &Lists) -> Self {
        let steps = visits.iter().map(|pages| pages.iter().map(|&page| Step { page, ..Step::default() }));
        Self {
            names: Arc::new(names),
            steps: steps.collect(),
            circumstances: vec![None; visits.len()],
            ..Self::default()
        }
    }

    pub fn mark_unlinkable(&mut self, is_unlinkable: impl Fn(&str) -> bool) {
        self.unlinkable = Arc::new(
            (0..)
                .zip(self.names.iter())
                .filter(|(_, name)| is_unlinkable(name))
                .map(|(page, _)| page)
                .collect(),
        );
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Who made a visit. In a session file, each has a visitor of its own.
    pub fn person(&self, visit: usize) -> u32 {
        self.circumstances[visit].map_or(visit as u32, |known| known.person)
    }

    pub fn has_several_networks(&self) -> bool {
        let mut networks = self.circumstances.iter().flatten().map(|known| known.network);
        networks.next().is_some_and(|first| networks.any(|network| network != first))
    }

    /// The visits whose number passes `wanted`.
    pub fn select(&self, wanted: impl FnMut(&usize) -> bool) -> Self {
        let numbers: Vec<usize> = (0..self.len()).filter(wanted).collect();
        Self {
            names: self.names.clone(),
            unlinkable: self.unlinkable.clone(),
            steps: numbers.iter().map(|&visit| self.steps[visit].iter().copied()).collect(),
            circumstances: numbers.iter().map(|&visit| self.circumstances[visit]).collect(),
        }
    }

    /// Groups views into visits, and adds those of people, without the pages left before
    /// `min_duration`. `robots` are the visitors who asked for robots.txt.
    pub fn add_views(
        &mut self,
        mut views: Vec<View>,
        robots: &[VisitorId],
        min_duration: Seconds,
    ) -> Dropped {
        let mut dropped = Dropped { copies: views.len(), ..Dropped::default() };
        views.par_sort_by_key(|view| view.time);
        drop_copies(&mut views);
        dropped.copies -= views.len();
        let (robots, mut visit): (HashSet<_>, Vec<View>) = (robots.iter().copied().collect(), Vec::new());
        for places in group(&views).iter() {
            visit.clear();
            visit.extend(places.iter().map(|&place| views[place as usize]));
            let (first, gaps) = (visit[0], visit.len() - 1);
            let span = visit[gaps].time - first.time;
            let tempo = Tempo::of(visit.windows(2).map(|pair| pair[1].time - pair[0].time));
            if tempo.is_inhuman() || robots.contains(&{ first.visitor }) {
                dropped.by_robots += visit.len();
                continue;
            }
            let step = |(at, view): (usize, &View)| {
                let dwell = visit
                    .get(at + 1)
                    .map_or(span as f32 / gaps.max(1) as f32, |next| (next.time - view.time) as f32);
                Step { page: view.page, dwell, bytes: view.bytes, prompted: view.prompted }
            };
            // A lone page has no duration, and stays.
            let lasting = visit
                .iter()
                .enumerate()
                .map(step)
                .filter(|step| gaps == 0 || step.dwell >= min_duration as f32);
            let (mut lasting, before) = (lasting.peekable(), self.steps.items().len());
            if lasting.peek().is_some() {
                self.steps.push(lasting);
                self.circumstances.push(Some(Circumstances {
                    start: first.time,
                    network: first.network,
                    person: first.visitor.person(),
                    tempo,
                }));
            }
            dropped.too_short += visit.len() - (self.steps.items().len() - before);
        }
        dropped
    }
}

/// For each visit, the places of its views.
fn group(views: &[View]) -> Lists {
    let mut open: HashMap<VisitorId, (u32, Seconds)> = HashMap::default();
    let (mut count, mut sweep_at) = (0, 1024);
    let visit_of = |view: &View| {
        // Forgetting ended visits keeps the map in the processor's cache.
        if open.len() >= sweep_at {
            open.retain(|_, (_, last_seen)| continues_visit(*last_seen, view.time));
            sweep_at = (open.len() * 2).max(1024);
        }
        let (visit, last_seen) = open.entry(view.visitor).or_insert((count, view.time));
        if !continues_visit(*last_seen, view.time) {
            *visit = count;
        }
        *last_seen = view.time;
        count = count.max(*visit + 1);
        *visit
    };
    let numbers: Vec<u32> = views.iter().map(visit_of).collect();
    Lists::grouped(count as usize, numbers.iter().copied().zip(0..))
}

/// A view that several files hold counts once, while a repeat within one file stays.
fn drop_copies(views: &mut Vec<View>) {
    let mut keep = Vec::with_capacity(views.len());
    let mut in_file: HashMap<(VisitorId, u32, u16), u32> = HashMap::default();
    let mut kept: HashMap<(VisitorId, u32), u32> = HashMap::default();
    for second in views.chunk_by(|a, b| a.time == b.time) {
        if second.iter().all(|view| view.source == second[0].source) {
            keep.resize(keep.len() + second.len(), true);
            continue;
        }
        in_file.clear();
        kept.clear();
        for view in second {
            let repeats = in_file.entry((view.visitor, view.page, view.source)).or_default();
            let kept = kept.entry((view.visitor, view.page)).or_default();
            *repeats += 1;
            keep.push(*repeats > *kept);
            *kept = (*kept).max(*repeats);
        }
    }
    let mut keep = keep.into_iter();
    views.retain(|_| keep.next() == Some(true));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each view is (source, visitor, time, page). Visitor 7 has asked for robots.txt.
    fn visits(views: &[(u16, u64, Seconds, u32)], min_duration: Seconds) -> Vec<Vec<u32>> {
        let view = |&(source, visitor, time, page)| View {
            visitor: VisitorId(visitor),
            time,
            page,
            source,
            ..View::default()
        };
        let mut visits = Visits::default();
        visits.add_views(views.iter().map(view).collect(), &[VisitorId(7)], min_duration);
        visits.steps.iter().map(|steps| steps.iter().map(|step| step.page).collect()).collect()
    }

    #[test]
    fn visits_split_by_visitor_and_after_thirty_minutes() {
        let views = [(0, 1, 3601, 3), (0, 1, 0, 1), (0, 2, 5, 9), (0, 1, 1800, 2)];
        assert_eq!(visits(&views, 0), [vec![1, 2], vec![9], vec![3]]);
    }

    #[test]
    fn short_stays_go_and_the_last_page_takes_the_mean() {
        let views = [(0, 1, 0, 1), (0, 1, 2, 2), (0, 1, 12, 3)];
        assert_eq!(visits(&views, 6), [[2, 3]]);
        assert_eq!(visits(&views, 7), [[2]]);
        assert!(visits(&views, 11).is_empty());
    }

    #[test]
    fn a_view_in_two_files_counts_once() {
        let views = [(0, 1, 0, 1), (0, 1, 0, 2), (1, 1, 0, 1), (1, 1, 0, 2), (1, 1, 0, 1)];
        assert_eq!(visits(&views, 0), [[1, 2, 1]]);
    }

    #[test]
    fn robots_are_known_by_their_behaviour() {
        let visit = |visitor, views: u32, seconds: u32| {
            (0..views).map(move |at| (0, visitor, at * seconds / views, at))
        };
        let views: Vec<_> = visit(1, 501, 9000)
            .chain(visit(2, 101, 50))
            .chain(visit(7, 3, 90))
            .chain(visit(3, 120, 600))
            .collect();
        assert_eq!(visits(&views, 0).iter().map(Vec::len).collect::<Vec<_>>(), [120]);
    }
}
