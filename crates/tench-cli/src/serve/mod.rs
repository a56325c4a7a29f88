//! `tench serve`, which also takes the command line of `tensorflow_model_server`.

mod channel_arguments;
mod ignored;
mod spelling;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, Args};
use tench::Result;
use tench_serve::{
    Features, Limits, Listening, LogFormat, LogLevel, Network, Port, Progress, Settings,
};
use tench_tensor::{bail, ensure};
use tench_versions::{Poll, Source};

pub use spelling::respell;

use crate::cache::size;
use crate::console;
use crate::options::ModelOptions;

const GRPC_PORT: Port = Port::Number(8500);
const REST_PORT: Port = Port::Number(8501);
const STREAMS_PER_CONNECTION: u32 = 1024;

/// Serve models over TF Serving's REST and gRPC APIs
#[derive(Args)]
#[command(
    version,
    args_override_self = true,
    allow_negative_numbers = true,
    mut_arg("path", optional_path),
    mut_args(switch),
    after_help = "\
Examples:
  tench serve models/ranker
  tench serve --port=8500 --rest_api_port=8501 --model_name=ranker --model_base_path=/models/ranker
  tench serve --model_config_file=models.config --enable_batching --host=0.0.0.0

Dashes and underscores in a flag's name are the same. A switch also takes =true or =false.
TF Serving's other flags are accepted, with a note that they have no effect."
)]
pub struct Serve {
    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    ignored: ignored::Ignored,

    #[command(flatten)]
    models: Models,

    #[command(flatten)]
    network: NetworkFlags,

    #[command(flatten)]
    load: Load,

    #[command(flatten)]
    monitoring: Monitoring,
}

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Models")]
struct Models {
    /// The model's name in requests [default: MODEL's folder, or "default" with --model_base_path]
    #[arg(long, value_name = "NAME")]
    model_name: Option<String>,

    /// A folder of numbered versions, instead of MODEL; it may be empty at first
    #[arg(long, value_name = "DIR", conflicts_with = "path")]
    model_base_path: Option<PathBuf>,

    /// A ModelServerConfig in text form; it outranks --model_name and --model_base_path
    #[arg(long, value_name = "FILE", conflicts_with = "path")]
    model_config_file: Option<PathBuf>,

    /// Read that file again this often; 0 is never
    #[arg(long, value_name = "N", default_value_t = 0)]
    model_config_file_poll_wait_seconds: i64,

    /// Look for new versions this often; 0 is only at the start
    #[arg(long, value_name = "N", default_value_t = 1)]
    file_system_poll_wait_seconds: i64,

    /// Let gRPC clients replace the config, and so load any model that the server can read
    #[arg(long)]
    allow_reload_config: bool,

    /// Let a config give a label to a version that has not loaded yet
    #[arg(long)]
    allow_version_labels_for_unavailable_models: bool,

    /// How often to try again after a load fails
    #[arg(long, value_name = "N", default_value_t = 5)]
    max_num_load_retries: i64,

    /// How long to wait before that
    #[arg(long, value_name = "N", default_value_t = 60_000_000)]
    load_retry_interval_micros: i64,

    /// How many versions may load at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    num_load_threads: usize,

    /// Run a version's assets.extra/tf_serving_warmup_requests before it serves [default: true]
    #[arg(long, default_value = "true")]
    enable_model_warmup: bool,

    /// How many times to run each of those
    #[arg(long, value_name = "N", default_value_t = 1)]
    num_request_iterations_for_warmup: i64,

    /// The same as --tags
    #[arg(long, value_name = "TAGS")]
    saved_model_tags: Option<String>,

    /// The same as --threads
    #[arg(long, value_name = "N")]
    tensorflow_intra_op_parallelism: Option<i64>,

    /// How many calls may run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    tensorflow_inter_op_parallelism: Option<i64>,

    /// The default for both of those
    #[arg(long, value_name = "N")]
    tensorflow_session_parallelism: Option<i64>,

    /// Refuse a request for a signature with another method name
    #[arg(long)]
    enable_signature_method_name_check: bool,

    /// Put gRPC outputs in tensor_content, which is faster
    #[arg(long)]
    enable_serialization_as_tensor_content: bool,
}

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Network")]
struct NetworkFlags {
    /// The address to listen on, such as 0.0.0.0 for all [default: loopback]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,

