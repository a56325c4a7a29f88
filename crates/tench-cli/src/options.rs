//! The options that several commands share: which model, which part of it, and which inputs.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use tench::pjrt::Device;
use tench::{
    CompileMode, LoadOptions, Model, NodeFilter, Precision, Result, Signature, Tensor, TensorSpec,
};
use tench_tensor::{bail, ensure};
use tench_values::files::{self, Target};

use crate::cache::CacheOptions;
use crate::console;

pub const DEFAULT_SIGNATURE: &str = "serving_default";

#[derive(Args)]
pub struct ModelOptions {
    /// A SavedModel folder, a folder of numbered versions, a GraphDef file, or a .mlir or .mlirbc file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,

    /// The tags of the meta graph, separated by commas [default: serve]
    #[arg(long, value_delimiter = ',', display_order = 100)]
    pub tags: Vec<String>,

    /// How many threads one call may use [default: all that this process has]
    #[arg(long, value_name = "N", display_order = 101)]
    threads: Option<NonZeroUsize>,

    /// When to compile for a call that no program fits: strict, lazy or background
    #[arg(long, value_name = "MODE", default_value_t, display_order = 102)]
    compile: CompileMode,

    /// How to store the weights of large matrix products: f32, bf16 or int8
    #[arg(long, value_name = "TYPE", default_value_t, display_order = 103)]
    pub precision: Precision,

    /// Where compiled clusters run: cpu, or pjrt:PLUGIN.so[,ordinal=N][,OPTION=VALUE]
    #[arg(long, default_value = "cpu", value_parser = place, display_order = 104)]
    device: Place,

    /// Run the nodes of any smaller cluster one by one
    #[arg(long, value_name = "NODES", default_value_t = 1, display_order = 105)]
    pub min_cluster_size: usize,

    /// Run these kinds of node by themselves: string-constants, random, asserts, variants, slow, inexact
    #[arg(long, value_name = "KINDS", value_delimiter = ',', display_order = 106)]
    pub unclustered: Vec<NodeFilter>,

    /// Fail if a node's _output_shapes contradicts its real shape
    #[arg(long, display_order = 107)]
    check_annotations: bool,

    #[command(flatten)]
    cache: CacheOptions,

    /// Let the model's ops read and write this file or folder, beside its own folder; repeat it
    #[arg(long, value_name = "PATH", display_order = 111)]
    allow_path: Vec<PathBuf>,
}

/// `None` is tench's own code.
#[derive(Clone)]
struct Place(Option<Device>);

fn place(text: &str) -> Result<Place, String> {
    let device = (text != "cpu").then(|| text.parse()).transpose();
    device.map(Place).map_err(|error: tench::Error| error.message().to_owned())
}

impl ModelOptions {
    pub fn load_options(&self) -> LoadOptions {
        let mut options = LoadOptions::new().compile_mode(self.compile).precision(self.precision);
        if !self.tags.is_empty() {
            options = options.tags(&self.tags);
        }
        if let Some(threads) = self.threads {
            options = options.threads(threads.get());
        }
        options = options.min_cluster_size(self.min_cluster_size).device(self.device.0.clone());
        options = self.unclustered.iter().copied().fold(options, LoadOptions::keep_unclustered);
        options = options.check_annotations(self.check_annotations);
        self.allow_path.iter().fold(options, LoadOptions::allow_path)
    }

    pub fn cached_load_options(&self) -> Result<LoadOptions> {
        Ok(self.load_options().disk_cache(self.cache.cache()?))
    }

    pub fn has_device(&self) -> bool {
        self.device.0.is_some()
    }

    /// The graph and what the files declare, with no weights.
    pub fn source(&self) -> Result<tench_graph::Model> {
        tench_runtime::load_model(&self.path, &Vec::from_iter(self.tags.iter().map(String::as_str)))
    }

    pub fn load(&self) -> Result<Model> {
        let model = self.cached_load_options()?.load(&self.path)?;
        model.notices().iter().for_each(console::note);
        Ok(model)
    }
}

#[derive(Args)]
pub struct CallOptions {
    /// The signature to call [default: serving_default, or the only one]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,

    /// A tensor to compute instead of a signature, as NODE or NODE:1; repeat it or use commas
    #[arg(long, value_name = "TENSOR", value_delimiter = ',', conflicts_with = "signature")]
    fetch: Vec<String>,

    /// An input: a JSON literal, or a .npy, .npz, .json or .csv file; repeat it for each input
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    input: Vec<(String, String)>,

    /// Lets one `--input` be followed by several, without hiding a MODEL that comes after it.
    #[arg(hide = true, value_name = "NAME=VALUE", value_parser = assignment)]
    more_inputs: Vec<(String, String)>,
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected a name, =, and a value, quoted if it has spaces".to_owned()),
    }
}

impl CallOptions {
    fn inputs(&self) -> impl Iterator<Item = &(String, String)> {
        self.input.iter().chain(&self.more_inputs)
    }

    /// The signature that was asked for. With `--fetch`, the inputs and `more_feeds` are fed.
    pub fn signature(&self, model: &Model, more_feeds: &[&str]) -> Result<Signature> {
        if !self.fetch.is_empty() {
            let named = self.inputs().map(|(name, _)| name.as_str());
            let feeds: Vec<&str> = named.chain(more_feeds.iter().copied()).collect();
            return model.subgraph(&distinct(&self.fetch), &feeds);
        }
        chosen_signature(model, self.signature.as_deref()).cloned()
    }

    /// The values that were given, each at its input's position.
    pub fn values(&self, signature: &Signature) -> Result<Vec<Option<Tensor>>> {
        let mut values = vec![None; signature.inputs().len()];
        for (name, value) in self.inputs() {
            let index = signature.input_index(name)?;
            ensure!(values[index].is_none(), "input '{name}' is given twice");
            let tensor = read(value, &signature.inputs()[index]);
            values[index] = Some(tensor.map_err(|error| error.context(format!("input '{name}'")))?);
        }
        Ok(values)
    }
}

/// The signature of this name, or else the default or only one.
pub fn chosen_signature<'a>(model: &'a Model, name: Option<&str>) -> Result<&'a Signature> {
    if model.is_bare_graph() {
        bail!(
            InvalidArgument,
            "a bare graph has no signatures: name its outputs with --fetch \
                 (`tench inspect` suggests some)"
        );
    }
    let only = model.signatures().next().filter(|_| model.signatures().len() == 1);
    let name = name.or(only.map(Signature::name));
    model.signature(name.unwrap_or(DEFAULT_SIGNATURE))
}

pub fn read(value: &str, spec: &TensorSpec) -> Result<Tensor> {
    let target = Target { name: spec.name(), dtype: spec.dtype(), shape: spec.shape() };
    let mut notes = Vec::new();
    let tensor = files::read(value, &target, &mut notes)?;
    notes.iter().for_each(console::note);
    spec.shape_warning(tensor.shape()).iter().for_each(console::warning);
    Ok(tensor.into())
}

/// Outputs are keyed by name, so a fetch that is asked for twice is computed once.
pub fn distinct(names: &[String]) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    names.iter().map(String::as_str).filter(|name| seen.insert(*name)).collect()
}
