//! Session identification and the `d_min` filter (AWARS paper, section IV.A).

use foldhash::HashMap;
use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};

use crate::lists::Lists;
use crate::visitor::{Seconds, VisitorId, continues_visit};

/// Page names, numbered in order of first sight.
#[derive(Default, Serialize, Deserialize)]
pub struct PageNames(indexmap::IndexSet<Box<str>, foldhash::fast::RandomState>);

impl PageNames {
    pub fn number(&mut self, name: &str) -> u32 {
        self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.into()).0) as u32
    }

    pub fn name(&self, number: u32) -> &str {
        &self.0[number as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }
}

/// One page view by a person.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct View {
    pub visitor: VisitorId,
    pub time: Seconds,
    pub page: u32,
    /// The size of a 200 response, else 0.
    pub bytes: u32,
    /// A digest of the visitor's network.
    pub network: u16,
    /// Which file the view was read from.
    #[serde(skip)]
    pub source: u16,
}

/// Visits as sequences of page numbers.
#[derive(Default)]
pub struct Visits {
    pub names: PageNames,
    pub pages: Lists,
}

/// Groups views into visits, in order of their start, without the pages left before `min_duration`.
pub fn split_into_visits(mut views: Vec<View>, min_duration: Seconds) -> Lists {
    views.par_sort_by_key(|view| view.time);
    drop_copies(&mut views);
    let mut open: HashMap<VisitorId, (u32, Seconds)> = HashMap::default();
    let mut count = 0;
    let visit_of = |view: &View| {
        let (visit, last_seen) = open.entry(view.visitor).or_insert((count, view.time));
        if !continues_visit(*last_seen, view.time) {
            *visit = count;
        }
        *last_seen = view.time;
        count = count.max(*visit + 1);
        *visit
    };
    let numbers: Vec<u32> = views.iter().map(visit_of).collect();
    let timed = views.iter().map(|view| (view.page, view.time));
    let visits = Lists::grouped(count as usize, numbers.iter().copied().zip(timed));
    let kept = visits.iter().map(|visit| lasting(visit, min_duration).peekable());
    kept.filter_map(|mut pages| pages.peek().is_some().then_some(pages)).collect()
}

/// The last page takes the visit's mean duration. A lone page has no duration, and stays.
fn lasting(visit: &[(u32, Seconds)], min_duration: Seconds) -> impl Iterator<Item = u32> {
    let steps = visit.len() - 1;
    let mean = (visit[steps].1 - visit[0].1).checked_div(steps as u32).unwrap_or(Seconds::MAX);
    visit.iter().enumerate().filter_map(move |(at, &(page, time))| {
        let duration = visit.get(at + 1).map_or(mean, |&(_, next)| next - time);
        (duration >= min_duration).then_some(page)
    })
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

    /// Each view is (source, visitor, time, page).
    fn visits(views: &[(u16, u64, Seconds, u32)], min_duration: Seconds) -> Vec<Vec<u32>> {
        let view = |&(source, visitor, time, page)| View {
            visitor: VisitorId(visitor),
            time,
            page,
            bytes: 0,
            network: 0,
            source,
        };
        split_into_visits(views.iter().map(view).collect(), min_duration).iter().map(Vec::from).collect()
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
}