    /// gRPC's port; 0 is off, and auto is any free one [default: 8500]
    #[arg(long, value_parser = port)]
    port: Option<Port>,

    /// REST's port, likewise [default: 8501, or off with --port and no MODEL, as in TF Serving]
    #[arg(long, value_name = "PORT", value_parser = port)]
    rest_api_port: Option<Port>,

    /// Also serve gRPC on this Unix socket
    #[arg(long, value_name = "PATH")]
    grpc_socket_path: Option<PathBuf>,

    /// An SSLConfig in text form, which puts TLS on every port
    #[arg(long, value_name = "FILE")]
    ssl_config_file: Option<PathBuf>,

    #[arg(long, hide = true)]
    use_alts_credentials: bool,

    /// Let web pages of any origin call the REST API
    #[arg(long)]
    rest_api_enable_cors_support: bool,

    /// Threads for the network, of both protocols [default and most: one for each core]
    #[arg(long, value_name = "N")]
    rest_api_num_threads: Option<usize>,

    /// gRPC's settings, as in grpc.max_receive_message_length=4194304,grpc.max_connection_age_ms=60000
    #[arg(long, value_name = "LIST")]
    grpc_channel_arguments: Option<String>,
}

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Load")]
struct Load {
    /// Join concurrent requests into batches
    #[arg(long)]
    enable_batching: bool,

    /// BatchingParameters in text form
    #[arg(long, value_name = "FILE")]
    batching_parameters_file: Option<PathBuf>,

    /// The most requests that may wait for one version [default: 4096]
    #[arg(long, value_name = "N")]
    max_queued_requests: Option<NonZeroUsize>,

    /// The most memory that waiting requests may take [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_queued_bytes: Option<usize>,

    /// Refuse a request that would wait longer [default: 1000 in a long queue, else 30000]
    #[arg(long, value_name = "N", value_parser = milliseconds)]
    max_queue_wait_in_ms: Option<Duration>,

    /// The largest request, after decompression
    #[arg(long, value_name = "SIZE", value_parser = bytes, default_value = "256M")]
    max_body_size: usize,

    /// The most memory for all bodies in transit [default: 1G, or twice the largest request]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_body_memory: Option<usize>,

    /// The most open connections
    #[arg(long, value_name = "N", default_value = "10000")]
    max_connections: NonZeroUsize,

    /// Cancel a REST request that has run this long; 0 is never
    #[arg(long, value_name = "N", default_value_t = 30_000)]
    rest_api_timeout_in_ms: i32,

    /// Drop a client that takes this long over its headers, or stalls a body
    #[arg(long, value_name = "N", value_parser = milliseconds, default_value = "30000")]
    client_timeout_in_ms: Duration,

    /// Close a connection that has had no request for this long
    #[arg(long, value_name = "N", value_parser = milliseconds, default_value = "300000")]
    idle_timeout_in_ms: Duration,

    /// How long requests in flight may take after SIGTERM
    #[arg(long, value_name = "N", default_value_t = 25_000)]
    drain_timeout_in_ms: u32,
}

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Monitoring")]
struct Monitoring {
    /// A MonitoringConfig in text form [default: metrics at /monitoring/prometheus/metrics]
    #[arg(long, value_name = "FILE")]
    monitoring_config_file: Option<PathBuf>,

    /// text or json
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LogLevel,

    /// Log requests for `tench replay`, to files whose paths start with this
    #[arg(long, value_name = "PREFIX", conflicts_with = "model_config_file")]
    request_log: Option<PathBuf>,

    /// The share of requests to log, from 0 to 1
    #[arg(long, value_name = "RATE", default_value_t = 0.01, requires = "request_log")]
    request_log_sampling_rate: f64,
}

/// MODEL is empty when TF Serving's flags name the models.
fn optional_path(argument: Arg) -> Arg {
    let argument = argument.required(false).default_value("").hide_default_value(true);
    argument
        .value_parser(OsStringValueParser::new().map(PathBuf::from))
        .help("A SavedModel folder, a folder of numbered versions, or a GraphDef file")
}

/// Lets a switch be `--flag`, `--flag=true` or `--flag=false`.
fn switch(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    let default = argument.get_default_values().first().cloned().unwrap_or("false".into());
    let argument = argument.action(ArgAction::Set).value_parser(BoolishValueParser::new());
    let argument = argument.num_args(0..=1).require_equals(true).value_name("BOOL");
    let argument = argument.default_value(default).default_missing_value("true");
    argument.hide_default_value(true).hide_possible_values(true)
}

