//! A connection's bytes, with the marks that the watchdog needs.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::Client;
use super::authority::AuthorityRepair;

pub const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// A client that has left looks like one that has closed only its sending half, as `nc` does. So a
/// request in flight gets this long before it is cancelled.
const HALF_CLOSE_GRACE: Duration = Duration::from_millis(250);

/// TCP, a Unix socket or TLS. They share one type so that hyper is compiled once.
pub type Stream = Pin<Box<dyn Duplex>>;

pub trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub struct Socket {
    stream: Stream,
    client: Arc<Client>,
    repair: Option<AuthorityRepair>,
    is_new: bool,
    is_shut: bool,
    grace: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: Stream, client: Arc<Client>, is_unix: bool) -> Socket {
        let repair = is_unix.then(AuthorityRepair::new);
        Socket { stream, client, repair, is_new: true, is_shut: false, grace: None }
    }

    fn note_write<T>(&self, outcome: Poll<T>) -> Poll<T> {
        self.client.activity.is_write_blocked.store(outcome.is_pending(), Relaxed);
        outcome
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (this, start) = (&mut *self, buffer.filled().len());
        let activity = &this.client.activity;
        ready!(this.stream.as_mut().poll_read(context, buffer))?;
        if std::mem::take(&mut this.is_new) && buffer.filled().starts_with(HTTP2_PREFACE) {
            activity.is_multiplexed.store(true, Relaxed);
        }
        if let Some(repair) = &mut this.repair {
            repair.pass(&mut buffer.filled_mut()[start..]);
        }
        let is_end = buffer.filled().len() == start;
        if is_end && activity.running.load(Relaxed) > 0 && !activity.is_multiplexed.load(Relaxed) {
            let grace = this.grace.get_or_insert_with(|| Box::pin(sleep(HALF_CLOSE_GRACE)));
            ready!(grace.as_mut().poll(context));
        }
        activity.has_read.store(true, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = self.stream.as_mut().poll_write(context, bytes);
        self.note_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let outcome = self.stream.as_mut().poll_write_vectored(context, slices);
        self.note_write(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = self.stream.as_mut().poll_flush(context);
        self.note_write(outcome)
    }

    /// Closing over unread bytes resets the connection, and a client that is still sending would
    /// never see why it was refused. So those are read and dropped, until the watchdog says stop.
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = &mut *self;
        let activity = &this.client.activity;
        if !this.is_shut {
            ready!(this.stream.as_mut().poll_shutdown(context))?;
            this.is_shut = true;
        }
        if !activity.has_read.load(Relaxed) && !activity.has_unread_body.load(Relaxed) {
            return Poll::Ready(Ok(()));
        }
        // From here the time-out for a head applies.
        activity.has_read.store(true, Relaxed);
        activity.is_multiplexed.store(false, Relaxed);
        let mut scrap = [MaybeUninit::uninit(); 16 << 10];
        loop {
            let mut buffer = ReadBuf::uninit(&mut scrap);
            ready!(this.stream.as_mut().poll_read(context, &mut buffer))?;
            if buffer.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
    }
}
