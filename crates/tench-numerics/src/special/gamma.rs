//! The derivatives of the log-gamma function, and Hurwitz's zeta function.

use std::f64::consts::PI;

/// The Bernoulli numbers B2, B4 and so on.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// Arguments are shifted up by this much, to where the asymptotic series are exact enough.
const SHIFT: u32 = 12;

pub fn digamma(x: f64) -> f64 {
    if x <= 0.0 {
        let is_pole = x == x.floor();
        return if is_pole {
            f64::NAN
        } else {
            digamma(1.0 - x) - PI / (PI * (x - x.round())).tan()
        };
    }
    let shifted = x + f64::from(SHIFT);
    let terms = BERNOULLI.iter().enumerate().rev();
    let tail = terms.fold(0.0, |sum, (k, b)| (sum + b / (2 * k + 2) as f64) / (shifted * shifted));
    let steps: f64 = (0..SHIFT).map(|k| 1.0 / (x + f64::from(k))).sum();
    shifted.ln() - 0.5 / shifted - tail - steps
}

/// The sum of `(q + k)^-s` over all natural `k`, by the Euler-Maclaurin formula.
pub fn zeta(s: f64, q: f64) -> f64 {
    if s <= 1.0 {
        return if s == 1.0 { f64::INFINITY } else { f64::NAN };
    }
    if q <= 0.0 {
        let (is_even, fraction) = (s % 2.0 == 0.0, q - q.floor());
        if q == q.floor() || s != s.floor() {
            return if is_even { f64::INFINITY } else { f64::NAN };
        }
        let negatives = zeta(s, q.floor() + 1.0 - q) - zeta(s, 1.0 - q);
        return zeta(s, fraction) + if is_even { negatives } else { -negatives };
    }
    let head: f64 = (0..SHIFT).map(|k| (q + f64::from(k)).powf(-s)).sum();
    let shifted = q + f64::from(SHIFT);
    let power = shifted.powf(-s);
    if power == 0.0 {
        return head;
    }
    let (mut tail, mut factor) = (shifted / (s - 1.0) + 0.5, s / (2.0 * shifted));
    for (index, b) in BERNOULLI.iter().enumerate() {
        let k = (2 * index + 2) as f64;
        tail += b * factor;
        factor *= (s + k - 1.0) * (s + k) / ((k + 1.0) * (k + 2.0) * shifted * shifted);
    }
    head + power * tail
}

pub fn polygamma(order: f64, x: f64) -> f64 {
    if order == 0.0 {
        return digamma(x);
    }
    if order < 0.0 || order != order.floor() {
        return f64::NAN;
    }
    (-1f64).powf(order + 1.0) * libm::tgamma(order + 1.0) * zeta(order + 1.0, x)
}
