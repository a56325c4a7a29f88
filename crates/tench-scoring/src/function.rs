//! What scoring needs to know about a signature, beyond what it declares.

use std::collections::BTreeMap;
use std::iter;

use tench::{Signature, TensorSpec};
use tench_graph::{
    Body, Encoding, Graph, Library, Model, Node, Output, PartialShape, TensorInfo, dense_tensors,
};
use tench_tensor::{DType, Result, Tensor, bail, ensure};

/// Ops that hand on their first input's strings.
const FORWARDERS: &[&str] = &["ExpandDims", "EnsureShape", "Identity", "Reshape", "Squeeze"];

pub struct Function {
    pub(crate) signature: Signature,
    pub(crate) examples: Option<ExampleInput>,
    pub(crate) has_side_effects: bool,
    /// Two calls may give different answers.
    pub(crate) is_random: bool,
    /// It takes a sparse or a ragged tensor, whose parts have no common batch axis.
    pub(crate) has_composites: bool,
    /// For each output, whether it is such a part.
    pub(crate) is_part: Vec<bool>,
}

/// An input that takes serialized `tf.Example` messages.
pub(crate) struct ExampleInput {
    pub position: usize,
    /// The parser takes one, not a batch.
    pub is_single: bool,
    /// Empty if the graph does not tell them.
    pub features: Vec<Feature>,
}

pub(crate) struct Feature {
    pub name: String,
    pub dtype: DType,
    /// How many values it has, unless that may vary.
    pub count: Option<usize>,
    pub is_required: bool,
}

impl Function {
    /// `source` is the model that `signature` belongs to. Fails if no call could work.
    pub fn new(source: &Model, signature: Signature) -> Result<Function> {
        ensure!(!signature.outputs().is_empty(), "the signature has no outputs");
        for spec in signature.inputs().iter().chain(signature.outputs()) {
            match spec.dtype() {
                Some(DType::String) => {}
                Some(dtype) if dtype.is_plain() && !dtype.is_complex() => {}
                None if signature.outputs().contains(spec) => {}
                _ => bail!(Unimplemented, "'{}' is {spec}, which rows cannot hold", spec.name()),
            }
        }
        let has_side_effects = signature.has_side_effects()?;
        let declared = source.signatures.get(signature.name());
        let feeds = tensor_names(signature.inputs(), declared.map(|declared| &declared.inputs))?;
        let fetches =
            tensor_names(signature.outputs(), declared.map(|declared| &declared.outputs))?;
        let body = source.graph.prune(&borrowed(&feeds), &borrowed(&fetches), &[])?;
        let library = source.graph.library();
        let mut is_random = false;
        library.walk(&body, &mut |node| is_random |= draws_numbers(node))?;
        let is_composite = |info: &TensorInfo| !matches!(info.encoding, Encoding::Dense(_));
        let has_composites = declared.is_some_and(|known| known.inputs.values().any(is_composite));
        let is_part = |spec: &TensorSpec| {
            declared.is_some_and(|known| !known.outputs.contains_key(spec.name()))
        };
        let is_part = signature.outputs().iter().map(is_part).collect();
        let examples = example_input(library, &body, signature.inputs())?;
        Ok(Function { signature, examples, has_side_effects, is_random, has_composites, is_part })
    }
}

