//! A body whose beginning has been read ahead.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Instant, sleep_until};

use crate::message::body::{BoxError, ByteBody};

const MAX_GATHERED_BYTES: usize = 512 << 10;
/// Any body may gather this much, which is no more than streaming it would hold.
const FREE_BYTES: usize = 64 << 10;
/// For what one site's bodies gather beyond that. Past it, its large pages are streamed.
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

/// Counts what one site's bodies hold beyond their free share, so that its slow readers affect no other site.
#[derive(Clone, Default)]
pub(super) struct HeldBytes(Arc<AtomicUsize>);

/// One body's part of that.
#[derive(Default)]
struct Held(Option<(HeldBytes, usize)>);

impl Held {
    fn grow_to(&mut self, gathered: usize, all: &HeldBytes) {
        if gathered > FREE_BYTES {
            let (_, held) = self.0.get_or_insert_with(|| (all.clone(), 0));
            all.0.fetch_add(gathered - FREE_BYTES - *held, Relaxed);
            *held = gathered - FREE_BYTES;
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some((all, held)) = &self.0 {
            all.0.fetch_sub(*held, Relaxed);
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
    pub(super) async fn gather(body: B, all: &HeldBytes) -> Self {
        let limit = if body.size_hint().lower() > MAX_GATHERED_BYTES as u64 {
            FREE_BYTES
        } else {
            MAX_GATHERED_BYTES
        };
        let has_room =
            |gathered| gathered < FREE_BYTES || gathered < limit && all.0.load(Relaxed) < MAX_HELD_BYTES;
        let mut gathered = 0;
        let mut replay = Self::unread(body);
        let mut deadline = None;
        let mut timer = pin!(None);
        poll_fn(|cx| {
            let mut progressed = false;
            while let Some(body) = replay.rest.as_mut().filter(|_| has_room(gathered)) {
                match Pin::new(&mut *body).poll_frame(cx) {
                    Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                        let data = frame.into_data().unwrap_or_default();
                        progressed = true;
                        gathered += data.len();
                        replay.held.grow_to(gathered, all);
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

#[cfg(test)]
mod tests {
    use http_body_util::Full;

    use super::*;

    #[tokio::test]
    async fn stalled_readers_of_large_pages_leave_small_pages_and_other_sites_whole() {
        let gather = async |bytes: usize, site: &HeldBytes| {
            Replay::gather(Full::new(Bytes::from(vec![0; bytes])), site).await
        };
        let site = HeldBytes::default();
        let mut stalled = Vec::new();
        for _ in 0..40 {
            stalled.push(gather(500_000, &site).await);
        }
        assert!(gather(500_000, &site).await.whole().is_none());
        assert!(gather(30_000, &site).await.whole().is_some());
        assert!(gather(500_000, &HeldBytes::default()).await.whole().is_some());
        stalled.clear();
        assert!(gather(500_000, &site).await.whole().is_some());
    }
}
