//! A site's history: the proxy's own logs and what `mine` imported, turned into visits.

mod clean;
mod open;
mod read;
mod tally;
mod window;

use std::collections::HashSet;
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::access_log::log_files;
use crate::base::clock::Seconds;
use crate::base::data_dir::{DataDir, create_private, files_in};
use crate::base::lists::Lists;
use crate::base::store::{self, StoreError, Stored};
use crate::identity::visitor::{VisitorId, VisitorKey};
use crate::mining::{PageNames, View, Visits};
pub use clean::Cleaner;
pub use open::ReadProgress;
pub use read::{InputFormat, Reader};
use tally::Skipped;
pub use tally::Tally;

/// About the length of a line in the proxy's own log.
const LINE_BYTES: u64 = 100;

/// What one or more files held.
#[derive(Default, Serialize, Deserialize)]
pub struct Traffic {
    names: PageNames,
    views: Vec<View>,
    /// From session files, which have neither visitors nor times.
    visits: Lists,
    /// Those who asked for robots.txt.
    robots: Vec<VisitorId>,
    #[serde(skip)]
    sources: u16,
}

impl Stored for Traffic {
    const KIND: &str = "import";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.views.is_empty() && self.visits.is_empty()
    }

    /// Adds another file's traffic, under the names that `canonical` gives its pages.
    pub fn add_file(&mut self, file: Self, canonical: &dyn Fn(&str) -> Option<String>) {
        self.sources = self.sources.wrapping_add(1);
        self.extend(file, canonical);
    }

    fn extend(&mut self, mut more: Self, canonical: &dyn Fn(&str) -> Option<String>) {
        let number = |name| self.names.number(canonical(name).as_deref().unwrap_or(name));
        let numbers: Vec<u32> = more.names.iter().map(number).collect();
        for view in &mut more.views {
            view.page = numbers[view.page as usize];
            view.source = self.sources;
        }
        if self.views.is_empty() {
            self.views = more.views;
        } else {
            self.views.append(&mut more.views);
        }
        more.visits.items_mut().iter_mut().for_each(|page| *page = numbers[*page as usize]);
        self.visits.append(more.visits);
        self.robots.append(&mut more.robots);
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

    /// The name under which this traffic is imported. It depends on the content alone.
    fn import_name(&self) -> String {
        let mut digest = siphasher::sip::SipHasher13::new();
        self.names.iter().for_each(|name| digest.write(name.as_bytes()));
        for view in &self.views {
            digest.write_u64(view.visitor.0 ^ (u64::from(view.time) << 32 | u64::from(view.page)));
        }
        for visit in self.visits.iter() {
            visit.iter().chain([&u32::MAX]).for_each(|&page| digest.write_u32(page));
        }
        format!("{:016x}.awars", digest.finish())
    }
}

/// The other replicas' logs, and then the proxy's own.
pub fn logs_to_mine(data_dir: &DataDir) -> Result<Vec<PathBuf>, StoreError> {
    let own = log_files(&data_dir.access_log()).map_err(StoreError::reading(data_dir.path()))?;
    Ok([files_ending(&data_dir.peers(), ".log")?, own].concat())
}

fn files_ending(folder: &Path, ending: &str) -> Result<Vec<PathBuf>, StoreError> {
    files_in(folder, |name| name.ends_with(ending)).map_err(StoreError::reading(folder))
}

/// The history to mine, gathered file by file.
pub struct History<'a> {
    data_dir: &'a DataDir,
    canonical: &'a dyn Fn(&str) -> Option<String>,
    imported: Traffic,
    staged: Staged,
}

/// Imports that count from the moment they are kept, so that a failed `mine` leaves none behind.
#[derive(Default)]
pub struct Staged(Vec<store::Draft>);

impl Staged {
    pub fn keep(self) -> Result<()> {
        Ok(self.0.into_iter().try_for_each(store::Draft::publish)?)
    }
}

impl<'a> History<'a> {
    /// `canonical` gives the page that an alias stands for.
    pub fn new(data_dir: &'a DataDir, canonical: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { data_dir, canonical, imported: Traffic::default(), staged: Staged::default() }
    }

