//! Insertion into a body as it arrives: decode, locate, encode, in bounded steps.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};

use super::decode::Decoder;
use super::encode::Encoder;
use super::locate::{Locator, Placement, Unsuitable, Verdict};
use super::replay::Replay;
use super::{Format, Rewritten, Supplier};
use crate::body::{BoxError, ByteBody};

/// Steps taken before other connections get their turn.
const STEPS_PER_POLL: usize = 8;

type Next = Option<Result<Frame<Bytes>, BoxError>>;

/// Reads a first step before any header is sent. Most reasons for leaving a page alone are in its
/// head, and such a page then keeps the origin's headers and bytes.
pub fn start<B: ByteBody>(
    mut body: Replay<B>,
    format: Format,
    placement: &Placement,
    supplier: Supplier,
) -> Rewritten<B> {
    let coding = format.accepted.cheapest();
    let (Ok(decoder), Ok(encoder)) = (Decoder::new(format.coding), Encoder::new(coding)) else {
        supplier(Err(Unsuitable::Undecodable));
        return Rewritten::Untouched(body);
    };
    let is_empty = body.whole().is_some_and(|whole| whole.is_empty());
    let mut splicer = Splicer {
        input: body.gathered(),
        decoder,
        search: Some((Locator::new(placement, format.charset), supplier)),
        held: Vec::new(),
        held_from: 0,
        inserted: false,
        unflushed: false,
        encoder,
    };
    if is_empty || splicer.step().is_err() {
        splicer.give_up(Unsuitable::Undecodable);
    }
    if splicer.search.is_none() && !splicer.inserted {
        return Rewritten::Untouched(body);
    }
    body.discard_gathered();
    Rewritten::Streaming(coding, Box::new(Spliced { body, splicer: Some(splicer), last: None }))
}

struct Splicer {
    input: Bytes,
    decoder: Decoder,
    /// Present until the verdict.
    search: Option<(Locator, Supplier)>,
    /// Decoded bytes that the fragment may still have to precede: at most one unfinished tag.
    held: Vec<u8>,
    held_from: usize,
    inserted: bool,
    unflushed: bool,
    encoder: Encoder,
}

impl Splicer {
    /// False once the input is used up.
    fn step(&mut self) -> io::Result<bool> {
        let (start, mut unread) = (self.held.len(), &self.input[..]);
        let progressed = self.decoder.step(&mut unread, &mut self.held)?;
        self.input.advance(self.input.len() - unread.len());
        let verdict = self.search.as_mut().and_then(|(locator, _)| locator.feed(&self.held[start..]));
        if let Some((verdict, (_, supplier))) =
            verdict.and_then(|verdict| Some((verdict, self.search.take()?)))
        {
            self.conclude(verdict, supplier)?;
        }
        self.release(self.search.as_ref().map_or(usize::MAX, |(locator, _)| locator.settled()))?;
        Ok(progressed)
    }

    fn conclude(&mut self, verdict: Verdict, supplier: Supplier) -> io::Result<()> {
        let fragment = supplier(verdict.as_ref().map(|spot| &spot.facts).map_err(|&unsuitable| unsuitable));
        if let (Ok(spot), Some(fragment)) = (verdict, fragment) {
            self.release(spot.offset)?;
            self.encoder.input().write_all(&fragment)?;
            (self.inserted, self.unflushed) = (true, true);
        }
        Ok(())
    }

    fn give_up(&mut self, reason: Unsuitable) {
        if let Some((_, supplier)) = self.search.take() {
            supplier(Err(reason));
        }
    }

    /// Passes on the held bytes that lie before `offset`.
    fn release(&mut self, offset: usize) -> io::Result<()> {
        let length = offset.saturating_sub(self.held_from).min(self.held.len());
        self.encoder.input().write_all(&self.held[..length])?;
        self.held.drain(..length);
        self.held_from += length;
        self.unflushed |= length > 0;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<Vec<u8>> {
        if std::mem::take(&mut self.unflushed) {
            self.encoder.input().flush()?;
        }
        Ok(self.encoder.take_output())
    }

    /// The last output, and what follows it: the origin's `last` frame, or an error.
    fn end(mut self, mut last: Next) -> io::Result<(Vec<u8>, Next)> {
        // Browsers show a page whose stream lacks only its trailer.
        let is_cut =
            !self.decoder.is_complete() && self.search.is_some() && self.held_from + self.held.len() > 0;
        if is_cut && !matches!(last, Some(Err(_))) {
            last = Some(Err("the origin's compressed body stops early".into()));
        }
        if matches!(last, Some(Err(_))) {
            self.give_up(Unsuitable::CutShort);
            self.release(usize::MAX)?;
            return Ok((self.flush()?, last));
        }
        if let Some((locator, supplier)) = self.search.take() {
            self.conclude(locator.finish(), supplier)?;
        }
        self.release(usize::MAX)?;
        Ok((self.encoder.finish()?, last))
    }
}

pub struct Spliced<B> {
    body: Replay<B>,
    splicer: Option<Splicer>,
    last: Next,
}

impl<B: ByteBody> Spliced<B> {
    /// The next output, which may be empty.
    fn poll_output(&mut self, mut splicer: Splicer, cx: &mut Context<'_>) -> Poll<io::Result<Vec<u8>>> {
        let mut waiting = false;
        for _ in 0..STEPS_PER_POLL {
            let last = match splicer.step() {
                Ok(true) => continue,
                Err(corrupt) => Some(Err(corrupt.into())),
                Ok(false) => match Pin::new(&mut self.body).poll_frame(cx) {
                    Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                        splicer.input = frame.into_data().unwrap_or_default();
                        continue;
                    }
                    Poll::Ready(last) => last,
                    Poll::Pending => {
                        waiting = true;
                        break;
                    }
                },
            };
            let (output, last) = splicer.end(last)?;
            self.last = last;
            return Poll::Ready(Ok(output));
        }
        let output = if waiting { splicer.flush()? } else { splicer.encoder.take_output() };
        self.splicer = Some(splicer);
        if !output.is_empty() {
            return Poll::Ready(Ok(output));
        } else if !waiting {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl<B: ByteBody> Body for Spliced<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next> {
        let Some(splicer) = self.splicer.take() else { return Poll::Ready(self.last.take()) };
        self.poll_output(splicer, cx)
            .map(|output| Some(output.map(|data| Frame::data(data.into())).map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.splicer.is_none() && self.last.is_none()
    }
}
