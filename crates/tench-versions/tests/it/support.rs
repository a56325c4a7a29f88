use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use tempfile::TempDir;
use tench::{Code, LoadOptions, Result, Tensor};
use tench_formats::{Checkpoint, Update, write_record};
use tench_protocol::messages::{ModelServerConfig, State};
use tench_protocol::{LoggedCall, LoggedRequest, parse_config};
use tench_versions::{Choice, Poll, Registry, Servable, Settings, Source};

pub const SHARD: &str = "variables/variables.data-00000-of-00001";

/// `y = op(x, max(w))`, for a variable `w` that its saver restores.
fn model_text(op: &str, len: usize) -> String {
    let float = "attr { key: 'dtype' value { type: DT_FLOAT } }";
    let constant = |name: &str, dtype: &str, value: &str| {
        format!(
            "node {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: {dtype} }} }}
               attr {{ key: 'value' value {{ tensor {{ dtype: {dtype} {value} }} }} }} }}"
        )
    };
    let one = "tensor_shape { dim { size: 1 } }";
    let constants = [
        constant("axis", "DT_INT32", "int_val: 0"),
        constant("asset", "DT_STRING", "string_val: ''"),
        constant("file", "DT_STRING", "string_val: 'model'"),
        constant("keys", "DT_STRING", &format!("{one} string_val: 'w'")),
        constant("slices", "DT_STRING", &format!("{one} string_val: ''")),
    ]
    .concat();
    let vector = "dtype: DT_FLOAT tensor_shape { dim { size: -1 } }";
    format!(
        "meta_graphs {{
           meta_info_def {{ tags: 'serve' }}
           graph_def {{
             {constants}
             node {{ name: 'x' op: 'Placeholder' {float} }}
             node {{ name: 'w' op: 'VariableV2' {float}
               attr {{ key: 'shape' value {{ shape {{ dim {{ size: {len} }} }} }} }} }}
             node {{ name: 'most' op: 'Max' input: 'w' input: 'axis' }}
             node {{ name: 'y' op: '{op}' input: 'x' input: 'most' }}
             node {{ name: 'saved' op: 'RestoreV2' input: 'file' input: 'keys' input: 'slices'
               attr {{ key: 'dtypes' value {{ list {{ type: DT_FLOAT }} }} }} }}
             node {{ name: 'restore' op: 'Assign' input: 'w' input: 'saved' }}
           }}
           saver_def {{ filename_tensor_name: 'file:0' restore_op_name: 'restore' }}
           signature_def {{ key: 'serving_default' value {{
             inputs {{ key: 'x' value {{ name: 'x:0' {vector} }} }}
             outputs {{ key: 'y' value {{ name: 'y:0' {vector} }} }}
             method_name: 'tensorflow/serving/predict' }} }}
         }}"
    )
}

/// Writes a model that answers `x * factor`, with a variable of `len` elements.
pub fn write_model(folder: &Path, op: &str, factor: f32, len: usize) {
    fs::create_dir_all(folder.join("variables")).unwrap();
    let value = Tensor::new(&[len], &vec![factor; len]).unwrap().into();
    let saved = [Update { key: "w", slice: None, value }];
    Checkpoint::create(&folder.join("variables/variables"), &saved).unwrap();
    fs::write(folder.join("saved_model.pbtxt"), model_text(op, len)).unwrap();
}

/// Copies one of the `tench` crate's test models, with files that seem long at rest.
pub fn copy_fixture(name: &str, to: &Path) {
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tench/tests/fixtures").join(name), to);
}

pub fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        let entries = fs::read_dir(from).unwrap().map(Result::unwrap);
        return entries.for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
    }
    fs::copy(from, to).unwrap();
    let long_ago = SystemTime::now() - Duration::from_secs(60);
    File::options().write(true).open(to).unwrap().set_modified(long_ago).unwrap();
}

pub fn request(input: &str) -> Vec<u8> {
    let inputs = vec![(input.to_owned(), Tensor::new(&[1], &[1.0f32]).unwrap().into())];
    let request = LoggedRequest { signature: String::new(), inputs, output_filter: Vec::new() };
    LoggedCall::new(&request).unwrap().encode_with(None).unwrap()
}

pub fn write_warm_up(folder: &Path, records: &[Vec<u8>]) -> PathBuf {
    let path = folder.join("assets.extra/tf_serving_warmup_requests");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut bytes = Vec::new();
    records.iter().for_each(|record| write_record(&mut bytes, record).unwrap());
    fs::write(&path, bytes).unwrap();
    path
}

