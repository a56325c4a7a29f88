//! Cutting out the nodes that some tensors need, and putting them in order.

use rustc_hash::{FxHashMap, FxHashSet};
use tench_tensor::{Result, bail};

use crate::{Node, NodeId, Output};

/// A part of a graph with its own numbering. Each node comes after those that it depends on, apart
/// from the back edges of TF1 loops.
pub struct Function {
    /// The first `arg_count` are the arguments.
    pub nodes: Vec<Node>,
    pub arg_count: usize,
    pub results: Vec<Output>,
    /// Nodes that have to run though no result needs them.
    pub targets: Vec<NodeId>,
}

/// The edges of a part of a graph.
#[derive(Default)]
pub struct Cut<'a> {
    /// Tensors that are given, so that what computes them is not needed.
    pub feeds: &'a [Output],
    pub results: &'a [Output],
    pub targets: &'a [NodeId],
    /// Further nodes to keep. Unlike targets, they may lie in a TF1 loop or untaken branch.
    pub effects: &'a [NodeId],
}

impl Cut<'_> {
    /// Takes time in proportion to the part that it keeps, not to all of `nodes`.
    pub fn extract(&self, nodes: &[Node]) -> Result<Function> {
        let fed = self.feeds.iter().enumerate().map(|(at, &feed)| (feed, NodeId::new(at)));
        let view = View { nodes, args: fed.collect() };
        let results = self.results.iter().filter_map(|&result| view.producer(result));
        let others = self.targets.iter().chain(self.effects).copied();
        let order = view.order(view.needed(results.chain(others.filter(|&id| view.runs(id)))))?;

        let arg_count = self.feeds.len();
        let positions: FxHashMap<NodeId, NodeId> =
            order.iter().enumerate().map(|(at, &id)| (id, NodeId::new(arg_count + at))).collect();
        let output = |output: &Output| match view.args.get(output) {
            Some(arg) => arg.output(0),
            None => Output { node: positions[&output.node], index: output.index },
        };
        let control =
            |&id: &NodeId| if view.runs(id) { positions[&id] } else { view.args[&id.output(0)] };
        let arg = |feed: &Output| {
            let name = &nodes[feed.node.index()].name;
            let name =
                if feed.index == 0 { name.clone() } else { format!("{name}:{}", feed.index) };
            Node::new(name, Node::ARG, Vec::new())
        };
        let copy = |id: &NodeId| {
            let node = &nodes[id.index()];
            Node {
                name: node.name.clone(),
                op: node.op.clone(),
                inputs: node.inputs.iter().map(output).collect(),
                control_inputs: node.control_inputs.iter().map(control).collect(),
                attrs: node.attrs.clone(),
                call: node.call.clone(),
            }
        };
        Ok(Function {
            nodes: self.feeds.iter().map(arg).chain(order.iter().map(copy)).collect(),
            arg_count,
            results: self.results.iter().map(output).collect(),
            targets: self.targets.iter().map(control).collect(),
        })
    }
}

impl Function {
    pub fn args(&self) -> Vec<Output> {
        (0..self.arg_count).map(|at| NodeId::new(at).output(0)).collect()
    }
}

/// A graph in which some tensors are fed.
struct View<'a> {
    nodes: &'a [Node],
    args: FxHashMap<Output, NodeId>,
}

impl View<'_> {
    fn producer(&self, output: Output) -> Option<NodeId> {
        (!self.args.contains_key(&output)).then_some(output.node)
    }

    /// A control edge runs its node even if that is fed, unless being fed is all the node is for.
    fn runs(&self, id: NodeId) -> bool {
        let node = &self.nodes[id.index()];
        let is_entrance = node.is_placeholder() || matches!(node.plain_op(), Node::ARG | "Enter");
        !(is_entrance && self.args.contains_key(&id.output(0)))
    }

    fn dependencies(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let node = &self.nodes[id.index()];
        let data = node.inputs.iter().filter_map(|&input| self.producer(input));
        data.chain(node.control_inputs.iter().copied().filter(|&id| self.runs(id)))
    }

    /// The roots and all that they depend on, in the file's order.
    fn needed(&self, roots: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
        let mut seen = FxHashSet::default();
        let mut needed: Vec<NodeId> = roots.filter(|&id| seen.insert(id)).collect();
        let mut next = 0;
        while let Some(&id) = needed.get(next) {
            needed.extend(self.dependencies(id).filter(|&id| seen.insert(id)));
            next += 1;
        }
        // No edge leads from a lifted value to its readers, so it goes first.
        needed.sort_by_cached_key(|id| (self.nodes[id.index()].lifted_as().is_none(), *id));
        needed
    }

    /// Keeps the given order, but moves a node forward when an earlier one depends on it.
    fn order(&self, needed: Vec<NodeId>) -> Result<Vec<NodeId>> {
        let op = |id: NodeId| self.nodes[id.index()].plain_op();
        let mut is_placed: FxHashMap<NodeId, bool> = FxHashMap::default();
        is_placed.reserve(needed.len());
        let mut order = Vec::with_capacity(needed.len());
        let mut path = Vec::new();
        for root in needed {
            if !*is_placed.entry(root).or_insert(false) {
                path.push((root, self.dependencies(root)));
            }
            while let Some((id, remaining)) = path.last_mut() {
                let id = *id;
                match remaining.next() {
                    Some(next) if op(id) == "Merge" && op(next) == "NextIteration" => {}
                    Some(next) => match is_placed.get(&next) {
                        Some(true) => {}
                        Some(false) => {
                            let node = &self.nodes[next.index()];
                            bail!(InvalidArgument, "the graph has a cycle through {node}");
                        }
                        None => {
                            is_placed.insert(next, false);
                            path.push((next, self.dependencies(next)));
                        }
                    },
                    None => {
                        is_placed.insert(id, true);
                        order.push(id);
                        path.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}
