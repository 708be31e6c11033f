//! `awars recommend`.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::Result;
use clap::Args;

use super::{Files, engine_of, stdout, write_pages};
use crate::model::{Dwell, Engine, PageFinder, Query, Trail};

#[derive(Args)]
pub struct Recommend {
    /// The visit so far. PAGE@SECONDS tells ARsim the time spent on a page. Without any, reads one
    /// visit a line from standard input
    pages: Vec<String>,
    /// How to recommend [default: the model's own]
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    /// The most pages to print for a visit
    #[arg(long, default_value_t = 5, value_name = "N")]
    top: usize,
    /// Print each page on a line of its own, with its score and the evidence for it
    #[arg(long)]
    explain: bool,
}

impl Recommend {
    pub fn run(self, files: &Files) -> Result<()> {
        let model = files.model()?;
        let mut out = stdout();
        let query = Query { engine: engine_of(&model, self.engine)?, top: self.top, no_filler: false };
        let finder = PageFinder::new(&model);
        let step = |word: &str| match (finder.find(word), word.rsplit_once('@')) {
            (None, Some((page, seconds))) => (
                finder.find(page),
                seconds.parse::<f32>().ok().filter(|seconds| (0.0..1e9).contains(seconds)),
            ),
            (page, _) => (page, None),
        };
        let answer = |steps: Vec<(Option<u32>, Option<f32>)>, out: &mut dyn Write| {
            let pages: Vec<u32> = steps.iter().filter_map(|&(page, _)| page).collect();
            let left: Vec<f32> = steps.iter().rev().skip(1).filter_map(|&(_, seconds)| seconds).collect();
            let dwell = left
                .first()
                .map(|&previous| Dwell { previous, mean: left.iter().sum::<f32>() / left.len() as f32 });
            let trail = Trail { pages: &pages, dwell };
            let found = if steps.is_empty() { Vec::new() } else { model.recommend(query, &trail, |_| true) };
            if !self.explain {
                return write_pages(out, found.iter().map(|found| model.name(found.page)));
            }
            for found in &found {
                writeln!(
                    out,
                    "{}  {:.3}  {}",
                    model.name(found.page),
                    found.score,
                    model.evidence(query.engine, &trail, found.page)
                )?;
            }
            if self.pages.is_empty() { writeln!(out) } else { Ok(()) }
        };
        if !self.pages.is_empty() {
            self.pages
                .iter()
                .filter(|page| step(page).0.is_none())
                .for_each(|page| eprintln!("The model does not know {page:?}."));
            answer(self.pages.iter().map(|page| step(page)).collect(), &mut out)?;
            return Ok(out.flush()?);
        }
        let input = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(io::stdin().lock());
        let mut input = BufReader::new(input);
        let mut line = Vec::new();
        while input.read_until(b'\n', &mut line)? > 0 {
            answer(String::from_utf8_lossy(&line).split_whitespace().map(step).collect(), &mut out)?;
            line.clear();
            // A program on the other end may wait for this answer before it asks again.
            if input.buffer().is_empty() {
                out.flush()?;
            }
        }
        Ok(out.flush()?)
    }
}
