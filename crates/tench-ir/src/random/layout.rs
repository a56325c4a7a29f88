//! Random index maps, and ops that assemble tensors.

use super::generator::{Generator, Sample, Step};
use crate::{BinaryOp, Dim};

pub(super) const STEPS: &[Step] = &[
    broadcast,
    reshape,
    transpose,
    slice,
    slice,
    dynamic_window,
    concat,
    pad,
    gather,
    scatter,
    columns,
];

fn broadcast<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() < 5)?;
    let expanded = x.expr.expand(g.rng.usize(..=x.expr.rank()));
    let stretch = |size: Dim| if size.is(1) && !g.one_in(4) { g.size() } else { size };
    Some(x.moved(
        expanded.broadcast_to(&expanded.dims().into_iter().map(stretch).collect::<Vec<_>>()),
    ))
}

fn reshape<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.any()?;
    let (mut dims, axis) = (x.expr.dims(), g.axis(x)?);
    match g.rng.u8(..5) {
        0 => dims.insert(axis, Dim::ONE),
        1 => g.rng.shuffle(&mut dims),
        2 => {
            let factor = Dim::from(g.one_of(&[2, 3, 4, 7]));
            dims[axis] = dims[axis].exact_div(&factor)?;
            dims.insert(axis + g.rng.usize(..2), factor);
        }
        _ => {
            let merged = dims.remove(axis);
            *dims.get_mut(axis)? = dims.get(axis)? * merged;
        }
    }
    Some(x.moved(x.expr.reshape(&dims)))
}

fn transpose<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() > 1)?;
    let mut order: Vec<usize> = (0..x.expr.rank()).collect();
    g.rng.shuffle(&mut order);
    Some(x.moved(x.expr.transpose(&order)))
}

fn slice<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() > 0)?;
    let mut expr = x.expr;
    for axis in g.axes(expr.rank()) {
        let size = expr.dim(axis);
        let skipped = size.min(g.one_of(&[0, 0, 1, 3]));
        let span = (&size - &skipped).min(g.one_of(&[1, 2, i32::MAX, i32::MAX]));
        let step: i64 = g.one_of(&[1, 1, 1, 2, 3, -1, -2]);
        let start = if step > 0 { skipped } else { size - skipped - 1 };
        expr = expr.stride_axis(axis, start, span.ceil_div(step.abs()), step);
    }
    Some(x.moved(expr))
}

fn dynamic_window<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() > 0)?;
    let axes = g.axes(x.expr.rank());
    let starts = axes.iter().map(|_| g.indices(&[])).collect::<Option<Vec<_>>>()?;
    let sizes: Vec<_> = axes.iter().map(|&a| x.expr.dim(a).min(g.one_of(&[1, 1, 2, 5]))).collect();
    let window = x.expr.dynamic_slice(&axes, &starts, &sizes);
    if g.rng.bool() {
        return Some(x.moved(window));
    }
    // An update that reads its own target tests writing in place.
    let update = match g.one_in(3) {
        true => x.moved(window.reverse(&axes)),
        false => g.typed(window.dtype(), &window.dims())?,
    };
    Some(x.mixed(update, x.expr.dynamic_update(update.expr, &axes, &starts)))
}

fn concat<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let mut all = g.any()?;
    let (axis, mut dims, mut parts) = (g.axis(all)?, all.expr.dims(), vec![all.expr]);
    for _ in 0..g.rng.usize(1..4) {
        if g.rng.bool() {
            dims[axis] = g.size();
        }
        let part = g.typed(all.expr.dtype(), &dims)?;
        parts.insert(g.rng.usize(..=parts.len()), part.expr);
        all = all.mixed(part, all.expr);
    }
    Some(all.moved(g.builder.concat(&parts, axis)))
}

fn pad<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() > 0)?;
    let (filler, mut dims) = (g.typed(x.expr.dtype(), &[])?, x.expr.dims());
    let (mut before, mut steps) = (vec![Dim::ZERO; dims.len()], vec![1; dims.len()]);
    for axis in g.axes(dims.len()) {
        before[axis] = if g.one_in(5) { g.size() } else { g.rng.usize(..3).into() };
        steps[axis] = g.one_of(&[1, 1, 1, 2, 3]);
        dims[axis] = &before[axis] + &dims[axis] * steps[axis] + g.rng.usize(..3);
    }
    Some(x.mixed(filler, x.expr.spread(filler.expr, &before, &steps, &dims)))
}

fn gather<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() < 5)?;
    let (axis, rank) = (g.axis(x)?, g.rng.usize(..3));
    let batch_axes = if g.one_in(3) { g.rng.usize(..=axis) } else { 0 };
    let dims = [&x.expr.dims()[..batch_axes], &g.shape(rank)].concat();
    Some(x.moved(x.expr.gather(g.indices(&dims)?, axis, batch_axes)))
}

fn scatter<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.rank() > 0)?;
    let (dtype, mut dims) = (x.expr.dtype(), x.expr.dims());
    let combine = g.one_of(&[None, Some(BinaryOp::Add), Some(BinaryOp::Max), Some(BinaryOp::Min)]);
    let combine = combine.filter(|op| op.result(dtype).is_some());
    dims[0] = g.size();
    let (indices, updates) = (g.indices(&dims[..1])?, g.typed(dtype, &dims)?);
    let result = x.mixed(updates, x.expr.scatter(indices, updates.expr, combine));
    let terms = g.largest(&dims[0]) + 1.0;
    let is_rounded = combine == Some(BinaryOp::Add) && x.is_float();
    Some(if is_rounded {
        result.mapped(result.expr, result.bound * terms * 4.0, terms)
    } else {
        result
    })
}

/// The same op on each column, and the columns stacked again along another axis.
fn columns<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.any()?;
    let (axis, target) = (g.axis(x)?, g.axis(x)?);
    let count = x.expr.dim(axis).as_usize().filter(|count| (1..20).contains(count))?;
    let other = g.typed(x.expr.dtype(), &[])?;
    let column = |index| {
        let column = x.expr.slice_axis(axis, index, 1).squeeze(&[axis]);
        if x.is_exact() { column.ne(1).select(column, other.expr) } else { column }
    };
    Some(x.mixed(other, g.builder.stack(&(0..count).map(column).collect::<Vec<_>>(), target)))
}
