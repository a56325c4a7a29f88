//! What a server is told at its start.

use std::path::PathBuf;
use std::time::Duration;

use tench::Result;
use tench_protocol::messages::{BatchingParameters, MonitoringConfig};
use tench_protocol::read_config;
use tench_tensor::ensure;

const DEFAULT_METRICS_PATH: &str = "/monitoring/prometheus/metrics";

pub struct Settings {
    pub source: tench_versions::Source,
    pub versions: tench_versions::Settings,
    /// Whether to wait for a model whose base path is missing or empty, rather than to fail.
    pub waits_for_versions: bool,
    pub dispatch: tench_dispatch::Settings,
    pub network: Network,
    pub limits: Limits,
    pub features: Features,
}

pub struct Network {
    /// An address or a name. `None` is loopback.
    pub host: Option<String>,
    pub grpc_port: Port,
    pub rest_port: Port,
    pub grpc_socket: Option<PathBuf>,
    pub ssl_config_file: Option<PathBuf>,
    /// At most one for each core, which is also what 0 means.
    pub threads: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Off,
    /// Whichever the system has free.
    Any,
    Number(u16),
}

#[derive(Clone)]
pub struct Limits {
    pub body_bytes: usize,
    pub grpc_request_bytes: usize,
    pub grpc_response_bytes: usize,
    /// Of all requests and responses together.
    pub body_memory_bytes: usize,
    pub connections: usize,
    pub streams_per_connection: u32,
    /// How long a client may take over a handshake or a head, or stall a body in either direction.
    pub client_timeout: Duration,
    pub idle_timeout: Duration,
    pub grpc_connection_age: Option<Duration>,
    pub rest_timeout: Option<Duration>,
    pub drain_timeout: Duration,
}

pub struct Features {
    pub cors: bool,
    pub reload_over_grpc: bool,
    pub monitoring_config_file: Option<PathBuf>,
}

impl Features {
    pub(crate) fn metrics_path(&self) -> Result<Option<String>> {
        let Some(file) = &self.monitoring_config_file else {
            return Ok(Some(DEFAULT_METRICS_PATH.to_owned()));
        };
        let config = read_config::<MonitoringConfig>(file)?.prometheus_config;
        let Some(path) = config.filter(|config| config.enable).map(|config| config.path) else {
            return Ok(None);
        };
        if path.is_empty() {
            return Ok(Some(DEFAULT_METRICS_PATH.to_owned()));
        }
        ensure!(path.starts_with('/'), "{}: the path '{path}' must start with /", file.display());
        Ok(Some(path))
    }
}

/// The batching that a `--batching_parameters_file` asks for.
pub fn read_batching(file: &std::path::Path) -> Result<tench_dispatch::Batching> {
    let parameters: BatchingParameters = read_config(file)?;
    Ok(tench_dispatch::Batching {
        max_batch_size: parameters.max_batch_size.map(|x| x.value),
        batch_timeout_micros: parameters.batch_timeout_micros.map(|x| x.value),
        max_enqueued_batches: parameters.max_enqueued_batches.map(|x| x.value),
        num_batch_threads: parameters.num_batch_threads.map(|x| x.value),
        max_execution_batch_size: parameters.max_execution_batch_size.map(|x| x.value),
        enable_large_batch_splitting: parameters
            .enable_large_batch_splitting
            .is_some_and(|x| x.value),
        allowed_batch_sizes: parameters.allowed_batch_sizes,
        pad_variable_length_inputs: parameters.pad_variable_length_inputs,
    })
}
