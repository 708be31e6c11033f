//! The ways in which visits are split and engines are questioned.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::measures::{Answers, Examiner, every_prefix, steps_to_new_pages};
use super::{Row, Section};
use crate::mining::{MiningError, Visits, mine};
use crate::model::{Engine, Model, Query, Recipe, Share, Weight};

/// The ARsim paper's window.
const WINDOW: usize = 2;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Hit rate and MRR for the next new page
    Next,
    /// The AWARS paper's measures, over a sweep of confidence
    Awars,
    /// The ARsim paper's measures, over a sweep of the threshold
    Arsim,
}

pub struct Experiment {
    pub visits: Visits,
    /// If absent, `visits` are split.
    pub test: Option<Visits>,
    /// The share of visits to train on.
    pub split: Option<Share>,
    /// Empty for each protocol's own.
    pub engines: Vec<Engine>,
    pub recipe: Recipe,
    pub top: Option<usize>,
    pub max_cases: usize,
}

impl Experiment {
    pub fn has_times(&self) -> bool {
        self.visits.circumstances.iter().any(Option::is_some)
    }

    pub fn run(&self, protocol: Protocol) -> Result<Section> {
        let (mut train, mut test) = self.split(protocol);
        if protocol == Protocol::Awars {
            [train, test] = [train, test].map(|visits| visits.select(|&visit| visits.steps[visit].len() > 2));
        }
        ensure!(
            !train.is_empty() && every_prefix(&test).next().is_some(),
            "there are too few visits of several pages to train and test on"
        );
        let (description, rows) = match protocol {
            Protocol::Next => self.next_page(&train, &test),
            Protocol::Awars => self.awars(&train, &test),
            Protocol::Arsim => self.arsim(&train, &test),
        }?;
        Ok(Section { protocol, description, training_sessions: train.len(), test_sessions: test.len(), rows })
    }

    /// By time, except that the ARsim paper draws at random.
    fn split(&self, protocol: Protocol) -> (Visits, Visits) {
        if let Some(test) = &self.test {
            return (self.visits.select(|_| true), test.select(|_| true));
        }
        let mut places: Vec<usize> = (0..self.visits.len()).collect();
        let mut share = Share::percent(80);
        if protocol == Protocol::Arsim {
            fastrand::Rng::with_seed(2004).shuffle(&mut places);
            share = Share::percent(70);
        }
        let cut = self.split.unwrap_or(share).of(places.len() as u32) as usize;
        (self.visits.select(|&visit| places[visit] < cut), self.visits.select(|&visit| places[visit] >= cut))
    }

    fn engines(&self, own: &[Engine]) -> Vec<Engine> {
        if self.engines.is_empty() { own.to_vec() } else { self.engines.clone() }
    }

    fn next_page(&self, train: &Visits, test: &Visits) -> Result<(String, Vec<Row>), MiningError> {
        let cases = steps_to_new_pages(test, self.max_cases);
        let top = self.top.unwrap_or(5);
        let all = [Engine::Blend, Engine::Wul, Engine::Apriori, Engine::Arsim];
        let row = |engine: Engine| {
            let (model, answers) =
                examine(train, test, Recipe { engine: Some(engine), ..self.recipe }, top, &cases)?;
            Ok(Row::new(engine, [("hit_rate", answers.hit_rate()), ("mrr", answers.reciprocal_rank())])
                .with_awars_measures(&answers)
                .with_costs(&model, &answers))
        };
        let rows = self
            .engines(&all[..3 + usize::from(self.has_times())])
            .into_iter()
            .map(row)
            .collect::<Result<_, _>>()?;
        Ok((format!("The best {top} unseen pages, wherever a test visit goes on to a new page."), rows))
    }

