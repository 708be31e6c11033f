//! `awars mine` and `awars sessions`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::{Engine, Files, stdout, write_pages};
use crate::catalog::Catalog;
use crate::config::Span;
use crate::history::{History, InputFormat, Reader, Traffic};
use crate::model::{Share, Support, Thresholds};
use crate::visitor::{VisitorKey, now};
use crate::{mining, store};

#[derive(Args)]
struct Reading {
    /// What the files hold
    #[arg(long, value_enum, default_value = "auto")]
    input_format: InputFormat,
    /// Leave out pages that were left sooner than this, such as 5s [default: 0]
    #[arg(long, env = "AWARS_MIN_DURATION", value_name = "TIME")]
    min_duration: Option<Span>,
}

#[derive(Args)]
pub struct Mine {
    /// Access logs to import, plain or gzip, or - for standard input
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// How to recommend
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    /// The fewest visits that a rule must hold for, such as 10 or 0.5% [default: chosen to fit]
    #[arg(long, env = "AWARS_MIN_SUPPORT", value_name = "SUPPORT")]
    min_support: Option<Support>,
    /// The lowest confidence of a rule, such as 50% [default: 2%]
    #[arg(long, env = "AWARS_MIN_CONFIDENCE", value_name = "SHARE")]
    min_confidence: Option<Share>,
}

impl Mine {
    pub fn run(self, files: &Files) -> Result<()> {
        let config = files.site()?;
        let min_duration = self.reading.min_duration.map(Span::whole_seconds);
        let asked =
            Thresholds { min_support: self.min_support, min_confidence: self.min_confidence, min_duration };
        let (thresholds, data_dir) = (asked.or(config.mining.thresholds()), config.data_dir());
        let key = data_dir.prepare()?;
        let survey = store::load(&data_dir.catalog())
            .inspect_err(|fault| eprintln!("Mining without the site's aliases: {fault}"));
        let catalog = Catalog::from_survey(&mut survey.ok().flatten().unwrap_or_default(), &(&config).into());
        let canonical = |name: &str| catalog.canonical(name);

        // Nothing is imported unless every file can be read.
        let mut reader = Reader::new(key, self.reading.input_format);
        let imports = self.files.iter().map(|file| reader.read(file)).collect::<Result<Vec<_>>>()?;
        let (mut history, mut tally) = (History::new(&data_dir, &canonical), reader.into_tally());
        ensure!(
            imports.is_empty() || !imports.iter().all(Traffic::is_empty),
            "{tally}\nThere is nothing to mine, so the model is unchanged"
        );
        imports.into_iter().try_for_each(|file| history.import(file))?;
        let (traffic, own) = history.complete(key, now())?;
        tally.add(own);
        eprintln!("{tally}");
        warn_if_untimed(&traffic, thresholds.min_duration);
        let visits = traffic.into_visits(thresholds.min_duration.unwrap_or(0));
        ensure!(
            !visits.pages.is_empty(),
            "{} holds no visits to mine. Name your access logs, or let `awars serve` log some",
            data_dir.path().display()
        );

        let model = mining::mine(&visits, thresholds)?;
        store::save(&data_dir.model(), &model)?;
        let (made, mut out) = (model.provenance, stdout());
        let chosen = if thresholds.min_support.is_some() { "" } else { " (chosen automatically)" };
        writeln!(
            out,
            "Mined {} sessions at a minimum support of {}{chosen}.",
            made.sessions, made.min_count
        )?;
        writeln!(
            out,
            "The lattice has {} concepts and {} edges, which give {} rules.",
            made.concepts,
            made.edges,
            model.rules().len()
        )?;
        writeln!(out, "Wrote {}.", data_dir.model().display())?;
        Ok(out.flush()?)
    }
}

#[derive(Args)]
pub struct Sessions {
    /// Access logs, plain or gzip, or - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Sessions {
    pub fn run(self, files: &Files) -> Result<()> {
        let min_duration =
            self.reading.min_duration.or(files.config()?.mining.min_duration).map(Span::whole_seconds);
        let (mut reader, mut traffic) =
            (Reader::new(VisitorKey::default(), self.reading.input_format), Traffic::default());
        for file in &self.files {
            traffic.add_file(reader.read(file)?, &|_| None);
        }
        eprintln!("{}", reader.into_tally());
        warn_if_untimed(&traffic, min_duration);
        let (visits, mut out) = (traffic.into_visits(min_duration.unwrap_or(0)), stdout());
        for visit in visits.pages.iter() {
            write_pages(&mut out, visit.iter().map(|&page| visits.names.name(page)))?;
        }
        Ok(out.flush()?)
    }
}

fn warn_if_untimed(traffic: &Traffic, min_duration: Option<u32>) {
    if traffic.has_untimed_visits() && min_duration.is_some_and(|seconds| seconds > 0) {
        eprintln!("Session files have no times, so the minimum duration does not apply to them.");
    }
}
