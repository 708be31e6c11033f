//! A response body that is recorded only once all of it has been sent.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::record::{Outcome, Recorder};
use super::samples::Sample;
use crate::message::body::{BoxError, ByteBody};
use crate::rewrite::{Replay, Spliced};

/// The body of a response that has passed through the layer.
pub struct AugmentedBody<B> {
    content: Content<B>,
    /// `None` unless it is a page.
    recorder: Option<Arc<Recorder>>,
    /// The bytes sent so far, until the page has been recorded or has failed.
    unrecorded: Option<u64>,
    sample: Option<Box<Sample>>,
}

pub(super) enum Content<B> {
    Replay(Replay<B>),
    Spliced(Box<Spliced<B>>),
}

impl<B: ByteBody> AugmentedBody<B> {
    pub(super) fn untouched(body: B) -> Self {
        Self {
            content: Content::Replay(Replay::unread(body)),
            recorder: None,
            unrecorded: None,
            sample: None,
        }
    }

    pub(super) fn recorded(
        content: Content<B>,
        recorder: Arc<Recorder>,
        sample: Option<Box<Sample>>,
    ) -> Self {
        let mut body = Self { content, recorder: Some(recorder), unrecorded: Some(0), sample };
        // hyper never polls a body that says that it has ended.
        if body.is_end_stream() {
            body.record();
        }
        body
    }

    /// Whether this is a page whose outcome will be known once more of it has been read.
    pub(crate) fn awaits_outcome(&self) -> bool {
        self.recorder.is_some() && self.outcome().is_none()
    }

    pub(crate) fn outcome(&self) -> Option<&Outcome> {
        self.recorder.as_ref()?.outcome()
    }

    fn record(&mut self) {
        if let Some(recorder) = &self.recorder
            && let Some(bytes) = self.unrecorded.take()
        {
            recorder.finish(bytes);
            self.hand_in_sample();
        }
    }

    fn hand_in_sample(&mut self) {
        if let Some((recorder, sample)) = self.recorder.as_ref().zip(self.sample.take()) {
            recorder.site.activity.add_sample(*sample);
        }
    }
}

impl<B: ByteBody> From<Bytes> for AugmentedBody<B> {
    fn from(bytes: Bytes) -> Self {
        Self {
            content: Content::Replay(Replay::of(vec![bytes])),
            recorder: None,
            unrecorded: None,
            sample: None,
        }
    }
}

impl<B: ByteBody> Body for AugmentedBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = ready!(match &mut self.content {
            Content::Replay(body) => Pin::new(body).poll_frame(cx),
            Content::Spliced(body) => Pin::new(&mut **body).poll_frame(cx),
        });
        match (&frame, self.unrecorded) {
            (_, None) => {}
            (Some(Err(_)), _) => self.unrecorded = None,
            (Some(Ok(frame)), Some(bytes)) => {
                self.unrecorded = Some(bytes + frame.data_ref().map_or(0, |data| data.len() as u64));
                if self.sample.as_mut().zip(frame.data_ref()).is_some_and(|(sample, data)| !sample.add(data))
                {
                    self.hand_in_sample();
                }
                if frame.is_trailers() || self.is_end_stream() {
                    self.record();
                }
            }
            (None, _) => self.record(),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        match &self.content {
            Content::Replay(body) => body.is_end_stream(),
            Content::Spliced(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.content {
            Content::Replay(body) => body.size_hint(),
            Content::Spliced(body) => body.size_hint(),
        }
    }
}
