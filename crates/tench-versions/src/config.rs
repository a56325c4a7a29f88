//! A `ModelServerConfig`, checked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use tench_protocol::messages::{
    LoggingConfig, ModelConfig, ModelServerConfig, SamplingConfig, ServableVersionPolicy,
};
use tench_tensor::{Result, bail, ensure};

const PLATFORM: &str = "tensorflow";
const TENSORFLOW_MODEL_TYPE: i32 = 1;

/// The models by name.
pub type Config = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub base_path: PathBuf,
    pub policy: Policy,
    pub labels: BTreeMap<String, i64>,
    pub logging: Option<Logging>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Policy {
    /// So many of the highest numbers that work.
    Latest(usize),
    All,
    Specific(BTreeSet<i64>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logging {
    pub prefix: PathBuf,
    pub rate: f64,
}

/// `None` if it has no list of models at all, as an empty file has not.
pub fn check(config: &ModelServerConfig) -> Result<Option<Config>> {
    if config.custom_model_config.is_some() {
        bail!(Unimplemented, "custom_model_config is not supported; use model_config_list");
    }
    let Some(list) = &config.model_config_list else { return Ok(None) };
    let mut models = Config::new();
    for (at, model) in list.config.iter().enumerate() {
        let name = &model.name;
        ensure!(!name.is_empty(), "model {} of the config list has no name", at + 1);
        let entry = entry(model).map_err(|error| error.context(format_args!("model '{name}'")))?;
        let is_new = models.insert(name.clone(), entry).is_none();
        ensure!(is_new, "model '{name}' is in the config list multiple times");
    }
    Ok(Some(models))
}

fn entry(model: &ModelConfig) -> Result<Entry> {
    check_platform(model)?;
    ensure!(!model.base_path.is_empty(), "it has no base_path");
    let base_path = local_path(&model.base_path)?;
    ensure!(
        base_path.is_absolute(),
        "base_path must be an absolute path, got '{}'",
        model.base_path
    );
    Ok(Entry {
        base_path,
        policy: model.model_version_policy.as_ref().map_or(Ok(Policy::Latest(1)), policy)?,
        labels: model.version_labels.iter().map(|it| (it.key.clone(), it.value)).collect(),
        logging: model.logging_config.as_ref().map_or(Ok(None), logging)?,
    })
}

fn check_platform(model: &ModelConfig) -> Result<()> {
    match (model.model_type, model.model_platform.as_str()) {
        (0, "" | PLATFORM) | (TENSORFLOW_MODEL_TYPE, "") => Ok(()),
        (0, other) => bail!(InvalidArgument, "model_platform must be '{PLATFORM}', got '{other}'"),
        (_, "") => bail!(InvalidArgument, "model_type must be TENSORFLOW"),
        _ => bail!(InvalidArgument, "model_type and model_platform cannot both be set"),
    }
}

fn policy(policy: &ServableVersionPolicy) -> Result<Policy> {
    match (&policy.latest, &policy.all, &policy.specific) {
        (None, None, None) => Ok(Policy::Latest(1)),
        (Some(latest), None, None) => match usize::try_from(latest.num_versions) {
            Ok(count) => Ok(Policy::Latest(count.max(1))),
            Err(_) => bail!(InvalidArgument, "num_versions is negative: {}", latest.num_versions),
        },
        (None, Some(_), None) => Ok(Policy::All),
        (None, None, Some(specific)) => {
            ensure!(!specific.versions.is_empty(), "the specific policy lists no versions");
            Ok(Policy::Specific(specific.versions.iter().copied().collect()))
        }
        _ => bail!(InvalidArgument, "model_version_policy takes one of latest, all and specific"),
    }
}

fn logging(config: &LoggingConfig) -> Result<Option<Logging>> {
    let rate = config.sampling_config.as_ref().map_or(0.0, sampling_rate);
    ensure!((0.0..=1.0).contains(&rate), "sampling_rate must be from 0 to 1, got {rate}");
    if rate == 0.0 {
        return Ok(None);
    }
    let prefix = config.log_collector_config.as_ref().map_or("", |it| &it.filename_prefix);
    ensure!(!prefix.is_empty(), "a request log needs a filename_prefix");
    Ok(Some(Logging { prefix: local_path(prefix)?, rate }))
}

/// A server is in no data centre and is no numbered task, so only a rule for all of them fits it.
fn sampling_rate(config: &SamplingConfig) -> f64 {
    let mut rules = config.per_task_sampling_configs.iter();
    let rule = rules.find(|rule| rule.dc.is_empty() && rule.task_index.is_none());
    rule.map_or(config.sampling_rate, |rule| rule.sampling_rate)
}

/// The path that a plain path or a `file://` URI stands for.
pub fn local_path(text: &str) -> Result<PathBuf> {
    let in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    match text.split_once("://") {
        Some(("file", path)) => Ok(path.into()),
        Some((scheme, _)) if scheme.chars().all(in_scheme) => bail!(
            Unimplemented,
            "'{text}': {scheme}:// paths are not supported; mount or copy it to a local folder"
        ),
        _ => Ok(text.into()),
    }
}
