//! Quantising and at once dequantising, with zero at level zero.

use super::{channel_axis, checked_range, factor_within, round_half_up, spread};
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("QuantizeAndDequantize", |cx| {
        let [x] = cx.inputs()?;
        let end = |name| cx.attr_or(name, 0.0).map(|end: f64| x.like(end));
        round_trip(cx, x, [end("input_min")?, end("input_max")?], cx.attr_or("num_bits", 8)?, false)
    }),
    Op::lowered("QuantizeAndDequantizeV2", with_bits_attribute),
    Op::lowered("QuantizeAndDequantizeV3", |cx| {
        let [x, min, max, bits] = cx.inputs()?;
        expect_rank("num_bits", bits, 0)?;
        round_trip(cx, x, [min, max], cx.int_of("num_bits", bits)?, true)
    }),
    Op::lowered("QuantizeAndDequantizeV4", with_bits_attribute),
    Op::lowered("QuantizeAndDequantizeV4Grad", gradient),
];

fn with_bits_attribute(cx: &Lowering) -> Lowered<Outputs> {
    let [x, min, max] = cx.inputs()?;
    round_trip(cx, x, [min, max], cx.attr_or("num_bits", 8)?, false)
}

/// The lowest level and the highest.
fn levels(cx: &Lowering, bits: i64) -> Result<(f64, f64)> {
    let is_signed = cx.attr_or("signed_input", true)?;
    let most = if is_signed { 61 } else { 62 };
    ensure!((1..=most).contains(&bits), "num_bits must be between 1 and {most}, got {bits}");
    let count = 2f64.powi(bits as i32);
    let narrowing = f64::from(cx.attr_or("narrow_range", false)?);
    Ok(if is_signed { (narrowing - count / 2.0, count / 2.0 - 1.0) } else { (0.0, count - 1.0) })
}

fn round_trip<'a>(
    cx: &Lowering<'a>,
    x: Expr<'a>,
    ends: [Expr<'a>; 2],
    bits: i64,
    is_given_by_default: bool,
) -> Lowered<Outputs> {
    let (axis, (lowest, highest)) = (channel_axis(cx, x)?, levels(cx, bits)?);
    let round = match cx.attr_or("round_mode", "HALF_TO_EVEN")? {
        "HALF_TO_EVEN" => Expr::round,
        "HALF_UP" => round_half_up,
        other => bail!(InvalidArgument, "unknown round_mode '{other}'"),
    };
    let is_given = cx.attr_or("range_given", is_given_by_default)?;
    let [min, max] = if is_given {
        let [min, max] = checked_range(x, axis, ends)?;
        min.le(max).require(&min.dims(), "input_min must not exceed input_max");
        [min, max]
    } else {
        let others = Vec::from_iter((0..x.rank()).filter(|&other| Some(other) != axis));
        [BinaryOp::Min, BinaryOp::Max].map(|op| x.reduce(op, &others))
    };
    // The tighter end sets the scale, and the other moves out to its last level.
    let (from_min, from_max) = (factor_within(min, lowest), factor_within(max, highest));
    let by_min = from_min.lt(from_max);
    let step = by_min.select(min / lowest, max / highest);
    let (low, high) = (by_min.select(min, step * lowest), by_min.select(step * highest, max));
    let [scale, step, low, high] =
        [by_min.select(from_min, from_max), step, low, high].map(|each| spread(each, axis, x));
    let clamped = if is_given { x.min(high).max(low) } else { x };
    cx.outputs([round(clamped * scale) * step])
}

fn gradient(cx: &Lowering) -> Lowered<Outputs> {
    let [dy, x, min, max] = cx.inputs()?;
    expect_shape("gradients", dy, &x.dims())?;
    let axis = channel_axis(cx, x)?;
    let [low, high] = checked_range(x, axis, [min, max])?.map(|end| spread(end, axis, x));
    let is_inside = x.ge(low) & x.le(high);
    cx.outputs([dy * is_inside.convert(dy.dtype()), min.full_like(0), max.full_like(0)])
}
