//! Transcendental functions of `f32` vectors, good to a few units in the last place.
//!
//! `tools/fit_math.py` fits the coefficients, which are listed from the constant term up.

use std::f64::consts::{LN_2, LOG2_E};

use super::lanes::Lanes;
use crate::Isa;
use crate::lir::{Lane, Relation, VectorOp};

/// `ln 2` in two parts, the first so short that its small multiples are exact.
const LN_2_HIGH: f64 = 355.0 / 512.0;
const LN_2_LOW: f64 = LN_2 - LN_2_HIGH;

/// `(exp(r) - 1 - r) / r²` for `|r| <= 0.35`.
const EXP_TAIL: [f64; 5] = [0.5, 0.16666573, 0.04166686, 0.008363733, 0.0013901531];

/// `exp(r)` for `|r| <= ln 2 / 2`. It is a degree shorter, which `expm1` could not bear.
const EXP: [f64; 6] = [1.0, 0.99999994, 0.49999374, 0.16666937, 0.041875623, 0.008333321];

/// Adding this rounds to an integer n, and leaves the exponent field of 2^(n-1) in the low bits.
/// Scaling by that, and doubling the polynomial, lets n reach 128.
const ROUNDER: f64 = 12_582_912.0 + 126.0;

fn polynomial<'f>(x: Lanes<'f>, coefficients: &[f64]) -> Lanes<'f> {
    let (&highest, rest) = coefficients.split_last().expect("a polynomial has coefficients");
    rest.iter().rev().fold(x.literal(highest), |sum, &next| sum.mul_add(x, next))
}

/// Results under 1.7e-38, the first half-octave above the denormals, are flushed with them.
pub fn exp(x: Lanes) -> Lanes {
    exp_with(x, &EXP)
}

fn exp_with<'f>(x: Lanes<'f>, series: &[f64]) -> Lanes<'f> {
    let x = x.at_least(-87.5).at_most(89.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    let doubled: Vec<f64> = series.iter().map(|c| 2.0 * c).collect();
    polynomial(r, &doubled) * rounded.unary(VectorOp::ShiftLeft(Lane::I32, 23))
}

/// `exp(-x)` as two factors, for `x` from -89 to 87.5. With `ln 2` in one part, it loses up to 3e-7.
fn decay(x: Lanes) -> (Lanes, Lanes) {
    let rounded = x.mul_add(-LOG2_E, ROUNDER);
    let minus_r = (rounded - ROUNDER).mul_add(LN_2, x);
    let doubled: Vec<f64> = EXP.iter().zip([2.0, -2.0].repeat(3)).map(|(c, by)| c * by).collect();
    (polynomial(minus_r, &doubled), rounded.unary(VectorOp::ShiftLeft(Lane::I32, 23)))
}

pub fn expm1(x: Lanes) -> Lanes {
    let near_zero = (x * x).mul_add(polynomial(x, &EXP_TAIL), x);
    let exp = exp_with(x, &[&[1.0, 1.0], &EXP_TAIL[..]].concat());
    (exp - 1.0).unless(x.magnitude().is_below(0.35), near_zero)
}

pub fn log(x: Lanes) -> Lanes {
    // `(log(1 + f) - f) / f²` for `1 + f` between √½ and √2.
    const TAIL: [f64; 9] = [
        -0.49999997,
        0.33333325,
        -0.2500078,
        0.20001644,
        -0.16627042,
        0.14195916,
        -0.13114338,
        0.12779266,
        -0.07779699,
    ];
    let bits = x.cast(Lane::I32);
    let root_half = bits.bits(std::f32::consts::FRAC_1_SQRT_2.to_bits().into());
    let shifted = bits - root_half;
    let exponent = shifted.unary(VectorOp::ShiftRightSigned(23)).convert(Lane::F32);
    let f = ((shifted & bits.bits(0x7F_FFFF)) + root_half).cast(Lane::F32) - 1.0;
    let low = exponent.mul_add(LN_2_LOW, (f * f).mul_add(polynomial(f, &TAIL), f));
    let log = exponent.mul_add(LN_2_HIGH, low);
    let log = x.unless(x.is_below(f64::INFINITY), log);
    // A set mask is itself a NaN.
    log.unless(x.is(Relation::Equal, 0.0), f64::NEG_INFINITY) | x.is_below(0.0)
}

pub fn log1p(x: Lanes) -> Lanes {
    let sum = x + 1.0;
    // What the sum lost to rounding, times the slope. It is NaN just where the sum is 0 or infinite.
    let correction = (x - (sum - 1.0)) / sum;
    log(sum) + (correction & correction.is(Relation::Equal, correction))
}

/// With AVX-512, rounding the exponent costs up to 5e-6 of the result, far out in the lower tail.
pub fn logistic(x: Lanes) -> Lanes {
    // `2^f` for `0 <= f < 1`.
    const POWER: [f64; 6] = [1.0, 0.69314754, 0.24020883, 0.05564866, 0.009213076, 0.0017814322];
    let denominator = if x.f.isa == Isa::Avx512 {
        let exponent = x * -LOG2_E;
        polynomial(exponent.unary(VectorOp::Fraction), &POWER).binary(VectorOp::Scale, exponent)
            + 1.0
    } else {
        let (series, scale) = decay(x.at_least(-89.0).at_most(87.5));
        series.mul_add(scale, 1.0)
    };
    x.literal(1.0) / denominator
}

/// `x P(x²) / Q(x²)`, which reaches ±1 by `limit` and stays there.
fn saturating<'f>(x: Lanes<'f>, limit: f64, top: &[f64], bottom: &[f64]) -> Lanes<'f> {
    let x = x.at_least(-limit).at_most(limit);
    let square = x * x;
    (x * polynomial(square, top) / polynomial(square, bottom)).at_least(-1.0).at_most(1.0)
}

pub fn tanh(x: Lanes) -> Lanes {
    let top = [1.0, 0.13381027, 0.0034955898, 2.0609108e-5, 1.3354696e-8];
    let bottom = [1.0, 0.46714342, 0.025876988, 0.00032856374, 7.776573e-7];
    saturating(x, 9.5, &top, &bottom)
}

pub fn erf(x: Lanes) -> Lanes {
    let slope = std::f64::consts::FRAC_2_SQRT_PI;
    let top = [slope, 0.19354591, 0.05310187, 0.0038833842, 0.0002845674, 1.9867832e-6];
    let bottom = [1.0, 0.50485814, 0.11535036, 0.015207331, 0.001185582, 3.7420265e-5];
    saturating(x, 4.25, &top, &bottom)
}

/// Rounding `x²` costs up to 4e-6 of the result, far out in the tail.
pub fn erfc(x: Lanes) -> Lanes {
    // `erfc(x) exp(x²)` for `0 <= x <= 9.28`, past which `erfc` underflows.
    let top = [1.0, 1.0189561, 0.47419336, 0.095120884];
    let bottom = [1.0, 2.1473107, 1.8974501, 0.83986866, 0.16861965];
    let a = x.magnitude().at_most(9.28);
    let ratio = polynomial(a, &top) / polynomial(a, &bottom);
    let (series, scale) = decay(a * a);
    let tail = series * scale * ratio;
    tail.unless(x.unary(VectorOp::ShiftRightSigned(31)), x.literal(2.0) - tail)
}
