//! A request body on its way to the origin.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::Version;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout};

use crate::base::sync::lock;

/// HTTP/2 sends this much before it can learn that a connection is being retired.
const MAX_KEPT_BYTES: usize = 64 << 10;
const MAX_DISCARDING: Duration = Duration::from_secs(5);

/// Clones share one body, and only the latest to be [rewound](Self::rewound) can read it.
#[derive(Clone, Default)]
pub struct Upload {
    source: Option<Arc<Mutex<Source>>>,
    turn: u32,
    /// How many pieces this reader has had.
    position: usize,
}

struct Source {
    /// Taken only when dropped.
    body: Option<Incoming>,
    progress: UploadProgress,
    turn: u32,
    /// All that has been read, while that is little.
    kept: Option<Vec<Bytes>>,
    is_http2: bool,
}

/// Lets the wait for a response start when the upload ends, however long that takes.
#[derive(Clone, Copy)]
pub struct UploadProgress {
    pub last_moved: Instant,
    pub awaits_visitor: bool,
    pub broken: bool,
}

/// The body of a request that can be forwarded: a visitor's, or the empty one of a request that awars makes.
pub trait IntoUpload {
    fn into_upload(self, version: Version) -> Upload;
}

impl IntoUpload for Incoming {
    fn into_upload(self, version: Version) -> Upload {
        if self.is_end_stream() {
            return Upload::default();
        }
        let source = Source {
            body: Some(self),
            progress: UploadProgress { last_moved: Instant::now(), awaits_visitor: false, broken: false },
            turn: 0,
            kept: Some(Vec::new()),
            is_http2: version == Version::HTTP_2,
        };
        Upload { source: Some(Arc::new(Mutex::new(source))), ..Upload::default() }
    }
}

impl IntoUpload for () {
    fn into_upload(self, _: Version) -> Upload {
        Upload::default()
    }
}

impl Upload {
    pub fn is_empty(&self) -> bool {
        self.source.is_none()
    }

    pub fn progress(&self) -> Option<UploadProgress> {
        self.source.as_ref().map(|source| lock(source).progress)
    }

    /// The body from its start. `None` if too much of it has been read.
    pub fn rewound(&self) -> Option<Self> {
        let Some(shared) = &self.source else { return Some(Self::default()) };
        let mut source = lock(shared);
        source.turn += 1;
        source.kept.is_some().then(|| Self { source: Some(shared.clone()), turn: source.turn, position: 0 })
    }

    /// The bytes to be read again, and the rest.
    fn remaining<T>(&self, look: impl FnOnce(u64, &Incoming) -> T) -> Option<T> {
        let source = lock(self.source.as_ref()?);
        let again = source.kept.iter().flatten().skip(self.position).map(|piece| piece.len() as u64).sum();
        Some(look(again, source.body.as_ref()?))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { source: Some(source), turn, position } = self.get_mut() else { return Poll::Ready(None) };
        let Source { body: Some(body), progress, turn: latest, kept, .. } = &mut *lock(source) else {
            return Poll::Ready(None);
        };
        if turn != latest {
            return Poll::Pending;
        } else if let Some(piece) = kept.as_ref().and_then(|kept| kept.get(*position)) {
            *position += 1;
            return Poll::Ready(Some(Ok(Frame::data(piece.clone()))));
        }
        let frame = Pin::new(body).poll_frame(cx);
        if frame.is_ready() || !progress.awaits_visitor {
            progress.last_moved = Instant::now();
        }
        progress.awaits_visitor = frame.is_pending();
        progress.broken |= matches!(frame, Poll::Ready(Some(Err(_))));
        if let Poll::Ready(Some(Ok(frame))) = &frame {
            *position += 1;
            let pieces = kept.take().zip(frame.data_ref()).map(|(mut pieces, piece)| {
                pieces.push(piece.clone());
                pieces
            });
            *kept = pieces.filter(|pieces| {
                pieces.len() < 256 && pieces.iter().map(Bytes::len).sum::<usize>() <= MAX_KEPT_BYTES
            });
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.remaining(|again, body| again == 0 && body.is_end_stream()).unwrap_or(true)
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.remaining(|again, body| Some(again + body.size_hint().exact()?)).unwrap_or(Some(0));
        exact.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

impl Drop for Source {
    /// Dropping an unread HTTP/2 body resets its stream, and curl then loses an early refusal.
    fn drop(&mut self) {
        let unread =
            self.body.take().filter(|body| self.is_http2 && !body.is_end_stream() && !self.progress.broken);
        if let Some(mut body) = unread
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime
                .spawn(timeout(MAX_DISCARDING, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}
