//! The nodes built so far: which block each lives in, sharing of equal ones, and constant folding.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tench_tensor::{MAX_RANK, Result, Tensor, bail, ensure};

use super::{Builder, Expr};
use crate::{Dim, Node, Op, Type, Value, evaluate_node};

/// The most elements that are folded, or followed one by one as dims.
pub(super) const SMALL: usize = 256;

/// The most elements in any value, zero sizes left out. It keeps strides in bytes from overflowing.
const MAX_ELEMENTS: i64 = 1 << 56;

/// How much of a node's value can be found while building.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Known {
    Nothing,
    /// It follows from inputs and sizes alone.
    Pinnable,
    /// It is also small integers or bools all the way, so it may be expressible as dims.
    Symbolic,
}

pub(super) struct Entry {
    pub node: Rc<Node>,
    /// How many blocks, besides the root, enclose it.
    pub depth: usize,
    pub known: Known,
}

/// An open block other than the root.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub first_node: usize,
    /// The first `State` node, in a loop's condition or body.
    pub first_state: Option<usize>,
}

#[derive(Default)]
pub(super) struct Table {
    pub entries: Vec<Entry>,
    pub scopes: Vec<Scope>,
    /// The latest node with each hash. It may be stale, so a hit is compared in full.
    by_hash: FxHashMap<u64, Value>,
    /// Nodes as they were before a substitution.
    replaced: Vec<(usize, Rc<Node>)>,
}

#[derive(Clone)]
pub(super) struct TableMark {
    entries: usize,
    scopes: usize,
    replaced: usize,
}

