//! Reads a request's body, within the limits.

use std::time::Instant;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tench::Error;
use tench_tensor::error;

use super::budget::Share;
use super::{Pace, SMALL_BYTES};
use crate::state::State;
use crate::wait::until;

/// A whole body. It counts against the budget until it is dropped.
#[derive(Default)]
pub struct Received {
    pub bytes: Bytes,
    pub(super) _share: Option<Share>,
}

/// An error, and its HTTP status where that is more exact than its code.
pub struct Refusal {
    pub error: Error,
    pub status: Option<StatusCode>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        Refusal { error, status: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Plain,
    /// One message behind a flag and a length.
    Grpc,
}

impl Framing {
    pub fn prefix_bytes(self) -> usize {
        if self == Framing::Grpc { 5 } else { 0 }
    }

    /// The size of the whole body, if its `start` tells.
    fn declared(self, start: &[u8]) -> Option<usize> {
        match (self, start) {
            (Framing::Grpc, &[_, a, b, c, d, ..]) => {
                Some((u32::from_be_bytes([a, b, c, d]) as usize).saturating_add(5))
            }
            _ => None,
        }
    }

    pub(super) fn check_size(self, bytes: usize, state: &State) -> Result<(), Refusal> {
        let (limit, flag) = match self {
            Framing::Plain => (state.limits.body_bytes, "--max_body_size"),
            Framing::Grpc => (
                state.limits.grpc_request_bytes,
                "--max_body_size or grpc.max_receive_message_length",
            ),
        };
        if bytes.saturating_sub(self.prefix_bytes()) <= limit {
            return Ok(());
        }
        let error = error!(
            ResourceExhausted,
            "the request is larger than the limit of {limit} bytes ({flag})"
        );
        Err(Refusal { error, status: Some(StatusCode::PAYLOAD_TOO_LARGE) })
    }

    /// Refuses a declared size before the bytes are read.
    fn admit(self, bytes: usize, state: &State) -> Result<(), Refusal> {
        self.check_size(bytes, state)?;
        if bytes > SMALL_BYTES {
            state.budget.check_room(bytes)?;
        }
        Ok(())
    }
}

pub async fn receive(
    body: &mut Incoming,
    framing: Framing,
    state: &State,
) -> Result<Received, Refusal> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    framing.admit(declared, state)?;
    let patience = state.limits.client_timeout;
    let Some(first) = next_piece(body, || Instant::now() + patience).await? else {
        return Ok(Received::default());
    };
    if first.len() <= SMALL_BYTES && body.is_end_stream() {
        framing.check_size(framing.declared(&first).unwrap_or(0).max(first.len()), state)?;
        return Ok(Received { bytes: first, _share: None });
    }

    let mut pace = Pace::new(Instant::now(), patience);
    let mut share = state.budget.share(0);
    let mut bytes = Vec::new();
    let mut piece = Some(first);
    while let Some(data) = piece {
        let (before, after) = (bytes.len(), bytes.len() + data.len());
        framing.check_size(after, state)?;
        if after > SMALL_BYTES {
            share.grow(if before > SMALL_BYTES { data.len() } else { after })?;
        }
        bytes.extend_from_slice(&data);
        if before <= framing.prefix_bytes() {
            let expected = framing.declared(&bytes).unwrap_or(declared);
            framing.check_size(expected, state)?;
            if expected > SMALL_BYTES {
                state.budget.check_room(expected.saturating_sub(after))?;
            }
            // Pages that are never written cost nothing, and a failure only means growing later.
            _ = bytes.try_reserve_exact(expected.saturating_sub(after));
        }
        pace.advance(Instant::now(), data.len());
        piece = next_piece(body, || pace.deadline()).await?;
    }
    Ok(Received { bytes: bytes.into(), _share: Some(share) })
}

async fn next_piece(
    body: &mut Incoming,
    deadline: impl FnOnce() -> Instant,
) -> Result<Option<Bytes>, Refusal> {
    match until(|| Some(deadline()), body.frame()).await {
        // A frame that is not data is the trailers, which end the body.
        Some(Some(Ok(frame))) => Ok(frame.into_data().ok()),
        Some(None) => Ok(None),
        Some(Some(Err(cause))) => {
            Err(error!(InvalidArgument, "the request's body is broken or cut short: {cause}")
                .into())
        }
        None => Err(Refusal {
            error: error!(
                DeadlineExceeded,
                "the request's body came too slowly (--client_timeout_in_ms)"
            ),
            status: Some(StatusCode::REQUEST_TIMEOUT),
        }),
    }
}
