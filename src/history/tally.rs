//! What became of each line that was read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::access_log::Malformed;
use crate::identity::hosts::without_www;

const MAX_HOSTS_NAMED: usize = 6;

/// Why a line is not mined. The malformed kinds come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Skipped {
    #[error("not a GET")]
    Method,
    #[error("not a success")]
    Status,
    #[error("not a page")]
    NotAPage,
    #[error("for other hosts")]
    OtherHost,
    #[error("from robots, by user agent")]
    Robot,
    #[error("from robots, by behaviour")]
    RobotBehaviour,
    #[error("prefetches, fragments or frames")]
    NotAView,
    #[error("also in another file")]
    Copy,
    #[error("left before the minimum duration")]
    TooShort,
    #[error("older than the 90 days that are mined")]
    TooOld,
    #[error("from a time that the proxy's own log covers")]
    InOwnLog,
    #[error("one-page visits and rare addresses, of which there were too many to keep")]
    Flood,
    #[error("older than the most that is mined at once")]
    OverBudget,
    #[error("comments or the server's own messages")]
    NoRequest,
    #[error("malformed: over 1 MB long")]
    TooLong,
    #[error("malformed: {0}")]
    Malformed(Malformed),
}

#[derive(Default)]
pub struct Tally {
    pub lines: u64,
    pub views: u64,
    /// There was more history than could be read.
    pub is_cut: bool,
    /// What is wrong with each of the data directory's files that was set aside.
    pub damaged: Vec<String>,
    /// Page views from earlier imports.
    pub(super) earlier_views: u64,
    /// Page views in the visits, once those are made.
    pub(super) kept: Option<u64>,
    pub(super) has_untimed_duration: bool,
    /// Page views whose `X-Forwarded-For` came from a peer that is not trusted.
    pub(super) unbelieved_proxies: u64,
    /// Complaints about files in a folder that are not logs.
    pub(super) passed_over: Vec<String>,
    skipped: BTreeMap<Skipped, u64>,
    hosts: BTreeSet<String>,
}

impl Tally {
    pub fn leave_out(&mut self, reason: Skipped, count: u64) {
        *self.skipped.entry(reason).or_default() += count;
    }

    pub(super) fn note_host(&mut self, host: &str) {
        let host = without_www(host);
        if !host.is_empty() && self.hosts.len() < MAX_HOSTS_NAMED && !self.hosts.contains(host) {
            self.hosts.insert(host.escape_debug().to_string());
        }
    }

    pub fn add(&mut self, other: Self) {
        self.lines += other.lines;
        self.views += other.views;
        self.earlier_views += other.earlier_views;
        self.is_cut |= other.is_cut;
        self.damaged.extend(other.damaged);
        self.unbelieved_proxies += other.unbelieved_proxies;
        other.skipped.into_iter().for_each(|(reason, count)| self.leave_out(reason, count));
        other.hosts.iter().for_each(|host| self.note_host(host));
    }

    pub(super) fn has_nothing_readable(&self) -> bool {
        self.skipped.range(Skipped::NoRequest..).map(|(_, count)| count).sum::<u64>() == self.lines
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.passed_over.iter().try_for_each(|complaint| writeln!(f, "Passed over: {complaint}"))?;
        self.damaged.iter().try_for_each(|complaint| writeln!(f, "Set aside: {complaint}."))?;
        write!(f, "Read {} lines", self.lines)?;
        if self.earlier_views > 0 {
            write!(f, " and {} page views from earlier imports", self.earlier_views)?;
        }
        write!(f, ", and kept {} page views.", self.kept.unwrap_or(self.views))?;
        for (reason, count) in self.skipped.iter().filter(|(_, count)| **count > 0) {
            write!(f, "\n  skipped {count}: {reason}")?;
        }
        if self.has_untimed_duration {
            write!(f, "\nSession files have no times, so the minimum duration does not apply to them.")?;
        }
        if self.hosts.len() > 1 {
            let hosts = Vec::from_iter(self.hosts.iter().map(String::as_str)).join(", ");
            write!(f, "\nThe lines are for several hosts, such as {hosts}. Use --host to keep one site's.")?;
        }
        if self.unbelieved_proxies > self.views / 2 {
            write!(
                f,
                "\nMost lines came through a proxy that is not trusted, so its visitors look like one. Use --trusted-proxies."
            )?;
        }
        Ok(())
    }
}
