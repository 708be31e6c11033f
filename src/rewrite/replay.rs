//! A body whose beginning has been read ahead.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Instant, sleep_until};

use crate::body::{BoxError, ByteBody};

const MAX_GATHERED_BYTES: usize = 512 << 10;
/// An origin that is silent for this long is pausing, and what it has sent must go out.
const PAUSE: Duration = Duration::from_millis(10);
const MAX_GATHERING: Duration = Duration::from_millis(40);

pub struct Replay<B> {
    read: VecDeque<Bytes>,
    /// Trailers or an error that followed the data read.
    last: Option<Box<Result<Frame<Bytes>, BoxError>>>,
    rest: Option<B>,
}

impl<B: ByteBody> Replay<B> {
    pub fn of(pieces: Vec<Bytes>) -> Self {
        Self { read: pieces.into(), last: None, rest: None }
    }

    pub fn unread(body: B) -> Self {
        Self { read: VecDeque::new(), last: None, rest: Some(body) }
    }

    /// Reads as much as the origin sends without pausing.
    pub(super) async fn gather(body: B) -> Self {
        let mut replay = Self::unread(body);
        let (mut bytes, mut deadline) = (0, None);
        let mut timer = pin!(None);
        poll_fn(|cx| {
            let mut progressed = false;
            while let Some(body) = replay.rest.as_mut().filter(|_| bytes < MAX_GATHERED_BYTES) {
                match Pin::new(&mut *body).poll_frame(cx) {
                    Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                        let data = frame.into_data().unwrap_or_default();
                        (bytes, progressed) = (bytes + data.len(), true);
                        replay.read.push_back(data);
                    }
                    Poll::Ready(last) => {
                        (replay.last, replay.rest) =
                            (last.map(|last| Box::new(last.map_err(Into::into))), None);
                    }
                    Poll::Pending => {
                        if progressed || timer.is_none() {
                            let now = Instant::now();
                            timer.set(Some(sleep_until(
                                (now + PAUSE).min(*deadline.get_or_insert(now + MAX_GATHERING)),
                            )));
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

    /// The data read so far, in one piece.
    pub(super) fn gathered(&mut self) -> Bytes {
        if self.read.len() > 1 {
            self.read = [Bytes::from(self.read.make_contiguous().concat())].into();
        }
        self.read.front().cloned().unwrap_or_default()
    }

    /// The whole body, if it has ended cleanly.
    pub(super) fn whole(&mut self) -> Option<Bytes> {
        (self.rest.is_none() && self.last.is_none()).then(|| self.gathered())
    }

    pub(super) fn discard_gathered(&mut self) {
        self.read.clear();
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
