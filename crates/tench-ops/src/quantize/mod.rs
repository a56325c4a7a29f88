//! Quantisation, real and simulated. A quantised dtype is read as the integers that store it.

mod fake;
mod integers;
mod round_trip;

use crate::formula::*;

pub(crate) const FAMILIES: &[&[Op]] = &[fake::OPS, integers::OPS, round_trip::OPS];

/// Rounds halves up. Adding a half first would also round up the float just below it.
fn round_half_up(x: Expr) -> Expr {
    (x - x.floor()).ge(0.5).select(x.floor() + 1, x.floor())
}

fn round_half_away(x: Expr) -> Expr {
    x.lt(0).select(-round_half_up(-x), round_half_up(x))
}

/// The axis along which each channel has a range of its own, if there is one.
fn channel_axis(cx: &Lowering, x: Expr) -> Result<Option<usize>> {
    match cx.attr_or("axis", -1)? {
        -1 => Ok(None),
        axis @ ..-1 => bail!(InvalidArgument, "axis must be -1 or more, got {axis}"),
        axis => axis_index(axis, x.rank()).map(Some),
    }
}

/// The ends of the range, checked: scalars, or vectors along `axis`.
fn checked_range<'a>(x: Expr, axis: Option<usize>, ends: [Expr<'a>; 2]) -> Result<[Expr<'a>; 2]> {
    let Some(axis) = axis else {
        return Ok([single("the minimum", ends[0])?, single("the maximum", ends[1])?]);
    };
    expect_shape("the minimum", ends[0], &[x.dim(axis)])?;
    expect_shape("the maximum", ends[1], &[x.dim(axis)])?;
    Ok(ends)
}

/// A value for each channel, or one for all, ready to combine with `x`.
fn spread<'a>(values: Expr<'a>, axis: Option<usize>, x: Expr<'a>) -> Expr<'a> {
    axis.map_or(values, |axis| values.along(axis, x))
}

/// The largest factor that keeps `end` within `level`, on its own side of zero.
fn factor_within(end: Expr, level: f64) -> Expr {
    (end * level).gt(0).select(level / end, end.finite_limit(true))
}
