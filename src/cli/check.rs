//! `awars check`.

use anyhow::{Result, ensure};
use clap::Args;

use super::serve::Where;
use super::{Files, block_on};
use crate::serve::check;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    site: Where,
}

impl Check {
    pub fn run(self, files: &Files) -> Result<()> {
        let all = self.site.apply(files.config()?);
        crate::serve::validate(&all)?;
        let mut findings = check::addresses(&all);
        for config in all.sites()? {
            let first = findings.len();
            findings.extend(
                check::data_directory(&config)
                    .into_iter()
                    .chain(check::stored_files(&config))
                    .chain(check::redis(&config)),
            );
            for endpoint in &config.origin {
                findings.extend(block_on(check::server(&config, endpoint))??);
            }
            if !all.site.is_empty() {
                findings[first..]
                    .iter_mut()
                    .for_each(|finding| finding.problem.insert_str(0, &format!("{}: ", config.name())));
            }
        }
        findings.iter().for_each(|finding| {
            println!("{}\n  {}", finding.problem.replace(char::is_control, " "), finding.fix)
        });
        ensure!(findings.is_empty(), "problems found: {}", findings.len());
        println!("No problem was found. `awars explain /` says whether a page gets a panel.");
        Ok(())
    }
}
