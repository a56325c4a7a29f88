//! `grpc.health.v1.Health`, which tells what `/readyz` does.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tench::Result;
use tench_protocol::decode_request as decode;
use tench_protocol::messages::Message;
use tench_protocol::messages::{HealthCheckRequest, HealthCheckResponse};
use tench_tensor::bail;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::net::{Client, Running};
use crate::state::State;

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// TF Serving registers the short names.
fn health(state: &State, service: &str) -> i32 {
    match service.strip_prefix("tensorflow.serving.").unwrap_or(service) {
        "" | "PredictionService" | "ModelService" => match state.is_ready() {
            true => HealthCheckResponse::SERVING,
            false => HealthCheckResponse::NOT_SERVING,
        },
        _ => HealthCheckResponse::SERVICE_UNKNOWN,
    }
}

pub fn check(state: &State, message: Bytes) -> Result<Vec<u8>> {
    let HealthCheckRequest { service } = decode(message)?;
    match health(state, &service) {
        HealthCheckResponse::SERVICE_UNKNOWN => bail!(NotFound, "no service is named '{service}'"),
        status => Ok(HealthCheckResponse { status }.encode_to_vec()),
    }
}

/// Sends the health now and at each change. A drain sends the last, so that it need not wait.
pub fn watch(
    client: &Arc<Client>,
    message: Bytes,
) -> Result<ReceiverStream<Result<Vec<u8>, Status>>> {
    let HealthCheckRequest { service } = decode(message)?;
    let (sender, receiver) = mpsc::channel(1);
    let running = Running::new(client.clone());
    tokio::spawn(async move {
        let state = &running.client().state;
        let mut sent = None;
        while !sender.is_closed() {
            let is_last = state.is_draining();
            let status = health(state, &service);
            let message = HealthCheckResponse { status };
            if sent != Some(status) && sender.try_send(Ok(message.encode_to_vec())).is_ok() {
                sent = Some(status);
            }
            if is_last {
                break;
            }
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    });
    Ok(ReceiverStream::new(receiver))
}
