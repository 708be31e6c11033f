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
        let mut count = print("", check::addresses(&file, &plans));
        for plan in &plans {
            let prefix =
                if file.site.is_empty() { String::new() } else { format!("{}: ", plan.config.name()) };
            let problems = block_on(check::site(plan))?;
            let may_try_pages = !problems.iter().any(Problem::keeps_pages_from_being_tried);
            count += print(&prefix, problems);
            if may_try_pages {
                let places = block_on(check::places(plan))??;
                count += print(&prefix, places.problems);
                for sentence in places.sentences.iter().filter(|_| count == 0) {
                    println!("{prefix}{sentence}");
                }
            }
        }
        ensure!(count == 0, "problems found: {count}");
        println!("No problem was found. `awars explain /` says whether a page gets a panel.");
        Ok(())
    }
}

/// Returns how many there are.
fn print(prefix: &str, problems: Vec<Problem>) -> usize {
    for problem in &problems {
        println!("{prefix}{}\n  {}", problem.to_string().replace(char::is_control, " "), problem.fix());
    }
    problems.len()
}
