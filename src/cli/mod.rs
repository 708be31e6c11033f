//! The command line.

mod mine;
mod recommend;
mod rules;
mod serve;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::Config;
use crate::model::Model;
use crate::store;

/// A reverse proxy that adds a "Recommended pages" panel to any website
#[derive(Parser)]
#[command(name = "awars", version)]
struct Cli {
    #[command(flatten)]
    files: Files,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
struct Files {
    /// The configuration file [default: proxy.toml, if there is one]
    #[arg(long, global = true, env = "AWARS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where logs, the model and the catalog are kept [default: awars-data]
    #[arg(long, global = true, env = "AWARS_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Which site's data to use, where the configuration has several
    #[arg(long, global = true, env = "AWARS_SITE", value_name = "HOST")]
    site: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a sample site with generated traffic behind the real proxy
    Demo(serve::Demo),
    /// Run the proxy in front of a site
    Serve(serve::Serve),
    /// Import access logs, and mine the site's history into a model
    Mine(mine::Mine),
    /// Print the visits found in access logs, one a line
    Sessions(mine::Sessions),
    /// Print the model's rules
    Rules(rules::Rules),
    /// Print the pages that the model recommends after a visit
    Recommend(recommend::Recommend),
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    /// Rules from the Web Usage Lattice
    Wul,
}

impl Files {
    fn config(&self) -> Result<Config> {
        let mut config = Config::load(self.config.as_deref())?;
        config.data_dir = self.data_dir.clone().unwrap_or(config.data_dir);
        Ok(config)
    }

    fn site(&self) -> Result<Config> {
        self.config()?.select(self.site.as_deref())
    }

    fn model(&self) -> Result<Model> {
        let path = self.site()?.data_dir().model();
        store::load(&path)?
            .with_context(|| format!("there is no model at {}: run `awars mine` first", path.display()))
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let Cli { files, command } = Cli::parse();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .with_max_level(tracing::Level::INFO)
        .log_internal_errors(false)
        .init();
    let outcome = match command {
        Command::Demo(demo) => demo.run(&files),
        Command::Serve(serve) => serve.run(&files),
        Command::Mine(mine) => mine.run(&files),
        Command::Sessions(sessions) => sessions.run(&files),
        Command::Rules(rules) => rules.run(&files),
        Command::Recommend(recommend) => recommend.run(&files),
    };
    match outcome {
        // Such as `head` having read enough.
        Err(fault)
            if fault
                .downcast_ref::<io::Error>()
                .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(fault) => {
            eprintln!("awars: {fault:#}");
            ExitCode::FAILURE
        }
        Ok(()) => ExitCode::SUCCESS,
    }
}

fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

fn write_pages<'a>(out: &mut impl Write, pages: impl Iterator<Item = &'a str>) -> io::Result<()> {
    for (place, page) in pages.enumerate() {
        out.write_all(if place == 0 { b"" } else { b" " })?;
        out.write_all(page.as_bytes())?;
    }
    out.write_all(b"\n")
}
