//! What a server's flags say about its models.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tench::{LoadOptions, Result};
use tench_formats::io_error;
use tench_protocol::messages::{
    LogCollectorConfig, LoggingConfig, ModelConfig, ModelConfigList, ModelServerConfig,
    SamplingConfig,
};
use tench_tensor::error;

use crate::config::local_path;

/// How often a path is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    Every(Duration),
    Once,
    Never,
}

impl Poll {
    /// As TF Serving reads its flags: zero is once, and less is never.
    pub fn from_seconds(seconds: i64) -> Poll {
        match seconds {
            ..0 => Poll::Never,
            0 => Poll::Once,
            1.. => Poll::Every(Duration::from_secs(seconds as u64)),
        }
    }

    pub(crate) fn period(self) -> Option<Duration> {
        if let Poll::Every(period) = self { Some(period) } else { None }
    }
}

/// The defaults are TF Serving's.
#[derive(Clone, Debug)]
pub struct Settings {
    pub load: LoadOptions,
    pub interface: tench_protocol::Options,
    /// How often base paths are listed.
    pub poll: Poll,
    /// How often a version is tried again while its files stay as they are.
    pub max_load_retries: u32,
    pub load_retry_interval: Duration,
    /// How many versions may load at once. Zero means one.
    pub load_threads: usize,
    pub warms_up: bool,
    /// How often each warm-up request runs. Zero means once.
    pub warm_up_iterations: usize,
    /// Whether a new label may name a version that is not available yet.
    pub labels_unavailable_versions: bool,
    /// The size at which a request log goes on in a new file.
    pub request_log_file_bytes: u64,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            load: LoadOptions::new(),
            interface: tench_protocol::Options::default(),
            poll: Poll::Every(Duration::from_secs(1)),
            max_load_retries: 5,
            load_retry_interval: Duration::from_secs(60),
            load_threads: 1,
            warms_up: true,
            warm_up_iterations: 1,
            labels_unavailable_versions: false,
            request_log_file_bytes: 256 << 20,
        }
    }
}

/// Where the list of models comes from.
pub enum Source {
    Config(ModelServerConfig),
    /// It is read at the start whatever `poll` says.
    File {
        path: PathBuf,
        poll: Poll,
    },
}

impl Source {
    /// One model's latest version, with the prefix and the sampling rate of its request log.
    pub fn single(
        name: &str,
        base_path: &Path,
        request_log: Option<(&Path, f64)>,
    ) -> Result<Source> {
        let logging = |(prefix, sampling_rate)| -> Result<LoggingConfig> {
            let filename_prefix = absolute_text(prefix)?;
            Ok(LoggingConfig {
                log_collector_config: Some(LogCollectorConfig {
                    filename_prefix,
                    ..Default::default()
                }),
                sampling_config: Some(SamplingConfig { sampling_rate, ..Default::default() }),
                ..Default::default()
            })
        };
        let model = ModelConfig {
            name: name.to_owned(),
            base_path: absolute_text(base_path)?,
            logging_config: request_log.map(logging).transpose()?,
            ..Default::default()
        };
        let model_config_list = Some(ModelConfigList { config: vec![model] });
        Ok(Source::Config(ModelServerConfig { model_config_list, ..Default::default() }))
    }
}

fn absolute_text(path: &Path) -> Result<String> {
    let not_text =
        |path: &Path| error!(InvalidArgument, "{}: the path is not UTF-8", path.display());
    let path = local_path(path.to_str().ok_or_else(|| not_text(path))?)?;
    let path = std::path::absolute(&path).map_err(|cause| io_error(&path, &cause))?;
    path.to_str().map(str::to_owned).ok_or_else(|| not_text(&path))
}
