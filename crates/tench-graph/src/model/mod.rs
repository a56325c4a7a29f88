//! What a model's files say: its graph, signatures, variables and how to set them up.

mod bake;
mod meta_graph;
mod object_graph;
mod outline;
mod saver;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};
use tench_codec::Digest;
use tench_formats::proto::SavedModel;
use tench_formats::{Bytes, Checkpoint, FileAccess, Files, ModelFile, ModelProto, Origin};
use tench_tensor::{Error, Result, Tensor, bail};

use crate::graph::split_tensor_name;
use crate::{Graph, Node, NodeId, Signature, TensorInfo, spelling};
pub use outline::Outlines;
pub use saver::Restore;
pub use variables::Variable;

/// A model that came by way of its outline decodes its graph on first use.
type LazyGraph = LazyLock<Graph, Box<dyn FnOnce() -> Graph + Send>>;

/// A model whose weights have not been read yet.
///
/// To set it up, assign each used variable, then run `restore`, then `init_op`.
pub struct Model {
    pub graph: LazyGraph,
    /// The SavedModel's folder or the graph's file. `None` for a model from memory.
    pub path: Option<PathBuf>,
    /// Where assets are read from.
    pub files: Files,
    /// The files and folders, beside its own, that the caller lets its ops read and write.
    pub allowed_paths: Vec<PathBuf>,
    /// What the user should be told: which version was chosen, or that the checkpoint is missing.
    pub notice: Option<String>,
    /// False for a bare graph, for which the fields below are empty.
    pub is_saved_model: bool,
    pub tags: Vec<String>,
    /// The tags of every meta graph in the file.
    pub tag_sets: Vec<Vec<String>>,
    pub tensorflow_version: String,
    pub signatures: BTreeMap<String, Signature>,
    /// A node to run with `assets` fed.
    pub init_op: Option<String>,
    pub assets: Vec<Asset>,
    pub variables: Vec<Variable>,
    /// What a save copies from.
    pub origin: Option<Origin>,
    /// Its index as it was when loading.
    pub checkpoint: Option<Checkpoint>,
    /// Whether it has state to restore, and no checkpoint.
    pub lacks_checkpoint: bool,
    /// Restores what is not a plain variable, such as a mutable table.
    pub restore: Option<Restore>,
    /// Stands for all but the variables' values, if the disk cache is to know the model.
    pub digest: Option<Digest>,
    /// Stand-ins for the variables' nodes, until the graph is decoded.
    handle_nodes: FxHashMap<NodeId, Node>,
}

/// A file of the model, and the string tensor that is to be fed its path.
#[derive(Clone, Debug)]
pub struct Asset {
    pub tensor: String,
    pub path: PathBuf,
}

impl Model {
    /// Loads a SavedModel's meta graph with exactly these tags, or a bare graph, which has none.
    /// No tags stand for `serve`, or for the only meta graph.
    pub fn load(path: &Path, tags: &[&str]) -> Result<Model> {
        Model::from_file(ModelFile::open(path)?, tags)
    }

    /// Loads a `GraphDef`, or the `saved_model.pb` of a model without variables and assets.
    pub fn from_bytes(bytes: Vec<u8>, tags: &[&str]) -> Result<Model> {
        Model::from_file(ModelFile::from_bytes(bytes.into())?, tags)
    }

    /// Loads a SavedModel from its files, by their paths within its folder.
    pub fn from_files(files: BTreeMap<String, Bytes>, tags: &[&str]) -> Result<Model> {
        Model::from_file(ModelFile::from_files(files)?, tags)
    }

    fn from_file(file: ModelFile, tags: &[&str]) -> Result<Model> {
        let ModelFile { proto, path, files, origin, notice } = file;
        let in_file = |error: Error| match &path {
            Some(path) => error.context(path.display()),
            None => error,
        };
        let (model, path) = match proto {
            ModelProto::Graph(graph) => {
                (Model::bare(Graph::from_proto(graph).map_err(in_file)?), path.clone())
            }
            ModelProto::Saved(saved) => {
                let folder = path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
                let model = Model::saved(saved, tags, &files, folder, &in_file)?;
                let is_current = folder.as_os_str().is_empty();
                (model, Some(if is_current { PathBuf::from(".") } else { folder.to_owned() }))
            }
        };
        let notices = [notice, model.notice.clone()].into_iter().flatten();
        let notice = notices.reduce(|first, second| format!("{first}; {second}"));
        let origin = model.is_saved_model.then_some(origin);
        Ok(Model {
            path: path.filter(|_| matches!(files, Files::Disk)),
            files,
            origin,
            notice,
            ..model
        })
    }

    fn bare(graph: Graph) -> Model {
        Model::around(LazyLock::new(Box::new(|| graph)))
    }

    fn around(graph: LazyGraph) -> Model {
        Model {
            graph,
            path: None,
            files: Files::Disk,
            allowed_paths: Vec::new(),
            notice: None,
            is_saved_model: false,
            tags: Vec::new(),
            tag_sets: Vec::new(),
            tensorflow_version: String::new(),
            signatures: BTreeMap::new(),
            init_op: None,
            assets: Vec::new(),
            variables: Vec::new(),
            origin: None,
            checkpoint: None,
            lacks_checkpoint: false,
            restore: None,
            digest: None,
            handle_nodes: FxHashMap::default(),
        }
    }

