//! Tells a scraper with a browser's name from a reader, by the time between pages.

use serde::{Deserialize, Serialize};

use crate::base::clock::Seconds;

/// Nobody reads a page in this time.
const HURRIED_GAP: Seconds = 3;
/// A program that waits up to this long between pages still gives itself away by always waiting the same.
const MAX_STEADY_GAP: u8 = 10;
const BRISK_GAP: u8 = 12;
/// No person's visit has more views than this.
const MAX_VIEWS: u16 = 500;
/// Nor this many at under a second each.
const MAX_RUSHED_VIEWS: u16 = 100;
/// Haste counts against a visit only on a site that has this many unhurried ones. Until then it is
/// most likely the owner, trying the site out.
pub const MIN_UNHURRIED_VISITS: usize = 20;

/// The gaps between the views of one visit.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tempo {
    gaps: u16,
    hurried_gaps: u16,
    seconds: u16,
    shortest: u8,
    longest: u8,
}

impl Tempo {
    pub fn of(gaps: impl IntoIterator<Item = Seconds>) -> Self {
        let mut tempo = Self::default();
        for gap in gaps {
            tempo.add(gap);
        }
        tempo
    }

    pub fn add(&mut self, gap: Seconds) {
        let short_gap = u8::try_from(gap).unwrap_or(u8::MAX);
        self.shortest = if self.gaps == 0 { short_gap } else { self.shortest.min(short_gap) };
        self.longest = self.longest.max(short_gap);
        self.gaps = self.gaps.saturating_add(1);
        self.hurried_gaps = self.hurried_gaps.saturating_add((gap <= HURRIED_GAP).into());
        self.seconds = self.seconds.saturating_add(gap.try_into().unwrap_or(u16::MAX));
    }

    /// Whether no person could have made the visit.
    pub fn is_inhuman(self) -> bool {
        self.gaps >= MAX_VIEWS || self.gaps >= MAX_RUSHED_VIEWS && self.seconds < self.gaps
    }

    /// Whether the visit is too quick or too even for anything to have been read.
    pub fn is_hurried(self) -> bool {
        let is_quick = self.gaps >= 3 && u32::from(self.hurried_gaps) * 4 >= u32::from(self.gaps) * 3;
        let is_steady = self.gaps >= 5 && self.longest < MAX_STEADY_GAP && self.longest - self.shortest <= 1;
        is_quick || is_steady
    }

    /// Whether the visit went on from each page within seconds. Readers make such visits too, but few.
    pub fn is_brisk(self) -> bool {
        self.gaps > 0 && self.longest <= BRISK_GAP
    }

    /// Whether the visit stayed on some page for long enough to read it.
    pub fn is_unhurried(self) -> bool {
        self.hurried_gaps < self.gaps && !self.is_hurried()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrapers_are_quick_or_even_and_readers_are_neither() {
        let scrapers: [&[Seconds]; 4] = [&[1; 7], &[0, 2, 3], &[1, 1, 1, 600, 1, 1, 1], &[5, 5, 6, 5, 5]];
        for gaps in scrapers {
            assert!(Tempo::of(gaps.iter().copied()).is_hurried(), "{gaps:?}");
        }
        let readers: [&[Seconds]; 4] = [&[40], &[2, 1, 90], &[4, 9, 5, 7, 6], &[60; 9]];
        for gaps in readers {
            assert!(Tempo::of(gaps.iter().copied()).is_unhurried(), "{gaps:?}");
        }
    }
}
