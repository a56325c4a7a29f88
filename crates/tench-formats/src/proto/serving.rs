//! TensorFlow Serving's requests, responses and logs.

use bytes::Bytes;

use super::TensorEntry;

messages! {
    PredictionLog {
        2 classify_log: Option<Bytes> [bytes = "bytes", optional],
        3 regress_log: Option<Bytes> [bytes = "bytes", optional],
        4 multi_inference_log: Option<Bytes> [bytes = "bytes", optional],
        5 session_run_log: Option<Bytes> [bytes = "bytes", optional],
        6 predict_log: Option<PredictLog> [message, optional],
        7 predict_streamed_log: Option<Bytes> [bytes = "bytes", optional],
    }

    PredictLog {
        1 request: Bytes as PredictRequest [bytes = "bytes"],
        2 response: Option<Bytes> as PredictResponse [bytes = "bytes", optional],
    }

    PredictRequest {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 inputs: Vec<TensorEntry> [message, repeated],
        3 output_filter: Vec<String> [string, repeated],
    }

    PredictResponse {
        1 outputs: Vec<TensorEntry> [message, repeated],
    }

    ModelSpec {
        3 signature_name: String [string],
    }
}
