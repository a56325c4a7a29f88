//! A model's main graph.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tench_formats::proto::GraphDef;
use tench_tensor::{DType, Result, bail, ensure};

use crate::{
    Attr, Body, DataType, Encoding, Library, Node, NodeId, Output, PartialShape, TensorInfo,
    spelling,
};

/// Up to this producer version, an unknown shape was written as a scalar's.
const LAST_VERSION_WITHOUT_UNKNOWN_SHAPES: i32 = 21;

/// Nodes in the file's order. They may form cycles, which is an error only in a part that is used.
pub struct Graph {
    nodes: Vec<Node>,
    by_name: FxHashMap<String, NodeId>,
    library: Arc<Library>,
    /// The version of the graph's writer.
    pub(crate) producer: i32,
}

impl Graph {
    /// Parses a `GraphDef` in text form.
    pub fn from_text(text: &str) -> Result<Graph> {
        Graph::from_proto(tench_formats::text::parse(text.as_bytes())?)
    }

    pub fn from_proto(proto: GraphDef) -> Result<Graph> {
        let producer = proto.versions.unwrap_or_default().producer;
        let library = Arc::new(Library::new(proto.library.unwrap_or_default().function)?);
        let mut graph =
            Graph { nodes: Vec::new(), by_name: FxHashMap::default(), library, producer };
        graph.nodes.reserve(proto.node.len());
        graph.by_name.reserve(proto.node.len());
        let mut edges = Vec::with_capacity(proto.node.len());
        for (at, bytes) in proto.node.iter().enumerate() {
            let (mut node, inputs) = Node::decode(bytes)?;
            node.update_legacy_shape(producer);
            let is_new = graph.by_name.insert(node.name.clone(), NodeId::new(at)).is_none();
            ensure!(is_new, "two nodes are named '{}'", node.name);
            graph.nodes.push(node);
            edges.push(inputs);
        }
        for (at, edges) in edges.iter().enumerate() {
            graph.nodes[at].inputs.reserve_exact(edges.len());
            for edge in edges {
                let control = edge.strip_prefix('^');
                let (name, index) = split_tensor_name(control.unwrap_or(edge));
                let Some(&source) = graph.by_name.get(name) else {
                    bail!(
                        InvalidArgument,
                        "{}: its input '{edge}' does not exist",
                        graph.nodes[at]
                    );
                };
                match control {
                    Some(_) => graph.nodes[at].control_inputs.push(source),
                    None => graph.nodes[at].inputs.push(Output { node: source, index }),
                }
            }
        }
        Ok(graph)
    }

