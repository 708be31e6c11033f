//! A visitor's socket, which gives up on a silent peer and closes without losing its last response.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::pace::Backlog;

/// The idle limit is checked in this many parts, so that traffic never has to move a timer.
const TICKS: u32 = 8;
const LINGER_SILENCE: Duration = Duration::from_millis(500);
const MAX_LINGER: Duration = Duration::from_secs(10);

/// A connection's place among the open ones. A shutdown waits until all are given up.
pub struct ConnectionPermit {
    /// The listener counts the clones of this.
    pub _counted: Arc<()>,
    /// Turns true when the connection should finish its requests and close.
    pub draining: watch::Receiver<bool>,
}

pub struct Socket {
    /// Taken only when the socket is dropped.
    stream: Option<TcpStream>,
    timer: Pin<Box<Sleep>>,
    tick: Duration,
    silent_ticks: u32,
    peer_closed: bool,
    /// Read ahead, to learn what protocol follows.
    unread: Vec<u8>,
    backlog: Arc<Backlog>,
    _permit: ConnectionPermit,
}

impl Socket {
    pub fn new(
        stream: TcpStream,
        idle_limit: Duration,
        backlog: Arc<Backlog>,
        permit: ConnectionPermit,
    ) -> Self {
        let tick = idle_limit / TICKS;
        Self {
            stream: Some(stream),
            timer: Box::pin(sleep(tick)),
            tick,
            silent_ticks: 0,
            peer_closed: false,
            unread: Vec::new(),
            backlog,
            _permit: permit,
        }
    }

    pub fn unread(&self) -> &[u8] {
        &self.unread
    }

    /// Adds at least one byte to [`Self::unread`].
    pub async fn read_ahead(&mut self) -> io::Result<()> {
        self.unread.reserve(2048);
        let read =
            self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?.read_buf(&mut self.unread).await?;
        if read > 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    pub fn skip(&mut self, length: usize) {
        self.unread = self.unread.split_off(length);
    }

    fn watch<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut TcpStream>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let result = operation(Pin::new(self.stream.as_mut().ok_or(io::ErrorKind::NotConnected)?), cx);
        if result.is_ready() {
            self.silent_ticks = 0;
            return result;
        }
        while self.timer.as_mut().poll(cx).is_ready() {
            self.silent_ticks += 1;
            // The extra ticks let a request that is waiting on the same limit send its refusal.
            if self.silent_ticks > TICKS + 1 {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.timer.as_mut().reset(Instant::now() + self.tick);
        }
        Poll::Pending
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.unread.is_empty() {
            let length = self.unread.len().min(buffer.remaining());
            buffer.put_slice(&self.unread[..length]);
            self.skip(length);
            return Poll::Ready(Ok(()));
        }
        let before = buffer.filled().len();
        let read = self.watch(cx, |stream, cx| stream.poll_read(cx, buffer));
        self.peer_closed = read.is_ready() && buffer.filled().len() == before;
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.watch(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.watch(cx, |stream, cx| stream.poll_write_vectored(cx, pieces))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.backlog.clear();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watch(cx, |stream, cx| stream.poll_shutdown(cx))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take_if(|_| self.backlog.needs_reset()) {
            let _ = stream.set_zero_linger();
        } else if !self.peer_closed
            && let Some(stream) = self.stream.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(linger(stream));
        }
    }
}

/// Closing with unread input resets the connection, and the peer may then never read the response
/// that refused that input (RFC 9112, section 9.6).
pub async fn linger(mut stream: TcpStream) {
    let discard = async {
        stream.shutdown().await?;
        let mut input = vec![0; 16 << 10];
        while timeout(LINGER_SILENCE, stream.read(&mut input)).await?? > 0 {}
        io::Result::Ok(())
    };
    let _ = timeout(MAX_LINGER, discard).await;
}
