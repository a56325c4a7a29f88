//! Reading a saver's restore op instead of running it, so that only the used variables are loaded.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tench_formats::proto::SaverDef;
use tench_formats::{Checkpoint, Slice};
use tench_tensor::{Result, Tensor, bail, ensure, error};

use crate::function::Cut;
use crate::{Attr, Body, DataType, Graph, Model, Node, NodeId, Output};

/// A tensor of the checkpoint, or a slice of one.
#[derive(Clone, Debug)]
pub struct Saved {
    pub key: String,
    pub slice: Option<Slice>,
    dtype: DataType,
}

#[derive(Default)]
pub struct Plan {
    /// The main graph's variable nodes that get a saved tensor as it is.
    pub variables: FxHashMap<NodeId, Saved>,
    pub rest: Option<Restore>,
}

/// The part of the restore op that does more than copy a saved tensor into a variable.
#[derive(Clone, Debug)]
pub struct Restore {
    /// Has no results. `Model::read_restore_args` gives its arguments.
    pub body: Body,
    args: Vec<Argument>,
}

#[derive(Clone, Debug)]
enum Argument {
    Path(PathBuf),
    Saved(Saved),
}

impl Restore {
    /// A body that exports each table which this one imports, and the checkpoint key of each result.
    /// It fails if anything else is restored, since a save would lose that state.
    pub fn table_exports(&self, graph: &Graph) -> Result<(Body, Vec<&str>)> {
        let mut nodes = self.body.nodes.clone();
        let (mut results, mut keys) = (Vec::new(), Vec::new());
        for (at, node) in nodes.iter_mut().enumerate() {
            let saved = |input: &Output| match self.args.get(input.node.index()) {
                Some(Argument::Saved(saved)) => Some(saved),
                _ => None,
            };
            let read = Vec::from_iter(node.inputs.iter().filter_map(saved));
            let (is_import, op) = (node.op.starts_with("LookupTableImport"), &node.op);
            match read[..] {
                [] => {}
                [first, second] if is_import && first.slice.is_none() && second.slice.is_none() => {
                    node.op = op.replace("Import", "Export");
                    node.inputs.truncate(1);
                    let dtypes = [("Tkeys", first.dtype), ("Tvalues", second.dtype)];
                    node.attrs =
                        dtypes.into_iter().map(|(name, t)| (name, Attr::Type(t))).collect();
                    results.extend([0, 1].map(|index| NodeId::new(at).output(index)));
                    keys.extend([first.key.as_str(), second.key.as_str()]);
                }
                _ => bail!(Unimplemented, "the state that {node} restores cannot be saved"),
            }
        }
        let function = Cut { results: &results, ..Cut::default() }.extract(&nodes)?;
        Ok((graph.library().flatten(function)?, keys))
    }

    pub(super) fn read_args(&self, checkpoint: Option<&Checkpoint>) -> Result<Vec<Tensor>> {
        let read = |argument: &Argument| match (argument, checkpoint) {
            (Argument::Path(path), _) => {
                Tensor::from_strings(&[], [path.as_os_str().as_encoded_bytes()].iter().collect())
            }
            (Argument::Saved(saved), Some(checkpoint)) => {
                checkpoint.read(&saved.key, saved.dtype.dtype()?, saved.slice.as_ref())
            }
            (Argument::Saved(_), None) => bail!(FailedPrecondition, "the model has no checkpoint"),
        };
        self.args.iter().map(read).collect()
    }
}

