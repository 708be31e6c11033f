//! Leaves out the visits that scrapers with a browser's name make, which would otherwise outvote the readers.

use crate::identity::tempo::{MIN_UNHURRIED_VISITS, Tempo};
use crate::mining::visits::Visits;

/// Fewer brisk visits than this are no flood.
const MIN_BRISK_VISITS: usize = 200;
/// More one-page visits than this, to pages that no longer visit has, are a flood.
const MAX_STRAY_VISITS: usize = 10_000;
/// Of other one-page visits, only the latest so many are kept, or as many as there are longer visits.
const MAX_LONE_VISITS: usize = 100_000;

/// `None` if all of them are readers'.
pub fn readers_only(visits: &Visits) -> Option<Visits> {
    let tempos = || visits.circumstances.iter().flatten().map(|known| known.tempo);
    let has_readers = tempos().filter(|tempo| tempo.is_unhurried()).count() >= MIN_UNHURRIED_VISITS;
    let has_brisk_flood = has_brisk_flood(visits);
    let is_scrapers = |tempo: Tempo| has_readers && tempo.is_hurried() || has_brisk_flood && tempo.is_brisk();
    let is_hurried = |visit: usize| visits.circumstances[visit].is_some_and(|known| is_scrapers(known.tempo));
    let is_lone = |visit: usize| visits.circumstances[visit].is_some() && visits.steps[visit].len() == 1;

    let mut is_read = vec![false; visits.names.iter().len()];
    let mut longer_visits = 0;
    for visit in (0..visits.len()).filter(|&visit| !is_hurried(visit) && !is_lone(visit)) {
        longer_visits += 1;
        for step in &visits.steps[visit] {
            is_read[step.page as usize] = true;
        }
    }
    let is_stray = |visit: usize| is_lone(visit) && !is_read[visits.steps[visit][0].page as usize];
    let is_flooded = (0..visits.len()).filter(|&visit| is_stray(visit)).count() > MAX_STRAY_VISITS;

    let mut room_for_lone = MAX_LONE_VISITS.max(longer_visits);
    let mut is_kept = vec![false; visits.len()];
    for visit in
        (0..visits.len()).rev().filter(|&visit| !(is_hurried(visit) || is_flooded && is_stray(visit)))
    {
        is_kept[visit] = !is_lone(visit) || room_for_lone > 0;
        room_for_lone = room_for_lone.saturating_sub(is_lone(visit).into());
    }
    is_kept.contains(&false).then(|| visits.select(|&visit| is_kept[visit]))
}

/// Whether brisk visits have over half as many views as slower ones, which readers alone do not bring about.
fn has_brisk_flood(visits: &Visits) -> bool {
    let lengths = |is_brisk: bool| {
        let timed = visits.steps.iter().zip(&visits.circumstances).filter(|(steps, _)| steps.len() > 1);
        timed
            .filter(move |(_, known)| known.is_some_and(|known| known.tempo.is_brisk() == is_brisk))
            .map(|(steps, _)| steps.len())
    };
    lengths(true).count() >= MIN_BRISK_VISITS
        && lengths(false).count() >= MIN_UNHURRIED_VISITS
        && lengths(true).sum::<usize>() * 2 > lengths(false).sum::<usize>()
}
