//! The methods of `PredictionService` and `ModelService`.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tench::Result;
use tench_dispatch::OFFLOAD_BYTES;
use tench_protocol::Request;
use tench_protocol::decode_request as decode;
use tench_protocol::messages::Message;
use tench_protocol::messages::{
    GetModelMetadataRequest, GetModelStatusRequest, ModelSpec, ReloadConfigRequest,
    ReloadConfigResponse, StatusProto,
};
use tench_tensor::{bail, error};
use tench_versions::Choice;

use super::health;
use crate::infer::{self, Tally};
use crate::observe::{Api, Entrypoint};
use crate::state::State;
use crate::wait::{blocking, within};

#[derive(Clone, Copy)]
pub enum Method {
    Infer(Api, fn(Bytes) -> Result<Request>),
    GetModelMetadata,
    GetModelStatus,
    ReloadConfig,
    HealthCheck,
    HealthWatch,
}

impl Method {
    pub fn at(path: &str) -> Result<Method> {
        Ok(match path {
            "/tensorflow.serving.PredictionService/Predict" => {
                Method::Infer(Api::Predict, |bytes| decode(bytes).map(Request::Predict))
            }
            "/tensorflow.serving.PredictionService/Classify" => {
                Method::Infer(Api::Classify, |bytes| decode(bytes).map(Request::Classify))
            }
            "/tensorflow.serving.PredictionService/Regress" => {
                Method::Infer(Api::Regress, |bytes| decode(bytes).map(Request::Regress))
            }
            "/tensorflow.serving.PredictionService/MultiInference" => {
                Method::Infer(Api::MultiInference, |bytes| {
                    decode(bytes).map(Request::MultiInference)
                })
            }
            "/tensorflow.serving.PredictionService/GetModelMetadata" => Method::GetModelMetadata,
            "/tensorflow.serving.ModelService/GetModelStatus" => Method::GetModelStatus,
            "/tensorflow.serving.ModelService/HandleReloadConfigRequest" => Method::ReloadConfig,
            "/grpc.health.v1.Health/Check" => Method::HealthCheck,
            "/grpc.health.v1.Health/Watch" => Method::HealthWatch,
            _ => bail!(Unimplemented, "tench has no method {path}"),
        })
    }

    /// The outer error is one that no version has counted.
    pub async fn call(
        self,
        state: &Arc<State>,
        message: Bytes,
        deadline: Option<Instant>,
    ) -> Result<Result<Vec<u8>>> {
        let (started, bytes) = (Instant::now(), message.len());
        match self {
            Method::Infer(api, decode) => {
                let request = within(deadline, pin!(parse(message, decode))).await?;
                let spec = request.model_spec()?;
                let version = state.registry.resolve(&spec.name, Choice::of(spec))?;
                let tally = Tally::new(&version, api, Entrypoint::Grpc, started);
                let work = pin!(infer::message(&version, api, request, bytes, deadline));
                let outcome =
                    within(deadline, work).await.and_then(|response| admit(state, response));
                tally.finish(outcome.as_ref().err());
                Ok(outcome)
            }
            Method::GetModelMetadata => {
                let request: GetModelMetadataRequest = parse(message, decode).await?;
                let spec = required(request.model_spec.as_ref())?;
                let version = state.registry.resolve(&spec.name, Choice::of(spec))?;
                let tally = Tally::new(&version, Api::GetModelMetadata, Entrypoint::Grpc, started);
                let outcome = version.interface().metadata(&request);
                let outcome = outcome.and_then(|response| admit(state, response.encode_to_vec()));
                tally.finish(outcome.as_ref().err());
                Ok(outcome)
            }
            Method::GetModelStatus => {
                let request: GetModelStatusRequest = parse(message, decode).await?;
                let spec = required(request.model_spec.as_ref())?;
                Ok(Ok(state.registry.status(&spec.name, Choice::of(spec))?.encode_to_vec()))
            }
            Method::ReloadConfig => within(deadline, pin!(reload(state, message))).await.map(Ok),
            Method::HealthCheck | Method::HealthWatch => health::check(state, message).map(Ok),
        }
    }
}

async fn parse<M: Send + 'static>(message: Bytes, decode: fn(Bytes) -> Result<M>) -> Result<M> {
    match message.len() < OFFLOAD_BYTES {
        true => decode(message),
        false => blocking(move || decode(message)).await,
    }
}

fn required(spec: Option<&ModelSpec>) -> Result<&ModelSpec> {
    spec.ok_or_else(|| error!(InvalidArgument, "Missing ModelSpec"))
}

fn admit(state: &State, response: Vec<u8>) -> Result<Vec<u8>> {
    let (bytes, limit) = (response.len(), state.limits.grpc_response_bytes);
    if bytes > limit {
        bail!(
            ResourceExhausted,
            "the response has {bytes} bytes, and grpc.max_send_message_length is {limit}"
        );
    }
    state.budget.admit_response(bytes).map(|()| response)
}

async fn reload(state: &Arc<State>, message: Bytes) -> Result<Vec<u8>> {
    if !state.features.reload_over_grpc {
        bail!(
            PermissionDenied,
            "reloading the config over gRPC is off; start the server with --allow_reload_config"
        );
    }
    let turn = state.reloading.clone().lock_owned().await;
    let state = state.clone();
    blocking(move || {
        let _turn = turn;
        let request: ReloadConfigRequest = decode(message)?;
        let config = request.config.filter(|config| config.model_config_list.is_some());
        let config = config.ok_or_else(|| {
            error!(InvalidArgument, "the request's config has no model_config_list")
        })?;
        state.registry.reload(&config)
    })
    .await?;
    Ok(ReloadConfigResponse { status: Some(StatusProto::default()) }.encode_to_vec())
}
