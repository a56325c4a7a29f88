//! The records of request logs and warm-up files.

use std::time::SystemTime;

use bytes::Bytes;
use tench::{Code, Result};
use tench_formats::proto;
use tench_tensor::{Tensor, bail};

use crate::interface::signature_name;
use crate::messages::{
    LogMetadata, LoggedHalves, Message, ModelSpec, PredictRequest, PredictResponse, PredictionLog,
    SamplingConfig,
};
use crate::predict::{from_entries, to_entries};
use crate::{Interface, Named, Request, Response};

/// A `Predict` request with its tensors decoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoggedRequest {
    /// Empty for the default signature.
    pub signature: String,
    pub inputs: Named,
    pub output_filter: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Predict,
    Classify,
    Regress,
    MultiInference,
}

/// A call in a log. Its halves are decoded apart, so a bad request can still be written back.
#[derive(Clone, Default)]
pub struct LoggedCall {
    kind: Kind,
    halves: LoggedHalves,
    metadata: Option<LogMetadata>,
}

impl Interface {
    /// An encoded `PredictionLog`. A request that failed has no response.
    pub fn log_record(
        &self,
        request: &Request,
        response: Option<&Response>,
        sampling_rate: f64,
    ) -> Vec<u8> {
        let signature = request.model_spec().map_or("", |spec| &spec.signature_name);
        let metadata = Some(LogMetadata {
            model_spec: Some(self.spec(signature)),
            sampling_config: Some(SamplingConfig { sampling_rate, ..SamplingConfig::default() }),
            saved_model_tags: self.model().source().tags.clone(),
            timestamp_secs: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs() as i64),
        });
        LoggedCall::of(request).encode(metadata, response)
    }
}

impl LoggedCall {
    pub fn new(request: &LoggedRequest) -> Result<LoggedCall> {
        let signature_name = request.signature.clone();
        Ok(LoggedCall::of(&Request::Predict(PredictRequest {
            model_spec: Some(ModelSpec { signature_name, ..ModelSpec::default() }),
            inputs: to_entries(&request.inputs)?,
            output_filter: request.output_filter.clone(),
        })))
    }

    pub fn of(request: &Request) -> LoggedCall {
        let kind = match request {
            Request::Predict(_) => Kind::Predict,
            Request::Classify(_) => Kind::Classify,
            Request::Regress(_) => Kind::Regress,
            Request::MultiInference(_) => Kind::MultiInference,
        };
        let halves = LoggedHalves { request: request.encode_to_vec().into(), response: None };
        LoggedCall { kind, halves, metadata: None }
    }

    /// Decodes a `PredictionLog`. Session runs and streamed calls are `UNIMPLEMENTED`.
    pub fn decode(record: &Bytes) -> Result<LoggedCall> {
        let mut log: PredictionLog = decode(record, "PredictionLog")?;
        let metadata = log.log_metadata.take();
        let (kind, halves) = match log {
            PredictionLog { predict_log: Some(it), .. } => (Kind::Predict, it),
            PredictionLog { classify_log: Some(it), .. } => (Kind::Classify, it),
            PredictionLog { regress_log: Some(it), .. } => (Kind::Regress, it),
            PredictionLog { multi_inference_log: Some(it), .. } => (Kind::MultiInference, it),
            PredictionLog { session_run_log: Some(_), .. } => {
                bail!(Unimplemented, "the record is a session_run_log, which cannot be run")
            }
            PredictionLog { predict_streamed_log: Some(_), .. } => {
                bail!(Unimplemented, "the record is a predict_streamed_log, which cannot be run")
            }
            _ => bail!(InvalidArgument, "the record is not a PredictionLog with a call in it"),
        };
        Ok(LoggedCall { kind, halves, metadata })
    }

    /// Whether a server sampled it and had no response to log.
    pub fn has_failed(&self) -> bool {
        let is_sampled = self.metadata.as_ref().is_some_and(|it| it.sampling_config.is_some());
        is_sampled && self.halves.response.is_none()
    }

