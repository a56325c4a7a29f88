//! gRPC, spelled out over HTTP/2.

use std::fmt::Debug;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::HeaderMap;
use tench::Code;
use tench_protocol::messages::*;
use tench_tensor::Tensor;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{Builder, Runtime};

use crate::{PATIENCE, assert_has};

pub const PREDICT: &str = "tensorflow.serving.PredictionService/Predict";

pub struct Channel {
    runtime: Runtime,
    sender: SendRequest<Bytes>,
}

#[derive(Debug)]
pub struct Status {
    pub code: i32,
    pub message: String,
}

impl Status {
    fn of(headers: &HeaderMap) -> Status {
        let text = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let message = text("grpc-message").replace("%20", " ");
        Status { code: text("grpc-status").parse().unwrap(), message }
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, Status>, code: Code, part: &str) {
    let status = outcome.err().expect("the call succeeded");
    assert_eq!(status.code, code as i32, "{status:?}");
    assert_has(&status.message, &[part]);
}

pub fn frame(is_compressed: bool, message: &[u8]) -> Bytes {
    [&[is_compressed.into()], &(message.len() as u32).to_be_bytes()[..], message].concat().into()
}

pub fn spec(name: &str, signature: &str) -> Option<ModelSpec> {
    Some(ModelSpec { name: name.into(), signature_name: signature.into(), ..Default::default() })
}

pub fn predict_request(signature: &str, input: &str, tensor: tench::Tensor) -> PredictRequest {
    let value = Some(TensorProto::from_tensor(&Tensor::from(tensor)).unwrap());
    let inputs = vec![TensorEntry { key: input.into(), value }];
    PredictRequest { model_spec: spec("served", signature), inputs, ..Default::default() }
}

pub fn doubling(x: &[f32]) -> PredictRequest {
    predict_request("", "x", tench::Tensor::new(&[x.len()], x).unwrap())
}

pub fn counting(limit: f32) -> PredictRequest {
    predict_request("count", "limit", tench::Tensor::scalar(limit))
}

pub fn zeros(size: i32) -> PredictRequest {
    predict_request("zeros", "size", tench::Tensor::new(&[1], &[size]).unwrap())
}

impl Channel {
    pub fn to(address: &str) -> Channel {
        Channel::over(async {
            let stream = tokio::net::TcpStream::connect(address).await?;
            stream.set_nodelay(true).map(|()| stream)
        })
    }

    pub fn over<S, E: Debug>(connecting: impl Future<Output = Result<S, E>>) -> Channel
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let stream = runtime.block_on(connecting).unwrap();
        let (sender, connection) = runtime.block_on(h2::client::handshake(stream)).unwrap();
        runtime.spawn(connection);
        Channel { runtime, sender }
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await.unwrap() })
    }

    /// Whether the server still takes calls on this connection.
    pub fn is_open(&self) -> bool {
        self.wait(self.sender.clone().ready()).is_ok()
    }

    pub fn open(
        &self,
        method: &str,
        headers: &[(&str, &str)],
    ) -> (ResponseFuture, SendStream<Bytes>) {
        let mut request = http::Request::post(format!("http://test/{method}"));
        for &(name, value) in [("content-type", "application/grpc")].iter().chain(headers) {
            request = request.header(name, value);
        }
        let mut sender = self.wait(self.sender.clone().ready()).unwrap();
        sender.send_request(request.body(()).unwrap(), false).unwrap()
    }

    pub fn start(&self, method: &str, headers: &[(&str, &str)], body: Bytes) -> ResponseFuture {
        let (response, mut stream) = self.open(method, headers);
        // The server may have refused already.
        _ = stream.send_data(body, true);
        response
    }

    /// The stream of messages, unless the call failed before the first.
    pub fn messages(&self, response: ResponseFuture) -> Result<RecvStream, Status> {
        let response = self.wait(response).unwrap();
        assert_eq!(response.status(), 200);
        match response.headers().contains_key("grpc-status") {
            true => Err(Status::of(response.headers())),
            false => Ok(response.into_body()),
        }
    }

    pub fn next<M: Message + Default>(&self, stream: &mut RecvStream) -> Option<M> {
        let mut bytes = Vec::new();
        let length = |bytes: &[u8]| u32::from_be_bytes(bytes[1..5].try_into().unwrap()) as usize;
        while bytes.len() < 5 || bytes.len() < 5 + length(&bytes) {
            let data = self.wait(stream.data())?.unwrap();
            stream.flow_control().release_capacity(data.len()).unwrap();
            bytes.extend(data);
        }
        Some(M::decode(&bytes[5..]).unwrap())
    }

    pub fn finish<M: Message + Default>(&self, response: ResponseFuture) -> Result<M, Status> {
        let mut stream = self.messages(response)?;
        let message = self.next(&mut stream);
        let status = Status::of(&self.wait(stream.trailers()).unwrap().unwrap());
        if status.code == 0 { Ok(message.unwrap()) } else { Err(status) }
    }

    pub fn call<M: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<M, Status> {
        self.finish(self.start(method, &[], frame(false, &request.encode_to_vec())))
    }

    pub fn floats(&self, response: ResponseFuture) -> Result<Vec<f32>, Status> {
        let mut response: PredictResponse = self.finish(response)?;
        Ok(response.outputs.remove(0).value.unwrap().float_val)
    }

    pub fn start_predict(
        &self,
        request: &PredictRequest,
        headers: &[(&str, &str)],
    ) -> ResponseFuture {
        self.start(PREDICT, headers, frame(false, &request.encode_to_vec()))
    }

    pub fn predict(&self, request: &PredictRequest) -> Result<Vec<f32>, Status> {
        self.floats(self.start_predict(request, &[]))
    }
}
