//! Brings matrix products, convolutions and pooling into their cheapest form.

use tench_ir::{BinaryOp, Dim, Expr, Node, Op, Window};

use super::patterns::{Stretched, as_binary, as_rows, either_order, positions, splat_number};
use super::{require, rules};
use crate::rewriter::Rewriter;

rules![
    shared_right_operand,
    unmerged_batch,
    pad_into_conv,
    pad_into_pool,
    pointwise_conv,
    global_pool
];

/// A batch of products with one right operand is one product of all the rows.
fn shared_right_operand<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Dot) && node.ty.rank() > 2)?;
    let (batch_axes, right) = (node.ty.rank() - 2, Stretched::of(root.arg(1)));
    let axes: Vec<usize> =
        right.axes.iter().map(|axis| axis.checked_sub(batch_axes)).collect::<Option<_>>()?;
    let matrix = right.core().broadcast(&root.arg(1).dims()[batch_axes..], &axes);
    Some(as_rows(root.arg(0)).matmul(matrix).reshape(&node.ty.dims))
}

/// If `matrices` is a transposed value whose leading axes were merged by a reshape, and perhaps had
/// its matrices transposed after that: the same with those axes apart.
fn with_batch_apart(matrices: Expr<'_>) -> Option<Expr<'_>> {
    let rank = matrices.rank();
    let swapped = |rank: usize| Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2]));
    let is_turned =
        matches!(&matrices.node().op, Op::Transpose { order } if *order == swapped(rank));
    let merged = if is_turned { matrices.arg(0) } else { matrices };
    let source = (merged.node().op == Op::Reshape).then(|| merged.arg(0))?;
    require(matches!(source.node().op, Op::Transpose { .. }) && source.rank() > rank)?;
    let (from, to) = (source.dims(), merged.dims());
    let ((outer, matrix), (batch, same)) = (from.split_at(from.len() - 2), to.split_at(rank - 2));
    require(matrix == same && Dim::product(outer) == Dim::product(batch))?;
    Some(if is_turned { source.transpose(&swapped(source.rank())) } else { source })
}

/// A product takes any batch axes, whereas merging transposed ones has to copy.
fn unmerged_batch<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Dot) && node.ty.rank() > 2)?;
    let apart = [0, 1].map(|side| with_batch_apart(root.arg(side)));
    let mut batch = apart[1].or(apart[0])?.dims();
    batch.truncate(batch.len() - 2);
    let [left, right] = [0, 1].map(|side| {
        let dims = [&batch, &root.arg(side).dims()[node.ty.rank() - 2..]].concat();
        apart[side].unwrap_or(root.arg(side)).reshape(&dims)
    });
    Some(left.matmul(right).reshape(&node.ty.dims))
}

/// If `padded` is an input with zeros around its spatial axes: that input, and the windows that
/// read it in the same places.
fn without_zero_padding<'b>(
    padded: Expr<'b>,
    windows: &[Window],
) -> Option<(Expr<'b>, Vec<Window>)> {
    let node = padded.node();
    let Op::Pad { before, steps } = &node.op else { return None };
    let (b, x) = (padded.builder(), padded.arg(0));
    require(splat_number(padded.arg(1))? == 0.0 && steps.iter().all(|&step| step == 1))?;
    require([0, windows.len() + 1].iter().all(|&axis| x.dim(axis) == node.ty.dims[axis]))?;
    require(before.iter().all(|amount| b.proves_at_most(0, amount)))?;
    let shift = |(window, amount): (&Window, &Dim)| Window {
        pad_before: &window.pad_before + amount,
        ..window.clone()
    };
    Some((x, windows.iter().zip(&before[1..]).map(shift).collect()))
}

/// A convolution pads with zeros by itself.
fn pad_into_conv<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Conv { windows, groups } = &node.op else { return None };
    let (x, windows) = without_zero_padding(root.arg(0), windows)?;
    Some(x.conv(root.arg(1), &windows, positions(node), *groups))
}

/// Zeros add nothing to a sum, nor to a maximum that sees an element of a rectified input.
fn pad_into_pool<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Pool { op, windows } = &node.op else { return None };
    let (b, (x, windows)) = (root.builder(), without_zero_padding(root.arg(0), windows)?);
    let is_rectified =
        |operands| either_order(operands, |_, floor| require(splat_number(floor)? >= 0.0));
    let always_sees_input = |(axis, window): (usize, &Window)| {
        let (size, last) = (x.dim(axis + 1), (&positions(node)[axis] - 1) * window.stride);
        window.dilation == 1
            && b.proves_at_most(&window.pad_before + 1, window.size)
            && b.proves_at_most((last - &window.pad_before).max(0) + 1, size)
    };
    if *op != BinaryOp::Add {
        require(*op == BinaryOp::Max && windows.iter().enumerate().all(always_sees_input))?;
        is_rectified(as_binary(x, BinaryOp::Max)?)?;
    }
    Some(x.pool(*op, &windows, positions(node)))
}

/// A convolution that reads each position once, alone, is a matrix product.
fn pointwise_conv<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Conv { windows, groups: 1 } = &node.op else { return None };
    let (x, filter) = (root.arg(0), root.arg(1));
    require(windows.iter().all(|w| w.size == 1 && w.stride == 1 && w.pad_before.is(0)))?;
    require(x.dims()[1..=windows.len()] == *positions(node))?;
    Some(as_rows(x).matmul(as_rows(filter)).reshape(&node.ty.dims))
}

/// Pooling with one window that is the whole input is a reduction.
fn global_pool<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Pool { op, windows } = &node.op else { return None };
    let x = root.arg(0);
    let covers = |(w, size): (&Window, &Dim)| {
        size.is(w.size as i64) && w.dilation == 1 && w.pad_before.is(0)
    };
    require(positions(node).iter().all(|count| count.is(1)))?;
    require(windows.iter().zip(&x.dims()[1..]).all(covers))?;
    Some(x.reduce_keeping(*op, &(1..=windows.len()).collect::<Vec<_>>()))
}
