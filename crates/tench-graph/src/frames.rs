//! Turning TF1 loop frames into `While` nodes.
//!
//! Each variable of such a loop is a ring, and the values that the loop only reads have just an
//! `Enter`:
//!
//! ```text
//! Enter -> Merge -> Switch(LoopCond) -false-> Exit
//!            ^         | true
//!            +-- NextIteration <- body
//! ```

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tench_tensor::{Result, bail, ensure, error};

use crate::function::{Cut, Function};
use crate::library::check_depth;
use crate::{Attr, Attrs, FunctionRef, Library, Node, NodeId, Output, inline};

/// The frame of the nodes outside every loop.
const OUTSIDE: usize = 0;

#[derive(Default)]
struct Frame {
    name: String,
    parent: usize,
    depth: usize,
    /// From its `Enter` nodes to its `Exit` nodes, without those of inner frames.
    members: Vec<NodeId>,
}

/// Replaces every frame, and says how deep they nested. The `Switch` and `Merge` nodes of
/// conditionals stay as they are.
pub fn to_loops(mut function: Function, library: &Library) -> Result<(Function, usize)> {
    if !function.nodes.iter().any(is_loop_op) {
        return Ok((function, 0));
    }
    let mut frames = find_frames(&function)?;
    let depth = frames.iter().map(|frame| frame.depth).max().unwrap_or(0);
    // A frame comes after its parent, so this goes from the inside out.
    while frames.len() > 1
        && let Some(frame) = frames.pop()
    {
        let replacements = replace(&mut function.nodes, &frame, library)
            .map_err(|error| error.context(format_args!("loop '{}'", frame.name)))?;
        frames[frame.parent].members.extend(replacements);
    }
    let Function { nodes, results, targets, .. } = &function;
    let effects = library.effects(nodes, frames[OUTSIDE].members.iter().copied());
    let cut = Cut { feeds: &function.args(), results, targets, effects: &effects };
    Ok((cut.extract(nodes)?, depth))
}

fn is_loop_op(node: &Node) -> bool {
    matches!(node.plain_op(), "Enter" | "Exit" | "NextIteration")
}

fn find_frames(function: &Function) -> Result<Vec<Frame>> {
    let nodes = &function.nodes;
    let mut frames = vec![Frame::default()];
    let mut by_name = FxHashMap::default();
    // The frame that each node's outputs belong to.
    let mut output_frames: Vec<usize> = Vec::with_capacity(nodes.len());
    for (at, node) in nodes.iter().enumerate() {
        let mut known = node.dependencies().filter_map(|id| output_frames.get(id.index()).copied());
        let mut frame = known.next().unwrap_or(OUTSIDE);
        ensure!(known.all(|other| other == frame), "{node} has inputs from different loop frames");
        let op = node.plain_op();
        if let "Enter" | "Exit" | "NextIteration" | "LoopCond" = op {
            ensure!(node.inputs.len() == 1, "{node} takes 1 input, got {}", node.inputs.len());
            ensure!(op == "Enter" || frame != OUTSIDE, "{node} is not inside a loop");
        }
        for input in node.inputs.iter().filter(|input| input.index > 0) {
            let (source, index) = (&nodes[input.node.index()], input.index);
            ensure!(!is_loop_op(source), "{source} has no output {index}");
        }
        if op == "Enter" {
            let name: &str = node.attr("frame_name").map_err(|error| error.context(node))?;
            let (parent, depth) = (frame, frames[frame].depth + 1);
            check_depth(depth)?;
            frame = *by_name.entry((parent, name)).or_insert_with(|| {
                frames.push(Frame { name: name.to_owned(), parent, depth, members: Vec::new() });
                frames.len() - 1
            });
        }
        frames[frame].members.push(NodeId::new(at));
        output_frames.push(if op == "Exit" { frames[frame].parent } else { frame });
    }

    for (at, node) in nodes.iter().enumerate() {
        let mut back_edges = node.dependencies().filter(|id| id.index() > at);
        let is_closed = back_edges.all(|id| output_frames[id.index()] == output_frames[at]);
        ensure!(is_closed, "{node} has inputs from different loop frames");
    }
    for id in function.results.iter().map(|result| &result.node).chain(&function.targets) {
        let (node, frame) = (&nodes[id.index()], output_frames[id.index()]);
        let name = &frames[frame].name;
        ensure!(frame == OUTSIDE, "{node} is inside loop '{name}', so it cannot be fetched");
    }
    Ok(frames)
}

/// The parts of one loop.
struct Loop {
    /// The `Enter` of each variable, then of each value that is only read.
    enters: Vec<NodeId>,
    /// The `Merge` and `NextIteration` of each variable.
    rings: Vec<(NodeId, NodeId)>,
    condition: NodeId,
    /// The variable that each `Switch` passes on.
    switches: FxHashMap<NodeId, usize>,
    /// Each `Exit`, and its variable.
    exits: Vec<(NodeId, usize)>,
}