    pub(crate) fn name_anonymous_tables(&mut self) {
        self.nodes.iter_mut().for_each(Node::name_anonymous_table);
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    pub(crate) fn node_named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// Finds `node` or `node:index`. The error suggests near matches.
    pub fn find_tensor(&self, name: &str) -> Result<Output> {
        let (name, index) = split_tensor_name(name);
        if let Some(node) = self.node_named(name) {
            return Ok(Output { node, index });
        }
        let near = spelling::near_matches(name, self.nodes.iter().map(|node| node.name.as_str()));
        bail!(NotFound, "the graph has no node '{name}'{}", spelling::hint(&near))
    }

    /// What the node's attributes declare of a tensor. The dtype is `DataType(0)` unless the op is
    /// one that is made to be fed.
    pub fn tensor_info(&self, tensor: Output) -> TensorInfo {
        let node = self.node(tensor.node);
        let dtype_attr = match node.op.as_str() {
            "Identity" => "T",
            "Const" | "PlaceholderWithDefault" | "VariableV2" | "Variable" => "dtype",
            _ if node.is_placeholder() => "dtype",
            _ => "",
        };
        let has_shape = node.op.starts_with("Placeholder");
        TensorInfo {
            dtype: node.attr::<DataType>(dtype_attr).unwrap_or_default(),
            shape: if has_shape { declared_shape(node) } else { PartialShape::UNKNOWN },
            encoding: Encoding::Dense(format!("{}:{}", node.name, tensor.index)),
            default: None,
        }
    }

    /// The nodes that compute `fetches` and run `targets` when `feeds` are given. The feeds are the
    /// body's arguments and the fetches its results. A needed placeholder that is not fed remains.
    pub fn prune(&self, feeds: &[&str], fetches: &[&str], targets: &[&str]) -> Result<Body> {
        let tensors = |names: &[&str]| -> Result<Vec<Output>> {
            names.iter().map(|name| self.existing_tensor(name)).collect()
        };
        let (fed, results) = (tensors(feeds)?, tensors(fetches)?);
        let mut seen = FxHashSet::default();
        for (name, feed) in feeds.iter().zip(&fed) {
            ensure!(seen.insert(feed), "tensor '{name}' is fed twice");
        }
        let target = |name: &&str| Ok(self.find_tensor(name.trim_start_matches('^'))?.node);
        let targets: Vec<NodeId> = targets.iter().map(target).collect::<Result<_>>()?;
        self.library.prune(&self.nodes, &fed, &results, &targets)
    }

    fn existing_tensor(&self, name: &str) -> Result<Output> {
        let tensor = self.find_tensor(name)?;
        let node = self.node(tensor.node);
        // An op that TensorFlow does not define may have any number of outputs.
        if node.definition().is_some() {
            let count = node.output_count().map_err(|error| error.context(node))?;
            let exists = (tensor.index as usize) < count;
            ensure!(exists, "there is no tensor '{name}': {node} has {count} outputs");
        }
        Ok(tensor)
    }

    /// The placeholders that the suggested outputs need.
    pub fn suggested_inputs(&self) -> Vec<String> {
        let is_needed = self.reached_from(self.final_nodes());
        let needed = self.nodes.iter().zip(is_needed).filter_map(|(node, is)| is.then_some(node));
        needed.filter(|node| node.is_placeholder()).map(|node| format!("{}:0", node.name)).collect()
    }

    /// The first output of each node that computes a value which nothing uses, and all of a call's.
    pub fn suggested_outputs(&self) -> Vec<String> {
        let mut names = Vec::new();
        for node in self.final_nodes().into_iter().map(|id| self.node(id)) {
            let gives_results = ["IdentityN", "PartitionedCall", "StatefulPartitionedCall"];
            let count =
                node.output_count().ok().filter(|_| gives_results.contains(&node.plain_op()));
            names.extend((0..count.unwrap_or(1)).map(|index| format!("{}:{index}", node.name)));
        }
        names
    }

    fn final_nodes(&self) -> Vec<NodeId> {
        let mut is_used = vec![false; self.nodes.len()];
        self.nodes.iter().flat_map(Node::dependencies).for_each(|id| is_used[id.index()] = true);
        let mut is_fed = vec![false; self.nodes.len()];
        self.mark_downstream_of_placeholders(&mut is_fed);
        let is_value = |node: &Node| {
            let is_handle = node.attr("T") == Ok(DType::Resource) || node.returns_reference();
            let is_plumbing = matches!(node.plain_op(), "Exit" | "Switch" | "NextIteration");
            let has_output = node.output_count().is_ok_and(|count| count > 0);
            has_output
                && !is_handle
                && !is_plumbing
                && !node.is_variable()
                && !node.is_placeholder()
        };
        let unused = (0..self.nodes.len()).filter(|&at| !is_used[at] && is_value(&self.nodes[at]));
        let (fed, constant): (Vec<_>, _) =
            unused.map(NodeId::new).partition(|id| is_fed[id.index()]);
        if fed.is_empty() { constant } else { fed }
    }

    fn mark_downstream_of_placeholders(&self, is_marked: &mut [bool]) {
        let mut users = vec![Vec::new(); self.nodes.len()];
        let mut pending = Vec::new();
        for (at, node) in self.nodes.iter().enumerate() {
            node.inputs.iter().for_each(|input| users[input.node.index()].push(at));
            pending.extend(node.op.starts_with("Placeholder").then_some(at));
        }
        while let Some(at) = pending.pop() {
            is_marked[at] = true;
            pending.append(&mut users[at]);
        }
    }

    /// Whether each node is one of `roots` or something that they depend on.
    pub(crate) fn reached_from(&self, mut roots: Vec<NodeId>) -> Vec<bool> {
        let mut is_reached = vec![false; self.nodes.len()];
        while let Some(id) = roots.pop() {
            if !std::mem::replace(&mut is_reached[id.index()], true) {
                roots.extend(self.node(id).dependencies());
            }
        }
        is_reached
    }
}

impl Node {
    /// Makes an anonymous table a named one. Outside the functions of a saved object it stands for
    /// a table that is made once, on loading, and not on each call.
    pub fn name_anonymous_table(&mut self) {
        if let Some(kind) = self.op.strip_prefix("Anonymous").filter(|op| op.contains("HashTable"))
        {
            self.op = format!("{kind}V2");
        }
    }

    /// Where a scalar's shape stands for an unknown one in a graph of this version, says so.
    pub fn update_legacy_shape(&mut self, producer: i32) {
        let is_legacy = producer <= LAST_VERSION_WITHOUT_UNKNOWN_SHAPES;
        let has_legacy_shape = self.op == "Variable" || is_legacy && self.op == "Placeholder";
        if has_legacy_shape && declared_shape(self).rank() == Some(0) {
            self.attrs = self.attrs.with("shape", Attr::Shape(PartialShape::UNKNOWN));
        }
    }
}

pub(crate) fn declared_shape(node: &Node) -> PartialShape {
    node.attr("shape").unwrap_or_default()
}

/// Splits `node:index`. Without an index it is 0.
pub fn split_tensor_name(name: &str) -> (&str, u32) {
    let indexed = name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
    indexed.unwrap_or((name, 0))
}
