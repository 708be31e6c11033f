//! Encoding for pages that are compressed once and sent once, so speed counts for more than size.

use std::cell::RefCell;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use zstd::zstd_safe::CParameter;

use super::Coding;

/// zlib-rs level 1 has no Huffman tables of its own, and is far larger than nginx's level 1.
const GZIP_LEVEL: u32 = 2;
const ZSTD_LEVEL: i32 = 1;
const BROTLI_QUALITY: u32 = 2;
/// Each slow reader keeps a window in memory.
const STREAM_WINDOW_LOG: u32 = 16;

pub enum Encoder {
    Identity(Vec<u8>),
    Gzip(GzEncoder<Vec<u8>>),
    Deflate(ZlibEncoder<Vec<u8>>),
    Brotli(Box<brotli::CompressorWriter<Vec<u8>>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Encoder {
    pub fn new(coding: Coding) -> io::Result<Self> {
        let output = Vec::new();
        let level = Compression::new(GZIP_LEVEL);
        Ok(match coding {
            Coding::Identity => Self::Identity(output),
            Coding::Gzip => Self::Gzip(GzEncoder::new(output, level)),
            Coding::Deflate => Self::Deflate(ZlibEncoder::new(output, level)),
            Coding::Brotli => Self::Brotli(Box::new(brotli::CompressorWriter::new(
                output,
                4096,
                BROTLI_QUALITY,
                STREAM_WINDOW_LOG,
            ))),
            Coding::Zstd => {
                let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
                encoder.set_parameter(CParameter::WindowLog(STREAM_WINDOW_LOG))?;
                Self::Zstd(encoder)
            }
        })
    }

    pub fn input(&mut self) -> &mut dyn Write {
        match self {
            Self::Identity(output) => output,
            Self::Gzip(encoder) => encoder,
            Self::Deflate(encoder) => encoder,
            Self::Brotli(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }

    /// Takes what has been encoded so far.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(match self {
            Self::Identity(output) => output,
            Self::Gzip(encoder) => encoder.get_mut(),
            Self::Deflate(encoder) => encoder.get_mut(),
            Self::Brotli(encoder) => encoder.get_mut(),
            Self::Zstd(encoder) => encoder.get_mut(),
        })
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Identity(output) => Ok(output),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Deflate(encoder) => encoder.finish(),
            Self::Brotli(encoder) => Ok(encoder.into_inner()),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }
}

/// Encodes a whole page, with coder state that this thread keeps between pages.
pub fn encode_whole(coding: Coding, page: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static ZSTD: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) };
        static GZIP: RefCell<libdeflater::Compressor> =
            RefCell::new(libdeflater::Compressor::new(libdeflater::CompressionLvl::new(1).unwrap_or_default()));
    }
    match coding {
        Coding::Zstd => ZSTD.with_borrow_mut(|kept| match kept {
            Some(compressor) => compressor.compress(page),
            None => kept.insert(zstd::bulk::Compressor::new(ZSTD_LEVEL)?).compress(page),
        }),
        Coding::Gzip => GZIP.with_borrow_mut(|compressor| {
            let mut output = vec![0; compressor.gzip_compress_bound(page.len())];
            let length = compressor.gzip_compress(page, &mut output).map_err(io::Error::other)?;
            output.truncate(length);
            Ok(output)
        }),
        _ => {
            let mut encoder = Encoder::new(coding)?;
            encoder.input().write_all(page)?;
            encoder.finish()
        }
    }
}
