//! Random loops and cases.

use tench_tensor::DType;

use super::generator::{Generator, Sample, Step};
use crate::{Dim, Expr, OpenLoop};

pub(super) const STEPS: &[Step] = &[case, counted_loop, recurrent_layer];

const MAX_DEPTH: usize = 2;

/// A value of the type of `like`, made by a few random steps that leave the pool as it was.
fn inner_value<'b>(
    g: &mut Generator<'b>,
    like: Expr,
    visible: &[Sample<'b>],
) -> Option<Sample<'b>> {
    let outer = g.pool.len();
    g.pool.extend(visible.iter().map(|&sample| (sample, false)));
    let steps = g.rng.usize(..4);
    g.grow(steps);
    let inner =
        g.pool[outer..].iter().rev().map(|(sample, _)| *sample).find(|x| x.expr.ty() == like.ty());
    let value = inner.or_else(|| g.typed(like.dtype(), &like.dims()));
    g.pool.truncate(outer);
    value
}

fn case<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let b = g.builder;
    let x = g.any().filter(|_| b.depth() < MAX_DEPTH)?;
    let dtype = g.one_of(&[DType::I32, DType::Bool]);
    let (mut open, mut all) = (b.begin_case(g.typed(dtype, &[])?.expr), x);
    for _ in 0..g.rng.usize(1..4) {
        b.begin_branch();
        let result = inner_value(g, x.expr, &[x])?;
        b.end_branch(&mut open, &[x.expr, result.expr]);
        all = all.mixed(result, x.expr);
    }
    Some(all.moved(b.end_case(open)[1]))
}

fn state<'b>(g: &Generator<'b>, open: &OpenLoop) -> Vec<Expr<'b>> {
    open.state().iter().map(|&part| g.builder.expr(part)).collect()
}

/// Carries two counters, an invariant, and two values that trade places on each trip.
fn counted_loop<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let b = g.builder;
    let x = g.any().filter(|_| b.depth() < MAX_DEPTH)?;
    let (y, trips) =
        (g.typed(x.expr.dtype(), &x.expr.dims())?, g.typed(DType::I32, &[])?.expr.min(4));
    let zero = b.scalar(DType::I32, 0);
    let mut open = b.begin_loop(&[zero, zero, trips, x.expr, y.expr]);
    let [i, j, limit, first, second] = state(g, &open)[..] else { return None };
    b.begin_body(&mut open, i.lt(limit));
    // Floats are not fed back through random steps, whose errors would compound.
    let fed = if x.is_float() { x } else { x.moved(first) };
    let fresh = inner_value(g, x.expr, &[Sample::exact(j, 4.0), fed])?;
    let next = if x.is_float() { first * 0.5 + fresh.expr } else { fresh.expr };
    let results = b.end_loop(open, &[i + 1, j + 1, limit, second, next]);
    let all = x.mixed(y, x.expr).mixed(fresh, results[g.rng.usize(3..5)]);
    Some(if x.is_float() { all.mapped(all.expr, 4.0 * all.bound, 2.0) } else { all })
}

/// `h = tanh(x[t] @ w + h @ u + bias)`, forwards or backwards, with each `h` written to a buffer.
fn recurrent_layer<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let b = g.builder;
    let is_sequence = |x: &Sample| x.is_float() && !x.has_extremes && x.expr.rank() == 3;
    let (dims, time_axis) = (g.shape(3), g.rng.usize(..2));
    let x = g.pick(is_sequence).or_else(|| g.input(DType::F32, &dims)).filter(is_sequence)?;
    let (dtype, steps, batch) = (x.expr.dtype(), x.expr.dim(time_axis), x.expr.dim(1 - time_axis));
    let (features, units) = (x.expr.dim(2), Dim::from(g.one_of(&[1, 3, 8, 17])));
    (b.depth() < MAX_DEPTH && b.example(&steps) > 0 && g.largest(&steps) <= 40.0).then_some(())?;
    let w = g.parameter(dtype, &[features.clone(), units.clone()])?;
    // These weights make each trip shrink the errors of the last.
    let u = g.parameter(dtype, &[units.clone(), units.clone()])?.expr * (0.25 / g.largest(&units));
    let bias = g.parameter(dtype, std::slice::from_ref(&units))?.expr;

    let mut buffer = vec![batch.clone(), units.clone()];
    let h = b.zeros(dtype, &buffer);
    buffer.insert(time_axis, steps.clone());
    let mut open = b.begin_loop(&[b.scalar(DType::I32, 0), h, b.zeros(dtype, &buffer)]);
    let [trip, h, buffer] = state(g, &open)[..] else { return None };
    b.begin_body(&mut open, trip.lt(&steps));
    let t = if g.rng.bool() { trip } else { trip.like(&steps - 1) - trip };
    let row = x.expr.dynamic_slice(&[time_axis], &[t], &[Dim::ONE]).squeeze(&[time_axis]);
    let (projected, recurrent) = (row.matmul(w.expr), h.matmul(u));
    let h = if g.rng.bool() { projected + recurrent + bias } else { projected + bias + recurrent }
        .tanh();
    let buffer = buffer.dynamic_update(h.expand(time_axis), &[time_axis], &[t]);
    let result = b.end_loop(open, &[trip + 1, h, buffer])[g.rng.usize(1..3)];
    let projection = x.multiplied(w, result, g.largest(&features))?;
    Some(Sample { bound: 1.0, ..projection.mapped(result, 4.0 * projection.bound + 16.0, 2.0) })
}
