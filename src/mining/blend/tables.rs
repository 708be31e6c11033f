//! Counts what each page says of the others.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::CONTESTED;
use crate::base::clock::DAY;
use crate::base::lists::Lists;
use crate::identity::folders::folders;
use crate::mining::context::Context;
use crate::mining::visits::Visits;
use crate::model::blend::{Evidence, Kind, Neighbour, Tables, dot};

const NEIGHBOURS: usize = 40;
const FOLDER_NEIGHBOURS: usize = 6;
const PATHS_PER_PAIR: usize = 12;
/// Pages further apart in a visit say nothing of each other.
const WINDOW: usize = 10;
/// Of a page with more views, an even sample of about this many says as much.
const SAMPLED_VIEWS: usize = 1000;
const HALF_LIFE: f32 = 30.0 * DAY as f32;
/// A step that the panel itself suggested counts this much, so that a link cannot keep itself there.
const PROMPTED_WEIGHT: f32 = 0.25;
/// Imaginary views that lead nowhere, so that one visit does not make a certainty.
const DOUBT: f32 = 3.0;
/// So many visitors must have read two pages together, or one person's path would show to others.
const MIN_VISITORS: usize = 3;
/// Chooses which neighbours are kept.
const INTEREST: Evidence = [1.0, 0.6, 0.3, 0.3, 0.1, 0.0, 0.05, 0.02];

#[derive(Clone, Copy, Default)]
struct Stop {
    page: u32,
    /// Not seen earlier in the visit.
    is_new: bool,
    /// 1, or less if the panel suggested it.
    freedom: f32,
    /// Grows with the time spent on it.
    attention: f32,
}

struct Counter {
    routes: Lists<Stop>,
    /// Each visit's weight by age, and its network.
    about: Vec<(f32, Option<u16>)>,
    /// Each visit's visitor.
    people: Vec<u32>,
    has_several_networks: bool,
    /// For each page, its visits and its place in each, grouped by network.
    stops: Lists<(u32, u32)>,
    views: Vec<f32>,
    attention: Vec<f32>,
    is_unlinkable: Vec<bool>,
    /// By page. 0 is no folder.
    folder_of: Vec<u32>,
    /// The most visited pages in each folder, and all its views.
    folders: Vec<(Vec<u32>, f32)>,
}

/// The evidence for one other page, and how it divides among networks.
#[derive(Clone, Copy, Default)]
struct Sum {
    evidence: Evidence,
    network: u32,
    from_network: f32,
    largest: f32,
    has_several_networks: bool,
    /// The first distinct visitors, of whom there are `visitor_count`.
    visitors: [u32; MIN_VISITORS],
    visitor_count: u8,
}

impl Sum {
    fn add_visitor(&mut self, person: u32) {
        let count = usize::from(self.visitor_count);
        if count < MIN_VISITORS && !self.visitors[..count].contains(&person) {
            self.visitors[count] = person;
            self.visitor_count += 1;
        }
    }
}

pub fn count(visits: &Visits, context: &Context) -> Tables {
    let names = context.remembered_names();
    let counter = Counter::new(visits, context, names);
    let lists: Vec<_> = (0..names.len())
        .into_par_iter()
        .with_max_len(names.len() / 64 + 1)
        .map_init(
            || vec![Sum::default(); names.len()],
            |sums, page| (counter.neighbours(page, sums), counter.paths(page)),
        )
        .collect();
    let (neighbours, paths): (Vec<_>, Vec<_>) = lists.into_iter().unzip();
    let mut popularity = vec![0.1; names.len()];
    for (route, (weight, _)) in counter.routes.iter().zip(&counter.about) {
        route
            .iter()
            .skip(1)
            .filter(|stop| stop.is_new)
            .for_each(|stop| popularity[stop.page as usize] += weight * stop.freedom);
    }
    let total: f32 = popularity.iter().sum();
    popularity.iter_mut().for_each(|share| *share /= total);
    Tables {
        neighbours: neighbours.into_iter().collect(),
        paths: paths.into_iter().collect(),
        popularity,
        views: counter.views,
    }
}

