//! Brings reshapes, transposes, slices, broadcasts and their kin into a canonical form.

use tench_ir::{Dim, Expr, Node, Op};

use super::patterns::Stretched;
use super::{require, rules};
use crate::rewriter::Rewriter;

rules![
    empty_result,
    reshape_of_reshape,
    reshape_of_broadcast,
    broadcast_of_view,
    transpose_of_unit_axes,
    transpose_of_view,
    transpose_of_concat,
    slice_of_view,
    slice_of_concat,
    known_dynamic_slice,
    whole_update,
    gather_of_one,
    gather_before_broadcast,
    flat_concat,
    pad_of_nothing,
];

fn non_unit(dims: &[Dim]) -> impl Iterator<Item = &Dim> {
    dims.iter().filter(|size| !size.is(1))
}

/// A value with no elements needs no operands.
fn empty_result<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(!node.args.is_empty() && node.ty.dims.iter().any(|size| size.is(0)))?;
    Some(root.full_like(0))
}

/// `reshape(reshape(x))` is one reshape, or none if it ends in the shape of `x`.
fn reshape_of_reshape<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Reshape))?;
    let x = root.arg(0);
    let source = if x.node().op == Op::Reshape { x.arg(0) } else { x };
    require(source != x || x.node().ty == node.ty)?;
    Some(source.reshape(&node.ty.dims))
}

/// `reshape(broadcast(x))` is a broadcast of `x` when each axis of `x` survives whole.
fn reshape_of_broadcast<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Reshape))?;
    let (x, from, to) = (Stretched::of_broadcast(root.arg(0))?, root.arg(0).dims(), &node.ty.dims);
    let lands_on = |&axis: &usize| {
        let (before, after) = (Dim::product(&from[..axis]), Dim::product(&from[axis + 1..]));
        (0..to.len()).find(|&target| {
            to[target] == from[axis]
                && Dim::product(&to[..target]) == before
                && Dim::product(&to[target + 1..]) == after
        })
    };
    let axes: Vec<usize> = x.axes.iter().map(lands_on).collect::<Option<_>>()?;
    require(axes.is_sorted_by(|a, b| a < b))?;
    Some(x.core().broadcast(to, &axes))
}

/// A broadcast that repeats nothing is a reshape. Otherwise it reads past another broadcast, and
/// past a reshape that only adds or drops axes of size 1.
fn broadcast_of_view<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Broadcast { axes } = &node.op else { return None };
    let (x, dims) = (root.arg(0), &node.ty.dims);
    let inner = x.node();
    if non_unit(&inner.ty.dims).count() == non_unit(dims).count() {
        return Some(x.reshape(dims));
    }
    match &inner.op {
        Op::Broadcast { axes: first } => Some(
            x.arg(0).broadcast(dims, &first.iter().map(|&axis| axes[axis]).collect::<Vec<_>>()),
        ),
        Op::Reshape => {
            let (source, varying) = (x.arg(0), Stretched::of(root));
            require(source.dims() == varying.dims)?;
            Some(source.broadcast(dims, &varying.axes))
        }
        Op::Const(tensor) if tensor.shape().contains(&1) => {
            let varying = Stretched::of(root);
            Some(varying.core().broadcast(dims, &varying.axes))
        }
        _ => None,
    }
}

/// A transpose that moves only axes of size 1 is a reshape.
fn transpose_of_unit_axes<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Transpose { order } = &node.op else { return None };
    let moved = order.iter().zip(&node.ty.dims).filter(|(_, size)| !size.is(1));
    require(moved.map(|(axis, _)| axis).is_sorted())?;
    Some(root.arg(0).reshape(&node.ty.dims))
}

/// Two transposes are one, and `transpose(broadcast(x))` is `broadcast(transpose(x))`.
fn transpose_of_view<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Transpose { order } = &node.op else { return None };
    let x = root.arg(0);
    if let Op::Transpose { order: first } = &x.node().op {
        return Some(
            x.arg(0).transpose(&order.iter().map(|&axis| first[axis]).collect::<Vec<_>>()),
        );
    }
    let x = Stretched::of_broadcast(x)?;
    let source_axis = |(target, axis)| Some((target, x.axes.iter().position(|own| own == axis)?));
    let (axes, order): (Vec<_>, Vec<_>) = order.iter().enumerate().filter_map(source_axis).unzip();
    Some(x.core().transpose(&order).broadcast(&node.ty.dims, &axes))
}

/// A concatenation copies its parts anyway, so it can write whole rows in their transposed order.
fn transpose_of_concat<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Transpose { order } = &node.op else { return None };
    let Op::Concat { axis } = root.arg(0).node().op else { return None };
    require(f.has_one_user(root.arg(0)) && order.last() == Some(&(order.len() - 1)))?;
    let parts: Vec<_> = root.arg(0).args().iter().map(|part| part.transpose(order)).collect();
    let joined = root.builder().concat(&parts, order.iter().position(|&from| from == axis)?);
    Some(joined.reshape(&node.ty.dims))
}

