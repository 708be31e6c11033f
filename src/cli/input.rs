//! The options that say how to read logs and how to mine them, which several commands share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use crate::access_log::Template;
use crate::base::clock::{Seconds, now};
use crate::base::store;
use crate::base::values::TimeSpan;
use crate::catalog::Catalog;
use crate::config::SiteConfig;
use crate::history::{Budget, Cleaner, InputFormat, ReadProgress, Reader};
use crate::identity::hosts::SiteHosts;
use crate::identity::visitor::VisitorKey;
use crate::learn::{Run, SiteFacts};
use crate::message::client::TrustedProxies;
use crate::mining::Visits;
use crate::model::{Recipe, Share, Support, Weight};

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// What the files hold
    #[arg(long, value_enum, default_value = "auto")]
    input_format: InputFormat,
    /// The server's nginx log_format or Apache LogFormat, if awars does not recognise the log
    #[arg(long, env = "AWARS_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<Template>,
    /// Leave out lines that name another host [default: the host of public_url]
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    host: Vec<String>,
    /// Proxies to look behind, besides private addresses and those in the configuration
    #[arg(long, value_name = "RANGE", value_delimiter = ',')]
    trusted_proxies: Vec<String>,
    /// Leave out pages that were left sooner than this, such as 5s [default: 0]
    #[arg(long, env = "AWARS_MIN_DURATION", value_name = "TIME")]
    min_duration: Option<TimeSpan>,
}

impl Reading {
    pub fn min_duration(&self) -> Option<Seconds> {
        self.min_duration.map(TimeSpan::whole_seconds)
    }

    pub fn reader(&self, config: &SiteConfig, key: VisitorKey) -> Result<Reader> {
        let more = TrustedProxies::try_from(self.trusted_proxies.clone())
            .map_err(anyhow::Error::msg)?
            .and(&TrustedProxies::private());
        let hosts = if self.host.is_empty() {
            config.hosts.clone()
        } else {
            SiteHosts::new(self.host.iter().map(String::as_str))
        };
        let cleaner =
            Cleaner { key, trusted: config.trusted_proxies.and(&more), hosts, notes_admissions: false };
        Ok(Reader {
            cleaner,
            format: self.input_format,
            template: self.log_format.clone(),
            progress: Some(Arc::new(progress_bar()?)),
            ..Reader::default()
        })
    }

    /// The visits in `files`. Prints the summary, and stores nothing.
    pub fn visits(&self, files: &[PathBuf], config: &SiteConfig) -> Result<Visits> {
        let mut reader = self.reader(config, VisitorKey::default())?;
        let visits = reader.visits(files, self.min_duration().or(config.mining.recipe().min_duration))?;
        eprintln!("{}", reader.tally);
        Ok(visits)
    }
}

fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("Reading {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    Ok(ProgressBar::no_length().with_style(style))
}

impl ReadProgress for ProgressBar {
    fn start(&self, total_bytes: u64) {
        self.set_length(total_bytes);
    }

    fn advance(&self, bytes: u64) {
        self.inc(bytes);
    }

    fn finish(&self) {
        self.finish_and_clear();
    }
}

/// The stored catalog, which tells mining the site's aliases. It is empty if there is none.
pub fn stored_facts(config: &SiteConfig) -> SiteFacts {
    let survey = store::load(&config.data_dir.catalog())
        .inspect_err(|fault| eprintln!("Mining without the site's aliases: {fault}"));
    SiteFacts::of(&Catalog::from_survey(
        &mut survey.ok().flatten().unwrap_or_default(),
        &config.catalog_policy(),
        now(),
    ))
}

/// A run over all of a site's history, as the commands make it.
pub fn whole_run<'a>(config: &'a SiteConfig, site: &'a SiteFacts, recipe: Recipe) -> Result<Run<'a>> {
    let data_dir = &config.data_dir;
    Ok(Run { data_dir, key: VisitorKey::of(data_dir)?, site, recipe, budget: Budget::ANY_VIEWS, now: now() })
}

#[derive(Args)]
#[command(next_help_heading = "Mining")]
pub struct Thresholds {
    /// The fewest visits that a rule must hold for, such as 10 or 0.5% [default: chosen to fit]
    #[arg(long, env = "AWARS_MIN_SUPPORT", value_name = "SUPPORT")]
    min_support: Option<Support>,
    /// The lowest confidence of a rule, such as 50% [default: 2%]
    #[arg(long, env = "AWARS_MIN_CONFIDENCE", value_name = "SHARE")]
    min_confidence: Option<Share>,
    /// ARsim: how a page view is weighed [default: time-per-byte]
    #[arg(long, value_enum)]
    weight: Option<Weight>,
    /// ARsim: the lowest score to recommend, such as 0.3 [default: 0]
    #[arg(long, value_name = "SHARE")]
    threshold: Option<Share>,
    /// ARsim: leave out pages that are in under 0.5% or over 80% of visits
    #[arg(long)]
    prune: bool,
}

impl Thresholds {
    /// With the configuration's values where no flag is given.
    pub fn recipe(&self, reading: &Reading, config: &SiteConfig) -> Recipe {
        let Self { min_support, min_confidence, weight, threshold, prune } = *self;
        let min_duration = reading.min_duration();
        let prune = prune.then_some(true);
        Recipe { engine: None, min_support, min_confidence, min_duration, weight, threshold, prune }
            .or(config.mining.recipe())
    }
}
