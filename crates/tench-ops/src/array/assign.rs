//! Scatters and slice assignments into resource variables and TF1's reference variables.

use BinaryOp::{Add, Div, Max, Min, Mul, Sub};

use super::scatter::{listed, scattered};
use super::slice::with_slice_replaced;
use crate::formula::*;
use crate::variables::on_ref;

pub(super) const OPS: &[Op] = &[
    Op::lowered("ResourceScatterUpdate", |cx| rows(cx, None)).writes().moves(),
    Op::lowered("ResourceScatterAdd", |cx| rows(cx, Some(Add))).writes(),
    Op::lowered("ResourceScatterSub", |cx| rows(cx, Some(Sub))).writes(),
    Op::lowered("ResourceScatterMul", |cx| rows(cx, Some(Mul))).writes(),
    Op::lowered("ResourceScatterDiv", |cx| rows(cx, Some(Div))).writes(),
    Op::lowered("ResourceScatterMin", |cx| rows(cx, Some(Min))).writes(),
    Op::lowered("ResourceScatterMax", |cx| rows(cx, Some(Max))).writes(),
    Op::lowered("ResourceScatterNdUpdate", |cx| tuples(cx, None)).writes().moves(),
    Op::lowered("ResourceScatterNdAdd", |cx| tuples(cx, Some(Add))).writes(),
    Op::lowered("ResourceScatterNdSub", |cx| tuples(cx, Some(Sub))).writes(),
    Op::lowered("ResourceScatterNdMin", |cx| tuples(cx, Some(Min))).writes(),
    Op::lowered("ResourceScatterNdMax", |cx| tuples(cx, Some(Max))).writes(),
    Op::lowered("ResourceStridedSliceAssign", slice).writes().moves(),
    on_ref(Op::lowered("ScatterUpdate", |cx| rows(cx, None))).moves(),
    on_ref(Op::lowered("ScatterAdd", |cx| rows(cx, Some(Add)))),
    on_ref(Op::lowered("ScatterSub", |cx| rows(cx, Some(Sub)))),
    on_ref(Op::lowered("ScatterMul", |cx| rows(cx, Some(Mul)))),
    on_ref(Op::lowered("ScatterDiv", |cx| rows(cx, Some(Div)))),
    on_ref(Op::lowered("ScatterMin", |cx| rows(cx, Some(Min)))),
    on_ref(Op::lowered("ScatterMax", |cx| rows(cx, Some(Max)))),
    on_ref(Op::lowered("ScatterNdUpdate", |cx| tuples(cx, None))).moves(),
    on_ref(Op::lowered("ScatterNdAdd", |cx| tuples(cx, Some(Add)))),
    on_ref(Op::lowered("ScatterNdSub", |cx| tuples(cx, Some(Sub)))),
    on_ref(Op::lowered("ScatterNdMin", |cx| tuples(cx, Some(Min)))),
    on_ref(Op::lowered("ScatterNdMax", |cx| tuples(cx, Some(Max)))),
    on_ref(Op::lowered("StridedSliceAssign", slice)).moves(),
];

fn assign(cx: &Lowering, value: Expr) -> Lowered<Outputs> {
    cx.assign(0, value)?;
    cx.outputs([])
}

/// Each index names a row. A scalar update serves them all.
fn rows(cx: &Lowering, combine: Option<BinaryOp>) -> Lowered<Outputs> {
    let (x, indices, updates) = (cx.variable(0)?, cx.input(1)?, cx.input(2)?);
    expect_min_rank("the variable", x, 1)?;
    let dims = [&indices.dims(), &x.dims()[1..]].concat();
    if updates.rank() > 0 {
        expect_shape("the updates", updates, &dims)?;
    }
    if combine == Some(Div) && (x.dtype().is_integer() || cx.op.starts_with("Resource")) {
        updates.ne(0).require(&updates.dims(), "updates must not contain 0");
    }
    let indices = indices.check_range("indices", x.dim(0));
    assign(cx, x.scatter(indices.flatten(), listed(updates.broadcast_to(&dims), indices), combine))
}

fn tuples(cx: &Lowering, combine: Option<BinaryOp>) -> Lowered<Outputs> {
    assign(cx, scattered(cx, [cx.variable(0)?, cx.input(1)?, cx.input(2)?], combine)?)
}

fn slice(cx: &Lowering) -> Lowered<Outputs> {
    assign(cx, with_slice_replaced(cx, cx.variable(0)?)?)
}
