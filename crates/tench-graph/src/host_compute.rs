//! Joins the two halves of outside compilation, in graphs where TensorFlow has split them already.
//!
//! There, an `XlaHostCompute` sends its inputs to the `_XlaRecvAtHost` with its key, and waits for
//! the `_XlaSendFromHost`. Here both hand-overs become plain edges, so nothing can wait for ever.

use std::collections::BTreeMap;

use tench_tensor::{Result, bail};

use crate::call::OUTSIDE;
use crate::function::Cut;
use crate::{Attr, Attrs, Body, Bytes, Node, NodeId, Output};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Receive,
    Send,
}

/// An end on the host, its key, and its device unless any will do.
type Address<'a> = (End, &'a str, Option<i64>);

fn is_compute(node: &Node) -> bool {
    matches!(node.op.as_str(), "XlaHostCompute" | "_XlaHostComputeMlir")
}

fn end_of(node: &Node) -> Option<End> {
    match node.op.strip_prefix("_Xla")? {
        "RecvAtHost" | "RecvAtHostV2" => Some(End::Receive),
        "SendFromHost" | "SendFromHostV2" => Some(End::Send),
        _ => None,
    }
}

pub(crate) fn is_host_end(node: &Node) -> bool {
    end_of(node).is_some()
}

/// The host's ends among some nodes.
struct Ends<'a>(BTreeMap<Address<'a>, usize>);

