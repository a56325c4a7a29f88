//! What can be said about a model without running it.

use tench_graph::{Body, Graph};
use tench_runtime::{MissingOps, Plan, infer_shapes};

use crate::signature::body_of;
use crate::{Error, Result, TensorSpec};

/// What [`LoadOptions::inspect`](crate::LoadOptions::inspect) finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// What a user should be told, such as which version was picked.
    pub notices: Vec<String>,
    /// The tags of each meta graph in the file. Empty for a bare graph.
    pub tag_sets: Vec<Vec<String>>,
    /// The tags of the meta graph that is described here.
    pub tags: Vec<String>,
    /// Sorted by name.
    pub signatures: Vec<SignatureDescription>,
    /// The variables, as the model declares them.
    pub variables: Vec<TensorSpec>,
    /// For a model without signatures: its placeholders.
    pub suggested_inputs: Vec<TensorSpec>,
    /// For a model without signatures: the nodes that nothing reads, with their inferred types.
    pub suggested_outputs: Vec<TensorSpec>,
    /// Each op that tench cannot run, among those that a signature, the init op or a suggested
    /// output reaches. Sorted by name.
    pub unsupported_ops: Vec<UnsupportedOp>,
}

/// One signature of a [`Description`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignatureDescription {
    /// Its name in the model.
    pub name: String,
    /// Sorted by name.
    pub inputs: Vec<TensorSpec>,
    /// Sorted by name. Their shapes are inferred from the inputs', and otherwise as declared.
    pub outputs: Vec<TensorSpec>,
    /// Sorted by name. One that is only in a branch stops only the calls that take that branch.
    pub unsupported_ops: Vec<UnsupportedOp>,
    /// Why no call can succeed, if none can.
    pub error: Option<Error>,
}

/// An op that tench cannot run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnsupportedOp {
    /// TensorFlow's name for it.
    pub op: String,
    /// How many nodes use it, in the signature that has most.
    pub count: usize,
    /// The name of one of them.
    pub example_node: String,
}

impl Description {
    pub(crate) fn of(model: &tench_graph::Model) -> Result<Description> {
        let graph = &model.graph;
        let mut notices = Vec::from_iter(model.notice.clone());
        let signatures = Vec::from_iter(model.signatures.iter().map(|(name, signature)| {
            let body = body_of(graph, signature);
            let inputs = TensorSpec::of_signature(&signature.inputs);
            let outputs =
                inferred(graph, &body, &inputs, TensorSpec::of_signature(&signature.outputs));
            let missing = missing_ops(graph, body);
            SignatureDescription {
                name: name.clone(),
                inputs,
                outputs,
                unsupported_ops: missing.iter().flat_map(listed).collect(),
                error: missing.and_then(|missing| missing.check()).err(),
            }
        }));

        let (inputs, outputs) = match signatures[..] {
            [] => (graph.suggested_inputs(), graph.suggested_outputs()),
            _ => Default::default(),
        };
        let inputs = Vec::from_iter(inputs.iter().map(String::as_str));
        let outputs = Vec::from_iter(outputs.iter().map(String::as_str));
        let mut unsupported_ops =
            Vec::from_iter(signatures.iter().flat_map(|known| known.unsupported_ops.clone()));
        let others = graph.prune(&[], &outputs, model.init_op.as_deref().as_slice());
        match missing_ops(graph, others) {
            Ok(missing) => unsupported_ops.extend(listed(&missing)),
            Err(error) => notices.push(format!("part of the graph cannot run: {error}")),
        }
        unsupported_ops.sort_by(|a, b| a.op.cmp(&b.op).then(b.count.cmp(&a.count)));
        unsupported_ops.dedup_by(|a, b| a.op == b.op);

        let suggested_inputs = TensorSpec::of_graph(graph, &inputs)?;
        let (body, declared) =
            (graph.prune(&inputs, &outputs, &[]), TensorSpec::of_graph(graph, &outputs)?);
        let suggested_outputs = inferred(graph, &body, &suggested_inputs, declared);
        let variables = model.variables.iter();
        Ok(Description {
            notices,
            tag_sets: model.tag_sets.clone(),
            tags: model.tags.clone(),
            signatures,
            variables: variables.map(|v| TensorSpec::new(&v.name, v.dtype, &v.shape)).collect(),
            suggested_inputs,
            suggested_outputs,
            unsupported_ops,
        })
    }
}

/// The declared `outputs`, with what follows from the `inputs`.
fn inferred(
    graph: &Graph,
    body: &Result<Body>,
    inputs: &[TensorSpec],
    outputs: Vec<TensorSpec>,
) -> Vec<TensorSpec> {
    let Ok(body) = body else { return outputs };
    let args = Vec::from_iter(inputs.iter().map(|x| Some((x.dtype()?, x.shape.clone()))));
    let found = infer_shapes(graph.library(), body, &args);
    outputs.into_iter().zip(found).map(|(output, found)| output.refined(found)).collect()
}

fn missing_ops(graph: &Graph, body: Result<Body>) -> Result<MissingOps> {
    Plan::missing_ops(graph.library(), &body?)
}

fn listed(missing: &MissingOps) -> impl Iterator<Item = UnsupportedOp> {
    missing.by_name.iter().map(|(op, uses)| UnsupportedOp {
        op: op.clone(),
        count: uses.count,
        example_node: uses.example_node.clone(),
    })
}
