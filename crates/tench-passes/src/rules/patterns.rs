//! Shapes of IR that several rules look for.

use tench_ir::{BinaryOp, Dim, Expr, Node, Op};
use tench_tensor::{DType, Tensor};

/// The value of every element of a real constant. A 64-bit integer may be rounded.
pub(crate) fn splat_number(expr: Expr) -> Option<f64> {
    let element = expr.as_splat().filter(|element| !element.dtype().is_complex())?;
    let mut wide = Tensor::scalar(0f64);
    tench_scalar::convert(element.dtype(), DType::F64)?(element.bytes(), wide.bytes_mut().ok()?);
    wide.as_slice().ok()?.first().copied()
}

pub(crate) fn as_binary(expr: Expr<'_>, op: BinaryOp) -> Option<[Expr<'_>; 2]> {
    (expr.node().op == Op::Binary(op)).then(|| [expr.arg(0), expr.arg(1)])
}

/// Tries `find` on both orders of a commutative op's operands.
pub(crate) fn either_order<'b, T>(
    [a, b]: [Expr<'b>; 2],
    find: impl Fn(Expr<'b>, Expr<'b>) -> Option<T>,
) -> Option<T> {
    find(a, b).or_else(|| find(b, a))
}

/// A value seen as `source` stretched over a larger shape.
pub(crate) struct Stretched<'b> {
    pub source: Expr<'b>,
    /// The axes along which it varies: where those of `source` that are not of size 1 land.
    pub axes: Vec<usize>,
    /// The sizes of `axes`.
    pub dims: Vec<Dim>,
}

impl<'b> Stretched<'b> {
    /// A value that is not a broadcast is its own source.
    pub fn of(expr: Expr<'b>) -> Stretched<'b> {
        let (source, targets) = match &expr.node().op {
            Op::Broadcast { axes } => (expr.arg(0), axes.clone()),
            _ => (expr, (0..expr.rank()).collect()),
        };
        let (axes, dims) =
            targets.into_iter().zip(source.dims()).filter(|(_, size)| !size.is(1)).unzip();
        Stretched { source, axes, dims }
    }

    pub fn of_broadcast(expr: Expr<'b>) -> Option<Stretched<'b>> {
        matches!(expr.node().op, Op::Broadcast { .. }).then(|| Stretched::of(expr))
    }

    /// The source, with just the axes along which it varies.
    pub fn core(&self) -> Expr<'b> {
        self.source.reshape(&self.dims)
    }
}

/// A value that varies only along the last axis of `expr`, as a vector or a scalar.
pub(crate) fn per_channel(expr: Expr<'_>) -> Option<Stretched<'_>> {
    let (last, stretched) = (expr.rank().checked_sub(1)?, Stretched::of(expr));
    stretched.axes.iter().all(|&axis| axis == last).then_some(stretched)
}

pub(crate) fn without_reshapes(mut expr: Expr<'_>) -> Expr<'_> {
    while expr.node().op == Op::Reshape {
        expr = expr.arg(0);
    }
    expr
}

/// The operand of a reshape that keeps the last axis.
pub(crate) fn regrouped_rows(expr: Expr<'_>) -> Option<Expr<'_>> {
    let node = expr.node();
    let source = (node.op == Op::Reshape).then(|| expr.arg(0))?;
    (source.node().ty.dims.last()? == node.ty.dims.last()?).then_some(source)
}

/// `x` as a matrix whose rows are its last axis.
pub(crate) fn as_rows(x: Expr<'_>) -> Expr<'_> {
    let mut leading = x.dims();
    let last = leading.pop().unwrap_or(Dim::ONE);
    x.reshape(&[Dim::product(&leading), last])
}

/// The number of windows along each spatial axis of a convolution or pooling.
pub(crate) fn positions(node: &Node) -> &[Dim] {
    &node.ty.dims[1..node.ty.rank() - 1]
}
