//! Programs: nodes in one table, ordered by nested blocks.

use std::sync::Arc;

use smallvec::SmallVec;
use tench_tensor::{DType, Result, Shape, Tensor, error};

use crate::{Dim, Op, Symbols, Window};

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

impl Type {
    pub fn new(dtype: DType, dims: impl Into<Vec<Dim>>) -> Type {
        Type { dtype, dims: dims.into() }
    }

    pub fn of(tensor: &Tensor) -> Type {
        Type { dtype: tensor.dtype(), dims: tensor.shape().iter().map(|&n| n.into()).collect() }
    }

    /// The type of a node that gives no tensor.
    pub fn nothing() -> Type {
        Type::new(DType::Bool, [Dim::ZERO])
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn element_count(&self) -> Dim {
        Dim::product(&self.dims)
    }

    /// The shape, if every size is a constant.
    pub fn static_shape(&self) -> Option<Shape> {
        self.dims.iter().map(Dim::as_usize).collect()
    }

    /// The number of elements, if every size is a constant.
    pub fn static_count(&self) -> Option<usize> {
        self.dims.iter().try_fold(1usize, |count, dim| count.checked_mul(dim.as_usize()?))
    }

    /// The shape in one call. Guards rule out the only error, a negative size.
    pub fn shape(&self, bindings: &[i64]) -> Result<Shape> {
        let size = |dim: &Dim| {
            usize::try_from(dim.eval(bindings))
                .map_err(|_| error!(Internal, "size {dim} is negative for {bindings:?}"))
        };
        self.dims.iter().map(size).collect()
    }

    /// Whether `tensor` has this type in the call with these bindings.
    #[inline]
    pub fn describes(&self, tensor: &Tensor, bindings: &[i64]) -> bool {
        let sizes = tensor.shape().iter().map(|&size| size as i64);
        self.dtype == tensor.dtype() && self.dims.iter().map(|dim| dim.eval(bindings)).eq(sizes)
    }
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

impl Node {
    /// Each dim of the type and of the op.
    pub fn dims(&self) -> impl Iterator<Item = &Dim> {
        let (dims, windows): (&[Dim], &[Window]) = match &self.op {
            Op::Dims(dims) | Op::Slice { starts: dims, .. } | Op::Pad { before: dims, .. } => {
                (dims, &[])
            }
            Op::Pool { windows, .. } | Op::Conv { windows, .. } => (&[], windows),
            Op::CheckRange { limit, .. } => (std::slice::from_ref(limit), &[]),
            _ => (&[], &[]),
        };
        self.ty.dims.iter().chain(dims).chain(windows.iter().map(|window| &window.pad_before))
    }

    /// Calls `visit` on each dim of the op and of the type.
    pub fn for_each_dim(&mut self, visit: &mut dyn FnMut(&mut Dim)) {
        self.ty.dims.iter_mut().for_each(&mut *visit);
        match &mut self.op {
            Op::Dims(dims) | Op::Slice { starts: dims, .. } | Op::Pad { before: dims, .. } => {
                dims.iter_mut().for_each(visit)
            }
            Op::Pool { windows, .. } | Op::Conv { windows, .. } => {
                windows.iter_mut().for_each(|window| visit(&mut window.pad_before))
            }
            Op::CheckRange { limit, .. } => visit(limit),
            _ => {}
        }
    }
}

impl Program {
    /// The blocks of all loops and branches, and then the root.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.nodes.iter().flat_map(|node| node.op.blocks()).chain([&self.root])
    }
}

impl std::ops::Index<Value> for Program {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}
