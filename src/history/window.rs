//! Which page views count: the last 90 days of traffic, each moment from one source.

use std::path::PathBuf;
use std::time::SystemTime;

use super::tally::{Skipped, Tally};
use crate::base::clock::{DAY, Seconds, seconds};
use crate::identity::visitor::continues_visit;
use crate::mining::View;

const WINDOW: Seconds = 90 * DAY;
/// Two servers log one request this far apart.
const CLOCK_SLACK: Seconds = 2;

/// The logs last written recently enough to hold a view within the window, by the day on
/// which that was, the newest first.
pub fn newest_logs_within(mut logs: Vec<(PathBuf, SystemTime)>, now: Seconds) -> Vec<Vec<PathBuf>> {
    logs.sort_by_key(|(_, modified)| *modified);
    // The newest file may be empty, so the one before it marks the end.
    let oldest =
        logs.iter().rev().nth(1).map_or(0, |(_, end)| seconds(*end).min(now).saturating_sub(WINDOW + DAY));
    let days = logs
        .chunk_by(|a, b| seconds(a.1) / DAY == seconds(b.1) / DAY)
        .rev()
        .filter(|day| seconds(day[day.len() - 1].1) >= oldest);
    days.map(|day| day.iter().rev().map(|(path, _)| path.clone()).collect()).collect()
}

/// The first `imported` views are imports, and the rest are from the proxy's own log.
pub fn apply(views: &mut Vec<View>, imported: usize, now: Seconds, tally: &mut Tally) {
    let (imports, own) = views.split_at(imported);
    let import_end = newest(imports, now);
    let own_end = newest(own, now);
    let start = import_end.max(own_end).saturating_sub(WINDOW);
    let covered = covered_periods(own);
    // The time between an old import and the proxy's first day does not count. Otherwise the
    // first live visit would push the whole import out of the window.
    let gap = covered.first().map_or(0, |(own_start, _)| own_start.saturating_sub(import_end));
    let is_covered = |time: Seconds| {
        let next = covered.partition_point(|(_, end)| end.saturating_add(CLOCK_SLACK) < time);
        covered.get(next).is_some_and(|(start, _)| start.saturating_sub(CLOCK_SLACK) <= time)
    };
    let mut is_import = (0..).map(|at| at < imported);
    views.retain(|view| {
        let skipped = match is_import.next() {
            Some(true) if view.time < start.saturating_sub(gap) => Skipped::TooOld,
            Some(true) if is_covered(view.time) => Skipped::InOwnLog,
            Some(false) if view.time < start => Skipped::TooOld,
            _ => return true,
        };
        tally.leave_out(skipped, 1);
        false
    });
}

/// One record from a clock far ahead must not push all the others out.
fn newest(views: &[View], now: Seconds) -> Seconds {
    views.iter().map(|view| view.time).filter(|&time| time <= now.saturating_add(DAY)).max().unwrap_or(0)
}

/// The periods in which the proxy was logging without a long pause.
fn covered_periods(own: &[View]) -> Vec<(Seconds, Seconds)> {
    let mut times: Vec<Seconds> =
        own.chunk_by(|a, b| a.time == b.time).map(|second| second[0].time).collect();
    times.sort();
    times
        .chunk_by(|&a, &b| continues_visit(a, b))
        .map(|period| (period[0], period[period.len() - 1]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(imports: &[Seconds], own: &[Seconds]) -> Vec<Seconds> {
        let view = |&time| View { time, ..View::default() };
        let mut views = imports.iter().chain(own).map(view).collect();
        apply(&mut views, imports.len(), 2000 * DAY, &mut Tally::default());
        views.iter().map(|view| view.time).collect()
    }

    #[test]
    fn the_window_ends_at_the_newest_believable_record() {
        assert_eq!(kept(&[9 * DAY, 10 * DAY, 100 * DAY, 9000 * DAY], &[]), [10 * DAY, 100 * DAY, 9000 * DAY]);
    }

    #[test]
    fn an_old_import_fades_only_as_the_own_log_grows() {
        let imports = [20 * DAY, 100 * DAY];
        assert_eq!(kept(&imports, &[1000 * DAY]), [20 * DAY, 100 * DAY, 1000 * DAY]);
        assert_eq!(kept(&imports, &[1000 * DAY, 1050 * DAY]), [100 * DAY, 1000 * DAY, 1050 * DAY]);
        assert_eq!(kept(&imports, &[1000 * DAY, 1091 * DAY]), [1091 * DAY]);
    }

    #[test]
    fn the_own_log_wins_where_both_were_logging() {
        assert_eq!(kept(&[900, 1300, 1601, 5000], &[1000, 1600, 9000]), [900, 5000, 1000, 1600, 9000]);
    }
}
