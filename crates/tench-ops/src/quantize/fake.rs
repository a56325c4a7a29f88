//! The ops of quantisation-aware training, which snap floats to a grid that holds zero.

use super::round_half_away;
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("FakeQuantWithMinMaxArgs", |cx| {
        let [x] = cx.inputs()?;
        cx.outputs([Grid::from_attributes(cx)?.snap(x, false)])
    }),
    Op::lowered("FakeQuantWithMinMaxArgsGradient", |cx| {
        let ([dy, x], grid) = (cx.inputs()?, Grid::from_attributes(cx)?);
        expect_shape("gradients", dy, &x.dims())?;
        cx.outputs([masked(dy, x.ge(grid.low) & x.le(grid.high))])
    }),
    Op::lowered("FakeQuantWithMinMaxVars", |cx| snap(cx, false)),
    Op::lowered("FakeQuantWithMinMaxVarsPerChannel", |cx| snap(cx, true)),
    Op::lowered("FakeQuantWithMinMaxVarsGradient", |cx| gradient(cx, false)),
    Op::lowered("FakeQuantWithMinMaxVarsPerChannelGradient", |cx| gradient(cx, true)),
];

/// Scalars, or vectors along the last axis.
struct Grid<'a> {
    low: Expr<'a>,
    high: Expr<'a>,
    step: Expr<'a>,
    steps_per_unit: Expr<'a>,
    /// A range from zero to zero has not been trained yet.
    is_set: Expr<'a>,
}

impl<'a> Grid<'a> {
    fn new(cx: &Lowering, min: Expr<'a>, max: Expr<'a>) -> Result<Grid<'a>> {
        let bits = cx.attr_or("num_bits", 8)?;
        ensure!((2..=16).contains(&bits), "num_bits must be between 2 and 16, got {bits}");
        let first = f64::from(cx.attr_or("narrow_range", false)?);
        let last = 2f64.powi(bits) - 1.0;
        let step = (max - min) / (last - first);
        let zero = round_half_away((first - min / step).clamp(first, last));
        Ok(Grid {
            low: (first - zero) * step,
            high: (last - zero) * step,
            step,
            steps_per_unit: (last - first) / (max - min),
            is_set: min.ne(0) | max.ne(0),
        })
    }

    fn from_attributes(cx: &Lowering<'a>) -> Result<Grid<'a>> {
        let (min, max): (f64, f64) = (cx.attr_or("min", -6.0)?, cx.attr_or("max", 6.0)?);
        ensure!(min < max, "min must be below max, got {min} and {max}");
        Grid::new(cx, cx.builder().scalar(DType::F32, min), cx.builder().scalar(DType::F32, max))
    }

    fn from_inputs(cx: &Lowering, x: Expr, ends: [Expr<'a>; 2], per_channel: bool) -> Result<Self> {
        expect_min_rank("inputs", x, per_channel.into())?;
        let dims = &x.dims()[x.rank() - usize::from(per_channel)..];
        expect_shape("min", ends[0], dims)?;
        expect_shape("max", ends[1], dims)?;
        Grid::new(cx, ends[0], ends[1])
    }

    /// Whether TensorFlow divides or multiplies depends on the op, and decides near-ties.
    fn snap(&self, x: Expr<'a>, divides: bool) -> Expr<'a> {
        let zero = (-self.low * self.steps_per_unit + 0.5).floor();
        let above = x.min(self.high).max(self.low) - self.low;
        let steps = if divides { above / self.step } else { above * self.steps_per_unit };
        ((steps - zero + 0.5).floor() * self.step).only_where(self.is_set)
    }
}

fn masked<'a>(dy: Expr<'a>, mask: Expr<'a>) -> Expr<'a> {
    dy * mask.convert(dy.dtype())
}

fn snap(cx: &Lowering, per_channel: bool) -> Lowered<Outputs> {
    let [x, min, max] = cx.inputs()?;
    cx.outputs([Grid::from_inputs(cx, x, [min, max], per_channel)?.snap(x, !per_channel)])
}

fn gradient(cx: &Lowering, per_channel: bool) -> Lowered<Outputs> {
    let [dy, x, min, max] = cx.inputs()?;
    expect_shape("gradients", dy, &x.dims())?;
    let Grid { low, high, is_set, .. } = Grid::from_inputs(cx, x, [min, max], per_channel)?;
    let others = Vec::from_iter(0..x.rank() - min.rank());
    let dx = masked(dy, x.ge(low) & x.le(high) | !is_set);
    let [d_min, d_max] =
        [x.lt(low), x.gt(high)].map(|outside| masked(dy, outside).sum(&others).only_where(is_set));
    cx.outputs([dx, d_min, d_max])
}
