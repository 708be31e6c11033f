//! A site's history: the proxy's own logs and what `mine` imported, turned into visits.

mod clean;
mod read;
mod tally;
mod window;

use std::hash::Hasher;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::access_log::log_files;
use crate::data_dir::{DataDir, create_private, files_in};
use crate::lists::Lists;
use crate::mining::{PageNames, View, Visits, split_into_visits};
use crate::store::{self, Stored};
use crate::visitor::{Seconds, VisitorKey};
pub use read::{InputFormat, Reader};
pub use tally::Tally;

/// What one or more files held.
#[derive(Default, Serialize, Deserialize)]
pub struct Traffic {
    names: PageNames,
    views: Vec<View>,
    /// From session files, which have neither visitors nor times.
    visits: Lists,
    #[serde(skip)]
    sources: u16,
}

impl Stored for Traffic {
    const KIND: &str = "import";
    const VERSION: u32 = 1;
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.views.is_empty() && self.visits.is_empty()
    }

    pub fn has_untimed_visits(&self) -> bool {
        !self.visits.is_empty()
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
            (view.page, view.source) = (numbers[view.page as usize], self.sources);
        }
        if self.views.is_empty() {
            self.views = more.views;
        } else {
            self.views.append(&mut more.views);
        }
        more.visits.items_mut().iter_mut().for_each(|page| *page = numbers[*page as usize]);
        self.visits.append(more.visits);
    }

    pub fn into_visits(mut self, min_duration: Seconds) -> Visits {
        self.visits.append(split_into_visits(self.views, min_duration));
        Visits { names: self.names, pages: self.visits }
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

/// The history to mine, gathered file by file.
pub struct History<'a> {
    data_dir: &'a DataDir,
    canonical: &'a dyn Fn(&str) -> Option<String>,
    imported: Traffic,
    /// The names of the imports already added.
    added: Vec<String>,
}

impl<'a> History<'a> {
    /// `canonical` gives the page that an alias stands for.
    pub fn new(data_dir: &'a DataDir, canonical: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { data_dir, canonical, imported: Traffic::default(), added: Vec::new() }
    }

    /// Copies a file's traffic into the data directory, and adds it.
    pub fn import(&mut self, file: Traffic) -> Result<()> {
        let (folder, name) = (self.data_dir.imports(), file.import_name());
        if file.is_empty() || self.added.contains(&name) {
            return Ok(());
        }
        create_private(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        store::save(&folder.join(&name), &file)?;
        self.added.push(name);
        self.imported.add_file(file, self.canonical);
        Ok(())
    }

    /// Adds earlier imports and the proxy's own logs, and keeps what lies within the window.
    /// Also returns what was in those logs.
    pub fn complete(mut self, key: VisitorKey, now: Seconds) -> Result<(Traffic, Tally)> {
        let listing = |folder: &Path| format!("cannot list {}", folder.display());
        let folder = self.data_dir.imports();
        let earlier = |name: &str| name.ends_with(".awars") && !self.added.iter().any(|added| added == name);
        for path in files_in(&folder, earlier).with_context(|| listing(&folder))? {
            let file = store::load(&path).context("delete this import, and import its log again")?;
            self.imported.add_file(file.unwrap_or_default(), self.canonical);
        }
        let (mut traffic, mut reader) = (self.imported, Reader::new(key, InputFormat::Log));
        let imported = traffic.views.len();
        let mut logs = Vec::new();
        for path in log_files(&self.data_dir.access_log()).with_context(|| listing(self.data_dir.path()))? {
            logs.extend(path.metadata().and_then(|file| file.modified()).map(|modified| (path, modified)));
        }
        for path in window::logs_within(logs) {
            traffic.add_file(reader.read_own_log(&path)?, self.canonical);
        }
        let mut tally = reader.into_tally();
        window::apply(&mut traffic.views, imported, now, &mut tally);
        Ok((traffic, tally))
    }
}
