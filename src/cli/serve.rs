//! `awars serve` and `awars demo`.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;

use super::Files;
use crate::config::{Address, Config};
use crate::proxy::Endpoint;
use crate::site_url::SiteUrl;

#[derive(Args)]
pub struct Serve {
    /// The site to put the proxy in front of, such as http://127.0.0.1:3000
    #[arg(long, env = "AWARS_ORIGIN", value_name = "URL", value_delimiter = ',')]
    origin: Vec<Endpoint>,
    /// Where visitors connect [default: 127.0.0.1:8080]
    #[arg(long, env = "AWARS_LISTEN", value_name = "ADDR")]
    listen: Option<Address>,
    /// The address that visitors type [default: learned from the origin]
    #[arg(long, env = "AWARS_PUBLIC_URL", value_name = "URL")]
    public_url: Option<SiteUrl>,
    /// Where to serve metrics and health checks [default: 127.0.0.1:8081]
    #[arg(long, env = "AWARS_ADMIN", value_name = "ADDR")]
    admin: Option<Address>,
    /// Threads that serve requests [default: one for each core]
    #[arg(long, env = "AWARS_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Let the catalog follow links that nobody has visited yet
    #[arg(long, env = "AWARS_CRAWL", value_parser = clap::builder::FalseyValueParser::new())]
    crawl: bool,
}

impl Serve {
    pub fn run(self, files: &Files) -> Result<()> {
        crate::serve::run(|| self.config(files), |_, _| {})
    }

    fn config(&self, files: &Files) -> Result<Config> {
        let mut config = files.config()?;
        if !self.origin.is_empty() {
            config.origin.clone_from(&self.origin);
        }
        config.listen = self.listen.or(config.listen);
        config.public_url = self.public_url.clone().or(config.public_url);
        config.admin = self.admin.or(config.admin);
        config.threads = self.threads.or(config.threads);
        config.catalog.crawl |= self.crawl;
        Ok(config)
    }
}

#[derive(Args)]
pub struct Demo {
    /// Where to serve the demo [default: 127.0.0.1:8080]
    #[arg(long, env = "AWARS_LISTEN", value_name = "ADDR")]
    listen: Option<Address>,
}

impl Demo {
    /// The demo must not take on a real site's settings or data unless told to.
    pub fn run(self, files: &Files) -> Result<()> {
        let scratch = tempfile::Builder::new().prefix("awars-demo-").tempdir()?;
        let mut config = if files.config.is_some() { files.config()? } else { Config::default() };
        config.data_dir = files.data_dir.as_ref().map_or(scratch.path().into(), |folder| folder.join("demo"));
        config.listen = self.listen.or(config.listen);
        crate::demo::run(config)
    }
}
