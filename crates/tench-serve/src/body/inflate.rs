//! Compressed requests. The limits hold for what they inflate to.

use std::io::Read;
use std::sync::Arc;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use hyper::StatusCode;
use hyper::header::HeaderValue;
use tench_tensor::error;

use super::{Framing, Received, Refusal};
use crate::state::State;
use crate::wait::blocking;

const STEP_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub enum Encoding {
    Gzip,
    Deflate,
}

impl Encoding {
    /// Reads `Content-Encoding` or `grpc-encoding`.
    pub fn named(header: Option<&HeaderValue>) -> Result<Option<Encoding>, Refusal> {
        let Some(header) = header else { return Ok(None) };
        match header.as_bytes().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Encoding::Gzip)),
            b"deflate" => Ok(Some(Encoding::Deflate)),
            _ => Err(Refusal {
                error: error!(Unimplemented, "the encoding {header:?} is not gzip or deflate"),
                status: Some(StatusCode::UNSUPPORTED_MEDIA_TYPE),
            }),
        }
    }

    /// The body as it would have come uncompressed. A small one can grow a thousandfold, so none
    /// is inflated on the network's threads.
    pub async fn inflate(
        self,
        body: Received,
        framing: Framing,
        state: &Arc<State>,
    ) -> Result<Received, Refusal> {
        let state = state.clone();
        blocking(move || Ok(self.inflate_here(&body, framing, &state))).await?
    }

    fn inflate_here(
        self,
        body: &Received,
        framing: Framing,
        state: &State,
    ) -> Result<Received, Refusal> {
        let packed = body.bytes.get(framing.prefix_bytes()..).unwrap_or_default();
        let mut reader: Box<dyn Read> = match self {
            Encoding::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Encoding::Deflate => Box::new(ZlibDecoder::new(packed)),
        };
        let mut share = state.budget.share(0);
        let mut bytes = vec![0; framing.prefix_bytes()];
        loop {
            let read = reader.by_ref().take(STEP_BYTES).read_to_end(&mut bytes);
            let count = read.map_err(|cause| {
                error!(InvalidArgument, "the request cannot be decompressed: {cause}")
            })?;
            if count == 0 {
                break;
            }
            framing.check_size(bytes.len(), state)?;
            share.grow(count)?;
        }
        if framing == Framing::Grpc {
            let length = u32::try_from(bytes.len() - 5).unwrap_or(u32::MAX);
            bytes[1..5].copy_from_slice(&length.to_be_bytes());
        }
        Ok(Received { bytes: bytes.into(), _share: Some(share) })
    }
}
