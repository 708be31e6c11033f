//! `awars mine` and `awars sessions`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;

use super::input::{Reading, Thresholds};
use super::{Files, stdout, write_pages};
use crate::base::clock::now;
use crate::base::store;
use crate::base::sync::lock;
use crate::catalog::Catalog;
use crate::history::{History, Traffic};
use crate::identity::visitor::VisitorKey;
use crate::mining;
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
        let (mut recipe, data_dir) = (self.thresholds.recipe(&self.reading, &config), config.data_dir());
        recipe.engine = self.engine.or(recipe.engine);
        let stages = Mutex::new((Instant::now(), Vec::new()));
        let reached = |stage: &'static str| {
            let (since, times) = &mut *lock(&stages);
            times.push(format!(
                "{stage} {:.3}",
                std::mem::replace(since, Instant::now()).elapsed().as_secs_f64()
            ));
        };
        let key = VisitorKey::of(&data_dir)?;
        let survey = store::load(&data_dir.catalog())
            .inspect_err(|fault| eprintln!("Mining without the site's aliases: {fault}"));
        let catalog = Catalog::from_survey(
            &mut survey.ok().flatten().unwrap_or_default(),
            &config.catalog_policy(),
            now(),
        );
        let canonical = |name: &str| catalog.canonical(name);

        let mut reader = self.reading.reader(&config, key)?;
        let (imports, mut tally) = (reader.read_all(&self.files)?, reader.tally);
        ensure!(
            self.files.is_empty() || !imports.iter().all(Traffic::is_empty),
            "{tally}\nThere is nothing to mine, so the model is unchanged"
        );
        let mut history = History::new(&data_dir, &canonical);
        imports.into_iter().try_for_each(|file| history.import(file))?;
        let (traffic, staged) = history.complete(key, now(), usize::MAX, &mut tally)?;
        let mut visits = traffic.into_visits(recipe.min_duration, &mut tally);
        visits.mark_unlinkable(|name| catalog.rules_out(name));
        eprintln!("{tally}");
        ensure!(
            !visits.is_empty(),
            "there are no visits to mine in {}. Name your access logs, or let `awars serve` log some",
            data_dir.path().display()
        );
        reached("reading");

        let model = mining::mine(&visits, recipe, &reached)?;
        staged.keep()?;
        store::save(&data_dir.model(), &model)?;
        reached("writing");
        eprintln!("Seconds: {}.", lock(&stages).1.join(", "));
        summarise(&model, &data_dir.model())
    }
}

fn summarise(model: &Model, path: &std::path::Path) -> Result<()> {
    let (made, mut out) = (model.provenance, stdout());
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
        let (visits, mut out) = (self.reading.visits(&self.files, &files.site_if_named()?)?, stdout());
        for steps in visits.steps.iter() {
            write_pages(&mut out, steps.iter().map(|step| visits.names.name(step.page)))?;
        }
        Ok(out.flush()?)
    }
}
