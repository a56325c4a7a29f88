//! Special functions in double precision, with TensorFlow's values outside their domains.

mod bessel;
mod gamma;
mod incomplete;
mod integrals;

pub use bessel::{i0, i0e, i1, i1e, j0, j1, k0, k0e, k1, k1e, y0, y1};
pub use gamma::{digamma, polygamma, zeta};
pub use incomplete::{betainc, gamma_sample_gradient, igamma, igamma_gradient, igammac};
pub use integrals::{dawson, erfinv, expint, fresnel, ndtri, spence};
pub use libm::lgamma;

const EULER: f64 = 0.577_215_664_901_532_9;

/// Adds `term(0)`, `term(1)` and so on until one no longer counts, or `limit` are in.
fn series(limit: u32, mut term: impl FnMut(f64) -> f64) -> f64 {
    let mut sum = 0.0;
    for k in 0..limit {
        let next = term(k.into());
        sum += next;
        if next.abs() <= sum.abs() * f64::EPSILON / 4.0 {
            break;
        }
    }
    sum
}

/// A series whose term `k + 1` is term `k` times `ratio(k)`.
fn ratio_series(first: f64, limit: u32, ratio: impl Fn(f64) -> f64) -> f64 {
    let mut term = first;
    series(limit, |k| {
        let current = term;
        term *= ratio(k);
        current
    })
}
