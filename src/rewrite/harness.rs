//! Runs a body through the rewriter and checks what comes out, for the tests and the fuzzer.

use std::collections::VecDeque;
use std::io::Read;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::BodyExt;

use super::*;
use crate::message::coding::decode::decode_whole;
use crate::message::coding::encode;

pub(super) const PANEL: &[u8] = b"<nav id=\"awars-panel\">links</nav>";
pub(super) const CODINGS: [Coding; 5] =
    [Coding::Identity, Coding::Gzip, Coding::Deflate, Coding::Brotli, Coding::Zstd];

pub(super) struct Chunks(pub VecDeque<Bytes>);

impl http_body::Body for Chunks {
    type Data = Bytes;
    type Error = std::io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<std::io::Result<Frame<Bytes>>>> {
        Poll::Ready(self.0.pop_front().map(|chunk| Ok(Frame::data(chunk))))
    }
}

pub(super) fn encode(coding: Coding, page: &[u8]) -> Vec<u8> {
    let mut encoder = encode::Encoder::new(coding).unwrap();
    encoder.input().write_all(page).unwrap();
    encoder.finish().unwrap()
}

/// Reads one stream only, as Chromium does, and checks its trailer.
pub(super) fn decode(coding: Coding, wire: &[u8]) -> Vec<u8> {
    let mut reader: Box<dyn Read> = match coding {
        Coding::Identity => Box::new(wire),
        Coding::Gzip => Box::new(flate2::read::GzDecoder::new(wire)),
        Coding::Deflate => Box::new(flate2::read::ZlibDecoder::new(wire)),
        Coding::Brotli => Box::new(brotli::Decompressor::new(wire, 4096)),
        Coding::Zstd => Box::new(zstd::Decoder::new(wire).unwrap().single_frame()),
    };
    let mut page = Vec::new();
    reader.read_to_end(&mut page).unwrap();
    page
}

/// A rewriter that is always given one placement.
#[derive(Default)]
pub(super) struct Placer {
    pub rewriter: Rewriter,
    pub placement: Placement,
}

impl Placer {
    pub fn new(placement: Placement) -> Self {
        Self { placement, ..Self::default() }
    }
}

pub(super) fn learned(places: &[(&str, Position)]) -> Placement {
    let place =
        |&(selector, position): &(&str, Position)| Place { selector: selector.parse().unwrap(), position };
    Placement { learned: places.iter().map(place).collect(), ..Placement::default() }
}

/// The decoded result, or why there is none. A `chunk` size streams the body; none sends it whole.
pub(super) fn run(
    Placer { rewriter, placement }: &Placer,
    wire: &[u8],
    coding: Coding,
    chunk: Option<usize>,
) -> Result<Vec<u8>, Unsuitable> {
    let accepted =
        if coding == Coding::Identity { Accepted::default() } else { Accepted::default().with(coding) };
    let (format, (tell, told)) = (Format { coding, charset: None, accepted }, std::sync::mpsc::channel());
    let supplier: Supplier = Box::new(move |found| {
        tell.send(found.map(drop)).unwrap();
        found.ok().map(|_| PANEL.to_vec())
    });
    let body = Chunks(wire.chunks(chunk.unwrap_or(usize::MAX)).map(Bytes::copy_from_slice).collect());
    let output =
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let rewritten = match chunk {
                Some(_) => stream::start(Replay::unread(body), format, placement, supplier),
                None => rewriter.rewrite(body, format, placement, supplier).await,
            };
            match rewritten {
                Rewritten::Untouched(body) => {
                    assert_eq!(body.collect().await.unwrap().to_bytes(), wire);
                    None
                }
                Rewritten::Whole(coding, body) => {
                    Some(decode(coding, &body.collect().await.unwrap().to_bytes()))
                }
                Rewritten::Streaming(coding, body) => {
                    Some(decode(coding, &(*body).collect().await.ok()?.to_bytes()))
                }
            }
        });
    let verdict = told.try_recv().expect("the supplier is always told");
    if let (Err(_), Some(output)) = (verdict, &output) {
        assert!(*output == decode(coding, wire), "a page without a panel was changed");
    }
    verdict.map(|()| output.unwrap())
}

/// Where the panel went, having checked that the rest is the page.
pub(super) fn offset(page: &[u8], output: Result<Vec<u8>, Unsuitable>) -> Result<usize, Unsuitable> {
    let output = output?;
    let at = memchr::memmem::find(&output, PANEL).unwrap();
    assert!([&output[..at], &output[at + PANEL.len()..]].concat() == page, "the page was changed");
    Ok(at)
}

/// The first byte picks a coding, a chunk size and a placement, and the rest is the page.
pub fn keeps_any_page(input: &[u8]) {
    let Some((&choice, page)) = input.split_first().filter(|_| memchr::memmem::find(input, PANEL).is_none())
    else {
        return;
    };
    let coding = CODINGS[usize::from(choice) % CODINGS.len()];
    let mut placement = learned(&[("div > footer", Position::Before), ("main", Position::End)]);
    match choice / 64 {
        0 => placement = Placement::default(),
        1 => placement.chosen = Some(Place { selector: "p".parse().unwrap(), position: Position::After }),
        _ => {}
    }
    let rewriter = Placer::new(placement);
    let wire = encode(coding, page);
    let place = |chunk| offset(page, run(&rewriter, &wire, coding, chunk));
    // The third answer comes from a prepared page.
    assert!([place(None), place(None)] == [place(None); 2]);
    assert_eq!(place(Some(usize::from(choice % 32) + 1)).ok(), place(Some(1 << 20)).ok());
    let _ = decode_whole(coding, page, 1 << 20);
}
