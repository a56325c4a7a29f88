//! Programs: nodes in one table, ordered by nested blocks.

use std::sync::Arc;

use smallvec::SmallVec;
use tench_tensor::DType;

use crate::{Dim, Op, Symbols};

/// A node, and the tensor that it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A plain dtype and a shape. Nodes that give no tensor (checks, `While`, `Case`) are `bool[0]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub dtype: DType,
    pub dims: Vec<Dim>,
}

/// Where a node came from, such as a TensorFlow node's name. Errors and dumps show it.
pub type Origin = Arc<str>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub args: SmallVec<[Value; 3]>,
    pub ty: Type,
    pub origin: Option<Origin>,
}

/// Nodes in the order in which they run, and the values that they hand on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub nodes: Vec<Value>,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// Every node of every block. A node comes after its operands and after its blocks' nodes.
    /// Each is listed in exactly one block, but for `State` nodes, which their `While` lists.
    pub nodes: Vec<Node>,
    pub root: Block,
    /// The type of each `Op::Input`, used or not.
    pub inputs: Vec<Type>,
    /// The type of each `Op::Weight`, used or not.
    pub weights: Vec<Type>,
    /// Where each symbol's value comes from, and the guards under which the program is right.
    pub symbols: Symbols,
}

impl std::ops::Index<Value> for Program {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}
