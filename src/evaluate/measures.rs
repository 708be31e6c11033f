//! Asks a model about test visits, and measures its answers.

use std::time::Instant;

use foldhash::HashMap;

use crate::mining::{Step, Visits};
use crate::model::{Dwell, Model, Query, Scored, Trail};

/// A visit so far, and what was read after it.
pub type Case<'a> = (&'a [Step], &'a [Step]);

pub struct Examiner<'a> {
    model: &'a Model,
    /// The model's number for each of the test visits' pages.
    numbers: Vec<Option<u32>>,
}

pub struct Answers {
    /// For each case, the answer, and the rest of the visit in the model's numbers.
    cases: Vec<(Vec<Scored>, Vec<Option<u32>>)>,
    /// The time that each answer took, in ascending order.
    microseconds: Vec<f64>,
}

pub fn every_prefix(visits: &Visits) -> impl Iterator<Item = Case<'_>> {
    visits.steps.iter().flat_map(|steps| (1..steps.len()).map(|at| steps.split_at(at)))
}

/// The prefixes whose next page is new to the visit, evenly thinned to at most `limit`.
pub fn steps_to_new_pages(visits: &Visits, limit: usize) -> Vec<Case<'_>> {
    // A crawler-sized session would otherwise take quadratic time.
    let cases = every_prefix(visits)
        .filter(|(seen, rest)| seen.len() < 1000 && seen.iter().all(|step| step.page != rest[0].page));
    let cases: Vec<Case> = cases.collect();
    cases.iter().copied().step_by(cases.len().div_ceil(limit).max(1)).collect()
}

/// How often the next page is among a model's five best, and in how many cases.
pub fn next_page_hit_rate(model: &Model, visits: &Visits) -> (f64, usize) {
    let cases = steps_to_new_pages(visits, 2000);
    let query = Query { engine: model.engine(), top: 5, no_filler: false };
    (Examiner::new(model, visits).ask(query, &cases).hit_rate(), cases.len())
}

impl<'a> Examiner<'a> {
    pub fn new(model: &'a Model, test: &Visits) -> Self {
        let known: HashMap<&str, u32> = model.names().zip(0..).collect();
        model.warm_up();
        Self { model, numbers: test.names.iter().map(|name| known.get(name).copied()).collect() }
    }

    pub fn ask(&self, query: Query, cases: &[Case]) -> Answers {
        let number = |step: &Step| self.numbers[step.page as usize];
        let mut microseconds = Vec::new();
        let answer = |(seen, rest): &Case| {
            let pages: Vec<u32> = seen.iter().filter_map(number).collect();
            // The time on the current page is not known until it has been left.
            let left = &seen[..seen.len() - 1];
            let dwell = left.last().map(|last| Dwell {
                previous: last.dwell,
                mean: left.iter().map(|step| step.dwell).sum::<f32>() / left.len() as f32,
            });
            let started = Instant::now();
            let found = self.model.recommend(query, &Trail { pages: &pages, dwell }, |_| true);
            microseconds.push(started.elapsed().as_secs_f64() * 1e6);
            let mut later: Vec<u32> = Vec::new();
            for step in rest
                .iter()
                .take(1000)
                .enumerate()
                .filter(|(at, step)| *at == 0 || seen.iter().all(|old| old.page != step.page))
            {
                later.extend((!later.contains(&step.1.page)).then_some(step.1.page));
            }
            (found, later.into_iter().map(|page| self.numbers[page as usize]).collect())
        };
        let cases = cases.iter().map(answer).collect();
        microseconds.sort_by(f64::total_cmp);
        Answers { cases, microseconds }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}

impl Answers {
    pub fn len(&self) -> usize {
        self.cases.len()
    }

    fn ranks(&self) -> impl Iterator<Item = Option<usize>> {
        self.cases.iter().map(|(found, rest)| found.iter().position(|found| Some(found.page) == rest[0]))
    }

    pub fn hit_rate(&self) -> f64 {
        mean(self.ranks().map(|rank| rank.is_some().into()))
    }

    pub fn reciprocal_rank(&self) -> f64 {
        mean(self.ranks().map(|rank| rank.map_or(0.0, |rank| 1.0 / (rank + 1) as f64)))
    }

    /// Precision, satisfaction and applicability (AWARS paper, definitions 5.1 to 5.3). The first
    /// two are shares of the answers that are not empty.
    pub fn awars_measures(&self) -> [f64; 3] {
        let given = || self.cases.iter().filter(|(found, _)| !found.is_empty());
        let has = |found: &[Scored], pages: &[Option<u32>]| {
            f64::from(found.iter().any(|found| pages.contains(&Some(found.page))))
        };
        let applicability = mean(self.cases.iter().map(|(found, _)| (!found.is_empty()).into()));
        [
            mean(given().map(|(found, rest)| has(found, &rest[..1]))),
            mean(given().map(|(found, rest)| has(found, rest))),
            applicability,
        ]
    }

    /// Precision, coverage and F1 of the pages that score at least `threshold` (ARsim paper,
    /// equations 4 and 5). Precision is the mean over the answers that are not empty.
    pub fn arsim_measures(&self, threshold: f32) -> [f64; 3] {
        let counts = |(found, rest): &(Vec<Scored>, Vec<Option<u32>>)| {
            let passing = found.iter().filter(|found| found.score >= threshold - 1e-6);
            [
                passing.clone().filter(|found| rest.contains(&Some(found.page))).count(),
                passing.count(),
                rest.len(),
            ]
            .map(|count| count as f64)
        };
        let precision = mean(
            self.cases
                .iter()
                .map(counts)
                .filter(|[_, given, _]| *given > 0.0)
                .map(|[right, given, _]| right / given),
        );
        let coverage = mean(self.cases.iter().map(counts).map(|[right, _, read]| right / read));
        [precision, coverage, 2.0 * precision * coverage / (precision + coverage).max(f64::MIN_POSITIVE)]
    }

    /// The mean and the 99th percentile.
    pub fn microseconds(&self) -> [f64; 2] {
        [
            mean(self.microseconds.iter().copied()),
            self.microseconds.get(self.microseconds.len() * 99 / 100).copied().unwrap_or(0.0),
        ]
    }
}
