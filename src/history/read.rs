//! Reads a log or session file, in blocks of whole lines that all cores share.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;

use super::Traffic;
use super::clean::page_view;
use super::tally::{Skipped, Tally};
use crate::access_log::Parser;
use crate::visitor::VisitorKey;

const BLOCK_BYTES: usize = 1 << 20;
const BLOCKS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum InputFormat {
    /// Common or Combined Log Format
    #[value(name = "auto", aliases = ["clf", "common", "combined"])]
    Log,
    /// One visit a line, pages separated by spaces
    Sessions,
}

pub struct Reader {
    key: VisitorKey,
    format: InputFormat,
    tally: Tally,
}

#[derive(Default)]
struct Batch {
    traffic: Traffic,
    tally: Tally,
    first_malformed: Option<(String, Skipped)>,
}

impl Reader {
    pub fn new(key: VisitorKey, format: InputFormat) -> Self {
        Self { key, format, tally: Tally::default() }
    }

    pub fn into_tally(self) -> Tally {
        self.tally
    }

    /// Reads a file, plain or gzip, or standard input for `-`. A file in which no line can be
    /// read is an error.
    pub fn read(&mut self, path: &Path) -> Result<Traffic> {
        let file = self.read_path(path)?;
        if let Some((line, fault)) =
            file.first_malformed.filter(|_| file.tally.malformed() == file.tally.lines)
        {
            bail!(
                "{} has no line in Common or Combined Log Format. The first is {fault}\n  {line}\n\
                 For a file of visits, use --input-format sessions",
                path.display()
            );
        }
        self.tally.add(file.tally);
        Ok(file.traffic)
    }

    /// Like [`Self::read`], for a log that may be in the middle of its first line.
    pub fn read_own_log(&mut self, path: &Path) -> Result<Traffic> {
        let file = self.read_path(path)?;
        self.tally.add(file.tally);
        Ok(file.traffic)
    }

    fn read_path(&self, path: &Path) -> Result<Batch> {
        open(path)
            .and_then(|text| self.read_text(text))
            .with_context(|| format!("cannot read {}", path.display()))
    }

    fn read_text(&self, text: impl BufRead + Send) -> io::Result<Batch> {
        let (mut blocks, mut file) = (Blocks { text, overlong_lines: 0 }, Batch::default());
        let mut current = blocks.next_few()?;
        while !current.is_empty() {
            let parse = || current.par_iter().map(|block| self.parse_block(block)).collect::<Vec<_>>();
            let (next, batches) = rayon::join(|| blocks.next_few(), parse);
            for batch in batches {
                file.traffic.extend(batch.traffic, &|_| None);
                file.tally.add(batch.tally);
                file.first_malformed = file.first_malformed.or(batch.first_malformed);
            }
            current = next?;
        }
        for _ in 0..blocks.overlong_lines {
            file.tally.lines += 1;
            file.skip(b"", Skipped::TooLong);
        }
        Ok(file)
    }

    fn parse_block(&self, block: &[u8]) -> Batch {
        let (mut batch, mut parser, mut name) = (Batch::default(), Parser::default(), String::new());
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', block).chain([block.len()]) {
            let line = block[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
            // Joining files leaves their byte-order marks in the middle.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if line.is_empty() {
                continue;
            }
            batch.tally.lines += 1;
            let Traffic { names, views, visits, .. } = &mut batch.traffic;
            if self.format == InputFormat::Sessions {
                visits.push(String::from_utf8_lossy(line).split_whitespace().map(|page| names.number(page)));
                continue;
            }
            let record = parser.parse(line).map_err(Skipped::Malformed);
            match record.and_then(|record| page_view(&record, &self.key, names, &mut name)) {
                Ok(view) => views.push(view),
                Err(reason) => batch.skip(line, reason),
            }
        }
        batch.tally.views = (batch.traffic.views.len() + batch.traffic.visits.items().len()) as u64;
        batch
    }
}

impl Batch {
    fn skip(&mut self, line: &[u8], reason: Skipped) {
        self.tally.leave_out(reason);
        if reason >= Skipped::TooLong && self.first_malformed.is_none() {
            self.first_malformed = Some((line[..line.len().min(200)].escape_ascii().to_string(), reason));
        }
    }
}

fn open(path: &Path) -> io::Result<impl BufRead + Send> {
    let file: Box<dyn Read + Send> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut file = BufReader::with_capacity(1 << 16, file);
    let bytes: Box<dyn Read + Send> = if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Box::new(flate2::bufread::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    Ok(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

struct Blocks<R> {
    text: R,
    overlong_lines: u64,
}

impl<R: BufRead> Blocks<R> {
    /// Empty at the end of the text.
    fn next_few(&mut self) -> io::Result<Vec<Vec<u8>>> {
        let mut blocks = Vec::new();
        while blocks.len() < BLOCKS_AT_ONCE && !self.text.fill_buf()?.is_empty() {
            let mut block = Vec::with_capacity(BLOCK_BYTES + 4096);
            self.text.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
            if self.text.by_ref().take(BLOCK_BYTES as u64).read_until(b'\n', &mut block)? == BLOCK_BYTES {
                self.text.skip_until(b'\n')?;
                block.truncate(memchr::memrchr(b'\n', &block[..BLOCK_BYTES]).unwrap_or(0));
                self.overlong_lines += 1;
            }
            blocks.push(block);
        }
        Ok(blocks)
    }
}
