//! The mining that a running site does by itself.
//!
//! The program does it in a child process, so that a run which fails, even for lack of memory, ends nothing else.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::background::in_background;
use super::{Run, SiteFacts};
use crate::base::clock::Seconds;
use crate::base::data_dir::DataDir;
use crate::base::store;
use crate::history::{Budget, Tally};
use crate::identity::visitor::VisitorKey;
use crate::model::{Model, Recipe};

/// The one argument of a child process.
const CHILD_ARGUMENT: &str = "--mining-job";

static USES_CHILDREN: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub data_dir: PathBuf,
    pub key: VisitorKey,
    pub site: SiteFacts,
    pub recipe: Recipe,
    pub now: Seconds,
    /// With fewer visits than this, the history has lost part of what the current model was mined from.
    pub min_visits: usize,
    /// The new model must be no worse than the stored one.
    pub must_match_current: bool,
    /// Where to write the new model.
    pub output: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct JobReport {
    /// Whether a model was written, or why mining failed.
    pub outcome: Result<bool, String>,
    /// What is wrong with each file that was set aside.
    pub damaged: Vec<String>,
}

/// Does the job and returns its exit code, if this process is a child. Otherwise has later jobs start this program again.
pub fn work_as_child_or_allow_children() -> Option<ExitCode> {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != CHILD_ARGUMENT) {
        USES_CHILDREN.store(true, Relaxed);
        return None;
    }
    let worked = work_as_child().inspect_err(|fault| eprintln!("awars: {fault:#}"));
    Some(if worked.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn work_as_child() -> Result<()> {
    // When memory runs out, the kernel is to end this process and not the proxy.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let mut length = [0; 8];
    io::stdin().read_exact(&mut length)?;
    let mut job = Vec::new();
    io::stdin().take(u64::from_le_bytes(length)).read_to_end(&mut job)?;
    let job: Job = postcard::from_bytes(&job)?;
    // The parent keeps the pipe open for as long as it lives.
    std::thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    io::stdout().write_all(&postcard::to_stdvec(&job.run_here())?)?;
    Ok(io::stdout().flush()?)
}

impl Job {
    pub fn run(&self) -> JobReport {
        if USES_CHILDREN.load(Relaxed) {
            self.run_in_child().unwrap_or_else(JobReport::failed)
        } else {
            self.run_here()
        }
    }

    fn run_in_child(&self) -> Result<JobReport> {
        let mut child = start_child().context("cannot start a process for it")?;
        let mut input = child.stdin.take().expect("it was asked for");
        let job = postcard::to_stdvec(self)?;
        let sent = input.write_all(&(job.len() as u64).to_le_bytes()).and_then(|()| input.write_all(&job));
        drop(job);
        let output = child.wait_with_output()?;
        ensure!(
            output.status.success(),
            "its process ended with {}, perhaps for lack of memory",
            output.status
        );
        sent?;
        Ok(postcard::from_bytes(&output.stdout)?)
    }

    fn run_here(&self) -> JobReport {
        let mut tally = Tally::default();
        let outcome = in_background(|| self.mine(&mut tally)).flatten();
        JobReport { outcome: outcome.map_err(|fault| format!("{fault:#}")), damaged: tally.damaged }
    }

    fn mine(&self, tally: &mut Tally) -> Result<bool> {
        let data_dir = &DataDir::new(&self.data_dir);
        let Self { key, recipe, now, .. } = *self;
        let run = Run { data_dir, key, site: &self.site, recipe, budget: Budget::AUTOMATIC, now };
        let gathered = run.gather(run.history(), tally)?;
        let is_loss_explained = tally.is_cut || !tally.damaged.is_empty();
        if gathered.visits.is_empty() || gathered.visits.len() < self.min_visits && !is_loss_explained {
            return Ok(false);
        }
        let mined = gathered.mine(&|_| {})?;
        if self.must_match_current
            && let Ok(Some(current)) = store::load::<Model>(&data_dir.model())
        {
            mined.ensure_no_worse_than(&current)?;
        }
        mined.store(&self.output)?;
        Ok(true)
    }
}

impl JobReport {
    pub fn failed(fault: anyhow::Error) -> Self {
        Self { outcome: Err(format!("{fault:#}")), damaged: Vec::new() }
    }
}

fn start_child() -> io::Result<Child> {
    // On Linux this is the running version, even after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { Path::new("/proc/self/exe").into() } else { std::env::current_exe()? };
    Command::new(program).arg(CHILD_ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
}
