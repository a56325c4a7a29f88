//! The handle through which lowerings and rewrites read and extend a program.

use std::fmt;
use std::rc::Rc;

use tench_tensor::{Code, DType, Result, ensure, error};

use super::Builder;
use crate::{Dim, Node, Op, Type, Value};

/// A value, with its builder. Operators and methods add nodes.
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    pub(super) builder: &'b Builder,
    pub(super) value: Value,
}

impl<'b> Expr<'b> {
    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn node(self) -> Rc<Node> {
        self.builder.table.borrow().entries[self.value.index()].node.clone()
    }

    /// The node's operand of this number.
    pub fn arg(self, index: usize) -> Expr<'b> {
        self.builder.expr(self.node().args[index])
    }

    pub fn args(self) -> Vec<Expr<'b>> {
        self.node().args.iter().map(|&arg| self.builder.expr(arg)).collect()
    }

    /// How many blocks, besides the root, enclose it.
    pub fn depth(self) -> usize {
        self.builder.table.borrow().entries[self.value.index()].depth
    }

    /// Whether the open block may read it.
    pub fn is_visible(self) -> bool {
        self.builder.table.borrow().is_visible(self.value)
    }

    pub fn ty(self) -> Type {
        self.node().ty.clone()
    }

    pub fn dtype(self) -> DType {
        self.node().ty.dtype
    }

    pub fn rank(self) -> usize {
        self.node().ty.rank()
    }

    pub fn dims(self) -> Vec<Dim> {
        self.node().ty.dims.clone()
    }

    /// The size of one axis. An axis that is not there is a sticky error.
    pub fn dim(self, axis: usize) -> Dim {
        self.node().ty.dims.get(axis).cloned().unwrap_or_else(|| {
            let shape = self.example_shape();
            self.builder.fail(error!(InvalidArgument, "shape {shape:?} has no axis {axis}"));
            Dim::ONE
        })
    }

    pub fn element_count(self) -> Dim {
        self.node().ty.element_count()
    }

    /// The shape in the traced call, for messages.
    pub fn example_shape(self) -> Vec<i64> {
        self.builder.examples(&self.node().ty.dims)
    }

    /// Fails the call with this error unless every element is true.
    pub fn check(self, code: Code, message: &str) {
        self.attempt(0, || {
            self.expect_dtype("a checked condition", &[DType::Bool])?;
            let op = Op::Check { code, message: message.into() };
            Ok(self.builder.emit(op, &[self], Type::nothing()))
        });
    }

    /// Fails the call with `INVALID_ARGUMENT` unless every element is in `0..limit`. Gives the
    /// elements as `i32` or `i64`.
    pub fn check_range(self, name: &str, limit: impl Into<Dim>) -> Expr<'b> {
        let op = Op::CheckRange { name: name.into(), limit: limit.into() };
        self.attempt(self.rank(), || {
            let indices = self.to_indices()?;
            self.builder.emit(op, &[indices], Type::nothing());
            Ok(indices)
        })
    }

    /// Gives what `build` makes, or on an error a stand-in of this dtype and `rank`.
    pub(super) fn attempt(self, rank: usize, build: impl FnOnce() -> Result<Self>) -> Self {
        self.builder.attempt(self.dtype(), rank, build)
    }

    /// A node of this dtype whose first operand is `self`.
    pub(super) fn derive(self, op: Op, others: &[Expr], dims: impl Into<Vec<Dim>>) -> Expr<'b> {
        let args: smallvec::SmallVec<[Expr; 3]> = [self].iter().chain(others).copied().collect();
        self.builder.emit(op, &args, Type::new(self.dtype(), dims))
    }

    /// The same value under `dims`, which guards have made equal to its own.
    pub(super) fn retyped(self, dims: &[Dim]) -> Expr<'b> {
        let node = self.node();
        let alike = |(own, dim): (&Dim, &Dim)| own == dim || *own == self.builder.resolve(dim);
        if node.ty.rank() == dims.len() && node.ty.dims.iter().zip(dims).all(alike) {
            return self;
        }
        self.derive(Op::Reshape, &[], dims)
    }

    pub(super) fn to_indices(self) -> Result<Expr<'b>> {
        ensure!(self.dtype().is_integer(), "indices must be integers, got {}", self.dtype());
        Ok(if self.dtype() == DType::I32 { self } else { self.convert(DType::I64) })
    }

    pub(super) fn expect_dtype(self, role: &str, allowed: &[DType]) -> Result<()> {
        let dtype = self.dtype();
        ensure!(allowed.contains(&dtype), "{role} must be {}, got {dtype}", allowed[0]);
        Ok(())
    }

    pub(super) fn expect_same_dtype(self, other: Expr) -> Result<()> {
        let (a, b) = (self.dtype(), other.dtype());
        ensure!(a == b, "operands must have one dtype, got {a} and {b}");
        Ok(())
    }
}

/// Checks that `axes` increase and are below `rank`.
pub(super) fn check_axes(axes: &[usize], rank: usize) -> Result<()> {
    ensure!(axes.iter().all(|&axis| axis < rank), "axes {axes:?} are out of range for rank {rank}");
    ensure!(axes.is_sorted_by(|a, b| a < b), "axes {axes:?} must increase");
    Ok(())
}

/// Expressions are equal when they are the same node.
impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}: {}{:?}", self.value.0, self.dtype().short_name(), self.dims())
    }
}
