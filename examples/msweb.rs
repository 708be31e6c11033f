//! Reproduces the AWARS paper's experiment from the Microsoft Anonymous Web Data (UCI KDD Archive).
//!
//! `cargo run --release --example msweb -- FOLDER [--format html]`, where the folder holds
//! `anonymous-msweb.data` and `anonymous-msweb.test` as published.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

/// A `C` line starts a visitor, and each `V` line is an area of the site that they visited.
fn to_sessions(published: &Path, sessions: &Path) -> Result<()> {
    let bytes = std::fs::read(published).with_context(|| format!("cannot read {}", published.display()))?;
    let mut text = String::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        match line.split(',').collect::<Vec<_>>()[..] {
            ["C", ..] => text.push('\n'),
            ["V", area, ..] => text.extend([area, " "]),
            _ => {}
        }
    }
    Ok(std::fs::write(sessions, text)?)
}

fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = PathBuf::from(arguments.next().context("name the folder that holds the msweb files")?);
    let scratch = tempfile::tempdir()?;
    let [train, test] = ["train", "test"].map(|name| scratch.path().join(name));
    // The paper trains on the smaller file, which UCI calls the test set.
    to_sessions(&folder.join("anonymous-msweb.test"), &train)?;
    to_sessions(&folder.join("anonymous-msweb.data"), &test)?;
    let options = "awars evaluate --protocol awars --input-format sessions --min-support 10"
        .split(' ')
        .map(OsString::from);
    Ok(awars::run(
        options.chain(["--train".into(), train.into(), "--test".into(), test.into()]).chain(arguments),
    ))
}
