//! A site's history: the proxy's own logs and what `mine` imported, turned into visits.

mod admissions;
mod budget;
mod clean;
mod imports;
mod open;
mod read;
mod tally;
mod traffic;
mod window;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::access_log::log_files;
use crate::base::clock::{Seconds, seconds};
use crate::base::data_dir::{DataDir, create_private, files_in};
use crate::base::store::{self, StoreError};
use crate::identity::visitor::VisitorKey;
use crate::model::OpenPages;
pub use budget::Budget;
pub use clean::Cleaner;
pub use open::ReadProgress;
pub use read::{InputFormat, Reader};
pub use tally::Tally;
pub use traffic::{Aliases, Traffic};

/// The other replicas' logs, and then the proxy's own.
pub fn logs_to_mine(data_dir: &DataDir) -> Result<Vec<PathBuf>, StoreError> {
    let own = log_files(&data_dir.access_log()).map_err(StoreError::reading(data_dir.path()))?;
    Ok([files_ending(&data_dir.peers(), ".log")?, own].concat())
}

/// Says what is wrong with each file that mining would have to set aside.
pub fn damaged_files(data_dir: &DataDir) -> Result<Vec<String>, StoreError> {
    let imports = stored_imports(data_dir)?.into_iter();
    let imports = imports.filter_map(|path| store::stream::<Traffic>(&path, |_, _| Ok(())).err());
    let logs = logs_to_mine(data_dir)?.into_iter().filter_map(|path| open::read_through(&path).err());
    Ok(imports.map(import_complaint).chain(logs.map(log_complaint)).collect())
}

/// An import that another replica has withdrawn is empty.
fn stored_imports(data_dir: &DataDir) -> Result<Vec<PathBuf>, StoreError> {
    let mut copies = files_ending(&data_dir.peers(), ".import")?;
    copies.retain(|path| path.metadata().is_ok_and(|file| file.len() > 0));
    Ok([files_ending(&data_dir.imports(), ".awars")?, copies].concat())
}

fn files_ending(folder: &Path, ending: &str) -> Result<Vec<PathBuf>, StoreError> {
    files_in(folder, |name| name.ends_with(ending)).map_err(StoreError::reading(folder))
}

fn import_complaint(fault: StoreError) -> String {
    format!("{fault}. Delete it, and import its log again")
}

fn log_complaint(fault: anyhow::Error) -> String {
    format!("{fault:#}. Restore it or delete it")
}

/// The history to mine, gathered file by file.
pub struct History<'a> {
    data_dir: &'a DataDir,
    aliases: &'a Aliases,
    budget: Budget,
    imported: Traffic,
    staged: Staged,
    /// What became of the views that the budget had no room for.
    tally: Tally,
}

/// All of a history that is to be mined.
pub struct Completed {
    pub traffic: Traffic,
    pub open_pages: OpenPages,
    pub staged: Staged,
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
    pub fn new(data_dir: &'a DataDir, aliases: &'a Aliases, budget: Budget) -> Self {
        Self {
            data_dir,
            aliases,
            budget,
            imported: Traffic::default(),
            staged: Staged::default(),
            tally: Tally::default(),
        }
    }

    /// Adds a file's traffic, and readies its copy in the data directory.
    pub fn import(&mut self, file: Traffic) -> Result<()> {
        let folder = self.data_dir.imports();
        let path = folder.join(file.import_name());
        if !file.is_empty() && !self.staged.0.iter().any(|draft| draft.path == path) {
            create_private(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            self.staged.0.push(store::Draft::new(&path, &file)?);
            self.imported.add_file(file, self.aliases);
            self.imported.keep_within(self.budget, &mut self.tally);
        }
        Ok(())
    }

    pub fn has_new_imports(&self) -> bool {
        !self.staged.0.is_empty()
    }

    /// Adds earlier imports and the proxy's own logs, and keeps what lies within the window and the budget.
    pub fn complete(mut self, key: VisitorKey, now: Seconds, tally: &mut Tally) -> Result<Completed> {
        let last_import = self.add_stored_imports(now)?;
        let own = self.read_own_logs(key, now)?;
        let mut traffic = self.imported;
        let pages = traffic.admissions.open_pages();
        // A time that dates nothing would make two models of one history differ.
        let open_pages = OpenPages { imported: if pages.is_empty() { 0 } else { last_import }, pages };
        let imported = traffic.views.len();
        traffic.add_files(own);
        window::apply(&mut traffic.views, imported, now, tally);
        traffic.keep_within(self.budget, tally);
        tally.add(self.tally);
        Ok(Completed { traffic, open_pages, staged: self.staged })
    }

    /// Returns when the latest import was made.
    fn add_stored_imports(&mut self, now: Seconds) -> Result<Seconds> {
        let mut latest = if self.has_new_imports() { now } else { 0 };
        // An import that several replicas have made counts once.
        let mut names: HashSet<_> =
            self.staged.0.iter().map(|draft| draft.path.file_prefix().map(ToOwned::to_owned)).collect();
        for path in stored_imports(self.data_dir)? {
            let name = path.file_prefix().map(ToOwned::to_owned);
            if names.contains(&name) {
                continue;
            }
            match self.imported.add_import(&path, self.aliases, self.budget, &mut self.tally) {
                Ok(()) => drop(names.insert(name)),
                Err(fault) => self.tally.damaged.push(import_complaint(fault)),
            }
            latest = latest.max(path.metadata().and_then(|file| file.modified()).map_or(0, seconds).min(now));
        }
        Ok(latest)
    }

    /// Reads the newest days first, until there is no room for older ones.
    fn read_own_logs(&mut self, key: VisitorKey, now: Seconds) -> Result<Traffic> {
        let mut reader = Reader {
            cleaner: Cleaner { key, ..Cleaner::default() },
            budget: self.budget,
            ..Reader::default()
        };
        let mut logs = Vec::new();
        for path in logs_to_mine(self.data_dir)? {
            logs.extend(path.metadata().and_then(|file| file.modified()).map(|modified| (path, modified)));
        }
        let mut own = Traffic::default();
        for day in window::newest_logs_within(logs, now) {
            if reader.tally.is_cut {
                break;
            }
            for path in day {
                match reader.read_own_log(&path) {
                    Ok(file) => own.add_file(file, self.aliases),
                    // Rotation has renamed it since it was listed.
                    Err(_) if !path.exists() => {}
                    Err(fault) => reader.tally.damaged.push(log_complaint(fault)),
                }
                own.keep_within(self.budget, &mut reader.tally);
            }
        }
        self.tally.add(reader.tally);
        Ok(own)
    }
}