/// A slice of everything is its operand, two slices are one, and `slice(broadcast(x))` is
/// `broadcast(slice(x))`.
fn slice_of_view<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Slice { starts, steps } = &node.op else { return None };
    let (x, sizes) = (root.arg(0), &node.ty.dims);
    let inner = x.node();
    if inner.ty == node.ty && steps.iter().zip(sizes).all(|(&step, size)| step == 1 || size.is(1)) {
        return Some(x);
    }
    if let Op::Slice { starts: origins, steps: strides } = &inner.op {
        let axes = 0..sizes.len();
        let starts: Vec<_> = axes.clone().map(|a| &origins[a] + &starts[a] * strides[a]).collect();
        let step = |a: usize| i32::try_from(steps[a].checked_mul(strides[a])?).ok().map(i64::from);
        return Some(x.arg(0).slice(&starts, sizes, &axes.map(step).collect::<Option<Vec<_>>>()?));
    }
    let x = Stretched::of_broadcast(x)?;
    let pick = |all: &[Dim]| x.axes.iter().map(|&axis| all[axis].clone()).collect::<Vec<_>>();
    let steps: Vec<i64> = x.axes.iter().map(|&axis| steps[axis]).collect();
    let (starts, kept) = (pick(starts), pick(sizes));
    // An empty slice may lie anywhere, but the smaller one need not be empty with it.
    require(
        (0..steps.len()).all(|a| lies_within(root, &starts[a], &kept[a], steps[a], &x.dims[a])),
    )?;
    Some(x.core().slice(&starts, &kept, &steps).broadcast(sizes, &x.axes))
}

/// Whether `count` elements from `start` in steps of `step` provably lie in `0..size`.
fn lies_within(root: Expr, start: &Dim, count: &Dim, step: i64, size: &Dim) -> bool {
    let (b, last) = (root.builder(), start + (count - 1) * step);
    let (low, high) = if step > 0 { (start, &last) } else { (&last, start) };
    b.proves_at_most(0, low) && b.proves_at_most(high + 1, size)
}

/// `slice(concat(.., x, ..))` is a slice of `x` when it reads no other part.
fn slice_of_concat<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Slice { starts, steps } = &node.op else { return None };
    let Op::Concat { axis } = root.arg(0).node().op else { return None };
    let (mut starts, sizes) = (starts.clone(), &node.ty.dims);
    for &part in &root.arg(0).node().args {
        let part = root.builder().expr(part);
        if lies_within(root, &starts[axis], &sizes[axis], steps[axis], &part.dim(axis)) {
            return Some(part.slice(&starts, sizes, steps));
        }
        starts[axis] = &starts[axis] - part.dim(axis);
        require(root.builder().example(&starts[axis]) >= 0)?;
    }
    None
}

/// A dynamic slice is a plain one when its starts are known, or do not matter.
fn known_dynamic_slice<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::DynamicSlice { axes } = &node.op else { return None };
    let (x, sizes) = (root.arg(0), &node.ty.dims);
    let varying = Stretched::of(x).axes;
    let mut starts = vec![Dim::ZERO; sizes.len()];
    for (position, &axis) in axes.iter().enumerate() {
        let room = x.dim(axis) - &sizes[axis];
        if !room.is(0) && varying.contains(&axis) {
            starts[axis] = root.arg(1 + position).known_dims()?[0].max(0).min(room);
        }
    }
    Some(x.slice(&starts, sizes, &vec![1; sizes.len()]))
}

/// An update of everything is the update.
fn whole_update<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::DynamicUpdate { .. }) && root.arg(1).node().ty == node.ty)?;
    Some(root.arg(1))
}

/// Gathering one element of an axis that is never empty is a dynamic slice, which copies nothing.
fn gather_of_one<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Gather { axis, batch_axes: 0 } = node.op else { return None };
    let (x, index) = (root.arg(0), root.arg(1));
    require(index.element_count().is(1) && root.builder().proves_at_most(1, x.dim(axis)))?;
    Some(x.dynamic_slice(&[axis], &[index.reshape(&[])], &[Dim::ONE]).reshape(&node.ty.dims))
}

/// Indices that a broadcast repeats are looked up once.
fn gather_before_broadcast<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Gather { axis, batch_axes: 0 } = node.op else { return None };
    let (indices, end) = (Stretched::of_broadcast(root.arg(1))?, axis + root.arg(1).rank());
    let picks = indices.axes.iter().map(|pick| axis + pick);
    let axes: Vec<usize> = (0..axis).chain(picks).chain(end..node.ty.rank()).collect();
    Some(root.arg(0).gather(indices.core(), axis, 0).broadcast(&node.ty.dims, &axes))
}

/// A concatenation drops its empty parts, and takes in the parts of a short one that only it reads.
fn flat_concat<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    // Without a limit, flattening a chain of appends would take quadratic time.
    const MAX_INNER_PARTS: usize = 64;
    let Op::Concat { axis } = node.op else { return None };
    let pieces = |part: Expr<'b>| match part.node() {
        _ if part.dim(axis).is(0) => Vec::new(),
        inner
            if inner.op == node.op
                && inner.args.len() <= MAX_INNER_PARTS
                && f.has_one_user(part) =>
        {
            part.args()
        }
        _ => vec![part],
    };
    let parts: Vec<_> = root.args().into_iter().flat_map(pieces).collect();
    require(parts.len() == 1 || !parts.is_empty() && parts != root.args())?;
    Some(root.builder().concat(&parts, axis).reshape(&node.ty.dims))
}

/// Padding that adds nothing is its operand, and padding around nothing is its filler.
fn pad_of_nothing<'b>(_: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Pad { .. }))?;
    let x = root.arg(0);
    if x.node().ty == node.ty {
        return Some(x);
    }
    require(x.element_count().is(0))?;
    Some(root.full_like(root.arg(1)))
}