    /// The request of a `Predict` call.
    pub fn request(&self) -> Result<LoggedRequest> {
        let Request::Predict(request) = self.message()? else {
            bail!(InvalidArgument, "the record is not a predict_log");
        };
        Ok(LoggedRequest {
            signature: signature_name(&request.model_spec).to_owned(),
            inputs: from_entries(&request.inputs, "input")?,
            output_filter: request.output_filter,
        })
    }

    fn message(&self) -> Result<Request> {
        let bytes = &self.halves.request;
        match self.kind {
            Kind::Predict => decode(bytes, "PredictRequest").map(Request::Predict),
            Kind::Classify => decode(bytes, "ClassificationRequest").map(Request::Classify),
            Kind::Regress => decode(bytes, "RegressionRequest").map(Request::Regress),
            Kind::MultiInference => {
                decode(bytes, "MultiInferenceRequest").map(Request::MultiInference)
            }
        }
    }

    /// The logged response as [`Response::tensors`] gives it, if there is one.
    pub fn response(&self) -> Result<Option<Named>> {
        let Some(bytes) = &self.halves.response else { return Ok(None) };
        let response = match self.kind {
            Kind::Predict => Response::Predict(decode(bytes, "PredictResponse")?),
            Kind::Classify => Response::Classify(decode(bytes, "ClassificationResponse")?),
            Kind::Regress => Response::Regress(decode(bytes, "RegressionResponse")?),
            Kind::MultiInference => {
                Response::MultiInference(decode(bytes, "MultiInferenceResponse")?)
            }
        };
        response.tensors().map(Some).map_err(|error| error.context("the logged response"))
    }

    /// Runs the request, whichever model it names.
    ///
    /// A log is its user's own file, so a prediction has the limits and codes of any other call.
    pub fn answer(&self, interface: &Interface) -> Result<Response> {
        if self.kind != Kind::Predict {
            return interface.run(&self.message()?);
        }
        let LoggedRequest { signature, inputs, output_filter } = self.request()?;
        let signature = if interface.model().is_bare_graph() {
            let feeds = inputs.iter().map(|(name, _)| name.as_str()).collect();
            interface.subgraph(feeds, &output_filter)?
        } else {
            interface.selection(interface.signature(&signature, Code::NotFound)?, &output_filter)?
        };
        let outputs = signature.call(inputs.into_iter().map(|(name, x)| (name, x.into())))?;
        let outputs = outputs.iter().map(|(name, x)| (name.to_owned(), x.clone().into()));
        prediction(&Named::from_iter(outputs))
    }

    /// A record with this `Predict` request, byte for byte, and these outputs.
    pub fn encode_with(&self, outputs: Option<&[(String, Tensor)]>) -> Result<Vec<u8>> {
        Ok(self.encode_with_response(outputs.map(prediction).transpose()?.as_ref()))
    }

    /// A record with this request, byte for byte, and this response.
    pub fn encode_with_response(&self, response: Option<&Response>) -> Vec<u8> {
        // With the metadata, a call that fails only now would pass for one that the server refused.
        let keeps_metadata = response.is_some() || self.has_failed();
        self.encode(self.metadata.clone().filter(|_| keeps_metadata), response)
    }

    fn encode(&self, log_metadata: Option<LogMetadata>, response: Option<&Response>) -> Vec<u8> {
        let mut log = PredictionLog { log_metadata, ..PredictionLog::default() };
        let field = match self.kind {
            Kind::Predict => &mut log.predict_log,
            Kind::Classify => &mut log.classify_log,
            Kind::Regress => &mut log.regress_log,
            Kind::MultiInference => &mut log.multi_inference_log,
        };
        let response = response.map(|response| response.encode_to_vec().into());
        *field = Some(LoggedHalves { request: self.halves.request.clone(), response });
        log.encode_to_vec()
    }
}

fn prediction(outputs: &[(String, Tensor)]) -> Result<Response> {
    Ok(Response::Predict(PredictResponse { outputs: to_entries(outputs)?, model_spec: None }))
}

fn decode<M: Message + Default>(bytes: &Bytes, name: &str) -> Result<M> {
    proto::decode(bytes).map_err(|error| error.context(name))
}