impl Counter {
    fn new(visits: &Visits, context: &Context, names: &[&str]) -> Self {
        let (mut routes, mut route, mut last_visit) =
            (Lists::default(), Vec::<Stop>::new(), vec![usize::MAX; names.len()]);
        for (visit, steps) in visits.steps.iter().enumerate() {
            for (step, page) in steps.iter().filter_map(|step| {
                Some((step, context.number(step.page).filter(|&page| (page as usize) < names.len())?))
            }) {
                if route.last().is_none_or(|last| last.page != page) {
                    let is_new = std::mem::replace(&mut last_visit[page as usize], visit) != visit;
                    route.push(Stop {
                        page,
                        is_new,
                        freedom: if step.prompted { PROMPTED_WEIGHT } else { 1.0 },
                        attention: step.dwell.min(600.0).ln_1p(),
                    });
                }
            }
            routes.push(route.drain(..));
        }
        // One record from a clock far ahead must not make all the others old.
        let starts: Vec<u32> = visits.circumstances.iter().flatten().map(|known| known.start).collect();
        let newest = starts.get(starts.len().saturating_sub(1 + starts.len() / 200)).copied().unwrap_or(0);
        let by_age = |start: u32| (-(newest.saturating_sub(start) as f32) / HALF_LIFE).exp2().max(0.125);
        let about: Vec<_> = visits
            .circumstances
            .iter()
            .map(|known| known.map_or((1.0, None), |known| (by_age(known.start), Some(known.network))))
            .collect();

        let mut by_network: Vec<u32> = (0..routes.len() as u32).collect();
        by_network.par_sort_by_key(|&visit| about[visit as usize].1);
        let places = by_network.iter().flat_map(|&visit| {
            routes[visit as usize].iter().zip(0..).map(move |(stop, at)| (stop.page, (visit, at)))
        });
        let stops = Lists::grouped(names.len(), places);
        let (mut views, mut attention) = (vec![0.0; names.len()], vec![0.0; names.len()]);
        for (stop, weight) in routes
            .iter()
            .zip(&about)
            .flat_map(|(route, (weight, _))| route.iter().map(move |stop| (stop, weight)))
        {
            views[stop.page as usize] += weight;
            attention[stop.page as usize] += weight * stop.attention.powi(2);
        }
        let mut numbers = indexmap::IndexSet::from([None]);
        let folder_of: Vec<u32> =
            folders(names).into_iter().map(|folder| numbers.insert_full(folder).0 as u32).collect();
        let mut folders = vec![(Vec::new(), 0.0); numbers.len()];
        for (page, &folder) in (0..).zip(&folder_of).filter(|(_, folder)| **folder != 0) {
            let (best, total) = &mut folders[folder as usize];
            best.extend((best.len() <= FOLDER_NEIGHBOURS).then_some(page));
            *total += views[page as usize];
        }
        let mut is_unlinkable = vec![false; context.supports.len()];
        visits
            .unlinkable
            .iter()
            .filter_map(|&page| context.number(page))
            .for_each(|page| is_unlinkable[page as usize] = true);
        let people = (0..visits.len()).map(|visit| visits.person(visit)).collect();
        let has_several_networks = visits.has_several_networks();
        Self {
            routes,
            about,
            people,
            has_several_networks,
            stops,
            views,
            attention,
            is_unlinkable,
            folder_of,
            folders,
        }
    }

    /// A page's views, or a sample of them, and how many each stands for.
    fn sample(&self, page: usize) -> (Vec<(u32, u32)>, f32) {
        let stops = &self.stops[page];
        let sample: Vec<_> = stops.iter().copied().step_by((stops.len() / SAMPLED_VIEWS).max(1)).collect();
        let scale = stops.len() as f32 / sample.len().max(1) as f32;
        (sample, scale)
    }

