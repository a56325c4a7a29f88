//! Mutations of a model and its calls: ops, edges, attributes, constants and feeds.

use tench_formats::proto::{self, AttrEntry, AttrValue, NodeDef, TensorEntry, TensorProto};
use tench_formats::{Bytes, DataType};
use tench_protocol::messages::PredictRequest;

use super::fields::change_within;
use super::tree::Tree;
use super::{one_in, pick, tensors};
use crate::targets::models::Scenario;
use crate::work;

const MAX_GRAFTED_NODES: usize = 60;

pub fn mutate(input: &[u8]) -> Option<Vec<u8>> {
    // Most faults lie a step or two from a valid model.
    let seed = one_in(2).then(work::random_seed).flatten();
    let mut root = Tree::parse::<Scenario>(seed.as_deref().unwrap_or(input))?;
    for _ in 0..pick(&[1, 1, 2, 3]) {
        (0..5).find_map(|_| change(&mut root));
    }
    Some(root.encode())
}

fn change(root: &mut Tree) -> Option<()> {
    match fastrand::u8(..100) {
        0..28 => tensors::change_one(root),
        28..36 => tensors::resize_all(root),
        36..42 => tensors::retype_all(root),
        42..58 => change_within(root, is_setting),
        58..64 => change_within(root, |_| true),
        64..68 => change_within(root, is_node),
        68..74 => root.pick(is_node)?.edit(rename_op),
        74..76 => root.pick(is_node)?.edit(borrow_attribute),
        76..80 => root.edit(|scenario: &mut Scenario| {
            (scenario.isa, scenario.inspects) = (fastrand::u32(..3), one_in(2));
            (scenario.is_lazy, scenario.precision) = (one_in(4), fastrand::u32(..3));
            Some(())
        }),
        80..84 => call_again(root),
        _ => root.edit(|scenario| edit_graph(scenario, pick(GRAPH_EDITS))),
    }
}

fn is_node(tree: &Tree) -> bool {
    holds(tree, "op") && holds(tree, "input")
}

/// An attribute's value or list, other than a dtype or a constant.
fn is_setting(tree: &Tree) -> bool {
    tree.has("func") && !holds(tree, "r#type") && !holds(tree, "tensor")
}

fn holds(tree: &Tree, field: &str) -> bool {
    tree.entries.iter().any(|entry| entry.0.name == field)
}

/// Neighbours in the registry take alike operands, so they are tried most.
fn rename_op(node: &mut NodeDef) -> Option<()> {
    let names = Vec::from_iter(tench_ops::all_ops().map(|op| op.name));
    let own = names.iter().position(|name| *name == node.op).filter(|_| !one_in(3));
    let at = match own {
        Some(at) => at.checked_add_signed(fastrand::isize(-6..=6))?,
        None => fastrand::usize(..names.len()),
    };
    node.op = (*names.get(at)?).to_owned();
    Some(())
}

fn borrow_attribute(node: &mut NodeDef) -> Option<()> {
    let donor: NodeDef = Tree::parse::<Scenario>(&work::random_seed()?)?.pick(is_node)?.decode()?;
    let attribute = fastrand::choice(donor.attr)?;
    node.attr.retain(|own| own.key != attribute.key);
    node.attr.push(attribute);
    Some(())
}

/// A second call with other values or sizes meets the code that the first one compiled.
fn call_again(root: &mut Tree) -> Option<()> {
    let mut request = root.pick(|tree| tree.has("output_filter"))?.clone();
    if one_in(2) { tensors::change_one(&mut request) } else { tensors::resize_all(&mut request) }?;
    root.edit(|scenario: &mut Scenario| {
        scenario.requests.truncate(3);
        scenario.requests.push(request.decode()?);
        Some(())
    })
}

type GraphEdit = fn(&mut Vec<NodeDef>, &mut PredictRequest) -> Option<()>;

const GRAPH_EDITS: &[GraphEdit] = &[
    graft,
    graft,
    graft,
    freeze_feed,
    feed_constant,
    feed_constant,
    new_operand,
    new_operand,
    rewire,
];

fn edit_graph(scenario: &mut Scenario, edit: GraphEdit) -> Option<()> {
    let mut nodes = decoded(&scenario.graph.as_ref()?.node)?;
    scenario.requests.truncate(1);
    edit(&mut nodes, scenario.requests.first_mut()?)?;
    scenario.graph.as_mut()?.node = nodes.iter().map(proto::encode).collect();
    Some(())
}

fn decoded(nodes: &[Bytes]) -> Option<Vec<NodeDef>> {
    nodes.iter().map(|node| proto::decode(node).ok()).collect()
}

