//! Lets tonic frame messages as plain bytes, so that the methods choose where to decode them.

use bytes::{Buf, BufMut, Bytes};
use tench::{Error, Result};
use tonic::codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::{ServerStreamingService, UnaryService};
use tonic::{Request, Response, Status};

/// Clients drop a response whose trailers pass 8 KiB, and escaping can triple a message.
const MAX_STATUS_BYTES: usize = 2000;

#[derive(Clone, Copy)]
pub struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Raw;
    type Decoder = Raw;

    fn encoder(&mut self) -> Raw {
        Raw
    }

    fn decoder(&mut self) -> Raw {
        Raw
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(512, 32 << 10)
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(512, 32 << 10)
    }
}

/// A function as one of tonic's services.
pub struct Handler<F>(pub F);

impl<F, W> UnaryService<Bytes> for Handler<F>
where
    F: FnMut(Bytes) -> W,
    W: Future<Output = Result<Response<Vec<u8>>, Status>>,
{
    type Response = Vec<u8>;
    type Future = W;

    fn call(&mut self, request: Request<Bytes>) -> W {
        self.0(request.into_inner())
    }
}

impl<F, S> ServerStreamingService<Bytes> for Handler<F>
where
    F: FnMut(Bytes) -> Result<S>,
    S: tokio_stream::Stream<Item = Result<Vec<u8>, Status>>,
{
    type Response = Vec<u8>;
    type ResponseStream = S;
    type Future = std::future::Ready<Result<Response<S>, Status>>;

    fn call(&mut self, request: Request<Bytes>) -> Self::Future {
        let stream = self.0(request.into_inner());
        std::future::ready(stream.map(Response::new).map_err(|error| status(&error)))
    }
}

pub fn status(error: &Error) -> Status {
    let message = error.message();
    let message = &message[..message.floor_char_boundary(MAX_STATUS_BYTES)];
    Status::new(tonic::Code::from_i32(error.code() as i32), message)
}
