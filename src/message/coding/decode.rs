//! Decoding in bounded steps, since a small body can inflate without end.

use std::cell::RefCell;
use std::io;

use brotli::enc::StandardAlloc;
use brotli::{BrotliDecompressStream, BrotliResult, BrotliState};
use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::{DParameter, Operation};

use super::Coding;

/// The most that one step adds.
const STEP_BYTES: usize = 32 << 10;
/// RFC 9659: 8 MB, which is also all that browsers accept.
const ZSTD_WINDOW_LOG: u32 = 23;
const GZIP_MAGIC: u8 = 0x1f;

pub struct Decoder {
    engine: Engine,
    /// Whether the input so far ends where a stream does.
    complete: bool,
}

enum Engine {
    Identity,
    Gzip(Decompress),
    /// Its first byte tells whether it has the zlib header that some servers leave out.
    Deflate(Option<Decompress>),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(zstd::stream::raw::Decoder<'static>),
    /// Like a browser, ignore what follows the end of the stream.
    Ended,
}

impl Decoder {
    pub fn new(coding: Coding) -> io::Result<Self> {
        let engine = match coding {
            Coding::Identity => Engine::Identity,
            Coding::Gzip => Engine::Gzip(Decompress::new_gzip(15)),
            Coding::Deflate => Engine::Deflate(None),
            Coding::Brotli => {
                let alloc = StandardAlloc::default();
                Engine::Brotli(Box::new(BrotliState::new_strict(alloc, alloc, alloc)))
            }
            Coding::Zstd => {
                let mut decoder = zstd::stream::raw::Decoder::new()?;
                decoder.set_parameter(DParameter::WindowLogMax(ZSTD_WINDOW_LOG))?;
                Engine::Zstd(decoder)
            }
        };
        Ok(Self { engine, complete: coding == Coding::Identity })
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Decodes some of `input` onto `output`. False once there is nothing to do without more input.
    pub fn step(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> io::Result<bool> {
        if input.is_empty() && self.complete {
            return Ok(false);
        }
        let start = output.len();
        output.resize(start + STEP_BYTES, 0);
        let result = self.run(input, &mut output[start..]);
        output.truncate(start + result.as_ref().map_or(0, |&(_, written)| written));
        let (read, written) = result?;
        *input = &input[read..];
        Ok(read + written > 0)
    }

    /// Returns the bytes read and written.
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<(usize, usize)> {
        if self.complete {
            match &mut self.engine {
                Engine::Gzip(member) if input[0] == GZIP_MAGIC => *member = Decompress::new_gzip(15),
                Engine::Identity | Engine::Zstd(_) => {}
                engine => *engine = Engine::Ended,
            }
        }
        let (read, written, complete) = match &mut self.engine {
            Engine::Identity => {
                let length = input.len().min(output.len());
                output[..length].copy_from_slice(&input[..length]);
                (length, length, true)
            }
            Engine::Deflate(None) if input.is_empty() => (0, 0, false),
            Engine::Deflate(stream) => {
                inflate(stream.get_or_insert_with(|| Decompress::new(input[0] & 0x8f == 8)), input, output)?
            }
            Engine::Gzip(member) => inflate(member, input, output)?,
            Engine::Brotli(state) => {
                let mut read = 0;
                let mut written = 0;
                let unread = &mut input.len();
                let room = &mut output.len();
                match BrotliDecompressStream(
                    unread,
                    &mut read,
                    input,
                    room,
                    &mut written,
                    output,
                    &mut 0,
                    state,
                ) {
                    BrotliResult::ResultFailure => return Err(io::Error::other("corrupt brotli stream")),
                    result => (read, written, matches!(result, BrotliResult::ResultSuccess)),
                }
            }
            Engine::Zstd(decoder) => {
                let status = decoder.run_on_buffers(input, output)?;
                (status.bytes_read, status.bytes_written, status.remaining == 0)
            }
            Engine::Ended => (input.len(), 0, true),
        };
        self.complete = complete;
        Ok((read, written))
    }
}

fn inflate(stream: &mut Decompress, input: &[u8], output: &mut [u8]) -> io::Result<(usize, usize, bool)> {
    let read = stream.total_in();
    let written = stream.total_out();
    let status = stream.decompress(input, output, FlushDecompress::None)?;
    Ok((
        (stream.total_in() - read) as usize,
        (stream.total_out() - written) as usize,
        status == Status::StreamEnd,
    ))
}

pub struct Decoded {
    pub bytes: Vec<u8>,
    /// False if the stream stops early, or goes on past the limit.
    pub complete: bool,
}

/// Decodes a body that is all there, stopping once past `limit` bytes.
pub fn decode_whole(coding: Coding, mut input: &[u8], limit: usize) -> io::Result<Decoded> {
    if let Some(bytes) = (coding == Coding::Gzip).then(|| gunzip_one_member(input, limit)).flatten() {
        return Ok(Decoded { bytes, complete: true });
    }
    let mut decoder = Decoder::new(coding)?;
    let mut bytes = Vec::new();
    while bytes.len() <= limit && decoder.step(&mut input, &mut bytes)? {}
    Ok(Decoded { complete: decoder.is_complete() && input.is_empty(), bytes })
}

pub fn inflates_past(coding: Coding, mut input: &[u8], limit: usize) -> bool {
    let (Ok(mut decoder), mut piece, mut length) = (Decoder::new(coding), Vec::new(), 0) else {
        return false;
    };
    while length <= limit && decoder.step(&mut input, &mut piece).unwrap_or(false) {
        length += piece.len();
        piece.clear();
    }
    length > limit
}

/// libdeflate is much faster than a streaming decoder, but reads only the first member. A member
/// ends with its length, so if that occurs only at the end of the input, there is no other.
fn gunzip_one_member(input: &[u8], limit: usize) -> Option<Vec<u8>> {
    thread_local! {
        static INFLATER: RefCell<libdeflater::Decompressor> = RefCell::default();
    }
    let (before, last) = input.split_last_chunk::<4>()?;
    let length = u32::from_le_bytes(*last) as usize;
    if length > limit || memchr::memmem::find(before, last).is_some() {
        return None;
    }
    let mut bytes = vec![0; length];
    let written = INFLATER.with_borrow_mut(|inflater| inflater.gzip_decompress(input, &mut bytes)).ok()?;
    (written == length).then_some(bytes)
}