impl Table {
    pub fn with_capacity(nodes: usize) -> Table {
        let by_hash = FxHashMap::with_capacity_and_hasher(nodes, FxBuildHasher);
        Table { entries: Vec::with_capacity(nodes), by_hash, ..Table::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn mark(&self) -> TableMark {
        TableMark { entries: self.len(), scopes: self.scopes.len(), replaced: self.replaced.len() }
    }

    pub fn rollback(&mut self, mark: &TableMark) {
        for (index, node) in self.replaced.drain(mark.replaced..).rev() {
            self.entries[index].node = node;
        }
        self.entries.truncate(mark.entries);
        self.scopes.truncate(mark.scopes);
    }

    pub fn push(&mut self, node: Rc<Node>, depth: usize, known: Known) -> Value {
        self.entries.push(Entry { node, depth, known });
        Value(self.len() as u32 - 1)
    }

    /// Applies `update` to the dims of the nodes from `first` on that have an `outdated` one.
    pub fn update_dims(
        &mut self,
        first: usize,
        outdated: &dyn Fn(&Dim) -> bool,
        update: &mut dyn FnMut(&mut Dim),
    ) {
        for (index, Entry { node, .. }) in self.entries.iter_mut().enumerate().skip(first) {
            if node.dims().any(outdated) {
                self.replaced.push((index, node.clone()));
                Rc::make_mut(node).for_each_dim(update);
                self.by_hash.insert(hash(node), Value(index as u32));
            }
        }
    }

    /// Whether the open block may read `value`.
    pub fn is_visible(&self, value: Value) -> bool {
        let Some(entry) = self.entries.get(value.index()) else { return false };
        entry.depth == 0
            || self.scopes.get(entry.depth - 1).is_some_and(|scope| match entry.node.op {
                Op::State => scope.first_state.is_some_and(|first| value.index() >= first),
                _ => value.index() >= scope.first_node,
            })
    }

    pub fn branch_depth(&self) -> usize {
        self.scopes.iter().rposition(|scope| scope.first_state.is_none()).map_or(0, |i| i + 1)
    }

    /// The outermost block for `node`. Only pure work leaves a loop, and none leaves a branch.
    fn depth_for(&self, node: &Node) -> usize {
        match node.op {
            Op::Input(_) | Op::Weight(_) | Op::Const(_) | Op::Dims(_) => 0,
            _ if node.op.is_effect() || node.op.is_control_flow() => self.scopes.len(),
            _ => {
                let operands = node.args.iter().map(|arg| self.entries[arg.index()].depth);
                operands.fold(self.branch_depth(), usize::max)
            }
        }
    }

    fn intern(&mut self, node: Rc<Node>, is_small: bool) -> Value {
        if !node.op.is_control_flow() {
            let hash = hash(&node);
            if let Some(&found) = self.by_hash.get(&hash)
                && self.is_visible(found)
                && key(&self.entries[found.index()].node) == key(&node)
            {
                return found;
            }
            self.by_hash.insert(hash, Value(self.len() as u32));
        }
        let own = match node.op {
            Op::Weight(_) | Op::While { .. } | Op::Case { .. } => Known::Nothing,
            _ if is_small && super::symbolic::holds_dims(node.ty.dtype) => Known::Symbolic,
            _ => Known::Pinnable,
        };
        let known = node.args.iter().map(|arg| self.entries[arg.index()].known).fold(own, Ord::min);
        let depth = self.depth_for(&node);
        self.push(node, depth, known)
    }

    /// Whether `value` is a small constant, perhaps one that is kept unexpanded.
    fn is_literal(&self, value: Value) -> bool {
        let node = &self.entries[value.index()].node;
        let unexpanded = |value: &Value| {
            matches!(self.entries[value.index()].node.op, Op::Const(_) | Op::Iota { .. })
        };
        let constant = match node.op {
            Op::Broadcast { .. } => unexpanded(&node.args[0]),
            _ => unexpanded(&value),
        };
        constant && is_small_and_static(node)
    }

    fn literal(&self, value: Value) -> Result<Tensor> {
        let node = &self.entries[value.index()].node;
        let args: Vec<_> = node.args.iter().map(|&arg| self.literal(arg)).collect::<Result<_>>()?;
        evaluate_node(node, &args, &[])
    }

    fn fold(&self, node: &Node) -> Option<Tensor> {
        let foldable = match node.op {
            Op::Input(_) | Op::Weight(_) | Op::Const(_) | Op::Result(_) => false,
            _ if node.op.is_effect() || node.op.is_control_flow() => false,
            Op::Broadcast { .. } | Op::Iota { .. } if node.ty.static_count()? > 1 => false,
            _ => node.args.iter().all(|&arg| self.is_literal(arg)) && is_small_and_static(node),
        };
        if !foldable {
            return None;
        }
        let args: Result<Vec<_>> = node.args.iter().map(|&arg| self.literal(arg)).collect();
        evaluate_node(node, &args.ok()?, &[]).ok()
    }
}

fn is_small_and_static(node: &Node) -> bool {
    node.ty.static_count().is_some_and(|count| count <= SMALL)
        && node.dims().all(|dim| dim.as_const().is_some())
}

fn key(node: &Node) -> (&Op, &[Value], &Type) {
    (&node.op, &node.args, &node.ty)
}

fn hash(node: &Node) -> u64 {
    FxBuildHasher.hash_one(key(node))
}

impl Builder {
    /// Adds a node whose type the caller has worked out, or finds or folds it. Loops and cases have
    /// their own methods.
    pub fn emit(&self, op: Op, args: &[Expr], ty: Type) -> Expr<'_> {
        let args = args.iter().map(|arg| arg.value).collect();
        self.emit_node(Node { op, args, ty, origin: self.origin.borrow().clone() })
    }

    /// Like [`Builder::emit`], but keeps the node's own origin.
    pub fn emit_node(&self, mut node: Node) -> Expr<'_> {
        if !self.rewriting {
            node.for_each_dim(&mut |dim| self.untangle(dim));
            node.for_each_dim(&mut |dim| self.facts.borrow().resolve_in_place(dim));
        }
        let count = match self.admit(&node) {
            Ok(count) => count,
            Err(error) => return self.stand_in(error, node.ty.dtype, node.ty.rank()),
        };
        let folded = self.table.borrow().fold(&node);
        match folded {
            Some(tensor) => self.constant(tensor),
            None => self.expr(self.table.borrow_mut().intern(Rc::new(node), count <= SMALL)),
        }
    }

    /// Checks the limits, and gives the example's number of elements.
    fn admit(&self, node: &Node) -> Result<usize> {
        let (ty, facts) = (&node.ty, self.facts.borrow());
        ensure!(ty.dtype.is_plain(), "expected numbers or bools, got {}", ty.dtype);
        ensure!(ty.rank() <= MAX_RANK, "rank {} is over the limit of {MAX_RANK}", ty.rank());
        let sizes = ty.dims.iter().map(|dim| facts.example(dim));
        let extent = sizes.clone().fold(1i64, |count, size| count.saturating_mul(size.max(1)));
        if extent > MAX_ELEMENTS {
            bail!(ResourceExhausted, "shape {:?} is too large", sizes.collect::<Vec<_>>());
        }
        if !node.args.iter().all(|&arg| self.table.borrow().is_visible(arg)) {
            bail!(Internal, "an operand of {:?} belongs to a block that has ended", node.op);
        }
        Ok(if sizes.clone().any(|size| size == 0) { 0 } else { extent as usize })
    }
}
