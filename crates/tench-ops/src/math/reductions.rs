//! Reductions over axes, and running reductions along one.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("All", |cx| reduction(cx, |x, axes| x.reduce(BinaryOp::And, axes))),
    Op::lowered("Any", |cx| reduction(cx, |x, axes| x.reduce(BinaryOp::Or, axes))),
    Op::lowered("Max", |cx| reduction(cx, |x, axes| x.reduce(BinaryOp::Max, axes))),
    Op::lowered("Min", |cx| reduction(cx, |x, axes| x.reduce(BinaryOp::Min, axes))),
    Op::lowered("Prod", |cx| reduction(cx, |x, axes| x.reduce(BinaryOp::Mul, axes))),
    Op::lowered("Sum", |cx| reduction(cx, Expr::sum)),
    Op::lowered("Mean", |cx| reduction(cx, Expr::mean)),
    Op::lowered("EuclideanNorm", |cx| reduction(cx, euclidean_norm)),
    Op::lowered("L2Loss", |cx| wide_unary(cx, |x| x.square().flatten().sum(&[0]) * 0.5)),
    Op::lowered("Cumsum", |cx| running(cx, 0.0, |x, axis| x.scan(BinaryOp::Add, axis))),
    Op::lowered("Cumprod", |cx| running(cx, 1.0, |x, axis| x.scan(BinaryOp::Mul, axis))),
    Op::lowered("CumulativeLogsumexp", |cx| running(cx, f64::NEG_INFINITY, running_log_sum_exp)),
];

fn reduction<'a>(cx: &Lowering<'a>, f: fn(Expr<'a>, &[usize]) -> Expr<'a>) -> Lowered<Outputs> {
    let [x, axes] = cx.inputs()?;
    let axes = distinct_axes(&cx.ints_of(axes)?, x.rank())?;
    let mut reduced = f(x.widened(), &axes).convert(x.dtype());
    if cx.attr_or("keep_dims", false)? {
        let mut dims = x.dims();
        axes.iter().for_each(|&axis| dims[axis] = Dim::ONE);
        reduced = reduced.reshape(&dims);
    }
    cx.outputs([reduced])
}

fn euclidean_norm<'a>(x: Expr<'a>, axes: &[usize]) -> Expr<'a> {
    let squares = (x * x.conj()).sum(axes);
    if x.dtype().is_integer() { squares.convert(DType::F64) } else { squares }.sqrt()
}

/// `scan` is the inclusive form, and `start` is what comes before the first element.
fn running<'a>(
    cx: &Lowering<'a>,
    start: f64,
    scan: fn(Expr<'a>, usize) -> Expr<'a>,
) -> Lowered<Outputs> {
    let [x, axis] = cx.inputs()?;

    let axis = cx.axis_of(axis, x.rank())?;
    let reversed: &[usize] = if cx.attr_or("reverse", false)? { &[axis] } else { &[] };
    let mut totals = scan(x.widened().reverse(reversed), axis);
    if cx.attr_or("exclusive", false)? {
        totals = totals.shifted(axis, 1, totals.like(start));
    }
    cx.outputs([totals.reverse(reversed).convert(x.dtype())])
}

/// Doubles the reach at each step. One shared maximum would lose the early, small terms.
fn running_log_sum_exp(x: Expr, axis: usize) -> Expr {
    doublings(x.builder(), &x.dim(axis)).into_iter().fold(x, |x, distance| {
        let earlier = x.shifted(axis, distance, x.like(f64::NEG_INFINITY));
        let (low, high) = (x.min(earlier), x.max(earlier));
        high.finite_mask().select(high + (low - high).exp().log1p(), high)
    })
}
