//! A response body on its way from the origin.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::Response;
use http::header::{CONTENT_LENGTH, TRAILER};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::connection::{Connection, Pool};
use super::failure::Failure;
use super::origin::OriginServer;

/// A response body that holds its connection, and gives it back to the pool at its end.
pub struct OriginBody {
    body: Incoming,
    /// HTTP/2 allows trailers beside a length. HTTP/1 can pass them on only without one.
    has_trailers: bool,
    connection: Option<Box<Connection>>,
    home: (Arc<OriginServer>, Arc<Pool>),
    /// Whether the idle timer is running.
    waiting: bool,
}

impl OriginBody {
    pub fn hold(
        mut response: Response<Incoming>,
        connection: Box<Connection>,
        server: Arc<OriginServer>,
        pool: Arc<Pool>,
    ) -> Response<Self> {
        let has_trailers = connection.is_http2() && response.headers().contains_key(TRAILER);
        if has_trailers {
            response.headers_mut().remove(CONTENT_LENGTH);
        }
        response.map(|body| Self {
            body,
            has_trailers,
            connection: Some(connection),
            home: (server, pool),
            waiting: false,
        })
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let Some(connection) = &mut self.connection else { return Poll::Ready(None) };
        let mut poll =
            |cx: &mut Context<'_>| Pin::new(&mut self.body).poll_frame(cx).map_err(Failure::Exchange);
        let mut frame = connection.poll(cx, &mut poll);
        if frame.is_pending() {
            connection.drive(cx);
            frame = connection.poll(cx, poll);
        }
        if frame.is_ready() {
            self.waiting = false;
            return frame;
        }
        let limit = self.home.0.limits.idle;
        if !std::mem::replace(&mut self.waiting, true) {
            connection.timer.as_mut().reset(Instant::now() + limit);
        }
        connection.timer.as_mut().poll(cx).map(|()| Some(Err(Failure::BodyTimeout(limit))))
    }

    fn release(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.home.1.give_back(connection);
        }
    }
}

impl Body for OriginBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let frame = ready!(self.poll_next(cx));
        if let Some(Err(failure)) = &frame {
            self.home.0.report(failure);
            self.connection = None;
        }
        if frame.is_none()
            || self.body.is_end_stream() && self.connection.as_ref().is_some_and(|own| !own.is_http2())
        {
            self.release();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.has_trailers { SizeHint::new() } else { self.body.size_hint() }
    }
}

impl Drop for OriginBody {
    fn drop(&mut self) {
        // An empty body is never polled.
        if self.body.is_end_stream() {
            self.release();
        }
    }
}
