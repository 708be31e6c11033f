//! Keeps a slow reader from making the proxy hold much of a large body.
//!
//! hyper queues as many bytes of a response as it allows a request's head to have. So a long body
//! is handed over one large piece at a time, each once the one before has reached the socket.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use atomic_waker::AtomicWaker;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use crate::message::body::{BoxError, ByteBody};

/// Small, since even a short piece keeps the whole buffer that it was read into.
const MAX_BACKLOG_BYTES: usize = 4 << 10;
/// The end of a body goes out in the same write as what comes before it.
const LAST_BYTES: u64 = 32 << 10;

/// What hyper has been given and has not yet written. Only one task uses it.
#[derive(Default)]
pub struct Backlog {
    bytes: AtomicUsize,
    waiting: AtomicWaker,
    /// The visitor speaks HTTP/1.0, and takes an orderly close for the end of the body.
    pub ends_by_closing: AtomicBool,
    is_cut: AtomicBool,
}

impl Backlog {
    pub fn needs_reset(&self) -> bool {
        self.is_cut.load(Relaxed) && self.ends_by_closing.load(Relaxed)
    }

    /// hyper flushes a socket only once it has written everything.
    pub fn clear(&self) {
        if self.bytes.swap(0, Relaxed) >= MAX_BACKLOG_BYTES {
            self.waiting.wake();
        }
    }
}

pub struct Paced<B> {
    body: B,
    /// Held back until what came before it is written, which hyper would otherwise drop.
    error: Option<BoxError>,
    backlog: Arc<Backlog>,
}

impl<B> Paced<B> {
    pub fn new(body: B, backlog: Arc<Backlog>) -> Self {
        Self { body, error: None, backlog }
    }
}

impl<B: ByteBody> Body for Paced<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let is_nearly_done = || self.body.size_hint().upper().is_some_and(|rest| rest < LAST_BYTES);
        if self.backlog.bytes.load(Relaxed) >= MAX_BACKLOG_BYTES
            && (self.error.is_some() || !is_nearly_done())
        {
            self.backlog.waiting.register(cx.waker());
            return Poll::Pending;
        } else if let Some(error) = self.error.take() {
            return Poll::Ready(Some(Err(error)));
        }
        match ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose() {
            Ok(frame) => {
                self.backlog
                    .bytes
                    .fetch_add(frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len), Relaxed);
                Poll::Ready(frame.map(Ok))
            }
            Err(error) => {
                self.error = Some(error.into());
                self.backlog.is_cut.store(true, Relaxed);
                self.backlog.bytes.store(MAX_BACKLOG_BYTES, Relaxed);
                self.poll_frame(cx)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.error.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
