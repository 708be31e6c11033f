//! A request body on its way to the origin.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Instant;

use crate::sync::lock;

#[derive(Default)]
pub struct Upload(Option<(Incoming, Arc<Mutex<Progress>>)>);

/// Lets the wait for a response start when the upload ends, however long that takes.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub last_moved: Instant,
    pub awaits_visitor: bool,
    pub broken: bool,
}

impl Upload {
    pub(super) fn new(body: Incoming) -> Self {
        let progress = || Progress { last_moved: Instant::now(), awaits_visitor: false, broken: false };
        Self((!body.is_end_stream()).then(|| (body, Arc::new(Mutex::new(progress())))))
    }

    pub(super) fn progress(&self) -> Option<Arc<Mutex<Progress>>> {
        self.0.as_ref().map(|(_, progress)| progress.clone())
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some((body, progress)) = &mut self.0 else { return Poll::Ready(None) };
        let frame = Pin::new(body).poll_frame(cx);
        let mut progress = lock(progress);
        if frame.is_ready() || !progress.awaits_visitor {
            progress.last_moved = Instant::now();
        }
        progress.awaits_visitor = frame.is_pending();
        progress.broken |= matches!(frame, Poll::Ready(Some(Err(_))));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|(body, _)| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map_or(SizeHint::with_exact(0), |(body, _)| body.size_hint())
    }
}
