//! A response's body. A large one leaves in pieces, which shows how fast its client reads.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

use super::budget::Share;
use super::{Pace, SMALL_BYTES};
use crate::net::{Client, Running};

const PIECE_BYTES: usize = 64 << 10;

pub struct Outgoing {
    unsent: Bytes,
    /// gRPC's messages and trailers.
    later: Option<(tonic::body::Body, Arc<Client>)>,
    download: Option<Box<Download>>,
}

struct Download {
    /// The watchdog has it too, since a body that nobody reads is never polled.
    pace: Arc<Mutex<Pace>>,
    _share: Share,
    _running: Running,
}

impl Download {
    fn of(bytes: &Bytes, client: &Arc<Client>) -> Option<Box<Download>> {
        (bytes.len() > SMALL_BYTES).then(|| {
            let pace = Pace::new(Instant::now(), client.state.limits.client_timeout);
            Box::new(Download {
                pace: client.activity.watch_download(pace),
                _share: client.state.budget.share(bytes.len()),
                _running: Running::new(client.clone()),
            })
        })
    }
}

impl Outgoing {
    pub fn whole(bytes: Bytes, client: &Arc<Client>) -> Outgoing {
        Outgoing { download: Download::of(&bytes, client), unsent: bytes, later: None }
    }

    pub fn grpc(body: tonic::body::Body, client: &Arc<Client>) -> Outgoing {
        Outgoing { unsent: Bytes::new(), later: Some((body, client.clone())), download: None }
    }
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = tonic::Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let this = &mut *self;
        if this.unsent.is_empty() {
            let Some((later, client)) = &mut this.later else { return Poll::Ready(None) };
            match ready!(Pin::new(later).poll_frame(context)) {
                Some(Ok(frame)) if frame.is_data() => {
                    this.unsent = frame.into_data().unwrap_or_default();
                    this.download = Download::of(&this.unsent, client);
                }
                end => return Poll::Ready(end),
            }
        }
        let piece = match &this.download {
            None => std::mem::take(&mut this.unsent),
            Some(download) => {
                let piece = this.unsent.split_to(this.unsent.len().min(PIECE_BYTES));
                let mut pace = download.pace.lock().unwrap_or_else(PoisonError::into_inner);
                pace.advance(Instant::now(), piece.len());
                piece
            }
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent.is_empty() && self.later.as_ref().is_none_or(|(body, _)| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match self.later {
            None => SizeHint::with_exact(self.unsent.len() as u64),
            Some(_) => SizeHint::default(),
        }
    }
}
