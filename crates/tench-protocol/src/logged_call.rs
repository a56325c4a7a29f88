//! The records of TensorFlow Serving's request logs and warm-up files.

use bytes::Bytes;
use tench_tensor::{Result, Tensor, bail, error};

use tench_formats::proto::{self, Message, TensorEntry, TensorProto};

use crate::messages::{LoggedHalves, ModelSpec, PredictRequest, PredictResponse, PredictionLog};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoggedRequest {
    /// Empty for the default signature.
    pub signature: String,
    pub inputs: Vec<(String, Tensor)>,
    pub output_filter: Vec<String>,
}

/// A `Predict` call. Its halves are decoded apart, so a bad request can still be written back.
#[derive(Clone, Default)]
pub struct LoggedCall(LoggedHalves);

impl LoggedCall {
    pub fn new(request: &LoggedRequest) -> Result<LoggedCall> {
        let request = proto::encode(&PredictRequest {
            model_spec: Some(ModelSpec {
                signature_name: request.signature.clone(),
                ..Default::default()
            }),
            inputs: to_entries(&request.inputs)?,
            output_filter: request.output_filter.clone(),
        });
        Ok(LoggedCall(LoggedHalves { request, response: None }))
    }

    /// Decodes a `PredictionLog`. Other calls than `Predict` are `UNIMPLEMENTED`.
    pub fn decode(record: &Bytes) -> Result<LoggedCall> {
        let kind = match proto::decode(record).map_err(|error| error.context("PredictionLog"))? {
            PredictionLog { predict_log: Some(log), .. } => return Ok(LoggedCall(log)),
            PredictionLog { classify_log: Some(_), .. } => "classify_log",
            PredictionLog { regress_log: Some(_), .. } => "regress_log",
            PredictionLog { multi_inference_log: Some(_), .. } => "multi_inference_log",
            PredictionLog { session_run_log: Some(_), .. } => "session_run_log",
            PredictionLog { predict_streamed_log: Some(_), .. } => "predict_streamed_log",
            _ => bail!(InvalidArgument, "the record is not a PredictionLog with a call in it"),
        };
        bail!(Unimplemented, "the record is a {kind}, and only a predict_log can be replayed")
    }

    pub fn request(&self) -> Result<LoggedRequest> {
        let request: PredictRequest =
            proto::decode(&self.0.request).map_err(|error| error.context("PredictRequest"))?;
        Ok(LoggedRequest {
            signature: request.model_spec.unwrap_or_default().signature_name,
            inputs: from_entries(request.inputs, "input")?,
            output_filter: request.output_filter,
        })
    }

    /// The logged outputs, or `None` if the call has no response.
    pub fn response(&self) -> Result<Option<Vec<(String, Tensor)>>> {
        let Some(bytes) = &self.0.response else { return Ok(None) };
        let response: PredictResponse =
            proto::decode(bytes).map_err(|error| error.context("PredictResponse"))?;
        from_entries(response.outputs, "logged output").map(Some)
    }

    /// A record with this request, byte for byte, and the given response.
    pub fn encode_with(&self, outputs: Option<&[(String, Tensor)]>) -> Result<Vec<u8>> {
        let outputs = outputs.map(to_entries).transpose()?;
        let response =
            outputs.map(|outputs| proto::encode(&PredictResponse { outputs, model_spec: None }));
        let predict_log = Some(LoggedHalves { request: self.0.request.clone(), response });
        Ok(PredictionLog { predict_log, ..PredictionLog::default() }.encode_to_vec())
    }
}

fn to_entries(tensors: &[(String, Tensor)]) -> Result<Vec<TensorEntry>> {
    let entry = |(name, tensor): &(String, Tensor)| {
        let value = TensorProto::from_tensor(tensor).map_err(|e| e.context(format!("'{name}'")))?;
        Ok(TensorEntry { key: name.clone(), value: Some(value) })
    };
    tensors.iter().map(entry).collect()
}

fn from_entries(entries: Vec<TensorEntry>, role: &str) -> Result<Vec<(String, Tensor)>> {
    let pair = |TensorEntry { key, value }| {
        let tensor = value.ok_or_else(|| error!(InvalidArgument, "it has no tensor"));
        let tensor = tensor.and_then(|proto| proto.to_tensor());
        tensor.map_err(|e| e.context(format!("{role} '{key}'"))).map(|tensor| (key, tensor))
    };
    entries.into_iter().map(pair).collect()
}
