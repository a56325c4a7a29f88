//! Ops that rank or search elements.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("ArgMax", |cx| arg_extreme(cx, BinaryOp::Max)),
    Op::lowered("ArgMin", |cx| arg_extreme(cx, BinaryOp::Min)),
    Op::lowered("TopK", |cx| top_k(cx, cx.attr::<i64>("k")?.into())),
    Op::lowered("TopKV2", |cx| top_k(cx, cx.strict_dim_of("k", cx.input(1)?)?)),
    Op::lowered("InTopK", |cx| in_top_k(cx, cx.builder().scalar(DType::I64, cx.attr::<i64>("k")?))),
    Op::lowered("InTopKV2", |cx| in_top_k(cx, cx.input(2)?)),
    Op::lowered("NthElement", nth_element),
    Op::lowered("LowerBound", |cx| bound(cx, |entry, value| entry.lt(value))),
    Op::lowered("UpperBound", |cx| bound(cx, |entry, value| !value.lt(entry))),
    Op::lowered("Bucketize", bucketize),
];

/// The first position of the extreme. NaN never wins.
fn arg_extreme<'a>(cx: &Lowering<'a>, op: BinaryOp) -> Lowered<Outputs> {
    let (b, [x, axis]) = (cx.builder(), cx.inputs()?);
    let axis = cx.axis_of(axis, x.rank())?;
    let (size, mut x) = (x.dim(axis), x.widened());
    ensure!(at_most(b, 1, &size), "axis {axis} of shape {:?} is empty", x.example_shape());
    if x.dtype().is_float() {
        x = x.nan_mask().select(identity(b, op, x.dtype()), x);
    }
    let counter = if b.is_at_most(&size, i32::MAX) { DType::I32 } else { DType::I64 };
    let winners = x.eq(x.reduce_keeping(op, &[axis])).select(x.positions(counter, axis), size);
    let first = winners.reduce(BinaryOp::Min, &[axis]);
    cx.outputs([first.convert(cx.attr_or("output_type", DType::I64)?)])
}

fn top_k<'a>(cx: &Lowering<'a>, k: Dim) -> Lowered<Outputs> {
    let x = cx.input(0)?;
    expect_min_rank("the input", x, 1)?;
    let (positions, last) = (x.top_k(k, true), x.rank() - 1);
    let values = x.gather(positions, last, last);
    cx.outputs([values, positions.convert(cx.attr_or("index_type", DType::I32)?)])
}

/// Ties count as inside. A bad target, or a row that is not finite, counts as outside.
fn in_top_k<'a>(cx: &Lowering<'a>, k: Expr<'a>) -> Lowered<Outputs> {
    let (scores, targets) = (cx.input(0)?, cx.input(1)?);
    let [rows, classes] = sizes("the predictions", scores)?;
    expect_shape("the targets", targets, &[rows])?;
    expect_rank("k", k, 0)?;
    let ahead = scores.gt(scores.gather(targets, 1, 1).along(0, scores));
    let finite = scores.finite_mask().reduce(BinaryOp::And, &[1]);
    let inside = ahead.convert(k.dtype()).sum(&[1]).lt(k);
    cx.outputs([inside & finite & targets.ge(0) & targets.lt(classes)])
}

fn nth_element<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, n) = (cx.input(0)?, cx.strict_dim_of("n", cx.input(1)?)?);
    expect_min_rank("the input", x, 1)?;
    ensure!(at_most(cx.builder(), 0, &n), "n must not be negative");
    let last = x.rank() - 1;
    let position = x.top_k(&n + 1, cx.attr_or("reverse", false)?).slice_axis(last, n, 1);
    cx.outputs([x.gather(position.squeeze(&[last]), last, last)])
}

type Precedes<'a> = fn(Expr<'a>, Expr<'a>) -> Expr<'a>;

/// For each value, how many entries of the last axis of `sorted` precede it, by binary search.
fn search<'a>(sorted: Expr<'a>, values: Expr<'a>, precedes: Precedes<'a>) -> Expr<'a> {
    let (b, last) = (sorted.builder(), sorted.rank() - 1);
    let length = sorted.dim(last);
    let steps = doublings(b, &length).into_iter().rev();
    steps.fold(b.zeros(DType::I64, &values.dims()), |count, step| {
        let further = count + step;
        let entry = sorted.gather(further - 1, last, last);
        (further.le(&length) & precedes(entry, values)).select(further, count)
    })
}

fn bound<'a>(cx: &Lowering<'a>, precedes: Precedes<'a>) -> Lowered<Outputs> {
    let [sorted, values] = cx.inputs()?;
    let ([rows, _], [_, columns]) = (sizes("the sorted input", sorted)?, sizes("values", values)?);
    expect_shape("values", values, &[rows, columns])?;
    cx.outputs([search(sorted, values, precedes).convert(cx.attr_or("out_type", DType::I32)?)])
}

fn bucketize<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let boundaries: Vec<f32> = cx.attr("boundaries")?;
    ensure!(boundaries.is_sorted(), "the boundaries must be sorted");
    let dtype = if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let sorted = cx.builder().constant(Tensor::from_slice(&[boundaries.len()], &boundaries)?);
    let buckets = search(sorted.convert(dtype), x.convert(dtype), |entry, value| !value.lt(entry));
    cx.outputs([buckets.convert(DType::I32)])
}