fn port(text: &str) -> Result<Port, &'static str> {
    match text.parse() {
        Ok(0) => Ok(Port::Off),
        Ok(number) => Ok(Port::Number(number)),
        Err(_) if text == "auto" => Ok(Port::Any),
        Err(_) => Err("expected a number up to 65535, or auto"),
    }
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    size(text).map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX))
}

fn milliseconds(text: &str) -> Result<Duration, &'static str> {
    let count = text.parse::<u32>().ok().filter(|&count| count > 0);
    count.map(|count| Duration::from_millis(count.into())).ok_or("expected from 1 to 4294967295")
}

/// TF Serving's counts mean the default when they are not positive.
fn positive(count: Option<i64>) -> Option<usize> {
    count.and_then(|count| usize::try_from(count).ok()).filter(|&count| count > 0)
}

impl Serve {
    pub fn execute(self) -> Result<()> {
        let _logs =
            tench_serve::start_logging(self.monitoring.log_format, self.monitoring.log_level);
        self.ignored.note();
        let settings = Settings {
            network: self.network()?,
            source: self.source()?,
            versions: self.versions()?,
            waits_for_versions: self.path().is_none(),
            dispatch: self.dispatch()?,
            limits: self.limits()?,
            features: Features {
                cors: self.network.rest_api_enable_cors_support,
                reload_over_grpc: self.models.allow_reload_config,
                monitoring_config_file: self.monitoring.monitoring_config_file.clone(),
            },
        };
        tench_serve::serve(settings, announce)
    }

    fn path(&self) -> Option<&Path> {
        Some(self.model.path.as_path()).filter(|path| !path.as_os_str().is_empty())
    }

    fn source(&self) -> Result<Source> {
        let models = &self.models;
        if let Some(path) = models.model_config_file.clone() {
            let poll = Poll::from_seconds(models.model_config_file_poll_wait_seconds);
            return Ok(Source::File { path, poll });
        }
        let (path, default_name) = match (self.path(), &models.model_base_path) {
            (Some(path), _) => (path, name_of(path)),
            (None, Some(path)) => (path.as_path(), "default".to_owned()),
            (None, None) => bail!(
                InvalidArgument,
                "nothing to serve: give MODEL, --model_base_path or --model_config_file"
            ),
        };
        let Monitoring { request_log, request_log_sampling_rate: rate, .. } = &self.monitoring;
        let request_log = request_log.as_deref().map(|prefix| (prefix, *rate));
        Source::single(models.model_name.as_ref().unwrap_or(&default_name), path, request_log)
    }

    fn versions(&self) -> Result<tench_versions::Settings> {
        let models = &self.models;
        let mut load = self.model.cached_load_options()?;
        if let Some(tags) = &models.saved_model_tags {
            load = load.tags(tags.split(','));
        }
        let threads = positive(models.tensorflow_intra_op_parallelism);
        if let Some(threads) = threads.or(positive(models.tensorflow_session_parallelism)) {
            load = load.threads(threads);
        }
        let retry_micros = models.load_retry_interval_micros.max(0).unsigned_abs();
        Ok(tench_versions::Settings {
            load,
            interface: tench_protocol::Options {
                checks_method_names: models.enable_signature_method_name_check,
                tensor_content: models.enable_serialization_as_tensor_content,
            },
            poll: Poll::from_seconds(models.file_system_poll_wait_seconds),
            max_load_retries: models.max_num_load_retries.max(0).try_into().unwrap_or(u32::MAX),
            load_retry_interval: Duration::from_micros(retry_micros),
            load_threads: models.num_load_threads,
            warms_up: models.enable_model_warmup,
            warm_up_iterations: positive(Some(models.num_request_iterations_for_warmup))
                .unwrap_or(1),
            labels_unavailable_versions: models.allow_version_labels_for_unavailable_models,
            ..Default::default()
        })
    }

