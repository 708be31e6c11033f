//! `awars check`.

use anyhow::{Result, bail};
use clap::Args;

use super::serve::Where;
use super::{Files, block_on};
use crate::check;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    site: Where,
}

impl Check {
    pub fn run(self, files: &Files) -> Result<()> {
        let (all, mut count) = (self.site.apply(files.config()?), 0);
        crate::serve::validate(&all)?;
        for config in all.sites()? {
            let mut findings = Vec::from_iter(check::data_directory(&config));
            for endpoint in &config.origin {
                findings.extend(block_on(check::server(&config, endpoint))??);
            }
            let name = if all.site.is_empty() { String::new() } else { format!("{}: ", config.name()) };
            findings.iter().for_each(|finding| {
                println!("{name}{}\n  {}", finding.problem.replace(char::is_control, " "), finding.fix)
            });
            count += findings.len();
        }
        if count > 0 {
            bail!("problems found: {count}");
        }
        println!("The configuration is valid, and nothing stands in the panel's way.");
        Ok(())
    }
}
