//! `awars mine` and `awars sessions`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;

use super::input::{Reading, Thresholds, stored_facts, whole_run};
use super::{Files, stdout, write_pages};
use crate::base::sync::lock;
use crate::model::{Engine, Model};

#[derive(Args)]
pub struct Mine {
    /// Access logs or folders of them to import, plain or compressed, or - for standard input
    files: Vec<PathBuf>,
    /// How to recommend [default: blend]
    #[arg(long, value_enum, env = "AWARS_ENGINE")]
    engine: Option<Engine>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    thresholds: Thresholds,
}

impl Mine {
    pub fn run(self, files: &Files) -> Result<()> {
        let config = files.site()?;
        let mut recipe = self.thresholds.recipe(&self.reading, &config);
        recipe.engine = self.engine.or(recipe.engine);
        let stopwatch = Stopwatch::start();
        let site = stored_facts(&config);
        let run = whole_run(&config, &site, recipe)?;

        let mut reader = self.reading.reader(&config, run.key)?;
        reader.budget = run.budget;
        reader.cleaner.notes_admissions = true;
        let mut history = run.history();
        reader.read_all(&self.files, |file| history.import(file))?;
        let mut tally = reader.tally;
        ensure!(
            self.files.is_empty() || history.has_new_imports(),
            "{tally}\nThere is nothing to mine, so the model is unchanged"
        );
        let gathered = run.gather(history, &mut tally)?;
        eprintln!("{tally}");
        ensure!(
            !gathered.visits.is_empty(),
            "there are no visits to mine in {}. Name your access logs, or let `awars serve` log some",
            config.data_dir.path().display()
        );
        stopwatch.lap("reading");

        let model = gathered.mine(&|stage| stopwatch.lap(stage))?.store(&config.data_dir.model())?;
        stopwatch.lap("writing");
        eprintln!("Seconds: {}.", lock(&stopwatch.laps).join(", "));
        summarise(&model, &config.data_dir.model())
    }
}

/// Times the stages of a run.
struct Stopwatch {
    lap_start: Mutex<Instant>,
    laps: Mutex<Vec<String>>,
}

impl Stopwatch {
    fn start() -> Self {
        Self { lap_start: Mutex::new(Instant::now()), laps: Mutex::default() }
    }

    fn lap(&self, stage: &str) {
        let start = std::mem::replace(&mut *lock(&self.lap_start), Instant::now());
        lock(&self.laps).push(format!("{stage} {:.3}", start.elapsed().as_secs_f64()));
    }
}

fn summarise(model: &Model, path: &std::path::Path) -> Result<()> {
    let made = model.provenance;
    let mut out = stdout();
    let chosen = if made.recipe.min_support.is_some() { "" } else { " (chosen automatically)" };
    writeln!(out, "Mined {} sessions at a minimum support of {}{chosen}.", made.sessions, made.min_count)?;
    if model.wul.is_some() {
        writeln!(out, "The lattice has {} concepts and {} edges.", made.concepts, made.edges)?;
    }
    writeln!(
        out,
        "Wrote {} rules for the {} engine to {}.",
        model.rule_count(),
        model.engine(),
        path.display()
    )?;
    Ok(out.flush()?)
}

#[derive(Args)]
pub struct Sessions {
    /// Access logs or folders of them, plain or compressed, or - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Sessions {
    pub fn run(self, files: &Files) -> Result<()> {
        let visits = self.reading.visits(&self.files, &files.site_if_named()?)?;
        let mut out = stdout();
        for steps in visits.steps.iter() {
            write_pages(&mut out, steps.iter().map(|step| visits.names.name(step.page)))?;
        }
        Ok(out.flush()?)
    }
}
