//! The command line.

mod check;
mod demo;
mod evaluate;
mod explain;
mod input;
mod lattice;
mod mine;
mod recommend;
mod report;
mod rules;
mod serve;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::config::{ConfigFile, SiteConfig};
use crate::model::{Engine, Model};

use crate::base::store;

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
    Demo(serve::Listening),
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
    /// Draw the model's Web Usage Lattice
    Lattice(lattice::Lattice),
    /// Compare engines on visits that they were not trained on
    Evaluate(evaluate::Evaluate),
    /// Say how often the links are followed, and what the panel changes
    Report(report::Report),
    /// Say whether a page gets a panel and can be recommended, and why
    Explain(explain::Explain),
    /// Validate the configuration and try the origin, before any traffic moves
    Check(check::Check),
    /// Print a script that completes awars' commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages to a folder
    Man { folder: PathBuf },
}

impl Files {
    fn config(&self) -> Result<ConfigFile> {
        let mut config = ConfigFile::load(self.config.as_deref())?;
        config.data_dir = self.data_dir.clone().unwrap_or(config.data_dir);
        Ok(config)
    }

    fn site(&self) -> Result<SiteConfig> {
        self.config()?.select(self.site.as_deref())
    }

    /// For commands that need no data directory, and so work without `--site` too.
    fn site_if_named(&self) -> Result<SiteConfig> {
        self.site()
            .or_else(|fault| if self.site.is_none() { Ok(self.config()?.top_site()) } else { Err(fault) })
    }

    fn model(&self) -> Result<Model> {
        let path = self.site()?.data_dir.model();
        store::load(&path)?
            .with_context(|| format!("there is no model at {}: run `awars mine` first", path.display()))
    }
}

/// The `awars` program's own `main`. Unlike [`run`], it mines in child processes, which run the same program.
pub fn main() -> ExitCode {
    crate::learn::work_as_child_or_allow_children().unwrap_or_else(|| run(std::env::args_os()))
}

/// Runs a command line, whose first item is the program's name. `serve` and `demo` may be run once in a process.
pub fn run(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> ExitCode {
    let Cli { files, command } = Cli::parse_from(arguments);
    let outcome = match command {
        Command::Demo(demo) => demo.run_demo(&files),
        Command::Serve(serve) => serve.run(&files),
        Command::Mine(mine) => mine.run(&files),
        Command::Sessions(sessions) => sessions.run(&files),
        Command::Lattice(lattice) => lattice.run(&files),
        Command::Evaluate(evaluate) => evaluate.run(&files),
        Command::Report(report) => report.run(&files),
        Command::Explain(explain) => explain.run(&files),
        Command::Check(check) => check.run(&files),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "awars", &mut script);
            io::stdout().write_all(&script).map_err(Into::into)
        }
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .with_context(|| format!("cannot write to {}", folder.display())),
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

/// The engine asked for, or else the model's own.
fn engine_of(model: &Model, asked: Option<Engine>) -> Result<Engine> {
    let engine = asked.unwrap_or(model.engine());
    ensure!(
        model.supports(engine),
        "the model was mined for {}: run `awars mine --engine {engine}` first",
        model.engine()
    );
    Ok(engine)
}

fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}

fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

fn write_pages<'a>(out: &mut (impl Write + ?Sized), pages: impl Iterator<Item = &'a str>) -> io::Result<()> {
    for (place, page) in pages.enumerate() {
        out.write_all(if place == 0 { b"" } else { b" " })?;
        out.write_all(page.as_bytes())?;
    }
    out.write_all(b"\n")
}