/// The placeholders without a default that `fetches` need, when `feeds` are given.
pub fn needed_placeholders(graph: &Graph, fetches: &[&str], feeds: &[&str]) -> Result<Vec<String>> {
    let body = graph.prune(feeds, fetches, &[])?;
    let needed = body.nodes.iter().filter(|node| node.is_placeholder());
    let needed = needed.filter(|node| node.op != "PlaceholderWithDefault");
    Ok(needed.map(|node| node.name.clone()).collect())
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// What the graph calls them. Those of a subgraph have no other names.
fn tensor_names(
    specs: &[TensorSpec],
    declared: Option<&BTreeMap<String, TensorInfo>>,
) -> Result<Vec<String>> {
    let dense = declared.map(dense_tensors).unwrap_or_default();
    let name = |spec: &TensorSpec| match dense.iter().find(|(name, _)| name == spec.name()) {
        Some((_, info)) => info.tensor_name().map(str::to_owned),
        None => Ok(spec.name().to_owned()),
    };
    specs.iter().map(name).collect()
}

fn draws_numbers(node: &Node) -> bool {
    let op = node.op.as_str();
    op.starts_with("Random") || op.ends_with("TruncatedNormal") || op == "Multinomial"
}

fn is_parser(node: &Node) -> bool {
    node.op.starts_with("Parse") && node.op.contains("Example")
}

fn example_input(
    library: &Library,
    body: &Body,
    inputs: &[TensorSpec],
) -> Result<Option<ExampleInput>> {
    let mut found: Option<ExampleInput> = None;
    let mut add = |position, is_single, owner: &Body, parser: &Node| {
        let input = found.get_or_insert(ExampleInput { position, is_single, features: Vec::new() });
        for feature in features(owner, parser).into_iter().flatten() {
            let is_new = input.features.iter().all(|known| known.name != feature.name);
            input.features.extend((is_new && input.position == position).then_some(feature));
        }
    };
    for node in body.nodes.iter().filter(|node| is_parser(node)) {
        let records = node.inputs.first().map(|&records| origin(body, records).node.index());
        if let Some(position) = records.filter(|&position| position < body.arg_count) {
            add(position, node.op.starts_with("ParseSingle"), body, node);
        }
    }
    // A parser within a loop, as `tf.map_fn` makes, can only be for the one string input.
    let mut strings = (0..inputs.len()).filter(|&at| inputs[at].dtype() == Some(DType::String));
    if let (Some(position), None) = (strings.next(), strings.next()) {
        let mut functions = Vec::new();
        library.walk(body, &mut |node| functions.extend(node.attrs.functions().cloned()))?;
        for inner in functions.iter().filter_map(|function| library.body(function).ok()) {
            let parsers = inner.nodes.iter().filter(|node| is_parser(node));
            parsers.for_each(|parser| add(position, false, &inner, parser));
        }
    }
    Ok(found)
}

fn origin(body: &Body, tensor: Output) -> Output {
    let earlier = |tensor: &Output| {
        let node = body.node(tensor.node);
        node.inputs.first().copied().filter(|_| FORWARDERS.contains(&node.op.as_str()))
    };
    iter::successors(Some(tensor), earlier).last().unwrap_or(tensor)
}

fn constant(body: &Body, tensor: Output) -> Option<&Tensor> {
    let node = body.node(origin(body, tensor).node);
    node.attr("value").ok().filter(|_| node.op == "Const")
}

/// What a parser looks for: its sparse features, then the dense ones, then the ragged ones.
fn features(body: &Body, parser: &Node) -> Option<Vec<Feature>> {
    let dtypes = |name| parser.attr_or::<Vec<DType>>(name, Vec::new()).ok();
    let (sparse, dense) = (dtypes("sparse_types")?, dtypes("Tdense")?);
    let ragged = dtypes("ragged_value_types")?;
    let shapes: Vec<PartialShape> = parser.attr_or("dense_shapes", Vec::new()).ok()?;
    let (others, defaults) = parser.inputs.split_at(parser.inputs.len().checked_sub(dense.len())?);
    let mut names: Vec<&[u8]> = Vec::new();
    match parser.op.as_str() {
        "ParseSingleExample" => {
            for keys in ["sparse_keys", "dense_keys"] {
                names.extend(parser.attr_or::<Vec<&[u8]>>(keys, Vec::new()).ok()?);
            }
        }
        "ParseExample" | "ParseExampleV2" => {
            for &keys in others.get(2..)? {
                names.extend(constant(body, keys)?.strings().ok()?.iter());
            }
        }
        _ => return None,
    }
    let fixed = dense.iter().zip(&shapes).zip(defaults).map(|((&dtype, shape), &default)| {
        let count = shape.to_shape().and_then(|sizes| tench_tensor::element_count(&sizes).ok());
        (dtype, count, count > Some(0) && constant(body, default).is_some_and(Tensor::is_empty))
    });
    let varying = |&dtype: &DType| (dtype, None, false);
    let kinds = sparse.iter().map(varying).chain(fixed).chain(ragged.iter().map(varying));
    let feature = |(name, (dtype, count, is_required)): (&[u8], _)| {
        Some(Feature { name: str::from_utf8(name).ok()?.to_owned(), dtype, count, is_required })
    };
    names.into_iter().zip(kinds).map(feature).collect()
}
