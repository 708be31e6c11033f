//! `awars recommend`.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::Result;
use clap::Args;
use foldhash::HashMap;

use super::{Engine, Files, stdout, write_pages};
use crate::page::Page;

#[derive(Args)]
pub struct Recommend {
    /// The visit so far. Without any, reads one visit a line from standard input
    pages: Vec<String>,
    /// How to recommend [default: the model's own]
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    /// The most pages to print for a visit
    #[arg(long, default_value_t = 5, value_name = "N")]
    top: usize,
}

impl Recommend {
    pub fn run(self, files: &Files) -> Result<()> {
        let (model, mut out) = (files.model()?, stdout());
        let numbers: HashMap<&str, u32> = model.pages().map(|(name, _)| name).zip(0..).collect();
        let number =
            |page: &str| numbers.get(page).or_else(|| numbers.get(Page::parse(page)?.as_str())).copied();
        let answer = |visit: Vec<u32>| {
            model.recommend(&visit, self.top, |_| true).into_iter().map(|page| model.name(page))
        };
        if !self.pages.is_empty() {
            for page in self.pages.iter().filter(|page| number(page).is_none()) {
                eprintln!("The model does not know {page:?}.");
            }
            write_pages(&mut out, answer(self.pages.iter().filter_map(|page| number(page)).collect()))?;
            return Ok(out.flush()?);
        }
        let (mut input, mut line) = (
            BufReader::new(
                encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(io::stdin().lock()),
            ),
            Vec::new(),
        );
        while input.read_until(b'\n', &mut line)? > 0 {
            write_pages(
                &mut out,
                answer(String::from_utf8_lossy(&line).split_whitespace().filter_map(number).collect()),
            )?;
            line.clear();
            // A program on the other end may wait for this answer before it asks again.
            if input.buffer().is_empty() {
                out.flush()?;
            }
        }
        Ok(out.flush()?)
    }
}