    fn saved(
        saved: SavedModel,
        tags: &[&str],
        files: &Files,
        folder: &Path,
        in_file: &dyn Fn(Error) -> Error,
    ) -> Result<Model> {
        let tag_sets = meta_graph::tag_sets(&saved);
        let mut meta = meta_graph::choose(saved, tags).map_err(in_file)?;
        let info = meta.meta_info_def.take().unwrap_or_default();
        let mut signatures = meta_graph::take_signatures(&mut meta);
        let prefix = folder.join("variables").join("variables");
        let mut model = Model {
            is_saved_model: true,
            tags: info.tags,
            tag_sets,
            tensorflow_version: info.tensorflow_version,
            init_op: meta_graph::take_init_op(&meta, &mut signatures).map_err(in_file)?,
            signatures,
            assets: meta_graph::assets(&meta, folder).map_err(in_file)?,
            checkpoint: Checkpoint::open(files, &prefix)?,
            ..Model::bare(meta_graph::graph(&meta).map_err(in_file)?)
        };

        let is_used = model.used_nodes();
        let objects = match &meta.object_graph_def {
            Some(objects) => object_graph::variables(objects, &model, &is_used)?,
            None => Vec::new(),
        };
        let saver = meta.saver_def.as_ref().filter(|saver| !saver.restore_op_name.is_empty());
        // Without a checkpoint TensorFlow never looks at the restore op, so it may be stale.
        let both = saver.zip(model.checkpoint.as_ref());
        let plan = both.map(|(saver, checkpoint)| saver::read(saver, checkpoint, &model, &is_used));
        let plan = plan.transpose();
        let plan = plan.map_err(|error| in_file(error.context("the restore op")))?;
        let plan = plan.unwrap_or_default();
        let trainable = meta_graph::trainable_nodes(&meta, &model.graph);
        model.variables =
            variables::list(&model.graph, &is_used, objects, plan.variables, &trainable);
        if let Some(checkpoint) = &model.checkpoint {
            variables::merge_keras_copies(&mut model.variables, checkpoint);
        }
        variables::make_names_unique(&mut model.variables);
        model.restore = plan.rest;
        let has_state = || {
            let mut nodes = model.graph.nodes().iter().zip(&is_used);
            model.variables.iter().any(|v| v.used)
                || nodes.any(|(node, &is_used)| is_used && is_mutable_table(node))
        };
        model.lacks_checkpoint = saver.is_some() && model.checkpoint.is_none() && has_state();
        if model.lacks_checkpoint {
            let index = prefix.with_extension("index");
            let notice = format!("{} is missing, so no variable is restored", index.display());
            model.notice = Some(notice);
        }
        if model.checkpoint.is_some() && meta.object_graph_def.is_some() {
            let mut unsaved = model.variables.iter().filter(|v| v.used && v.key.is_none());
            model.notice = unsaved.next().map(|Variable { name, .. }| match unsaved.count() {
                0 => format!("the checkpoint lacks variable '{name}'"),
                more => format!("the checkpoint lacks variable '{name}' and {more} more"),
            });
        }
        Ok(model)
    }

    /// The files that its ops may touch. A bare graph has no folder.
    pub fn file_access(&self) -> Result<FileAccess> {
        let folder = self.path.as_deref().filter(|_| self.is_saved_model);
        let assets = self.assets.iter().map(|asset| asset.path.as_path());
        FileAccess::new(&self.files, folder, assets, &self.allowed_paths)
    }

    /// Whether a signature or the init op reaches each node, or another with the same resource.
    fn used_nodes(&self) -> Vec<bool> {
        let outputs = self.signatures.values().flat_map(|signature| signature.outputs.values());
        let names = outputs.flat_map(TensorInfo::tensor_names).chain(self.init_op.as_deref());
        let roots = names.filter_map(|name| self.graph.node_named(split_tensor_name(name).0));
        let mut is_used = self.graph.reached_from(roots.collect());

        let sources = || self.graph.nodes().iter().enumerate().filter(|(_, n)| n.inputs.is_empty());
        let resources =
            || sources().filter_map(|(at, node)| Some((at, node.resource_name().ok()?)));
        let used: FxHashSet<_> =
            resources().filter(|&(at, _)| is_used[at]).map(|(_, name)| name).collect();
        resources().for_each(|(at, name)| is_used[at] |= used.contains(&name));
        is_used
    }

    /// A variable's saved value. `None` if it has none, so that it stays uninitialised.
    pub fn read_variable(&self, variable: &Variable) -> Result<Option<Tensor>> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(None) };
        let value = variable.read(checkpoint);
        value.map_err(|error| error.context(format_args!("variable '{}'", variable.name)))
    }

    /// As `read_variable`, at any time after loading. It fails if the saved value has changed since.
    pub fn read_unloaded(&self, variable: &Variable) -> Result<Option<Tensor>> {
        let (Some(origin), Some(loaded), Some(key)) =
            (&self.origin, &self.checkpoint, &variable.key)
        else {
            return Ok(None);
        };
        let current = origin.checkpoint()?;
        loaded.require_same(&current, key, variable.slice.as_ref())?;
        variable.read(&current)
    }

    /// Finds a variable and its position by its name, or else by its path in the object graph.
    pub fn find_variable(&self, name: &str) -> Result<(usize, &Variable)> {
        let all = || self.variables.iter().enumerate();
        let named = all().find(|(_, variable)| variable.name == name);
        if let Some(found) = named.or_else(|| all().find(|(_, variable)| variable.has_path(name))) {
            return Ok(found);
        }
        let near = spelling::near_matches(name, self.variables.iter().map(|v| v.name.as_str()));
        bail!(NotFound, "there is no variable '{name}'{}", spelling::hint(&near))
    }

    /// The arguments of `restore.body`.
    pub fn read_restore_args(&self, restore: &Restore) -> Result<Vec<Tensor>> {
        restore.read_args(self.checkpoint.as_ref())
    }
}

fn is_mutable_table(node: &Node) -> bool {
    ["MutableHashTable", "MutableDenseHashTable"].iter().any(|kind| node.op.contains(kind))
}
