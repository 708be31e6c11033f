//! A response body that is logged, and added to its visit, only once all of it has been sent.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, Version};
use http_body::{Body, Frame, SizeHint};

use super::Site;
use super::view::Inquiry;
use crate::access_log::Ident;
use crate::access_log::Line;
use crate::access_log::LogFormat;
use crate::base::sync::lock;
use crate::identity::network::Network;
use crate::identity::page::PageKey;
use crate::message::body::{BoxError, ByteBody};
use crate::rewrite::{Replay, Spliced};
use crate::visits::effect::is_held_out;

/// The body of a response that has passed through the layer.
pub struct AugmentedBody<B> {
    content: Content<B>,
    entry: Option<Box<Entry>>,
}

pub(super) enum Content<B> {
    Replay(Replay<B>),
    Spliced(Box<Spliced<B>>),
}

pub(super) struct Entry {
    pub site: Arc<Site>,
    pub inquiry: Inquiry,
    pub ident: Ident,
    /// The page, under its canonical address.
    pub key: Option<PageKey>,
    /// Its links, even if this visitor is held out.
    pub offered: Box<[PageKey]>,
    pub status: StatusCode,
    pub bytes: u64,
}

impl<B: ByteBody> AugmentedBody<B> {
    pub(super) fn untouched(body: B) -> Self {
        Self { content: Content::Replay(Replay::unread(body)), entry: None }
    }

    pub(super) fn logged(content: Content<B>, entry: Entry) -> Self {
        let mut body = Self { content, entry: Some(Box::new(entry)) };
        body.record_if(body.is_end_stream());
        body
    }

    /// hyper stops polling as soon as a body says that it has ended.
    fn record_if(&mut self, ended: bool) {
        self.entry.take_if(|_| ended).into_iter().for_each(|entry| entry.record());
    }
}

impl<B: ByteBody> From<Bytes> for AugmentedBody<B> {
    fn from(bytes: Bytes) -> Self {
        Self { content: Content::Replay(Replay::of(vec![bytes])), entry: None }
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
        match (&frame, &mut self.entry) {
            (_, None) => {}
            (Some(Err(_)), entry) => *entry = None,
            (Some(Ok(frame)), Some(entry)) => {
                entry.bytes += frame.data_ref().map_or(0, |data| data.len() as u64);
                let ended = frame.is_trailers() || self.is_end_stream();
                self.record_if(ended);
            }
            (None, _) => self.record_if(true),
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

impl Entry {
    fn record(self) {
        let (Site { state, settings }, inquiry) = (&*self.site, &self.inquiry);
        let mut line = Line {
            address: inquiry.client.address.text.to_str().unwrap_or("-"),
            ident: self.ident,
            prompted: false,
            time: inquiry.time,
            method: inquiry.method.as_str(),
            target: inquiry.target().as_bytes(),
            protocol: match inquiry.version {
                Version::HTTP_10 => "HTTP/1.0",
                Version::HTTP_2 => "HTTP/2.0",
                _ => "HTTP/1.1",
            },
            status: self.status.as_u16(),
            bytes: self.bytes,
            combined: None,
        };
        let masked = (settings.config.log.mask_addresses || state.replica.is_some())
            .then(|| Network::of(inquiry.client.address.ip).first_address().to_string());
        let masked = masked.as_deref().unwrap_or("-");
        if let (Ident::Person(visitor), Some(page), &Method::GET) = (self.ident, self.key, &inquiry.method) {
            let (counts, holdout) =
                (state.sessions.record(visitor, page, self.offered, inquiry.time), settings.config.holdout);
            line.prompted = counts.follows > 0 && !is_held_out(visitor, holdout);
            lock(&state.effect).count(visitor, holdout, inquiry.time, counts);
            if let Some(replica) = &state.replica {
                state.sessions.change(visitor, |visit| replica.visits.share(visitor, visit, inquiry.time));
                replica.outbox.push(&Line { address: masked, ..line });
            }
            state.count_view();
        }
        if settings.config.log.mask_addresses {
            line.address = masked;
        }
        let referrer = inquiry.referrer.as_ref().map_or(&b""[..], HeaderValue::as_bytes);
        line.combined =
            (settings.config.log.format == LogFormat::Combined).then(|| [referrer, inquiry.agent()]);
        state.log.push(&line);
    }
}
