//! Ops that work on each window's own elements: patch extraction and morphological dilation.

use super::pools::first_maximum;
use super::sliding::{PerAxis, Sliding};
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("ExtractImagePatches", |cx| extract(cx, 4)),
    Op::lowered("ExtractVolumePatches", |cx| extract(cx, 5)),
    Op::lowered("Dilation2D", dilation),
    Op::lowered("Dilation2DBackpropInput", dilation_input_gradient),
    Op::lowered("Dilation2DBackpropFilter", dilation_filter_gradient),
];

fn sliding(cx: &Lowering, x: Expr, sizes: &[usize]) -> Result<Sliding> {
    let rank = sizes.len() + 2;
    expect_rank("the input", x, rank)?;
    let strides =
        PerAxis::required(cx, "strides", rank)?.spatial("strides", Code::Unimplemented)?;
    let rates = PerAxis::or_ones(cx, "rates", rank)?.spatial("rates", Code::Unimplemented)?;
    Sliding::new(cx, x.dims(), sizes, [&strides, &rates])
}

fn extract<'a>(cx: &Lowering<'a>, rank: usize) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let sizes = PerAxis::required(cx, "ksizes", rank)?.spatial("ksizes", Code::Unimplemented)?;
    let sliding = sliding(cx, x, &sizes)?;
    let x = sliding.centred(cx, x)?;
    let dims = sliding.result_dims(sliding.taps() * sliding.channels());
    cx.outputs([sliding.patches(x, x.like(0)).reshape(&dims)])
}

/// The patches plus the filter, with the lowest value for padding.
fn raised_patches<'a>(cx: &Lowering<'a>) -> Lowered<(Sliding, Expr<'a>)> {
    let (b, x, filter) = (cx.builder(), cx.input(0)?, cx.input(1)?);
    let [height, width, _] = sizes("the filter", filter)?;
    let sliding = sliding(cx, x, &[&height, &width].map(|size| b.pin(size) as usize))?;
    expect_shape("the filter", filter, &[height, width, sliding.channels()])?;
    let raised =
        sliding.patches(x, x.like(0)) + filter.reshape(&[sliding.taps(), sliding.channels()]);
    let raised = sliding.patch_positions(b).ge(0).select(raised, x.finite_limit(false));
    Ok((sliding, raised))
}

fn dilation<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    cx.outputs([raised_patches(cx)?.1.reduce(BinaryOp::Max, &[3])])
}

fn dilation_input_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let ((sliding, raised), dy) = (raised_patches(cx)?, cx.input(2)?);
    expect_shape("out_backprop", dy, &sliding.result_dims(sliding.channels()))?;
    let winners = first_maximum(raised, sliding.patch_positions(cx.builder()));
    cx.outputs([sliding.added_at(winners, dy)])
}

fn dilation_filter_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let ((sliding, raised), dy) = (raised_patches(cx)?, cx.input(2)?);
    expect_shape("out_backprop", dy, &sliding.result_dims(sliding.channels()))?;
    let taps = raised.positions(DType::I64, 3);
    let routed = dy.expand(3).only_where(taps.eq(first_maximum(raised, taps).expand(3)));
    cx.outputs([routed.sum(&[0, 1, 2]).reshape(&cx.input(1)?.dims())])
}
