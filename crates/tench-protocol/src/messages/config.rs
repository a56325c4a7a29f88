//! The config files. They are declared in full, so that an unknown field is a user's mistake.

use tench_formats::proto::{Described, Form};

use super::{Any, BoolValue, Int64Value, StringValue};

struct ModelType;

impl Described for ModelType {
    const FORM: Form = Form::Enum(&["MODEL_TYPE_UNSPECIFIED", "TENSORFLOW", "OTHER"]);
}

tench_formats::messages! {
    ModelServerConfig {
        1 model_config_list: Option<ModelConfigList> [message, optional],
        2 custom_model_config: Option<Any> [message, optional],
    }

    ModelConfigList {
        1 config: Vec<ModelConfig> [message, repeated],
    }

    ModelConfig {
        1 name: String [string],
        2 base_path: String [string],
        /// What `model_platform` replaced: 1 is TensorFlow, and 2 is any other.
        3 model_type: i32 as ModelType [int32],
        4 model_platform: String [string],
        6 logging_config: Option<LoggingConfig> [message, optional],
        7 model_version_policy: Option<ServableVersionPolicy> [message, optional],
        8 version_labels: Vec<VersionLabel> [message, repeated],
    }

    VersionLabel {
        1 key: String [string],
        2 value: i64 [int64],
    }

    ServableVersionPolicy {
        100 latest: Option<Latest> [message, optional],
        101 all: Option<All> [message, optional],
        102 specific: Option<Specific> [message, optional],
    }

    Latest {
        /// Unsigned in the schema. Signed here, so that a negative number can be reported.
        1 num_versions: i64 [int64],
    }

    All {}

    Specific {
        1 versions: Vec<i64> [int64, repeated],
    }

    LoggingConfig {
        1 log_collector_config: Option<LogCollectorConfig> [message, optional],
        2 sampling_config: Option<SamplingConfig> [message, optional],
        3 custom_logging_config: Option<Any> [message, optional],
    }

    LogCollectorConfig {
        1 r#type: String [string],
        2 filename_prefix: String [string],
    }

    SamplingConfig {
        1 sampling_rate: f64 [double],
        2 attributes: i32 [int32],
        3 per_task_sampling_configs: Vec<PerTaskSamplingConfig> [message, repeated],
    }

    PerTaskSamplingConfig {
        1 dc: String [string],
        2 task_index: Option<i32> [int32, optional],
        3 sampling_rate: f64 [double],
    }

    MonitoringConfig {
        1 prometheus_config: Option<PrometheusConfig> [message, optional],
    }

    PrometheusConfig {
        1 enable: bool [bool],
        2 path: String [string],
    }

    SslConfig {
        1 server_key: String [string],
        2 server_cert: String [string],
        3 custom_ca: String [string],
        4 client_verify: bool [bool],
    }

    BatchingParameters {
        1 max_batch_size: Option<Int64Value> [message, optional],
        2 batch_timeout_micros: Option<Int64Value> [message, optional],
        3 max_enqueued_batches: Option<Int64Value> [message, optional],
        4 num_batch_threads: Option<Int64Value> [message, optional],
        5 thread_pool_name: Option<StringValue> [message, optional],
        6 allowed_batch_sizes: Vec<i64> [int64, repeated],
        7 pad_variable_length_inputs: bool [bool],
        8 enable_large_batch_splitting: Option<BoolValue> [message, optional],
        9 max_execution_batch_size: Option<Int64Value> [message, optional],
    }
}