impl Loop {
    fn recognise(nodes: &[Node], members: &[NodeId]) -> Result<Loop> {
        let node = |id: NodeId| &nodes[id.index()];
        let with_op = |op| members.iter().copied().filter(move |&id| node(id).plain_op() == op);
        let unusual = |id| error!(Unimplemented, "{} is not as `tf.while_loop` makes it", node(id));

        let conditions: Vec<NodeId> = with_op("LoopCond").collect();
        let &[condition] = &conditions[..] else {
            bail!(InvalidArgument, "expected one LoopCond node, got {}", conditions.len());
        };
        let (mut enters, mut rings, mut variables) = (vec![], vec![], FxHashMap::default());
        for merge in with_op("Merge") {
            let input = |op| node(merge).inputs.iter().find(|i| node(i.node).plain_op() == op);
            let Some(next) = input("NextIteration") else { continue };
            let enter = input("Enter").filter(|_| node(merge).inputs.len() == 2);
            variables.insert(merge.output(0), enters.len());
            enters.push(enter.ok_or_else(|| unusual(merge))?.node);
            rings.push((merge, next.node));
        }
        let closing: FxHashSet<NodeId> = rings.iter().map(|&(_, next)| next).collect();
        if let Some(stray) = with_op("NextIteration").find(|next| !closing.contains(next)) {
            return Err(unusual(stray));
        }
        let carried: FxHashSet<NodeId> = enters.iter().copied().collect();
        if carried.len() < enters.len() {
            bail!(Unimplemented, "two of its variables share one Enter node");
        }
        enters.extend(with_op("Enter").filter(|enter| !carried.contains(enter)));

        let mut switches = FxHashMap::default();
        for switch in with_op("Switch") {
            if let &[value, predicate] = &node(switch).inputs[..]
                && predicate.node == condition
            {
                switches.insert(switch, *variables.get(&value).ok_or_else(|| unusual(switch))?);
            }
        }
        let exit = |exit: NodeId| {
            let Output { node: switch, index } = node(exit).inputs[0];
            let is_usual = index == 0 && node(exit).control_inputs.is_empty();
            let variable = switches.get(&switch).filter(|_| is_usual);
            variable.map(|&variable| (exit, variable)).ok_or_else(|| unusual(exit))
        };
        let exits = with_op("Exit").map(exit).collect::<Result<_>>()?;

        for &id in members.iter().filter(|&&id| node(id).plain_op() != "Exit") {
            let leaves = |input: &Output| input.index != 1 && switches.contains_key(&input.node);
            if node(id).inputs.iter().any(leaves) {
                return Err(unusual(id));
            }
        }
        Ok(Loop { enters, rings, condition, switches, exits })
    }

    /// Opens the rings, so that one trip is a plain graph from the `Enter` nodes on.
    fn open(&self, nodes: &mut [Node], members: &[NodeId]) {
        for id in members {
            for input in &mut nodes[id.index()].inputs {
                if self.switches.contains_key(&input.node) {
                    input.index = 0;
                }
            }
        }
        for (&(merge, _), enter) in self.rings.iter().zip(&self.enters) {
            make_identity(&mut nodes[merge.index()], enter.output(0));
        }
        let nexts = self.rings.iter().map(|(_, next)| next);
        for id in nexts.chain(self.switches.keys()).chain([&self.condition]) {
            let input = nodes[id.index()].inputs[0];
            make_identity(&mut nodes[id.index()], input);
        }
    }
}

fn make_identity(node: &mut Node, input: Output) {
    node.op = if node.op.starts_with("Ref") { "RefIdentity" } else { "Identity" }.to_owned();
    node.inputs = vec![input];
    node.attrs = Attrs::default();
}

/// Appends the `While` node of a frame with no frames left in it, and makes each `Exit` read from
/// that. Returns the nodes that thereby join the parent frame.
fn replace(nodes: &mut Vec<Node>, frame: &Frame, library: &Library) -> Result<Vec<NodeId>> {
    let parts = Loop::recognise(nodes, &frame.members)?;
    parts.open(nodes, &frame.members);

    let feeds: Vec<Output> = parts.enters.iter().map(|enter| enter.output(0)).collect();
    let results = [parts.condition.output(0)];
    let cond = Cut { feeds: &feeds, results: &results, ..Cut::default() }.extract(nodes)?;
    let cond_effects: FxHashSet<&str> =
        cond.nodes.iter().filter(|node| node.has_effect()).map(|node| &*node.name).collect();

    let nexts = parts.rings.iter().map(|(_, next)| next.output(0));
    let results: Vec<Output> = nexts.chain(feeds[parts.rings.len()..].iter().copied()).collect();
    let exits: FxHashSet<NodeId> = parts.exits.iter().map(|&(exit, _)| exit).collect();
    let is_in_body =
        |id: &NodeId| !exits.contains(id) && !cond_effects.contains(&*nodes[id.index()].name);
    let effects = library.effects(nodes, frame.members.iter().copied().filter(is_in_body));
    let body = Cut { feeds: &feeds, results: &results, targets: &[], effects: &effects };
    let body = body.extract(nodes)?;
    // A node of the condition that the body uses too would run twice.
    let is_repeated = |node: &&Node| cond_effects.contains(&*node.name);
    if let Some(node) = body.nodes[body.arg_count..].iter().find(is_repeated) {
        bail!(Unimplemented, "the body uses {node} of the condition, which has an effect");
    }

    let attr = |role: &'static str, function: &Function| {
        let body = Some(Arc::new(inline::flatten(function, library)?));
        let name = format!("{}/{role}", frame.name);
        Ok((role, Attr::Function(FunctionRef { name, attrs: Attrs::default(), body })))
    };
    let enters = || parts.enters.iter().map(|enter| &nodes[enter.index()]);
    let node = Node {
        name: frame.name.trim_end_matches("while_context").trim_end_matches('/').to_owned(),
        op: "While".to_owned(),
        inputs: enters().map(|enter| enter.inputs[0]).collect(),
        control_inputs: enters().flat_map(|enter| &enter.control_inputs).copied().collect(),
        attrs: [attr("cond", &cond), attr("body", &body)].into_iter().collect::<Result<_>>()?,
        call: None,
    };
    let id = NodeId::new(nodes.len());
    nodes.push(node);
    for &(exit, variable) in &parts.exits {
        make_identity(&mut nodes[exit.index()], id.output(variable));
    }
    Ok(parts.exits.iter().map(|&(exit, _)| exit).chain([id]).collect())
}
