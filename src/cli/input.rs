//! The options that say how to read logs and how to mine them, which several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::access_log::Template;
use crate::base::clock::Seconds;
use crate::base::values::TimeSpan;
use crate::config::Config;
use crate::history::{Cleaner, InputFormat, Reader};
use crate::identity::hosts::SiteHosts;
use crate::identity::visitor::VisitorKey;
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

    pub fn reader(&self, config: &Config, key: VisitorKey) -> Result<Reader> {
        let more = TrustedProxies::try_from(self.trusted_proxies.clone())
            .map_err(anyhow::Error::msg)?
            .and(&TrustedProxies::private());
        let hosts = if self.host.is_empty() {
            config.host_names()
        } else {
            SiteHosts::new(self.host.iter().map(String::as_str))
        };
        let cleaner = Cleaner { key, trusted: config.trusted_proxies.and(&more), hosts, passed_over: 0 };
        Ok(Reader {
            cleaner,
            format: self.input_format,
            template: self.log_format.clone(),
            ..Reader::default()
        })
    }

    /// The visits in `files`. Prints the summary, and stores nothing.
    pub fn visits(&self, files: &[PathBuf], config: &Config) -> Result<Visits> {
        let mut reader = self.reader(config, VisitorKey::default())?;
        let visits = reader.visits(files, self.min_duration().or(config.mining.recipe().min_duration))?;
        eprintln!("{}", reader.tally);
        Ok(visits)
    }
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
    pub fn recipe(&self, reading: &Reading, config: &Config) -> Recipe {
        let Self { min_support, min_confidence, weight, threshold, prune } = *self;
        let (min_duration, prune) = (reading.min_duration(), prune.then_some(true));
        Recipe { engine: None, min_support, min_confidence, min_duration, weight, threshold, prune }
            .or(config.mining.recipe())
    }
}
