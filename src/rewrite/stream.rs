//! Insertion into a body as it arrives: decode, locate, encode, in bounded steps.
//! An uncompressed body is passed on in slices, without being copied.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};

use super::locate::{Locator, Unsuitable, Verdict};
use super::replay::Replay;
use super::{Format, Placement, Rewritten, Supplier};
use crate::message::body::{BoxError, ByteBody};
use crate::message::coding::Coding;
use crate::message::coding::decode::Decoder;
use crate::message::coding::encode::Encoder;

/// Steps taken before other connections get their turn.
const STEPS_PER_POLL: usize = 8;

type Next = Option<Result<Frame<Bytes>, BoxError>>;

/// Takes a first step before any header is sent. Most reasons for leaving a page alone are in its
/// head, and such a page then keeps the origin's headers and bytes.
pub fn start<B: ByteBody>(
    mut body: Replay<B>,
    format: Format,
    placement: &Placement,
    supplier: Supplier,
) -> Rewritten<B> {
    let coding = format.accepted.cheapest();
    let decoder = (format.coding != Coding::Identity).then(|| Decoder::new(format.coding)).transpose();
    let (Ok(decoder), Ok(encoder)) =
        (decoder, (coding != Coding::Identity).then(|| Encoder::new(coding)).transpose())
    else {
        supplier(Err(Unsuitable::Undecodable));
        return Rewritten::Untouched(body);
    };
    let is_empty = body.whole().is_some_and(|whole| whole.is_empty());
    let mut splicer = Splicer {
        input: body.first_piece(),
        decoder,
        search: Some((Locator::new(placement, format.charset), supplier)),
        held: VecDeque::new(),
        released: 0,
        inserted: false,
        unflushed: false,
        encoder,
        output: VecDeque::new(),
    };
    if is_empty || splicer.step().is_err() {
        splicer.give_up(Unsuitable::Undecodable);
    }
    if splicer.search.is_none() && !splicer.inserted {
        return Rewritten::Untouched(body);
    }
    body.skip_first_piece();
    Rewritten::Streaming(coding, Box::new(Spliced { body: Some(body), splicer, last: None }))
}

struct Splicer {
    input: Bytes,
    decoder: Option<Decoder>,
    /// Present until the verdict.
    search: Option<(Locator, Supplier)>,
    /// Decoded bytes that the fragment may still have to precede: an unfinished tag, or the little that follows a learned place.
    held: VecDeque<Bytes>,
    released: usize,
    inserted: bool,
    unflushed: bool,
    encoder: Option<Encoder>,
    output: VecDeque<Bytes>,
}

impl Splicer {
    /// False once the input is used up.
    fn step(&mut self) -> io::Result<bool> {
        let (progressed, piece) = match &mut self.decoder {
            None => (!self.input.is_empty(), std::mem::take(&mut self.input)),
            Some(decoder) => {
                let (mut unread, mut piece) = (&self.input[..], Vec::new());
                let progressed = decoder.step(&mut unread, &mut piece)?;
                self.input.advance(self.input.len() - unread.len());
                (progressed, piece.into())
            }
        };
        let verdict = self.search.as_mut().and_then(|(locator, _)| locator.feed(&piece));
        self.held.push_back(piece);
        self.act_on(verdict)?;
        // A copy, so that a few bytes do not keep a whole buffer.
        if let Some(rest) = self.held.back_mut() {
            *rest = Bytes::copy_from_slice(rest);
        }
        Ok(progressed)
    }

    /// While the origin pauses, the reader must have all that it has sent.
    fn pause(&mut self) -> io::Result<()> {
        let verdict = self.search.as_mut().and_then(|(locator, _)| locator.stop_looking_ahead());
        self.act_on(verdict)?;
        self.collect(true)
    }

    /// Inserts the fragment if its place is now known, and passes on what it need not precede.
    fn act_on(&mut self, verdict: Option<Verdict>) -> io::Result<()> {
        if let Some(verdict) = verdict
            && let Some((_, supplier)) = self.search.take()
        {
            self.conclude(verdict, supplier)?;
        }
        self.release(self.search.as_ref().map_or(usize::MAX, |(locator, _)| locator.settled()))
    }

