//! `awars lattice`.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::{Files, stdout};
use crate::mining;
use crate::mining::diagram::{DRAWN_CONCEPTS, Diagram};
use crate::model::PageFinder;

#[derive(Args)]
pub struct Lattice {
    #[arg(long, value_enum, default_value = "svg")]
    format: Format,
    /// Show only the concepts that hold this page
    #[arg(long, value_name = "PAGE", visible_alias = "page")]
    around: Option<String>,
    /// Show only this many, those with the most sessions [default: 24 as SVG, else all]
    #[arg(long, value_name = "N")]
    max_concepts: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Svg,
    Dot,
    Json,
}

impl Lattice {
    pub fn run(self, files: &Files) -> Result<()> {
        let model = files.model()?;
        let find = |page: &String| {
            PageFinder::new(&model).find(page).with_context(|| format!("the model does not know {page:?}"))
        };
        let around = self.around.as_ref().map(find).transpose()?;
        let lattice = mining::lattice_of(&model)?;
        let limit =
            self.max_concepts.unwrap_or(if self.format == Format::Svg { DRAWN_CONCEPTS } else { usize::MAX });
        let diagram = Diagram::new(&lattice, &model.names().collect::<Vec<_>>(), around, limit);
        ensure!(
            !diagram.concepts.is_empty(),
            "there is no such concept in {} sessions or more, the model's support",
            model.provenance.min_count
        );
        if diagram.concepts.len() < lattice.concept_count() {
            eprintln!(
                "Showing {} of {} concepts. --around and --max-concepts choose which.",
                diagram.concepts.len(),
                lattice.concept_count()
            );
        }
        let text = match self.format {
            Format::Svg => diagram.svg()? + "\n",
            Format::Dot => diagram.dot(),
            Format::Json => serde_json::to_string(&diagram)? + "\n",
        };
        let mut out = stdout();
        Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
    }
}