    /// `sums` is scratch space, all empty before and after.
    fn neighbours(&self, page: usize, sums: &mut [Sum]) -> Vec<Neighbour> {
        let network = |&(visit, _): &(u32, u32)| self.about[visit as usize].1;
        let ((sample, scale), mut others, mut largest_network) = (self.sample(page), Vec::new(), 0);
        // A visit from a session file is a network of its own.
        for (stops, number) in
            sample.chunk_by(|a, b| network(a).is_some() && network(a) == network(b)).zip(1..)
        {
            largest_network = largest_network.max(stops.len());
            for &(visit, at) in stops {
                self.add_surroundings(visit as usize, at as usize, number, sums, &mut others);
            }
        }
        let is_contested = (sample.len() - largest_network) as f32 * scale >= CONTESTED as f32;
        let own_folder = self.folder_of[page];
        let (siblings, folder_views) = &self.folders[own_folder as usize];
        others.extend(
            siblings.iter().filter(|&&other| other as usize != page && sums[other as usize].network == 0),
        );
        let neighbour = |other: u32| {
            let sum = std::mem::take(&mut sums[other as usize]);
            let Sum { mut evidence, largest, .. } = sum;
            let is_corroborated = usize::from(sum.visitor_count) == MIN_VISITORS
                && (sum.has_several_networks || !self.has_several_networks);
            let (all, (views, other_views)) = (
                evidence[Kind::Together as usize],
                (self.views[page] + DOUBT, self.views[other as usize] + DOUBT),
            );
            let rest = all - largest;
            // One network counts for no more than all the others together, or than one visit.
            let fairness =
                if is_contested && all > 0.0 { (rest + largest.min(rest.max(1.0))) / all } else { 1.0 };
            evidence[Kind::Similar as usize] = all * (views / other_views).sqrt();
            evidence[Kind::Dwell as usize] *=
                views / ((self.attention[page] + DOUBT) * (self.attention[other as usize] + DOUBT)).sqrt();
            evidence[Kind::Source as usize] = evidence[Kind::Next as usize] * views / other_views;
            evidence.iter_mut().for_each(|value| *value *= fairness * scale / views);
            if own_folder != 0 && self.folder_of[other as usize] == own_folder {
                evidence[Kind::Folder as usize] = self.views[other as usize] / (folder_views + DOUBT);
            }
            let interest =
                dot(&evidence, &INTEREST) * if self.is_unlinkable[other as usize] { 1e-4 } else { 1.0 };
            (Reverse(interest.to_bits()), Neighbour::new(other, is_corroborated, evidence))
        };
        let mut found: Vec<_> = others.into_iter().map(neighbour).collect();
        let rank = |&(interest, neighbour): &(Reverse<u32>, Neighbour)| (interest, neighbour.page);
        if found.len() > NEIGHBOURS {
            found.select_nth_unstable_by_key(NEIGHBOURS, rank);
        }
        found.truncate(NEIGHBOURS);
        found.sort_unstable_by_key(rank);
        found.iter().map(|&(_, neighbour)| neighbour).collect()
    }

    fn add_surroundings(
        &self,
        visit: usize,
        at: usize,
        network: u32,
        sums: &mut [Sum],
        others: &mut Vec<u32>,
    ) {
        let (route, weight) = (&self.routes[visit], self.about[visit].0);
        for place in at.saturating_sub(WINDOW)..route.len().min(at + WINDOW + 1) {
            let (own, other) = (route[at], route[place]);
            if other.page == own.page || !other.is_new && place + 1 != at {
                continue;
            }
            let sum = &mut sums[other.page as usize];
            if sum.network == 0 {
                others.push(other.page);
            }
            if sum.network != network {
                sum.has_several_networks = sum.network != 0;
                sum.network = network;
                sum.from_network = 0.0;
            }
            sum.add_visitor(self.people[visit]);
            let weight = weight * route[place.max(at)].freedom;
            let mut add = |kind: Kind, amount: f32| sum.evidence[kind as usize] += weight * amount;
            add(Kind::Next, f32::from(place == at + 1));
            add(Kind::Later, if place > at { 1.0 / (place - at) as f32 } else { 0.0 });
            add(Kind::Before, f32::from(place + 1 == at));
            add(Kind::Together, 1.0);
            add(Kind::Dwell, own.attention * other.attention);
            sum.from_network += weight;
            sum.largest = sum.largest.max(sum.from_network);
        }
    }

    /// Each network counts once for each path.
    fn paths(&self, page: usize) -> Vec<(u32, u32, f32)> {
        let around = |&(visit, at): &(u32, u32)| {
            let (route, (weight, network)) = (&self.routes[visit as usize], self.about[visit as usize]);
            let (before, after) = (
                route[(at as usize).checked_sub(1)?],
                route.get(at as usize + 1).filter(|stop| stop.is_new)?,
            );
            Some((before.page, after.page, network, weight * after.freedom))
        };
        let mut steps: Vec<_> = self.sample(page).0.iter().filter_map(around).collect();
        steps.sort_by_key(|step| (step.0, step.1));
        if steps.iter().any(|step| step.2 != steps[0].2) {
            steps.dedup_by(|a, b| a.2.is_some() && (a.0, a.1, a.2) == (b.0, b.1, b.2));
        }
        let weight = |steps: &[(u32, u32, Option<u16>, f32)]| steps.iter().map(|step| step.3).sum::<f32>();
        let mut paths = Vec::new();
        // On a well-visited page, a path seen once adds nothing to the other evidence.
        let needed = if steps.len() > 20 { 2 } else { 1 };
        for from_one in steps.chunk_by(|a, b| a.0 == b.0).filter(|steps| steps.len() >= needed) {
            let total = weight(from_one) + DOUBT;
            let mut onward: Vec<_> = from_one
                .chunk_by(|a, b| a.1 == b.1)
                .map(|same| (same[0].0, same[0].1, weight(same) / total))
                .collect();
            onward.sort_by(|a, b| b.2.total_cmp(&a.2));
            paths.extend(onward.into_iter().take(PATHS_PER_PAIR));
        }
        paths
    }
}