pub fn read(
    saver: &SaverDef,
    checkpoint: &Checkpoint,
    model: &Model,
    is_used: &[bool],
) -> Result<Plan> {
    let graph = &model.graph;
    let prefix = checkpoint.prefix().to_owned();
    let assets = model.assets.iter().map(|asset| (asset.tensor.as_str(), asset.path.clone()));
    let (feeds, paths): (Vec<&str>, Vec<PathBuf>) =
        assets.chain([(saver.filename_tensor_name.as_str(), prefix)]).unzip();
    let body = graph.prune(&feeds, &[], &[&saver.restore_op_name])?;

    let mut given: FxHashMap<Output, Argument> = FxHashMap::default();
    for (at, path) in paths.into_iter().enumerate() {
        given.insert(NodeId::new(at).output(0), Argument::Path(path));
    }
    let mut plan = Plan::default();
    let mut targets = Vec::new();
    // Nodes of the main graph keep their names in a body.
    let original = |input: &Output| graph.node_named(&body.node(input.node).name);
    for (at, node) in body.nodes.iter().enumerate() {
        let id = NodeId::new(at);
        if node.op == "RestoreV2" {
            let tensors = saved_tensors(node, &body).map_err(|error| error.context(node))?;
            let tensors = tensors.into_iter().map(Argument::Saved);
            given.extend(tensors.enumerate().map(|(index, saved)| (id.output(index), saved)));
        } else if let ("Assign" | "AssignVariableOp", [variable, value]) =
            (&*node.op, &node.inputs[..])
            && let Some(variable) = original(variable).filter(|&id| graph.node(id).is_variable())
            && let Some(Argument::Saved(saved)) = given.get(value)
        {
            plan.variables.insert(variable, saved.clone());
        } else if node.has_effect() && !node.inputs.is_empty() {
            let is_resource = |input: &&Output| is_resource(body.node(input.node));
            let mut resources = node.inputs.iter().filter(is_resource).peekable();
            let is_wanted = |input| original(input).is_none_or(|id| is_used[id.index()]);
            if resources.peek().is_none() || resources.any(is_wanted) {
                targets.push(id);
            }
        }
    }
    if !targets.is_empty() {
        plan.rest = Some(remainder(&body, &given, &targets, model)?);
    }
    Ok(plan)
}

fn is_resource(node: &Node) -> bool {
    node.is_variable() || node.inputs.is_empty() && node.has_effect()
}

/// What each output of a `RestoreV2` node reads.
fn saved_tensors(node: &Node, body: &Body) -> Result<Vec<Saved>> {
    let texts = |position: usize| -> Result<Vec<&str>> {
        let source = node.inputs.get(position).map(|input| body.node(input.node));
        let Some(constant) = source.filter(|source| source.op == "Const") else {
            bail!(Unimplemented, "its keys and slices are not constants");
        };
        let text = |bytes| str::from_utf8(bytes).map_err(|_| error!(DataLoss, "a key is not text"));
        constant.attr::<&Tensor>("value")?.strings()?.iter().map(text).collect()
    };
    let (keys, slices, dtypes) = (texts(1)?, texts(2)?, node.attr::<Vec<DataType>>("dtypes")?);
    let counts = [keys.len(), slices.len(), dtypes.len()];
    ensure!(counts == [keys.len(); 3], "its keys, slices and dtypes differ in number: {counts:?}");
    let saved = |((key, slice), dtype): ((&str, &str), DataType)| {
        Ok(Saved { key: key.to_owned(), slice: Slice::parse(slice)?, dtype })
    };
    keys.into_iter().zip(slices).zip(dtypes).map(saved).collect()
}

/// The nodes behind `targets`, with the paths and saved tensors that they use as arguments.
fn remainder(
    body: &Body,
    given: &FxHashMap<Output, Argument>,
    targets: &[NodeId],
    model: &Model,
) -> Result<Restore> {
    let mut feeds: Vec<Output> = given.keys().copied().collect();
    feeds.sort_unstable();
    let trial = Cut { feeds: &feeds, targets, ..Cut::default() }.extract(&body.nodes)?;
    let mut is_read = vec![false; trial.nodes.len()];
    trial.nodes.iter().flat_map(Node::dependencies).for_each(|id| is_read[id.index()] = true);
    let feeds: Vec<Output> = feeds.into_iter().zip(is_read).filter(|f| f.1).map(|f| f.0).collect();

    let function = Cut { feeds: &feeds, targets, ..Cut::default() }.extract(&body.nodes)?;
    let args = feeds.iter().map(|feed| given[feed].clone()).collect();
    Ok(Restore { body: model.graph.library().flatten(function)?, args })
}
