//! `awars check`.

use anyhow::{Result, ensure};
use clap::Args;

use super::serve::Where;
use super::{Files, block_on};
use crate::serve::check::{self, Problem};
use crate::serve::process;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    site: Where,
}

impl Check {
    pub fn run(self, files: &Files) -> Result<()> {
        let file = self.site.apply(files.config()?);
        let plans = process::validate(&file)?;
        let mut count = 0;
        let mut print = |prefix: &str, problems: Vec<Problem>| {
            for problem in problems {
                println!(
                    "{prefix}{}\n  {}",
                    problem.to_string().replace(char::is_control, " "),
                    problem.fix()
                );
                count += 1;
            }
        };
        print("", check::addresses(&file, &plans));
        for plan in &plans {
            let prefix =
                if file.site.is_empty() { String::new() } else { format!("{}: ", plan.config.name()) };
            print(&prefix, block_on(check::site(plan))?);
        }
        ensure!(count == 0, "problems found: {count}");
        println!("No problem was found. `awars explain /` says whether a page gets a panel.");
        Ok(())
    }
}