impl<'a> Ends<'a> {
    fn new(nodes: &'a [Node]) -> Result<Ends<'a>> {
        let mut ends = BTreeMap::new();
        for (at, node) in nodes.iter().enumerate() {
            let Some(end) = end_of(node) else { continue };
            let in_node = |error: tench_tensor::Error| error.context(node);
            let key: &str = node.attr("key").map_err(in_node)?;
            let device = node.attr_or("device_ordinal", -1i64).map_err(in_node)?;
            if let Some(other) = ends.insert((end, key, (device >= 0).then_some(device)), at) {
                bail!(Internal, "{} and {node} have the same key '{key}'", nodes[other]);
            }
        }
        Ok(Ends(ends))
    }

    fn find(&self, compute: &Node, end: End) -> Result<Option<usize>> {
        let own = if end == End::Receive { "send_key" } else { "recv_key" };
        let (keys, device) = ([own, "key"], compute.attr_or("tpu_core", 0i64)?);
        for key in keys.map(|name| compute.attr_or(name, "")) {
            let key = key?;
            let found = [Some(device), None].map(|device| self.0.get(&(end, key, device)).copied());
            if let Some(at) = found.into_iter().flatten().next() {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}

/// The nodes of the main graph that `body` needs though no edge says so: the sends that answer it,
/// and whatever has an effect on what it hands to the host.
pub(crate) fn host_parts(graph: &[Node], body: &Body) -> Result<Vec<NodeId>> {
    let (ends, mut parts, mut pending) = (Ends::new(graph)?, Vec::new(), Vec::new());
    for compute in body.nodes.iter().filter(|node| is_compute(node)) {
        let find = |end| ends.find(compute, end).map_err(|error| error.context(compute));
        parts.extend(find(End::Send)?.map(NodeId::new));
        pending.extend(find(End::Receive)?);
    }
    let mut users = vec![Vec::new(); graph.len()];
    for (at, node) in graph.iter().enumerate() {
        node.inputs.iter().for_each(|input| users[input.node.index()].push(at));
    }
    while let Some(at) = pending.pop() {
        parts.extend(graph[at].has_effect().then(|| NodeId::new(at)));
        pending.append(&mut users[at]);
    }
    Ok(parts)
}

pub(crate) fn join(body: Body) -> Result<Body> {
    if !body.nodes.iter().any(|node| is_compute(node) || is_host_end(node)) {
        return Ok(body);
    }
    let Body { mut nodes, arg_count, results } = body;
    let pairs = pair_up(&nodes)?;
    let mut places = Vec::from_iter(0..nodes.len());
    let mut fates = Vec::from_iter(nodes.iter().map(|node| match end_of(node) {
        Some(_) => Fate::Unused,
        None => Fate::Other,
    }));
    for &(compute, [receive, send]) in &pairs {
        for end in receive.into_iter().chain(send) {
            if fates[end] == Fate::Host {
                bail!(Unimplemented, "{} serves more than one XlaHostCompute", nodes[end]);
            }
            (fates[end], places[end]) = (Fate::Host, compute);
        }
    }
    // What runs on the host takes the place of its `XlaHostCompute` in the order of effects.
    let mut is_read = vec![false; nodes.len()];
    for (at, node) in nodes.iter().enumerate() {
        node.inputs.iter().for_each(|input| is_read[input.node.index()] = true);
        let sources = || values(node).iter().map(|input| input.node.index());
        let fate = sources().map(|source| fates[source]).fold(fates[at], Fate::max);
        if fate == Fate::Host && !is_host_end(node) {
            places[at] = sources().map(|source| places[source]).max().unwrap_or(at);
        }
        fates[at] = fate;
    }
    let needed = results.iter().map(|result| result.node.index());
    let mut needed = needed.chain(pairs.iter().filter_map(|&(_, [_, send])| send));
    if let Some(at) = needed.find(|&at| fates[at] == Fate::Unused) {
        bail!(Internal, "{} waits for a value that no XlaHostCompute sends", nodes[at]);
    }

    let mut is_kept =
        Vec::from_iter(nodes.iter().zip(&is_read).zip(&fates).map(|((node, &is_read), &fate)| {
            fate != Fate::Unused && (!is_read || node.has_effect())
        }));
    for node in nodes.iter().filter(|node| is_host_end(node)) {
        // These only say which program and device the end belongs to.
        let addressing = &node.inputs[values(node).len()..];
        addressing.iter().for_each(|input| is_kept[input.node.index()] = false);
    }
    for (compute, [receive, send]) in pairs {
        let answers = send.map_or(Vec::new(), |send| values(&nodes[send]).to_vec());
        let questions = become_identity(&mut nodes[compute], answers);
        receive.map(|receive| become_identity(&mut nodes[receive], questions));
        send.map(|send| become_identity(&mut nodes[send], Vec::new()));
    }
    for (at, node) in nodes.iter_mut().enumerate() {
        node.control_inputs.retain(|id| fates[id.index()] != Fate::Unused);
        if fates[at] == Fate::Host && node.attrs.get(OUTSIDE).is_none() {
            node.attrs = node.attrs.with(OUTSIDE, Attr::String(Bytes::from_static(b"host")));
        }
    }
    reorder(Body { nodes, arg_count, results }, &places, &is_kept)
}

/// Of two that a node inherits, the greater counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Other,
    Host,
    /// It hangs on an end that no `XlaHostCompute` has.
    Unused,
}

/// The inputs, without the key and the device that an end may take last.
fn values(node: &Node) -> &[Output] {
    match end_of(node) {
        None => &node.inputs,
        Some(End::Receive) => &[],
        Some(End::Send) => {
            let addressing = if node.op.ends_with("V2") { 2 } else { 1 };
            &node.inputs[..node.inputs.len().saturating_sub(addressing)]
        }
    }
}

/// Each `XlaHostCompute`, with its receive and its send. An end that carries nothing may be missing.
fn pair_up(nodes: &[Node]) -> Result<Vec<(usize, [Option<usize>; 2])>> {
    let (ends, mut pairs) = (Ends::new(nodes)?, Vec::new());
    for (at, compute) in nodes.iter().enumerate().filter(|(_, node)| is_compute(node)) {
        let pair = find_ends(nodes, &ends, compute).map_err(|error| error.context(compute))?;
        pairs.push((at, pair));
    }
    Ok(pairs)
}

fn find_ends(nodes: &[Node], ends: &Ends, compute: &Node) -> Result<[Option<usize>; 2]> {
    let (receive, send) = (ends.find(compute, End::Receive)?, ends.find(compute, End::Send)?);
    let (sent, awaited) = (compute.inputs.len(), compute.output_count()?);
    if send.is_none() && (awaited > 0 || receive.is_none() && sent > 0) {
        let key = compute.attr_or("key", "")?;
        bail!(Unimplemented, "the host part of '{key}' is missing, or in another loop or branch");
    }
    let received = receive.map(|at| nodes[at].output_count()).transpose()?;
    if let Some((at, count)) = receive.zip(received).filter(|&(_, count)| count != sent) {
        bail!(Internal, "it sends {sent} values, but {} receives {count}", nodes[at]);
    }
    let is_stray =
        |input: &&Output| Some(input.node.index()) == receive && input.index as usize >= sent;
    if let Some(stray) = nodes.iter().flat_map(|node| &node.inputs).find(is_stray) {
        bail!(Internal, "it sends {sent} values, but the host reads value {}", stray.index);
    }
    if let Some(send) = send.map(|at| &nodes[at]).filter(|send| values(send).len() != awaited) {
        bail!(Internal, "it waits for {awaited} values, but {send} sends {}", values(send).len());
    }
    Ok([receive, send])
}

/// Gives the node's old inputs.
fn become_identity(node: &mut Node, inputs: Vec<Output>) -> Vec<Output> {
    node.op = "IdentityN".into();
    node.attrs = Attrs::default();
    std::mem::replace(&mut node.inputs, inputs)
}

/// Sorts the nodes by their places, as far as their edges allow, and drops what is not needed.
fn reorder(body: Body, places: &[usize], is_kept: &[bool]) -> Result<Body> {
    let Body { nodes, arg_count, mut results } = body;
    let mut order = Vec::from_iter(nodes.into_iter().enumerate());
    order.sort_by_key(|&(at, _)| (at >= arg_count, places[at]));
    let mut moved = vec![NodeId::new(0); order.len()];
    order.iter().enumerate().for_each(|(new, &(old, _))| moved[old] = NodeId::new(new));
    let kept = Vec::from_iter((0..order.len()).filter(|&at| is_kept[at]).map(|at| moved[at]));
    let mut nodes = Vec::from_iter(order.into_iter().map(|(_, node)| node));
    for node in &mut nodes {
        let data = node.inputs.iter_mut().map(|input| &mut input.node);
        data.chain(&mut node.control_inputs).for_each(|id| *id = moved[id.index()]);
    }
    results.iter_mut().for_each(|result| result.node = moved[result.node.index()]);
    let feeds = Vec::from_iter((0..arg_count).map(|at| NodeId::new(at).output(0)));
    let cut = Cut { feeds: &feeds, results: &results, targets: &[], effects: &kept };
    let function = cut.extract(&nodes)?;
    Ok(Body { nodes: function.nodes, arg_count, results: function.results })
}
