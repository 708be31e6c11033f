//! `awars rules`.

use std::io::Write;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::{Files, engine_of, stdout};
use crate::model::{Engine, NamedRule, Rule};

#[derive(Args)]
pub struct Rules {
    /// Whose rules to print [default: the model's own]
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

impl Rules {
    pub fn run(self, files: &Files) -> Result<()> {
        let model = files.model()?;
        let mut out = stdout();
        let rules = model
            .rules(engine_of(&model, self.engine)?)
            .context("ARsim keeps similar pages, not rules: run `awars mine --engine wul` first")?;
        let mut rules: Vec<Rule> = rules.iter().collect();
        rules.sort_by(|a, b| b.confidence().total_cmp(&a.confidence()).then(b.count.cmp(&a.count)));
        let rows = rules.iter().map(|rule| model.describe(rule));
        match self.format {
            Format::Table => {
                writeln!(out, "confidence  support    count  rule")?;
                for NamedRule { antecedent, consequent, count, support, confidence } in rows {
                    let rule = format!("{} => {}", antecedent.join(" "), consequent.join(" "))
                        .replace(char::is_control, "\u{fffd}");
                    writeln!(out, "{:9.1}% {:7.2}% {count:8}  {rule}", confidence * 100.0, support * 100.0)?;
                }
            }
            Format::Csv => {
                writeln!(out, "antecedent,consequent,count,support,confidence")?;
                for NamedRule { antecedent, consequent, count, support, confidence } in rows {
                    writeln!(
                        out,
                        "{},{},{count},{support},{confidence}",
                        cell(&antecedent),
                        cell(&consequent)
                    )?;
                }
            }
            Format::Json => {
                out.write_all(b"[")?;
                for (place, row) in rows.enumerate() {
                    out.write_all(if place == 0 { b"\n" } else { b",\n" })?;
                    serde_json::to_writer(&mut out, &row).map_err(std::io::Error::from)?;
                }
                out.write_all(b"\n]\n")?;
            }
        }
        Ok(out.flush()?)
    }
}

/// One CSV cell (RFC 4180) that a spreadsheet will not run as a formula.
fn cell(pages: &[&str]) -> String {
    let guard = if pages[0].starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let text = format!("{guard}{}", pages.join(" "));
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
