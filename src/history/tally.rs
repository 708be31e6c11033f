//! What became of each line that was read.

use std::collections::BTreeMap;
use std::fmt;

use crate::access_log::Malformed;

/// Why a line is not mined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Skipped {
    #[error("not a GET")]
    Method,
    #[error("not a success")]
    Status,
    #[error("not a page")]
    NotAPage,
    #[error("from robots")]
    Robot,
    #[error("prefetches, fragments, frames or other hosts")]
    NotAView,
    #[error("older than the 90 days that are mined")]
    TooOld,
    #[error("from a time that the proxy's own log covers")]
    InOwnLog,
    #[error("malformed: over 1 MB long")]
    TooLong,
    #[error("malformed: {0}")]
    Malformed(Malformed),
}

#[derive(Default)]
pub struct Tally {
    pub lines: u64,
    pub views: u64,
    skipped: BTreeMap<Skipped, u64>,
}

impl Tally {
    pub fn leave_out(&mut self, reason: Skipped) {
        *self.skipped.entry(reason).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.lines += other.lines;
        self.views += other.views;
        other
            .skipped
            .into_iter()
            .for_each(|(reason, count)| *self.skipped.entry(reason).or_default() += count);
    }

    pub(super) fn malformed(&self) -> u64 {
        self.skipped.range(Skipped::TooLong..).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Read {} lines with {} page views.", self.lines, self.views)?;
        self.skipped.iter().try_for_each(|(reason, count)| write!(f, "\n  skipped {count}: {reason}"))
    }
}
