//! The requests and responses of `PredictionService` that run a model.

use bytes::Bytes;

use super::{Example, ModelSpec, TensorEntry};

tench_formats::messages! {
    PredictRequest {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 inputs: Vec<TensorEntry> [message, repeated],
        3 output_filter: Vec<String> [string, repeated],
    }

    PredictResponse {
        1 outputs: Vec<TensorEntry> [message, repeated],
        2 model_spec: Option<ModelSpec> [message, optional],
    }

    /// The examples stay bytes, since that is how a model takes them.
    Input {
        1 example_list: Option<ExampleList> [message, optional],
        2 example_list_with_context: Option<ExampleListWithContext> [message, optional],
    }

    ExampleList {
        1 examples: Vec<Bytes> as Example [bytes = "bytes", repeated],
    }

    ExampleListWithContext {
        1 examples: Vec<Bytes> as Example [bytes = "bytes", repeated],
        2 context: Bytes as Example [bytes = "bytes"],
    }

    ClassificationRequest {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 input: Option<Input> [message, optional],
    }

    ClassificationResponse {
        1 result: Option<ClassificationResult> [message, optional],
        2 model_spec: Option<ModelSpec> [message, optional],
    }

    ClassificationResult {
        1 classifications: Vec<Classifications> [message, repeated],
    }

    Classifications {
        1 classes: Vec<Class> [message, repeated],
    }

    Class {
        /// A string in the schema, but a model's labels may be any bytes.
        1 label: Bytes [bytes = "bytes"],
        2 score: f32 [float],
    }

    RegressionRequest {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 input: Option<Input> [message, optional],
    }

    RegressionResponse {
        1 result: Option<RegressionResult> [message, optional],
        2 model_spec: Option<ModelSpec> [message, optional],
    }

    RegressionResult {
        1 regressions: Vec<Regression> [message, repeated],
    }

    Regression {
        1 value: f32 [float],
    }

    MultiInferenceRequest {
        1 tasks: Vec<InferenceTask> [message, repeated],
        2 input: Option<Input> [message, optional],
    }

    InferenceTask {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 method_name: String [string],
    }

    MultiInferenceResponse {
        1 results: Vec<InferenceResult> [message, repeated],
    }

    InferenceResult {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 classification_result: Option<ClassificationResult> [message, optional],
        3 regression_result: Option<RegressionResult> [message, optional],
    }
}
