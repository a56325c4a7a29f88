//! Functions that are defined by an integral, and the inverses of the Gaussian one.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, PI, TAU};

use tench_tensor::Complex64;

use super::{EULER, ratio_series, series};

/// The quantile function of the standard normal distribution.
pub fn ndtri(p: f64) -> f64 {
    if p > 0.5 {
        return -ndtri(1.0 - p);
    }
    if p == 0.0 {
        return f64::NEG_INFINITY;
    }
    // Hastings' approximation is good to 4.5e-4, and each of Halley's steps triples the digits.
    let t = (-2.0 * p.ln()).sqrt();
    let above = 2.515517 + t * (0.802853 + t * 0.010328);
    let mut z = above / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t;
    for _ in 0..2 {
        let excess = match p {
            0.25.. => 0.5 * libm::erf(z * FRAC_1_SQRT_2) - (p - 0.5),
            _ => 0.5 * libm::erfc(-z * FRAC_1_SQRT_2) - p,
        };
        let growth = (z * z / 4.0).exp();
        let step = excess * growth * growth * TAU.sqrt();
        z -= step / (1.0 + z * step / 2.0);
    }
    if p == 0.5 { 0.0 } else { z }
}

pub fn erfinv(y: f64) -> f64 {
    if y.abs() < 1e-4 {
        return y * PI.sqrt() / 2.0 * (1.0 + PI / 12.0 * y * y);
    }
    (ndtri(0.5 - 0.5 * y.abs()) * FRAC_1_SQRT_2).copysign(y)
}

pub fn dawson(x: f64) -> f64 {
    let square = x * x;
    if square < 40.0 {
        let ratio = |k| square * (2.0 * k + 1.0) / ((k + 1.0) * (2.0 * k + 3.0));
        return ratio_series(x, 200, ratio) * (-square).exp();
    }
    ratio_series(0.5 / x, 40, |k| (k + 0.5) / square)
}

/// The exponential integral Ei, of positive numbers.
pub fn expint(x: f64) -> f64 {
    match x {
        ..0.0 => f64::NAN,
        0.0..40.0 => EULER + x.ln() + ratio_series(x, 200, |k| x * (k + 1.0) / (k + 2.0).powi(2)),
        _ => x.exp() / x * ratio_series(1.0, 40, |k| (k + 1.0) / x),
    }
}

/// Fresnel's cosine integral as the real part, and his sine integral as the imaginary one.
pub fn fresnel(x: f64) -> Complex64 {
    let (size, phase) = (x.abs(), FRAC_PI_2 * x * x);
    let limit = Complex64::new(0.5, 0.5);
    let value = match size {
        ..2.0 => {
            let part = |first: f64, offset: f64| {
                ratio_series(first, 50, |k| {
                    let n = 2.0 * k + offset;
                    -phase * phase * (2.0 * n + 1.0) / ((n + 1.0) * (n + 2.0) * (2.0 * n + 5.0))
                })
            };
            Complex64::new(part(size, 0.0), part(size * phase / 3.0, 1.0))
        }
        // From here on TensorFlow drops the ripple.
        36974.0.. => limit,
        _ => {
            // Laplace's continued fraction for erfc(z).
            let z = limit.conj() * PI.sqrt() * size;
            let fraction = (1..=80).rev().fold(z, |rest, k| z + f64::from(k) / 2.0 / rest);
            limit * (1.0 - Complex64::cis(phase) / (fraction * PI.sqrt()))
        }
    };
    value * x.signum()
}

/// The dilogarithm of `1 - x`.
pub fn spence(x: f64) -> f64 {
    let dilogarithm = |z: f64| series(60, |k| z.powi(k as i32 + 1) / (k + 1.0).powi(2));
    match x {
        0.0 => PI * PI / 6.0,
        ..0.5 => PI * PI / 6.0 - x.ln() * (-x).ln_1p() - dilogarithm(x),
        ..=1.5 => dilogarithm(1.0 - x),
        1.5..f64::INFINITY => -spence(1.0 / x) - 0.5 * x.ln().powi(2),
        _ => f64::NAN,
    }
}
