//! Log lines that wait in memory, so that no request waits for a disk or a network.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Line;
use crate::base::sync::lock;

/// Some 150,000 lines. Past it, lines are dropped and counted rather than pages delayed.
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct LineBuffer {
    lines: Mutex<Vec<u8>>,
    dropped: AtomicU64,
}

impl LineBuffer {
    pub fn push(&self, line: &Line) {
        let mut lines = lock(&self.lines);
        if lines.len() < MAX_BYTES { line.write(&mut lines) } else { self.count_dropped(1) }
    }

    /// Trades the lines for an empty vector.
    pub fn swap(&self, empty: &mut Vec<u8>) {
        std::mem::swap(empty, &mut lock(&self.lines));
    }

    pub fn count_dropped(&self, lines: u64) {
        self.dropped.fetch_add(lines, Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

pub fn count_lines(lines: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', lines).count() as u64
}