    /// Adds a file's traffic, and readies its copy in the data directory.
    pub fn import(&mut self, file: Traffic) -> Result<()> {
        let folder = self.data_dir.imports();
        let path = folder.join(file.import_name());
        if !file.is_empty() && !self.is_staged(&path) {
            create_private(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            self.staged.0.push(store::Draft::new(&path, &file)?);
            self.imported.add_file(file, self.canonical);
        }
        Ok(())
    }

    fn is_staged(&self, path: &Path) -> bool {
        self.staged.0.iter().any(|draft| draft.path == path)
    }

    /// Adds earlier imports and the proxy's own logs, and keeps what lies within the window. Of
    /// those logs, older days are left out once `max_views` have been read, and a day with more
    /// than that is sampled.
    pub fn complete(
        mut self,
        key: VisitorKey,
        now: Seconds,
        max_views: usize,
        tally: &mut Tally,
    ) -> Result<(Traffic, Staged)> {
        // An import that another replica has withdrawn is empty, and one that several made counts once.
        let copies = files_ending(&self.data_dir.peers(), ".import")?
            .into_iter()
            .filter(|path| path.metadata().is_ok_and(|file| file.len() > 0));
        let mut names: HashSet<_> =
            self.staged.0.iter().map(|draft| draft.path.file_prefix().map(ToOwned::to_owned)).collect();
        for path in files_ending(&self.data_dir.imports(), ".awars")?.into_iter().chain(copies) {
            if names.insert(path.file_prefix().map(ToOwned::to_owned)) {
                let file: Traffic = store::load(&path)
                    .context("delete this import, and import its log again")?
                    .unwrap_or_default();
                tally.earlier_views += (file.views.len() + file.visits.items().len()) as u64;
                self.imported.add_file(file, self.canonical);
            }
        }
        let mut traffic = self.imported;
        let mut reader = Reader { cleaner: Cleaner { key, ..Cleaner::default() }, ..Reader::default() };
        let imported = traffic.views.len();
        let mut logs = Vec::new();
        for path in logs_to_mine(self.data_dir)? {
            logs.extend(path.metadata().and_then(|file| file.modified()).map(|modified| (path, modified)));
        }
        let mut own = Vec::new();
        for day in window::newest_logs_within(logs, now) {
            tally.is_cut |= reader.tally.views >= max_views as u64;
            if reader.tally.views < max_views as u64 {
                let bytes: u64 = day.iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum();
                reader.cleaner.passed_over = bytes / LINE_BYTES / max_views as u64;
                tally.is_cut |= reader.cleaner.passed_over > 0;
                for path in day {
                    own.push(reader.read_own_log(&path)?);
                }
            }
        }
        own.into_iter().rev().for_each(|log| traffic.add_file(log, self.canonical));
        tally.add(reader.tally);
        window::apply(&mut traffic.views, imported, now, tally);
        Ok((traffic, self.staged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_busy_day_is_sampled_by_visitor_across_replicas() {
        let folder = tempfile::tempdir().unwrap();
        let data_dir = DataDir::new(folder.path());
        create_private(&data_dir.peers()).unwrap();
        for (file, page) in [(data_dir.access_log(), "a"), (data_dir.peers().join("1.log"), "b")] {
            let line = |visitor| {
                format!(
                    "192.0.2.1 v1.{visitor:016x} - [10/Mar/2026:09:00:00 +0000] \"GET /{page} HTTP/1.1\" 200 5\n"
                )
            };
            std::fs::write(file, (0..1000).map(line).collect::<String>()).unwrap();
        }
        let tally = &mut Tally::default();
        let (traffic, _) = History::new(&data_dir, &|_| None)
            .complete(VisitorKey::default(), crate::base::clock::now(), 200, tally)
            .unwrap();
        let visits = traffic.into_visits(None, tally);
        assert!(
            tally.is_cut
                && (50..=200).contains(&visits.len())
                && visits.steps.iter().all(|steps| steps.len() == 2)
        );
    }

    #[test]
    fn a_released_import_keeps_its_views_and_its_name() {
        let import: Traffic = store::fixtures::upgrade("version-1/imports/682ec7b3bda0ef7a.awars");
        assert_eq!(import.import_name(), "682ec7b3bda0ef7a.awars");
    }
}
