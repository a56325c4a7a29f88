//! TF Serving's flags that mean nothing here. They are taken, so that its command lines work.

use clap::{Arg, ArgMatches, Args, Command, Error, FromArgMatches};

const NO_TFLITE: &str = "tench always runs the SavedModel";
const NO_ACCELERATOR: &str = "tench uses no GPU or TPU unless --device names a plugin";
const NO_SESSION: &str = "tench has no TensorFlow session to configure";
const ALWAYS_COMPILES: &str = "tench always compiles";

/// Each flag's name, and why it has no effect.
const SWITCHES: &[(&str, &str)] = &[
    ("enable_grpc_healthcheck_service", "the health service is always on"),
    ("enable_per_model_batching_parameters", "--batching_parameters_file holds for all models"),
    ("enable_profiler", "there is no profiler service; see `tench profile`"),
    ("flush_filesystem_caches", "tench reads only local files"),
    ("prefer_tflite_model", NO_TFLITE),
    ("remove_unused_fields_from_bundle_metagraph", NO_SESSION),
    ("skip_initialize_tpu", NO_ACCELERATOR),
    ("xla_cpu_compilation_enabled", ALWAYS_COMPILES),
    ("xla_gpu_compilation_enabled", ALWAYS_COMPILES),
];

const VALUED: &[(&str, &str)] = &[
    ("grpc_max_threads", "gRPC shares --rest_api_num_threads"),
    ("mixed_precision", "see --precision"),
    ("num_tflite_interpreters_per_pool", NO_TFLITE),
    ("num_tflite_pools", NO_TFLITE),
    ("num_unload_threads", "one thread unloads versions"),
    ("per_process_gpu_memory_fraction", NO_ACCELERATOR),
    ("platform_config_file", NO_SESSION),
    ("tensorflow_session_config_file", NO_SESSION),
    ("thread_pool_factory_config_file", NO_SESSION),
];

/// Those that were given.
pub struct Ignored(Vec<(&'static str, &'static str)>);

impl Ignored {
    pub fn note(&self) {
        for (flag, reason) in &self.0 {
            note(&format!("--{flag}"), reason);
        }
    }
}

pub fn note(flag: &str, reason: &str) {
    tracing::warn!(flag, reason, "this flag has no effect");
}

impl Args for Ignored {
    fn augment_args(command: Command) -> Command {
        let hidden = |&(name, _): &(&'static str, _)| Arg::new(name).long(name).hide(true);
        let switch = |flag| hidden(flag).num_args(0..=1).require_equals(true);
        command.args(SWITCHES.iter().map(switch)).args(VALUED.iter().map(hidden))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Ignored {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Ignored, Error> {
        let flags = SWITCHES.iter().chain(VALUED).copied();
        Ok(Ignored(flags.filter(|(name, _)| matches.contains_id(name)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|ignored| *self = ignored)
    }
}