/// Puts another seed's nodes behind a fetch, for the passes and for fusion to work on.
fn graft(nodes: &mut Vec<NodeDef>, request: &mut PredictRequest) -> Option<()> {
    let donor: Scenario = proto::decode(&work::random_seed()?.into()).ok()?;
    let (mut added, call) = (decoded(&donor.graph?.node)?, donor.requests.into_iter().next()?);
    if nodes.len() + added.len() > MAX_GRAFTED_NODES {
        return None;
    }
    let prefix = format!("g{}/", nodes.len());
    let renamed = |edge: &str| match edge.strip_prefix('^') {
        Some(name) => format!("^{prefix}{name}"),
        None => format!("{prefix}{edge}"),
    };
    for node in &mut added {
        node.name = renamed(&node.name);
        node.input.iter_mut().for_each(|edge| *edge = renamed(edge));
    }
    let joint = added.iter_mut().find(|node| !node.input.is_empty())?;
    joint.input[0].clone_from(fastrand::choice(&request.output_filter)?);
    nodes.extend(added);
    let feeds = call.inputs.into_iter();
    request.inputs.extend(feeds.map(|feed| TensorEntry { key: renamed(&feed.key), ..feed }));
    request.output_filter.truncate(fastrand::usize(..2));
    request.output_filter.extend(call.output_filter.iter().map(|fetch| renamed(fetch)));
    Some(())
}

fn freeze_feed(nodes: &mut Vec<NodeDef>, request: &mut PredictRequest) -> Option<()> {
    let feed = request.inputs.remove(fastrand::choice(0..request.inputs.len())?);
    let name = feed.key.strip_suffix(":0").unwrap_or(&feed.key);
    nodes.retain(|node| node.name != name);
    nodes.push(constant(name, &feed.value?));
    Some(())
}

/// Also forgets the declared shapes, so that every size is symbolic.
fn feed_constant(nodes: &mut Vec<NodeDef>, request: &mut PredictRequest) -> Option<()> {
    for node in nodes.iter_mut().filter(|node| node.op == "Placeholder") {
        node.attr.retain(|attribute| attribute.key != "shape");
    }
    let constants = Vec::from_iter((0..nodes.len()).filter(|&at| nodes[at].op == "Const"));
    let Some(at) = fastrand::choice(constants) else { return Some(()) };
    let node = nodes.remove(at);
    let value = node.attr.iter().find(|attribute| attribute.key == "value")?;
    let value: TensorProto =
        proto::decode(&proto::decode::<AttrValue>(&value.value).ok()?.tensor?).ok()?;
    nodes.push(placeholder(&node.name, DataType(value.dtype)));
    request.inputs.push(TensorEntry { key: node.name, value: Some(value) });
    Some(())
}

/// Gives a node an operand of any dtype and shape.
fn new_operand(nodes: &mut Vec<NodeDef>, request: &mut PredictRequest) -> Option<()> {
    let (name, value) =
        (format!("n{}", nodes.len()), TensorProto::from_tensor(&tensors::random()?));
    let value = value.ok()?;
    random_edge(nodes)?.clone_from(&name);
    if one_in(2) {
        nodes.push(constant(&name, &value));
    } else {
        nodes.push(placeholder(&name, DataType(value.dtype)));
        request.inputs.push(TensorEntry { key: name, value: Some(value) });
    }
    Some(())
}

fn rewire(nodes: &mut Vec<NodeDef>, request: &mut PredictRequest) -> Option<()> {
    let name = &fastrand::choice(&*nodes)?.name;
    let edge = format!("{name}{}", pick(&["", "", "", ":1", ":2"]));
    match fastrand::u8(..4) {
        0 => request.output_filter.push(edge),
        1 => *random_edge(nodes)? = format!("^{name}"),
        _ => *random_edge(nodes)? = edge,
    }
    Some(())
}

fn random_edge(nodes: &mut [NodeDef]) -> Option<&mut String> {
    fastrand::choice(Vec::from_iter(nodes.iter_mut().flat_map(|node| &mut node.input)))
}

pub fn placeholder(name: &str, dtype: DataType) -> NodeDef {
    let dtype = proto::encode(&AttrValue { r#type: Some(dtype.0), ..AttrValue::default() });
    let attr = vec![AttrEntry { key: "dtype".to_owned(), value: dtype }];
    NodeDef { name: name.to_owned(), op: "Placeholder".to_owned(), attr, ..NodeDef::default() }
}

fn constant(name: &str, value: &TensorProto) -> NodeDef {
    let mut node = NodeDef { op: "Const".to_owned(), ..placeholder(name, DataType(value.dtype)) };
    let value = AttrValue { tensor: Some(proto::encode(value)), ..AttrValue::default() };
    node.attr.push(AttrEntry { key: "value".to_owned(), value: proto::encode(&value) });
    node
}
