//! The page views in one or more files, before they are grouped into visits.

use foldhash::HashMap;
use serde::Serialize;

use super::admissions::Admissions;
use super::tally::{Skipped, Tally};
use crate::base::clock::Seconds;
use crate::base::lists::Lists;
use crate::identity::page::{Page, PageKey};
use crate::identity::visitor::VisitorId;
use crate::mining::{PageNames, View, Visits};

/// Nobody knows how long the first page of a branched visit was read.
const ASSUMED_DWELL: Seconds = 20;

/// For each alias, the page that it stands for.
pub type Aliases = HashMap<PageKey, Page>;

/// It is stored as an import, in the order of these fields.
#[derive(Default, Serialize)]
pub struct Traffic {
    pub(super) names: PageNames,
    pub(super) views: Vec<View>,
    /// From session files, which have neither visitors nor times.
    pub(super) visits: Lists,
    /// Those who asked for robots.txt.
    pub(super) robots: Vec<VisitorId>,
    pub(super) admissions: Admissions,
    /// Views that began a visit, each with the page that it came from, which is logged under another.
    #[serde(skip)]
    pub(super) branches: Vec<(View, PageKey)>,
    #[serde(skip)]
    sources: u16,
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.views.is_empty() && self.visits.is_empty()
    }

    /// Adds another file's traffic.
    pub(super) fn add_file(&mut self, file: Self, aliases: &Aliases) {
        self.start_file();
        self.extend(file, aliases);
    }

    /// Adds the traffic of other files, which stay apart from each other.
    pub(super) fn add_files(&mut self, files: Self) {
        let own_sources = self.sources;
        self.sources = own_sources.wrapping_add(files.sources);
        self.append(files, &Aliases::default(), |source| own_sources.wrapping_add(source));
    }

    pub(super) fn start_file(&mut self) {
        self.sources = self.sources.wrapping_add(1);
    }

    /// Adds more of the current file.
    pub(super) fn extend(&mut self, more: Self, aliases: &Aliases) {
        let current = self.sources;
        self.append(more, aliases, |_| current);
    }

    /// `source` gives the number here of one of `more`'s files.
    fn append(&mut self, mut more: Self, aliases: &Aliases, source: impl Fn(u16) -> u16) {
        let number = |name| {
            let canonical = if aliases.is_empty() { None } else { aliases.get(&PageKey::of(name)) };
            self.names.number(canonical.map_or(name, Page::as_str))
        };
        let numbers: Vec<u32> = more.names.iter().map(number).collect();
        for view in &mut more.views {
            view.page = numbers[view.page as usize];
            view.source = source(view.source);
        }
        if self.views.is_empty() {
            self.views = more.views;
        } else {
            self.views.append(&mut more.views);
        }
        for page in more.visits.items_mut() {
            *page = numbers[*page as usize];
        }
        self.visits.append(more.visits);
        self.robots.append(&mut more.robots);
        self.branches.append(&mut more.branches);
        self.admissions.merge(more.admissions);
    }

    /// Gives each branched visit its first page, if some other view here names that.
    pub(super) fn complete_branches(&mut self) {
        if self.branches.is_empty() {
            return;
        }
        let numbers: HashMap<PageKey, u32> = self.names.iter().map(PageKey::of).zip(0..).collect();
        for (view, source) in std::mem::take(&mut self.branches) {
            if let Some(&page) = numbers.get(&source) {
                let time = view.time.saturating_sub(ASSUMED_DWELL);
                self.views.push(View { page, time, bytes: 0, prompted: false, ..view });
            }
        }
    }

    pub fn into_visits(self, min_duration: Option<Seconds>, tally: &mut Tally) -> Visits {
        let mut visits = Visits::untimed(self.names, &self.visits);
        tally.has_untimed_duration = !visits.is_empty() && min_duration.is_some_and(|seconds| seconds > 0);
        let dropped = visits.add_views(self.views, &self.robots, min_duration.unwrap_or(0));
        for (reason, count) in [
            (Skipped::Copy, dropped.copies),
            (Skipped::RobotBehaviour, dropped.by_robots),
            (Skipped::TooShort, dropped.too_short),
        ] {
            tally.leave_out(reason, count as u64);
        }
        tally.kept = Some(visits.steps.items().len() as u64);
        visits
    }
}
