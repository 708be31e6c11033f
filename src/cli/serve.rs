//! `awars serve` and `awars demo`.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;

use super::Files;
use crate::base::values::ListenAddress;
use crate::config::{ConfigFile, Messages};
use crate::fleet::RedisServer;
use crate::identity::site_url::SiteUrl;
use crate::proxy::Endpoint;

/// The flags that say which site is meant.
#[derive(Args)]
pub struct Where {
    /// The site to put the proxy in front of, such as http://127.0.0.1:3000
    #[arg(long, env = "AWARS_ORIGIN", value_name = "URL", value_delimiter = ',')]
    origin: Vec<Endpoint>,
    /// The address that visitors type [default: learned from the origin]
    #[arg(long, env = "AWARS_PUBLIC_URL", value_name = "URL")]
    public_url: Option<SiteUrl>,
    /// Let the catalog follow links that nobody has visited yet
    #[arg(long, env = "AWARS_CRAWL", value_parser = clap::builder::FalseyValueParser::new())]
    crawl: bool,
    /// Act as one with other replicas, through this Redis or Valkey server
    #[arg(long, env = "AWARS_REDIS", value_name = "URL", hide_env_values = true)]
    redis: Option<RedisServer>,
    #[command(flatten)]
    listening: Listening,
}

#[derive(Args)]
pub struct Listening {
    /// Where visitors connect [default: 127.0.0.1:8080]
    #[arg(long, env = "AWARS_LISTEN", value_name = "ADDR")]
    listen: Option<ListenAddress>,
    /// Where to serve the dashboard, metrics and health checks [default: 127.0.0.1:8081]
    #[arg(long, env = "AWARS_ADMIN", value_name = "ADDR")]
    admin: Option<ListenAddress>,
    /// The secret that the admin listener asks for
    #[arg(long, env = "AWARS_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
}

impl Where {
    pub fn apply(&self, mut config: ConfigFile) -> ConfigFile {
        if !self.origin.is_empty() {
            config.origin.clone_from(&self.origin);
        }
        config.public_url = self.public_url.clone().or(config.public_url);
        config.redis = self.redis.clone().or(config.redis);
        config.catalog.crawl |= self.crawl;
        self.listening.apply(config)
    }
}

impl Listening {
    fn apply(&self, config: ConfigFile) -> ConfigFile {
        let admin_token = self.admin_token.clone().or(config.admin_token);
        ConfigFile {
            listen: self.listen.or(config.listen),
            admin: self.admin.or(config.admin),
            admin_token,
            ..config
        }
    }

    /// The demo must not take on a real site's settings or data unless told to.
    pub fn run_demo(self, files: &Files) -> Result<()> {
        let scratch = tempfile::Builder::new().prefix("awars-demo-").tempdir()?;
        let mut config =
            self.apply(if files.config.is_some() { files.config()? } else { ConfigFile::default() });
        config.data_dir = files.data_dir.as_ref().map_or(scratch.path().into(), |folder| folder.join("demo"));
        print_messages(config.messages);
        super::demo::run(config)
    }
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    site: Where,
    /// Threads that serve requests [default: one for each core]
    #[arg(long, env = "AWARS_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The form of awars' own messages on standard error [default: text]
    #[arg(long, env = "AWARS_MESSAGES", value_enum)]
    messages: Option<Messages>,
}

impl Serve {
    pub fn run(self, files: &Files) -> Result<()> {
        let load = || {
            files.config().map(|config| ConfigFile {
                threads: self.threads.or(config.threads),
                ..self.site.apply(config)
            })
        };
        print_messages(self.messages.unwrap_or(load()?.messages));
        crate::serve::process::run(load, |_, _| {})
    }
}

fn print_messages(form: Messages) {
    let printer = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_max_level(tracing::Level::INFO)
        .log_internal_errors(false);
    match form {
        Messages::Text => printer.init(),
        Messages::Json => printer.json().flatten_event(true).with_span_list(false).init(),
    }
}
