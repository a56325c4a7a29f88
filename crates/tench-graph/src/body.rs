//! The form in which a graph or function runs.

use crate::{Node, NodeId, Output};

/// Nodes that all have to run, in an order in which they can, with every call inlined.
///
/// Running them in this order keeps the order of effects, so control inputs matter only to the dead
/// flags of a TF1 conditional, and are kept only if there is a `Switch`. Without one, `NoOp` nodes
/// are gone too, and so is each `Identity` that does not read a TF1 reference variable.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The first `arg_count` nodes are the arguments or feeds, with the op [`Node::ARG`].
    pub nodes: Vec<Node>,
    pub arg_count: usize,
    pub results: Vec<Output>,
}

impl Body {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn args(&self) -> &[Node] {
        &self.nodes[..self.arg_count]
    }
}
