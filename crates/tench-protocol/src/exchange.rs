//! The four kinds of request that run a model, and their responses.

use tench::Result;
use tench_tensor::{ensure, error};

use crate::messages::{
    ClassificationRequest, ClassificationResponse, Message, ModelSpec, MultiInferenceRequest,
    MultiInferenceResponse, PredictRequest, PredictResponse, RegressionRequest, RegressionResponse,
};
use crate::{Named, examples, predict};

#[derive(Clone, PartialEq)]
pub enum Request {
    Predict(PredictRequest),
    Classify(ClassificationRequest),
    Regress(RegressionRequest),
    MultiInference(MultiInferenceRequest),
}

#[derive(Clone, PartialEq)]
pub enum Response {
    Predict(PredictResponse),
    Classify(ClassificationResponse),
    Regress(RegressionResponse),
    MultiInference(MultiInferenceResponse),
}

impl Request {
    /// The model that it is for. The first task speaks for a `MultiInference`.
    pub fn model_spec(&self) -> Result<&ModelSpec> {
        let spec = match self {
            Request::Predict(request) => &request.model_spec,
            Request::Classify(request) => &request.model_spec,
            Request::Regress(request) => &request.model_spec,
            Request::MultiInference(request) => {
                ensure!(!request.tasks.is_empty(), "the request has no tasks");
                &request.tasks[0].model_spec
            }
        };
        spec.as_ref().ok_or_else(|| error!(InvalidArgument, "Missing ModelSpec: name the model"))
    }

    pub fn encode_to_vec(&self) -> Vec<u8> {
        match self {
            Request::Predict(request) => request.encode_to_vec(),
            Request::Classify(request) => request.encode_to_vec(),
            Request::Regress(request) => request.encode_to_vec(),
            Request::MultiInference(request) => request.encode_to_vec(),
        }
    }
}

impl Response {
    pub fn encode_to_vec(&self) -> Vec<u8> {
        match self {
            Response::Predict(response) => response.encode_to_vec(),
            Response::Classify(response) => response.encode_to_vec(),
            Response::Regress(response) => response.encode_to_vec(),
            Response::MultiInference(response) => response.encode_to_vec(),
        }
    }

    /// Its values, for comparing: a prediction's outputs, `classes` and `scores`, or `outputs`.
    /// In a `MultiInference`, the number of the task comes before each name.
    pub fn tensors(&self) -> Result<Named> {
        match self {
            Response::Predict(response) => predict::from_entries(&response.outputs, "output"),
            Response::Classify(response) => examples::tensors(response.result.as_ref(), None),
            Response::Regress(response) => examples::tensors(None, response.result.as_ref()),
            Response::MultiInference(response) => {
                let mut all = Named::new();
                for (task, result) in response.results.iter().enumerate() {
                    let classes = result.classification_result.as_ref();
                    let named = examples::tensors(classes, result.regression_result.as_ref())?;
                    all.extend(
                        named.into_iter().map(|(name, x)| (format!("task {task} {name}"), x)),
                    );
                }
                Ok(all)
            }
        }
    }
}
