//! Reads logs and session files, with all cores sharing the lines of each.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::clean::Cleaner;
use super::open::{Block, Blocks, ReadProgress};
use super::tally::{Skipped, Tally};
use super::{Aliases, Budget, Traffic};
use crate::access_log::{Parser, Template};
use crate::base::clock::Seconds;
use crate::base::data_dir::files_in;
use crate::mining::Visits;

const MAX_FOLDER_DEPTH: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum InputFormat {
    /// Access logs, in any format that awars recognises
    #[default]
    #[cfg_attr(feature = "cli", value(name = "auto", aliases = ["clf", "common", "combined"]))]
    Log,
    /// One visit a line, pages separated by spaces
    Sessions,
}

#[derive(Default)]
pub struct Reader {
    pub cleaner: Cleaner,
    pub format: InputFormat,
    pub template: Option<Template>,
    /// For each file.
    pub budget: Budget,
    pub progress: Option<Arc<dyn ReadProgress>>,
    /// What became of the lines of every file read so far.
    pub tally: Tally,
}

#[derive(Default)]
struct Batch {
    traffic: Traffic,
    tally: Tally,
    first_malformed: Option<(String, Skipped)>,
}

impl Reader {
    /// Reads files, folders, and standard input for `-`. A file in which no line can be read is
    /// an error, unless it is only one of those in a folder.
    pub fn read_all(&mut self, paths: &[PathBuf], take: impl FnMut(Traffic) -> Result<()>) -> Result<()> {
        let mut files = Vec::new();
        for path in paths {
            let found = expand(path, 0).with_context(|| format!("cannot list {}", path.display()))?;
            files.extend(found.into_iter().map(|file| (file != *path, file)));
        }
        let Some(progress) = self.progress.clone() else { return self.read_listed(files, take) };
        progress.start(files.iter().filter_map(|(_, file)| Some(file.metadata().ok()?.len())).sum());
        let read = self.read_listed(files, take);
        progress.finish();
        read
    }

    /// Each file comes with whether it was found in a folder.
    fn read_listed(
        &mut self,
        files: Vec<(bool, PathBuf)>,
        mut take: impl FnMut(Traffic) -> Result<()>,
    ) -> Result<()> {
        let mut has_read_any = false;
        let mut passed_over = Vec::new();
        for (is_in_folder, path) in files {
            let file = self.read_file(&path)?;
            let Some((line, fault)) = file.first_malformed.filter(|_| file.tally.has_nothing_readable())
            else {
                self.tally.add(file.tally);
                take(file.traffic)?;
                has_read_any = true;
                continue;
            };
            passed_over.push((
                is_in_folder,
                format!("{} has no line that can be read. The first is {fault}:\n  {line}", path.display()),
            ));
        }
        if let Some((_, complaint)) =
            passed_over.iter().find(|(is_in_folder, _)| !is_in_folder || !has_read_any)
        {
            bail!(
                "{complaint}\nGive the server's own format with --log-format, or use --input-format sessions for a file of visits"
            );
        }
        self.tally.passed_over.extend(passed_over.into_iter().map(|(_, complaint)| complaint));
        Ok(())
    }

    pub fn visits(&mut self, paths: &[PathBuf], min_duration: Option<Seconds>) -> Result<Visits> {
        let mut traffic = Traffic::default();
        self.read_all(paths, |file| {
            traffic.add_file(file, &Aliases::default());
            Ok(())
        })?;
        Ok(traffic.into_visits(min_duration, &mut self.tally))
    }

    /// For the proxy's own log, which may be in the middle of its first line.
    pub(super) fn read_own_log(&mut self, path: &Path) -> Result<Traffic> {
        let file = self.read_file(path)?;
        self.tally.add(file.tally);
        Ok(file.traffic)
    }

    fn read_file(&self, path: &Path) -> Result<Batch> {
        Blocks::open(path, self.progress.clone())
            .and_then(|blocks| self.read_blocks(blocks))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    fn read_blocks(&self, mut blocks: Blocks) -> io::Result<Batch> {
        let mut file = Batch::default();
        let mut current = blocks.next_few()?;
        let mut parsed = Vec::new();
        while !(current.is_empty() && parsed.is_empty()) {
            // Reading and merging each need one thread, so they overlap with parsing.
            let merge = || parsed.into_iter().for_each(|batch| file.add(batch, self.budget));
            let parse = || {
                current.par_iter().with_max_len(1).map(|block| self.parse_block(block)).collect::<Vec<_>>()
            };
            let (next, ((), batches)) = rayon::join(|| blocks.next_few(), || rayon::join(merge, parse));
            current = next?;
            parsed = batches;
        }
        file.traffic.complete_branches();
        for _ in 0..blocks.overlong_lines {
            file.tally.lines += 1;
            file.skip(b"", Skipped::TooLong);
        }
        Ok(file)
    }

    fn parse_block(&self, Block { directive, lines }: &Block) -> Batch {
        let mut batch = Batch::default();
        let mut parser = Parser::new(self.template.as_ref());
        let mut name = String::new();
        let _ = parser.parse(directive.trim_ascii(), |_| ());
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', lines).chain([lines.len()]) {
            let line = &lines[std::mem::replace(&mut start, end + 1)..end];
            // Joined files have byte-order marks in the middle, and one truncated in place has a run of NULs.
            let line = &line[line.iter().take_while(|&&byte| byte == 0).count()..];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
            if matches!(line, [] | [0x1a]) {
                continue;
            }
            let Batch { traffic, tally, .. } = &mut batch;
            tally.lines += 1;
            if self.format == InputFormat::Sessions {
                traffic.visits.push(
                    String::from_utf8_lossy(line).split_whitespace().map(|page| traffic.names.number(page)),
                );
                continue;
            }
            match parser.parse(line, |record| self.cleaner.add(record, traffic, tally, &mut name)) {
                Ok(Some(Ok(()))) => {}
                Ok(Some(Err(reason))) => batch.skip(line, reason),
                Ok(None) => batch.skip(line, Skipped::NoRequest),
                Err(fault) => batch.skip(line, Skipped::Malformed(fault)),
            }
        }
        batch.tally.views = (batch.traffic.views.len() + batch.traffic.visits.items().len()) as u64;
        batch
    }
}

impl Batch {
    fn add(&mut self, later: Self, budget: Budget) {
        self.traffic.extend(later.traffic, &Aliases::default());
        self.tally.add(later.tally);
        self.traffic.keep_within(budget, &mut self.tally);
        self.first_malformed = self.first_malformed.take().or(later.first_malformed);
    }

    fn skip(&mut self, line: &[u8], reason: Skipped) {
        self.tally.leave_out(reason, 1);
        if reason >= Skipped::TooLong && self.first_malformed.is_none() {
            let shown = String::from_utf8_lossy(&line[..line.len().min(300)])
                .replace(|character: char| character.is_control() && character != '\t', "\u{fffd}");
            self.first_malformed = Some((shown, reason));
        }
    }
}

/// The files under a folder, or else the path itself.
fn expand(path: &Path, depth: usize) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = files_in(path, |name| depth < MAX_FOLDER_DEPTH && !name.starts_with('.'))?;
    let entries = entries.iter().filter(|entry| entry.is_dir() || entry.is_file());
    Ok(entries.map(|entry| expand(entry, depth + 1)).collect::<io::Result<Vec<_>>>()?.concat())
}