/// Quick polls, and no retry that a test does not ask for.
pub fn settings() -> Settings {
    Settings {
        load: LoadOptions::new().threads(2).disk_cache(None),
        poll: Poll::Every(Duration::from_millis(5)),
        max_load_retries: 0,
        ..Settings::default()
    }
}

/// A folder with the base path of a model called `m`.
pub struct Site(TempDir);

impl Site {
    /// Each version answers with its own number.
    pub fn with(versions: &[i64]) -> Site {
        let site = Site(tempfile::tempdir().unwrap());
        fs::create_dir(site.base()).unwrap();
        versions.iter().for_each(|&version| site.add(version));
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn base(&self) -> PathBuf {
        self.path("m")
    }

    pub fn version(&self, version: i64) -> PathBuf {
        self.base().join(version.to_string())
    }

    pub fn add(&self, version: i64) {
        self.add_with(version, |_| {});
    }

    /// It arrives at once, as `edit` has left it.
    pub fn add_with(&self, version: i64, edit: impl FnOnce(&Path)) {
        let draft = self.path("draft");
        write_model(&draft, "Mul", version as f32, 4);
        edit(&draft);
        fs::rename(draft, self.version(version)).unwrap();
    }

    /// It goes at once.
    pub fn remove(&self, version: i64) {
        fs::rename(self.version(version), self.path("removed")).unwrap();
        fs::remove_dir_all(self.path("removed")).unwrap();
    }

    /// A config's entry for this base path.
    pub fn entry(&self, name: &str, fields: &str) -> String {
        let base = self.base();
        let base = base.display();
        format!(
            "config {{ name: '{name}' base_path: '{base}' model_platform: 'tensorflow' {fields} }}"
        )
    }

    pub fn config(&self, fields: &str) -> ModelServerConfig {
        config(&self.entry("m", fields))
    }

    pub fn start(&self, fields: &str, settings: Settings) -> Registry<()> {
        start(Source::Config(self.config(fields)), settings).unwrap()
    }

    /// With a version available.
    pub fn serve(&self, fields: &str) -> Registry<()> {
        let registry = self.start(fields, settings());
        registry.wait_until_loaded().unwrap();
        registry
    }
}

pub fn config(entries: &str) -> ModelServerConfig {
    parse_config(format!("model_config_list {{ {entries} }}").as_bytes()).unwrap()
}

pub fn start(source: Source, settings: Settings) -> Result<Registry<()>> {
    Registry::start(source, settings, |_, _, _| Ok(()))
}

/// What a model of [`write_model`] multiplies by.
pub fn factor<T>(servable: &Servable<T>) -> f32 {
    let signature = servable.interface().model().signature("serving_default").unwrap();
    let outputs = signature.call([("x", Tensor::new(&[1], &[1.0f32]).unwrap())]).unwrap();
    outputs[0].as_slice().unwrap()[0]
}

pub fn answer<T>(registry: &Registry<T>, choice: Choice) -> Result<f32> {
    registry.resolve("m", choice).map(|servable| factor(&servable))
}

pub fn available<T>(registry: &Registry<T>) -> Vec<i64> {
    registry.available().iter().map(|servable| servable.version()).collect()
}

/// A version's state, and its error if it has one.
pub fn status<T>(registry: &Registry<T>, version: i64) -> Option<(i32, Option<(i32, String)>)> {
    let status =
        registry.status("m", Choice::Version(version)).ok()?.model_version_status.remove(0);
    let health = status.status.unwrap();
    Some((
        status.state,
        (health.error_code != 0).then_some((health.error_code, health.error_message)),
    ))
}

pub fn wait_for_state<T>(registry: &Registry<T>, version: i64, state: State) {
    wait_for(|| status(registry, version) == Some((state as i32, None)));
}

#[track_caller]
pub fn wait_for_failure<T>(registry: &Registry<T>, version: i64, code: Code, words: &str) {
    wait_for(|| match status(registry, version) {
        Some((state, Some(error))) if state == State::End as i32 => {
            assert!(error.0 == code as i32 && error.1.contains(words), "{error:?}");
            true
        }
        _ => false,
    });
}

#[track_caller]
pub fn wait_for(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Returns once the folders have been listed again, and what that started has finished.
pub fn poll<T>(registry: &Registry<T>, config: &ModelServerConfig) {
    _ = registry.reload(config);
    _ = registry.wait_until_loaded();
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, code: Code, words: &str) {
    let error = result.err().expect("it should fail");
    assert!(error.code() == code && error.message().contains(words), "{error}");
}
