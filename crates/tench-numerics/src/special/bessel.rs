//! Bessel functions of orders 0 and 1. A final `e` means that the exponential trend is divided out.

use std::f64::consts::TAU;

use super::{EULER, ratio_series, series};

/// `I(x) e^-|x|`.
fn first_kind(order: f64, x: f64) -> f64 {
    let size = x.abs();
    let value = if size < 20.0 {
        let ratio = |k| size * size / (4.0 * (k + 1.0) * (k + 1.0 + order));
        ratio_series((size / 2.0).powf(order), 100, ratio) * (-size).exp()
    } else {
        let ratio = |k: f64| ((2.0 * k + 1.0).powi(2) - 4.0 * order) / (8.0 * (k + 1.0) * size);
        ratio_series(1.0, 40, ratio) / (TAU * size).sqrt()
    };
    if order == 0.0 { value } else { value.copysign(x) }
}

/// `K(x) e^x`: the integral of `exp(-x (cosh t - 1)) cosh(order t)`, on which the trapezoidal
/// rule converges geometrically.
fn second_kind(order: f64, x: f64) -> f64 {
    match x {
        ..=0.0 => f64::INFINITY,
        ..1e-9 => x.exp() * if order == 0.0 { -(x / 2.0).ln() - EULER } else { 1.0 / x },
        f64::INFINITY => 0.0,
        _ => {
            let step = (0.5 / x.sqrt()).min(0.2);
            let height = |t: f64| (-2.0 * (t / 2.0).sinh().powi(2) * x).exp() * (order * t).cosh();
            step * (series(200, |k| height(k * step)) - 0.5)
        }
    }
}

pub fn i0e(x: f64) -> f64 {
    first_kind(0.0, x)
}

pub fn i1e(x: f64) -> f64 {
    first_kind(1.0, x)
}

pub fn i0(x: f64) -> f64 {
    i0e(x) * x.abs().exp()
}

pub fn i1(x: f64) -> f64 {
    i1e(x) * x.abs().exp()
}

pub fn k0e(x: f64) -> f64 {
    second_kind(0.0, x)
}

pub fn k1e(x: f64) -> f64 {
    second_kind(1.0, x)
}

pub fn k0(x: f64) -> f64 {
    k0e(x) * (-x).exp()
}

pub fn k1(x: f64) -> f64 {
    k1e(x) * (-x).exp()
}

/// An infinite argument has no phase.
fn wave(f: fn(f64) -> f64, x: f64) -> f64 {
    if x.is_finite() { f(x) } else { f64::NAN }
}

pub fn j0(x: f64) -> f64 {
    wave(libm::j0, x)
}

pub fn j1(x: f64) -> f64 {
    wave(libm::j1, x)
}

pub fn y0(x: f64) -> f64 {
    if x <= 0.0 { f64::NEG_INFINITY } else { wave(libm::y0, x) }
}

pub fn y1(x: f64) -> f64 {
    if x <= 0.0 { f64::NEG_INFINITY } else { wave(libm::y1, x) }
}
