//! Writing and combining at indices.

use super::gather::Rows;
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("ScatterNd", scatter_into_zeros),
    Op::lowered("ScatterNdNonAliasingAdd", |cx| scatter(cx, cx.inputs()?, Some(BinaryOp::Add))),
    Op::lowered("TensorScatterUpdate", |cx| scatter(cx, cx.inputs()?, None)).moves(),
    Op::lowered("TensorScatterAdd", |cx| scatter(cx, cx.inputs()?, Some(BinaryOp::Add))),
    Op::lowered("TensorScatterSub", |cx| scatter(cx, cx.inputs()?, Some(BinaryOp::Sub))),
    Op::lowered("TensorScatterMax", |cx| scatter(cx, cx.inputs()?, Some(BinaryOp::Max))),
    Op::lowered("TensorScatterMin", |cx| scatter(cx, cx.inputs()?, Some(BinaryOp::Min))),
    Op::lowered("InplaceUpdate", |cx| scatter_rows(cx, cx.inputs()?, None)).moves(),
    Op::lowered("InplaceAdd", |cx| scatter_rows(cx, cx.inputs()?, Some(BinaryOp::Add))),
    Op::lowered("InplaceSub", |cx| scatter_rows(cx, cx.inputs()?, Some(BinaryOp::Sub))),
    Op::lowered("UnsortedSegmentSum", |cx| segments(cx, BinaryOp::Add)),
    Op::lowered("UnsortedSegmentProd", |cx| segments(cx, BinaryOp::Mul)),
    Op::lowered("UnsortedSegmentMax", |cx| segments(cx, BinaryOp::Max)),
    Op::lowered("UnsortedSegmentMin", |cx| segments(cx, BinaryOp::Min)),
];

/// `updates`, with the axes that it shares with `indices` as one.
pub(super) fn listed<'a>(updates: Expr<'a>, indices: Expr) -> Expr<'a> {
    updates.reshape(&[&[indices.element_count()], &updates.dims()[indices.rank()..]].concat())
}

fn scatter<'a>(
    cx: &Lowering<'a>,
    inputs: [Expr<'a>; 3],
    combine: Option<BinaryOp>,
) -> Lowered<Outputs> {
    cx.outputs([scattered(cx, inputs, combine)?])
}

/// `x`, with each update combined into the slice that its tuple of indices names.
pub(super) fn scattered<'a>(
    cx: &Lowering<'a>,
    [x, mut indices, updates]: [Expr<'a>; 3],
    combine: Option<BinaryOp>,
) -> Result<Expr<'a>> {
    let b = cx.builder();
    if indices.rank() == 1 && b.unify(indices.dim(0), 0) {
        indices = indices.expand(1);
    }
    expect_min_rank("the indices", indices, 2)?;
    let Rows { table, picks, .. } = Rows::new(cx, x, indices)?;
    ensure!(table.rank() <= x.rank(), "each index needs at least one coordinate");
    expect_shape("the updates", updates, &[&picks.dims(), &table.dims()[1..]].concat())?;
    let adds_bools = combine == Some(BinaryOp::Add) && x.dtype() == DType::Bool;
    let combine = if adds_bools { Some(BinaryOp::Or) } else { combine };
    Ok(table.scatter(picks.flatten(), listed(updates, picks), combine).reshape(&x.dims()))
}

fn scatter_into_zeros<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [indices, updates, shape] = cx.inputs()?;
    expect_rank("the shape", shape, 1)?;
    let zeros = cx.builder().zeros(updates.dtype(), &cx.shape_of("the shape", shape)?);
    scatter(cx, [zeros, indices, updates], Some(BinaryOp::Add))
}

/// Row numbers wrap around.
fn scatter_rows<'a>(
    cx: &Lowering<'a>,
    [x, rows, updates]: [Expr<'a>; 3],
    combine: Option<BinaryOp>,
) -> Lowered<Outputs> {
    cx.outputs([x.scatter(rows.floor_mod(rows.like(x.dim(0))), updates, combine)])
}

/// A negative id drops its row, and an empty segment has a finite value.
fn segments<'a>(cx: &Lowering<'a>, op: BinaryOp) -> Lowered<Outputs> {
    let (b, [data, ids, count]) = (cx.builder(), cx.inputs()?);
    expect_rank("num_segments", count, 0)?;
    let count = cx.shape_of("num_segments", count)?;
    expect_shape("segment_ids", ids, &data.dims()[..ids.rank().min(data.rank())])?;
    let rows = listed(data, ids).widened();
    let ids = ids.convert(DType::I64).flatten();
    ids.lt(&count[0]).require(&ids.dims(), "segment_ids must be below num_segments");
    let start = match op {
        BinaryOp::Max | BinaryOp::Min => data.finite_limit(op == BinaryOp::Min).widened(),
        _ => identity(b, op, rows.dtype()),
    };
    let totals = start.broadcast_to(&rows.dims_with(0, &count[0])).scatter(ids, rows, Some(op));
    cx.outputs([totals.convert(data.dtype())])
}
