//! Opens a file, or standard input, as text, and splits that into blocks of whole lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::access_log::FIELDS_DIRECTIVE;

const BLOCK_BYTES: usize = 1 << 20;
const BLOCKS_AT_ONCE: usize = 16;

type Source = Box<dyn Read + Send>;

/// Is told how far the reading of some files has come, in bytes as they are on disk.
pub trait ReadProgress: Send + Sync {
    fn start(&self, total_bytes: u64);
    fn advance(&self, bytes: u64);
    fn finish(&self);
}

struct Watched<R> {
    file: R,
    progress: Option<Arc<dyn ReadProgress>>,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        if let Some(progress) = &self.progress {
            progress.advance(bytes as u64);
        }
        Ok(bytes)
    }
}

pub struct Blocks {
    text: BufReader<Source>,
    /// The latest W3C `#Fields` line, which every later block needs.
    directive: Vec<u8>,
    pub overlong_lines: u64,
}

pub struct Block {
    pub directive: Vec<u8>,
    pub lines: Vec<u8>,
}

impl Blocks {
    pub fn open(path: &Path, progress: Option<Arc<dyn ReadProgress>>) -> io::Result<Self> {
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(unpack(path, progress)?);
        Ok(Self { text: BufReader::new(Box::new(text)), directive: Vec::new(), overlong_lines: 0 })
    }

    /// Empty at the end of the text.
    pub fn next_few(&mut self) -> io::Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while blocks.len() < BLOCKS_AT_ONCE && !self.text.fill_buf()?.is_empty() {
            let mut lines = Vec::with_capacity(BLOCK_BYTES + 4096);
            self.text.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut lines)?;
            if self.finish_line(&mut lines)? {
                lines.truncate(memchr::memrchr2(b'\n', b'\r', &lines[..BLOCK_BYTES]).unwrap_or(0));
                self.overlong_lines += 1;
            }
            let mut directives = memchr::memrchr_iter(b'#', &lines)
                .map(|at| &lines[at..])
                .filter(|line| line.starts_with(FIELDS_DIRECTIVE));
            let latest = directives.next().and_then(|line| line.split(|&byte| byte == b'\n').next());
            let directive = self.directive.clone();
            self.directive = latest.map_or_else(|| directive.clone(), <[u8]>::to_vec);
            blocks.push(Block { directive, lines });
        }
        Ok(blocks)
    }

    /// Reads to the end of the current line. True if that was too long to keep.
    fn finish_line(&mut self, lines: &mut Vec<u8>) -> io::Result<bool> {
        loop {
            let available = self.text.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', available);
            let length = end.unwrap_or(available.len());
            let is_done = end.is_some() || available.is_empty();
            let is_overlong = lines.len() >= 2 * BLOCK_BYTES;
            lines.extend_from_slice(&available[..if is_overlong { 0 } else { length }]);
            self.text.consume(length);
            if is_done {
                return Ok(is_overlong);
            }
        }
    }
}

/// Fails if a file cannot be read to its end.
pub fn read_through(path: &Path) -> anyhow::Result<()> {
    let read = unpack(path, None).and_then(|mut bytes| io::copy(&mut bytes, &mut io::sink()));
    read.map(drop).with_context(|| format!("cannot read {}", path.display()))
}

fn unpack(path: &Path, progress: Option<Arc<dyn ReadProgress>>) -> io::Result<Source> {
    let mut file: Source = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut magic = Vec::new();
    file.by_ref().take(6).read_to_end(&mut magic)?;
    let file = BufReader::with_capacity(
        1 << 16,
        Watched { file: io::Cursor::new(magic.clone()).chain(file), progress },
    );
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(file)?)
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => Box::new(lzma_rust2::XzReader::new(file, true)),
        _ => Box::new(file),
    })
}
