//! A stream to the origin on which a failed write does not lose the answer.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::proxy::Stream;

/// An origin may answer early, such as with a 413, and hang up on the rest of an upload. hyper
/// would report the failed write and lose the answer, so here the write fails only once all has been read.
pub(super) struct ReadToEnd {
    stream: Box<dyn Stream>,
    has_read_all: bool,
    waiting_write: Option<Waker>,
}

impl ReadToEnd {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, has_read_all: false, waiting_write: None }
    }

    fn hold_back_hang_up<T>(&mut self, cx: &Context<'_>, written: io::Result<T>) -> Poll<io::Result<T>> {
        let is_hang_up = |cause: &io::Error| {
            matches!(cause.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
        };
        if !self.has_read_all && written.as_ref().is_err_and(is_hang_up) {
            self.waiting_write = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(written)
    }
}

impl AsyncRead for ReadToEnd {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.stream).poll_read(cx, buffer));
        if room > 0 && buffer.remaining() == room {
            self.has_read_all = true;
            if let Some(write) = self.waiting_write.take() {
                write.wake();
            }
        }
        match read {
            // TLS closed without notice. HTTP's own framing tells whether anything is missing.
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            read => Poll::Ready(read),
        }
    }
}

impl AsyncWrite for ReadToEnd {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, pieces));
        self.hold_back_hang_up(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(Pin::new(&mut self.stream).poll_flush(cx));
        self.hold_back_hang_up(cx, flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
