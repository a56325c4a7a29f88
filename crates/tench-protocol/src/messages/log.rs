//! The records of request logs and warm-up files.

use bytes::Bytes;

use super::{ModelSpec, PredictRequest, PredictResponse, SamplingConfig};

tench_formats::messages! {
    PredictionLog {
        1 log_metadata: Option<LogMetadata> [message, optional],
        2 classify_log: Option<LoggedHalves> [message, optional],
        3 regress_log: Option<LoggedHalves> [message, optional],
        4 multi_inference_log: Option<LoggedHalves> [message, optional],
        5 session_run_log: Option<Bytes> [bytes = "bytes", optional],
        6 predict_log: Option<LoggedHalves> [message, optional],
        7 predict_streamed_log: Option<Bytes> [bytes = "bytes", optional],
    }

    /// `PredictLog`, `ClassifyLog`, `RegressLog` and `MultiInferenceLog`, which are alike on the wire.
    LoggedHalves {
        1 request: Bytes as PredictRequest [bytes = "bytes"],
        2 response: Option<Bytes> as PredictResponse [bytes = "bytes", optional],
    }

    LogMetadata {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 sampling_config: Option<SamplingConfig> [message, optional],
        3 saved_model_tags: Vec<String> [string, repeated],
        4 timestamp_secs: i64 [int64],
    }
}
