//! A body whose beginning has been read ahead.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Instant, sleep_until};

use crate::message::body::{BoxError, ByteBody};

const MAX_GATHERED_BYTES: usize = 512 << 10;
/// For all bodies together. Past it, pages are streamed, which holds far less for a slow reader.
const MAX_HELD_BYTES: usize = 12 << 20;
/// An origin that is silent for this long is pausing, and what it has sent must go out.
const PAUSE: Duration = Duration::from_millis(10);
/// Headers alone are of no use to a reader, and the first bytes tell whether they must change.
const FIRST_BYTES: Duration = Duration::from_millis(500);
const MAX_GATHERING: Duration = Duration::from_millis(40);

pub struct Replay<B> {
    read: VecDeque<Bytes>,
    /// Trailers or an error that followed the data read.
    last: Option<Box<Result<Frame<Bytes>, BoxError>>>,
    rest: Option<B>,
    held: Held,
}

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// One body's part of [`HELD_BYTES`].
#[derive(Default)]
struct Held(usize);

impl Held {
    fn add(&mut self, bytes: usize) {
        self.0 += bytes;
        HELD_BYTES.fetch_add(bytes, Relaxed);
    }

    fn has_room(&self) -> bool {
        self.0 < MAX_GATHERED_BYTES && HELD_BYTES.load(Relaxed) < MAX_HELD_BYTES
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.0 > 0 {
            HELD_BYTES.fetch_sub(self.0, Relaxed);
        }
    }
}

impl<B: ByteBody> Replay<B> {
    pub fn of(pieces: Vec<Bytes>) -> Self {
        Self { read: pieces.into(), last: None, rest: None, held: Held::default() }
    }

    pub fn unread(body: B) -> Self {
        Self { read: VecDeque::new(), last: None, rest: Some(body), held: Held::default() }
    }

    /// Reads as much as the origin sends without pausing.
    pub(super) async fn gather(body: B) -> Self {
        let mut replay = Self::unread(body);
        let mut deadline = None;
        let mut timer = pin!(None);
        poll_fn(|cx| {
            let mut progressed = false;
            while let Some(body) = replay.rest.as_mut().filter(|_| replay.held.has_room()) {
                match Pin::new(&mut *body).poll_frame(cx) {
                    Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                        let data = frame.into_data().unwrap_or_default();
                        progressed = true;
                        replay.held.add(data.len());
                        replay.read.push_back(data);
                    }
                    Poll::Ready(last) => {
                        (replay.last, replay.rest) =
                            (last.map(|last| Box::new(last.map_err(Into::into))), None);
                    }
                    Poll::Pending => {
                        if progressed || timer.is_none() {
                            let now = Instant::now();
                            let until = if replay.read.is_empty() {
                                now + FIRST_BYTES
                            } else {
                                (now + PAUSE).min(*deadline.get_or_insert(now + MAX_GATHERING))
                            };
                            timer.set(Some(sleep_until(until)));
                        }
                        return timer.as_mut().as_pin_mut().map_or(Poll::Ready(()), |timer| timer.poll(cx));
                    }
                }
            }
            Poll::Ready(())
        })
        .await;
        replay
    }

    /// The whole body in one piece, if it has ended cleanly.
    pub(super) fn whole(&mut self) -> Option<Bytes> {
        if self.rest.is_some() || self.last.is_some() {
            return None;
        }
        if self.read.len() > 1 {
            self.read = [Bytes::from(self.read.make_contiguous().concat())].into();
        }
        Some(self.first_piece())
    }

    pub(super) fn first_piece(&self) -> Bytes {
        self.read.front().cloned().unwrap_or_default()
    }

    pub(super) fn skip_first_piece(&mut self) {
        self.read.pop_front();
    }

    /// Puts other data in place of what was read.
    pub(super) fn replace_gathered(&mut self, pieces: Vec<Bytes>) {
        self.read = pieces.into();
    }
}

impl<B: ByteBody> Body for Replay<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Some(data) = self.read.pop_front() {
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        self.held = Held::default();
        match &mut self.rest {
            Some(body) => Pin::new(body).poll_frame(cx).map_err(Into::into),
            None => Poll::Ready(self.last.take().map(|last| *last)),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.last.is_none() && self.rest.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let read = self.read.iter().map(|data| data.len() as u64).sum::<u64>();
        let rest =
            self.rest.as_ref().map_or(self.last.is_none().then_some(0), |body| body.size_hint().exact());
        rest.map_or_else(SizeHint::new, |rest| SizeHint::with_exact(read + rest))
    }
}