    fn conclude(&mut self, verdict: Verdict, supplier: Supplier) -> io::Result<()> {
        let fragment = supplier(verdict.as_ref().map(|spot| &spot.facts).map_err(|&unsuitable| unsuitable));
        if let (Ok(spot), Some(fragment)) = (verdict, fragment) {
            self.release(spot.offset)?;
            self.emit(fragment.into())?;
            self.inserted = true;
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
        self.held.pop_back_if(|piece| piece.is_empty());
        while let Some(first) = self.held.front_mut().filter(|_| self.released < offset) {
            let piece = first.split_to(first.len().min(offset - self.released));
            self.held.pop_front_if(|rest| rest.is_empty());
            self.released += piece.len();
            self.emit(piece)?;
        }
        Ok(())
    }

    fn emit(&mut self, piece: Bytes) -> io::Result<()> {
        match &mut self.encoder {
            Some(encoder) => encoder.input().write_all(&piece)?,
            None => self.output.push_back(piece),
        }
        self.unflushed = true;
        Ok(())
    }

    /// Moves what has been encoded to the output. With `flush`, that is everything so far.
    fn collect(&mut self, flush: bool) -> io::Result<()> {
        if let Some(encoder) = &mut self.encoder {
            if flush && std::mem::take(&mut self.unflushed) {
                encoder.input().flush()?;
            }
            self.output
                .extend(Some(encoder.take_output().into()).filter(|encoded: &Bytes| !encoded.is_empty()));
        }
        Ok(())
    }

    /// Completes the output, and returns what follows it: the origin's `last` frame, or an error.
    fn end(&mut self, mut last: Next) -> io::Result<Next> {
        // Browsers show a page whose stream lacks only its trailer.
        let is_unfinished = self.decoder.as_ref().is_some_and(|decoder| !decoder.is_complete());
        if is_unfinished
            && self.search.is_some()
            && self.released + self.held.len() > 0
            && !matches!(last, Some(Err(_)))
        {
            last = Some(Err("the origin's compressed body stops early".into()));
        }
        if matches!(last, Some(Err(_))) {
            self.give_up(Unsuitable::CutShort);
            self.release(usize::MAX)?;
            return self.collect(true).map(|()| last);
        }
        if let Some((locator, supplier)) = self.search.take() {
            self.conclude(locator.finish(), supplier)?;
        }
        self.release(usize::MAX)?;
        self.output.extend(self.encoder.take().map(Encoder::finish).transpose()?.map(Bytes::from));
        Ok(last)
    }
}

pub struct Spliced<B> {
    /// Present until its end.
    body: Option<Replay<B>>,
    splicer: Splicer,
    last: Next,
}

impl<B: ByteBody> Spliced<B> {
    /// Takes one step, or one frame from the origin.
    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let (Some(body), splicer) = (&mut self.body, &mut self.splicer) else { return Poll::Ready(Ok(())) };
        let last = match splicer.step() {
            Ok(true) => return Poll::Ready(splicer.collect(false)),
            Err(corrupt) => Some(Err(corrupt.into())),
            Ok(false) => match Pin::new(body).poll_frame(cx) {
                Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                    splicer.input = frame.into_data().unwrap_or_default();
                    return Poll::Ready(Ok(()));
                }
                Poll::Ready(last) => last,
                Poll::Pending => {
                    splicer.pause()?;
                    return if splicer.output.is_empty() { Poll::Pending } else { Poll::Ready(Ok(())) };
                }
            },
        };
        self.body = None;
        Poll::Ready(splicer.end(last).map(|last| self.last = last))
    }
}

impl<B: ByteBody> Body for Spliced<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next> {
        for _ in 0..STEPS_PER_POLL {
            if let Some(piece) = self.splicer.output.pop_front() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            } else if self.body.is_none() {
                return Poll::Ready(self.last.take());
            }
            std::task::ready!(self.poll_step(cx))?;
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_none() && self.splicer.output.is_empty() && self.last.is_none()
    }
}
