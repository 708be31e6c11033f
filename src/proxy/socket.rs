//! A visitor's socket, which gives up on a silent peer and closes without losing its last response.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, Sleep, sleep, timeout};

/// The idle limit is checked in this many parts, so that traffic never has to move a timer.
const TICKS: u32 = 8;
const LINGER_SILENCE: Duration = Duration::from_millis(500);
const MAX_LINGER: Duration = Duration::from_secs(10);

/// A connection's place among the open ones. A shutdown waits until all are given up.
pub struct Seat {
    pub _permit: OwnedSemaphorePermit,
    pub _draining: watch::Receiver<bool>,
}

pub struct Socket {
    /// Taken only when the socket is dropped.
    stream: Option<TcpStream>,
    timer: Pin<Box<Sleep>>,
    tick: Duration,
    silent_ticks: u32,
    peer_closed: bool,
    _seat: Seat,
}

impl Socket {
    pub fn new(stream: TcpStream, idle_limit: Duration, seat: Seat) -> Self {
        let tick = idle_limit / TICKS;
        Self {
            stream: Some(stream),
            timer: Box::pin(sleep(tick)),
            tick,
            silent_ticks: 0,
            peer_closed: false,
            _seat: seat,
        }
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
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watch(cx, |stream, cx| stream.poll_shutdown(cx))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let (Some(stream), false, Ok(runtime)) =
            (self.stream.take(), self.peer_closed, tokio::runtime::Handle::try_current())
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