    fn awars(&self, train: &Visits, test: &Visits) -> Result<(String, Vec<Row>), MiningError> {
        let cases: Vec<_> = every_prefix(test).take(self.max_cases).collect();
        let mut rows = Vec::new();
        let sweep = self
            .recipe
            .min_confidence
            .map_or((1..10).map(|tenths| Share::percent(tenths * 10)).collect(), |given| vec![given]);
        for (engine, &confidence) in self
            .engines(&[Engine::Wul, Engine::Apriori])
            .into_iter()
            .flat_map(|engine| sweep.iter().map(move |at| (engine, at)))
        {
            let recipe = Recipe { engine: Some(engine), min_confidence: Some(confidence), ..self.recipe };
            let (model, answers) = examine(train, test, recipe, self.top.unwrap_or(usize::MAX), &cases)?;
            rows.push(
                Row::new(engine, [("min_confidence", confidence.fraction().into())])
                    .with_awars_measures(&answers)
                    .with_costs(&model, &answers),
            );
        }
        Ok(("The AWARS paper's protocol: one recommendation for each prefix of each test visit of more than two pages.".into(), rows))
    }

    fn arsim(&self, train: &Visits, test: &Visits) -> Result<(String, Vec<Row>), MiningError> {
        let cases = every_prefix(test).filter(|(seen, _)| seen.len() == WINDOW).filter_map(|(seen, rest)| {
            Some((seen, &rest[rest.iter().position(|step| seen.iter().all(|old| old.page != step.page))?..]))
        });
        let cases: Vec<_> = cases.take(self.max_cases).collect();
        let top = self.top.unwrap_or(5);
        let mut rows = Vec::new();
        let sweep = self
            .recipe
            .threshold
            .map_or((1..=10).map(|tenths| tenths as f32 / 10.0).collect(), |given| vec![given.fraction()]);
        for engine in self.engines(&[Engine::Arsim, Engine::Apriori]) {
            let weights = [(Weight::TimePerByte, "arsim, time per byte"), (Weight::Time, "arsim, time")];
            let weights = weights
                .into_iter()
                .filter(|&(weight, _)| self.recipe.weight.is_none_or(|given| given == weight));
            for (weight, label) in weights.take(if engine == Engine::Arsim { 2 } else { 1 }) {
                let (model, answers) = examine(
                    train,
                    test,
                    Recipe { engine: Some(engine), weight: Some(weight), threshold: None, ..self.recipe },
                    top,
                    &cases,
                )?;
                for &threshold in &sweep {
                    let [precision, coverage, f1] = answers.arsim_measures(threshold);
                    let values = [
                        ("threshold", threshold.into()),
                        ("precision", precision),
                        ("coverage", coverage),
                        ("f1", f1),
                    ];
                    rows.push(
                        Row::new(if engine == Engine::Arsim { label } else { engine.into() }, values)
                            .with_costs(&model, &answers),
                    );
                }
            }
        }
        Ok((
            format!(
                "The ARsim paper's protocol: the first {WINDOW} pages of each test visit predict the rest, with at most {top} pages."
            ),
            rows,
        ))
    }
}

fn examine(
    train: &Visits,
    test: &Visits,
    recipe: Recipe,
    top: usize,
    cases: &[super::measures::Case],
) -> Result<(Model, Answers), MiningError> {
    let model = mine(train, recipe, &|_| {})?;
    let answers =
        Examiner::new(&model, test).ask(Query { engine: model.engine(), top, no_filler: false }, cases);
    Ok((model, answers))
}

impl Row {
    fn new(engine: impl Into<&'static str>, values: impl IntoIterator<Item = (&'static str, f64)>) -> Self {
        Self { engine: engine.into().into(), values: Default::default() }.with(values)
    }

    fn with(mut self, values: impl IntoIterator<Item = (&'static str, f64)>) -> Self {
        let rounded = |(name, value): (_, f64)| {
            Some((name, serde_json::Number::from_f64((value * 1e5).round() / 1e5)?))
        };
        self.values.extend(values.into_iter().filter_map(rounded));
        self
    }

    fn with_awars_measures(self, answers: &Answers) -> Self {
        self.with(["precision", "satisfaction", "applicability"].into_iter().zip(answers.awars_measures()))
    }

    fn with_costs(mut self, model: &Model, answers: &Answers) -> Self {
        let counts = [
            ("cases", answers.len()),
            ("min_support", model.provenance.min_count as usize),
            ("rules", model.rule_count()),
        ];
        self.values.extend(counts.map(|(name, count)| (name, count.into())));
        self.with(["mean_us", "p99_us"].into_iter().zip(answers.microseconds()))
    }
}
