//! `awars evaluate`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::input::{Reading, Thresholds, stored_facts, whole_run};
use super::{Files, stdout};
use crate::evaluate::{self, Experiment, Protocol};
use crate::history::Tally;
use crate::model::{Engine, Share};

#[derive(Args)]
pub struct Evaluate {
    /// Logs to split into an earlier and a later part [default: the data directory's history]
    #[arg(conflicts_with = "train")]
    files: Vec<PathBuf>,
    /// Files to train on
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "test")]
    train: Vec<PathBuf>,
    /// Files to test on
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "train")]
    test: Vec<PathBuf>,
    /// The share of visits to train on [default: 80%, or 70% at random for the ARsim protocol]
    #[arg(long, value_name = "SHARE", conflicts_with = "train")]
    split: Option<Share>,
    /// What to measure [default: next, or all that apply for an HTML report]
    #[arg(long, value_enum, value_delimiter = ',')]
    protocol: Vec<Protocol>,
    /// The engines to compare [default: the protocol's own]
    #[arg(long, value_enum, value_delimiter = ',')]
    engine: Vec<Engine>,
    /// The most pages in a recommendation [default: 5, or no limit for the AWARS protocol]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// The most recommendations to ask each engine for
    #[arg(long, value_name = "N", default_value = "200000")]
    max_cases: NonZeroUsize,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    thresholds: Thresholds,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Html,
}

impl Evaluate {
    pub fn run(self, files: &Files) -> Result<()> {
        let config = files.site_if_named()?;
        let recipe = self.thresholds.recipe(&self.reading, &config);
        let read =
            |files: &[PathBuf]| (!files.is_empty()).then(|| self.reading.visits(files, &config)).transpose();
        let visits = match read(&[&self.files[..], &self.train].concat())? {
            Some(visits) => visits,
            None => {
                let site = stored_facts(&config);
                let run = whole_run(&config, &site, recipe)?;
                run.gather(run.history(), &mut Tally::default())?.visits
            }
        };
        let experiment = Experiment {
            visits,
            test: read(&self.test)?,
            split: self.split,
            engines: self.engine,
            recipe,
            top: self.top,
            max_cases: self.max_cases.get(),
        };
        let all = [Protocol::Next, Protocol::Awars, Protocol::Arsim];
        let protocols = match (&self.protocol[..], self.format) {
            ([], Format::Html) if experiment.has_times() => &all[..],
            ([], Format::Html) => {
                eprintln!("These visits have no times, so the report leaves out ARsim.");
                &all[..2]
            }
            ([], _) => &all[..1],
            (given, _) => given,
        };
        let sections =
            protocols.iter().map(|&protocol| experiment.run(protocol)).collect::<Result<Vec<_>>>()?;
        let text = match self.format {
            Format::Table => evaluate::table(&sections),
            Format::Json => serde_json::to_string_pretty(&sections)? + "\n",
            Format::Html => evaluate::html(&sections)? + "\n",
        };
        let mut out = stdout();
        Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
    }
}
