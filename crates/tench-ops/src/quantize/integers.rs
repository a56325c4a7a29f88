//! Between floats and the integers that stand for a range of them.

use super::{channel_axis, checked_range, factor_within, round_half_away, spread};
use crate::formula::*;

pub(super) const OPS: &[Op] =
    &[Op::lowered("QuantizeV2", quantize), Op::lowered("Dequantize", dequantize)];

/// The largest `f32` that fits an `i32`.
const I32_LIMIT: f64 = 2_147_483_520.0;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// The range's ends are the lowest and the highest level.
    MinCombined,
    /// The same, but the minimum is rounded to a whole number of steps first.
    MinFirst,
    /// Zero is level zero.
    Scaled,
}

/// The mode, the lowest level and the highest.
fn scheme(cx: &Lowering, dtype: DType) -> Result<(Mode, f64, f64)> {
    let mode = match cx.attr_or("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" => Mode::MinCombined,
        "MIN_FIRST" => Mode::MinFirst,
        "SCALED" => Mode::Scaled,
        other => bail!(InvalidArgument, "unknown mode '{other}'"),
    };
    ensure!(dtype.is_integer() && dtype.size() <= 4, "{dtype} is not a quantised dtype");
    let count = 256f64.powi(dtype.size() as i32);
    let lowest = if dtype.is_signed_integer() { -count / 2.0 } else { 0.0 };
    let is_narrow = mode == Mode::Scaled && cx.attr_or("narrow_range", false)?;
    Ok((mode, lowest + f64::from(is_narrow), lowest + count - 1.0))
}

fn quantize(cx: &Lowering) -> Lowered<Outputs> {
    let [x, min, max] = cx.inputs()?;
    let (dtype, axis) = (cx.attr("T")?, channel_axis(cx, x)?);
    let (mode, lowest, highest) = scheme(cx, dtype)?;
    let round: fn(Expr) -> Expr = match (cx.attr_or("round_mode", "HALF_AWAY_FROM_ZERO")?, mode) {
        ("HALF_AWAY_FROM_ZERO", _) => round_half_away,
        ("HALF_TO_EVEN", Mode::Scaled) => |x| x.round(),
        (other, _) => bail!(InvalidArgument, "round_mode '{other}' is not defined for this mode"),
    };
    if axis.is_some() && mode == Mode::MinFirst {
        bail!(Unimplemented, "the mode MIN_FIRST cannot take an axis");
    }
    let [min, max] = checked_range(x, axis, [min, max])?;
    (!max.lt(min)).require(&min.dims(), "max_range must not be below min_range");
    // The range is widened to hold zero, and so that its levels differ.
    let margin = min.abs().max(max.abs()).max(1) * cx.attr_or("ensure_minimum_range", 0.01)?;
    let mut low = min.min(0);
    let mut high = max.max(low + margin).max(0);
    let scale = match mode {
        Mode::Scaled => factor_within(low, lowest).min(factor_within(high, highest)),
        _ => ((highest - lowest) / (high - low)).only_where(high.ne(low)),
    };
    if mode == Mode::Scaled {
        (low, high) = (lowest / scale, highest / scale);
    }
    let [from, to, scale] = [low, high, scale].map(|each| spread(each, axis, x));
    let clamped = x.min(to).max(from);
    let level = match mode {
        Mode::MinCombined if lowest == 0.0 => (clamped - from) * scale + 0.5,
        Mode::MinCombined => round((clamped - from) * scale + lowest),
        Mode::MinFirst => {
            let level = round(x * scale) - (round(from * scale) - lowest);
            level.clamp(lowest, highest.min(I32_LIMIT))
        }
        Mode::Scaled => round(clamped * scale),
    };
    cx.outputs([level.convert(dtype), low, high])
}

fn dequantize(cx: &Lowering) -> Lowered<Outputs> {
    let [levels, min, max] = cx.inputs()?;
    let axis = channel_axis(cx, levels)?;
    let (mode, lowest, highest) = scheme(cx, levels.dtype())?;
    if axis.is_some() && mode == Mode::MinFirst {
        bail!(Unimplemented, "the mode MIN_FIRST cannot take an axis");
    }
    let x = levels.convert(DType::F32);
    let [min, max] = checked_range(x, axis, [min, max])?.map(|end| spread(end, axis, x));
    let step = (max - min) / (highest - lowest);
    let y = match mode {
        Mode::MinCombined => (x - lowest) * step + min,
        Mode::MinFirst => {
            max.eq(min).select(min, round_half_away(min / step) * step) - step * lowest + x * step
        }
        Mode::Scaled if levels.dtype().is_unsigned_integer() => x * (max / highest),
        Mode::Scaled => x * (min / lowest).max(max / highest),
    };
    cx.outputs([y.convert(cx.attr_or("dtype", DType::F32)?)])
}