    fn dispatch(&self) -> Result<tench_dispatch::Settings> {
        let (load, models) = (&self.load, &self.models);
        let file = load.batching_parameters_file.as_deref();
        ensure!(
            load.enable_batching || file.is_none(),
            "--batching_parameters_file needs --enable_batching"
        );
        let batching = file.map(tench_serve::read_batching).transpose()?;
        let threads = positive(models.tensorflow_inter_op_parallelism);
        let default = tench_dispatch::Settings::default();
        Ok(tench_dispatch::Settings {
            threads: threads.or(positive(models.tensorflow_session_parallelism)).unwrap_or(0),
            max_queued_calls: load
                .max_queued_requests
                .map_or(default.max_queued_calls, usize::from),
            max_queued_bytes: load.max_queued_bytes.unwrap_or(default.max_queued_bytes),
            max_queue_wait: load.max_queue_wait_in_ms,
            batching: load.enable_batching.then(|| batching.unwrap_or_default()),
        })
    }

    fn network(&self) -> Result<Network> {
        let flags = &self.network;
        if flags.use_alts_credentials {
            bail!(
                Unimplemented,
                "--use_alts_credentials: tench has no ALTS; use --ssl_config_file"
            );
        }
        // A TF Serving that was moved off its port may share the machine with others.
        let is_moved = flags.port.is_some() && self.path().is_none();
        let is_rest_off = is_moved || flags.port == Some(REST_PORT);
        Ok(Network {
            host: flags.host.clone(),
            grpc_port: flags.port.unwrap_or(GRPC_PORT),
            rest_port: flags.rest_api_port.unwrap_or(if is_rest_off {
                Port::Off
            } else {
                REST_PORT
            }),
            grpc_socket: flags.grpc_socket_path.clone(),
            ssl_config_file: flags.ssl_config_file.clone(),
            threads: flags.rest_api_num_threads.unwrap_or(0),
        })
    }

    fn limits(&self) -> Result<Limits> {
        let load = &self.load;
        let rest_timeout = u64::try_from(load.rest_api_timeout_in_ms).ok().filter(|&ms| ms > 0);
        let mut limits = Limits {
            body_bytes: load.max_body_size,
            grpc_request_bytes: load.max_body_size.min(channel_arguments::MAX_MESSAGE_BYTES),
            grpc_response_bytes: channel_arguments::MAX_MESSAGE_BYTES,
            body_memory_bytes: 1 << 30,
            connections: load.max_connections.get(),
            streams_per_connection: STREAMS_PER_CONNECTION,
            client_timeout: load.client_timeout_in_ms,
            idle_timeout: load.idle_timeout_in_ms,
            grpc_connection_age: None,
            rest_timeout: rest_timeout.map(Duration::from_millis),
            drain_timeout: Duration::from_millis(load.drain_timeout_in_ms.into()),
        };
        if let Some(list) = &self.network.grpc_channel_arguments {
            channel_arguments::apply(list, &mut limits)?;
        }
        let largest = limits.body_bytes.max(limits.grpc_request_bytes);
        let default_memory = limits.body_memory_bytes.max(largest.saturating_mul(2));
        limits.body_memory_bytes = load.max_body_memory.unwrap_or(default_memory);
        Ok(limits)
    }
}

fn name_of(path: &Path) -> String {
    // `.` and `..` have no name until they are resolved.
    let resolved = path.canonicalize().unwrap_or_default();
    let name = if path.is_file() { path.file_stem() } else { path.file_name() };
    name.or(resolved.file_name()).map_or("default".into(), |name| name.to_string_lossy().into())
}

/// Scripts read these lines, and `Ready` is always the last.
fn announce(progress: Progress) -> Result<()> {
    console::print(|out| match &progress {
        Progress::Listening(listening) => write_addresses(out, listening),
        Progress::Ready { example: Some(command) } => writeln!(out, "Try: {command}\nReady"),
        Progress::Ready { example: None } => writeln!(out, "Ready"),
    })
}

fn write_addresses(out: &mut dyn Write, listening: &Listening) -> io::Result<()> {
    let tls = if listening.has_tls { " (TLS)" } else { "" };
    if let Some(address) = listening.grpc {
        writeln!(out, "gRPC: {address}{tls}")?;
    }
    if let Some(path) = &listening.grpc_socket {
        writeln!(out, "gRPC: unix:{}{tls}", console::printable(&path.display()))?;
    }
    if let Some(url) = &listening.rest_url {
        writeln!(out, "REST: {url}")?;
    }
    let reach = match (listening.is_loopback_only, listening.has_tls) {
        (true, _) => "on loopback only. Pass --host=0.0.0.0 to accept other machines",
        (false, true) => "beyond loopback",
        (false, false) => "beyond loopback, with no TLS and no authentication",
    };
    writeln!(out, "Listening {reach}.")
}
