//! Metadata, `ModelService` and gRPC's health check.

use bytes::Bytes;
use tench::Error;
use tench_formats::proto::SignatureEntry;

use super::{Any, ModelServerConfig, ModelSpec};

tench_formats::messages! {
    GetModelMetadataRequest {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 metadata_field: Vec<String> [string, repeated],
    }

    GetModelMetadataResponse {
        1 model_spec: Option<ModelSpec> [message, optional],
        2 metadata: Vec<MetadataEntry> [message, repeated],
    }

    MetadataEntry {
        1 key: String [string],
        2 value: Option<Any> [message, optional],
    }

    /// Its entries stay bytes, so they keep the fields that tench does not read.
    SignatureDefMap {
        1 signature_def: Vec<Bytes> as SignatureEntry [bytes = "bytes", repeated],
    }

    GetModelStatusRequest {
        1 model_spec: Option<ModelSpec> [message, optional],
    }

    GetModelStatusResponse {
        1 model_version_status: Vec<ModelVersionStatus> [message, repeated],
    }

    ModelVersionStatus {
        1 version: i64 [int64],
        /// A [`State`].
        2 state: i32 [int32],
        3 status: Option<StatusProto> [message, optional],
    }

    /// The default is `OK`.
    StatusProto {
        1 error_code: i32 [int32],
        2 error_message: String [string],
    }

    ReloadConfigRequest {
        1 config: Option<ModelServerConfig> [message, optional],
    }

    ReloadConfigResponse {
        1 status: Option<StatusProto> [message, optional],
    }

    HealthCheckRequest {
        1 service: String [string],
    }

    HealthCheckResponse {
        1 status: i32 [int32],
    }
}

/// Where a version is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unknown = 0,
    Start = 10,
    Loading = 20,
    Available = 30,
    Unloading = 40,
    End = 50,
}

impl HealthCheckResponse {
    pub const SERVING: i32 = 1;
    pub const NOT_SERVING: i32 = 2;
    pub const SERVICE_UNKNOWN: i32 = 3;
}

impl From<&Error> for StatusProto {
    fn from(error: &Error) -> StatusProto {
        StatusProto { error_code: error.code() as i32, error_message: error.message().to_owned() }
    }
}
