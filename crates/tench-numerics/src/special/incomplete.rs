//! The regularised incomplete gamma and beta functions.

use libm::lgamma;

use super::digamma;

/// TensorFlow stops here too.
const MAX_TERMS: u32 = 2000;

/// The smaller tail of the gamma distribution, divided by `x^a e^-x / Γ(a)`.
struct Tail {
    is_upper: bool,
    value: f64,
    /// The derivative of the whole tail in `a`, divided likewise.
    slope: f64,
}

impl Tail {
    fn new(a: f64, x: f64) -> Tail {
        let is_upper = x > 1.0 && x > a;
        let (value, slope) = if is_upper { upper_fraction(a, x) } else { lower_series(a, x) };
        Tail { is_upper, value, slope: slope + value * (x.ln() - digamma(a)) }
    }

    fn lower_slope(&self) -> f64 {
        if self.is_upper { -self.slope } else { self.slope }
    }
}

fn weight(a: f64, x: f64) -> f64 {
    (a * x.ln() - x - lgamma(a)).exp()
}

/// The sum of `x^k / (a (a + 1) .. (a + k))`, and its derivative in `a`.
fn lower_series(a: f64, x: f64) -> (f64, f64) {
    let (mut term, mut harmonic, mut sum, mut slope) = (1.0 / a, 1.0 / a, 0.0, 0.0);
    for k in 1..=MAX_TERMS {
        (sum, slope) = (sum + term, slope - term * harmonic);
        if term <= sum * f64::EPSILON {
            break;
        }
        let step = 1.0 / (a + f64::from(k));
        (term, harmonic) = (term * x * step, harmonic + step);
    }
    (sum, slope)
}

/// Legendre's continued fraction by Steed's method, and its derivative in `a`.
fn upper_fraction(a: f64, x: f64) -> (f64, f64) {
    let mut d = 1.0 / (x + 1.0 - a);
    let mut d_slope = d * d;
    let (mut term, mut term_slope) = (d, d_slope);
    let (mut sum, mut slope) = (term, term_slope);
    for k in (1..=MAX_TERMS).map(f64::from) {
        let b = x + 2.0 * k + 1.0 - a;
        let (product, product_slope) = (k * (a - k) * d, k * (d + (a - k) * d_slope));
        d = 1.0 / (b + product);
        d_slope = (1.0 - product_slope) * d * d;
        let (ratio, ratio_slope) = (-product * d, -product_slope * d - product * d_slope);
        (term, term_slope) = (term * ratio, term_slope * ratio + term * ratio_slope);
        (sum, slope) = (sum + term, slope + term_slope);
        if term.abs() + term_slope.abs() <= sum.abs() * f64::EPSILON {
            break;
        }
    }
    (sum, slope)
}

fn is_in_domain(a: f64, x: f64) -> bool {
    a > 0.0 && x >= 0.0
}

/// The lower and the upper tail.
fn tails(a: f64, x: f64) -> (f64, f64) {
    if !is_in_domain(a, x) {
        return (f64::NAN, f64::NAN);
    }
    if x == f64::INFINITY && a < x {
        return (1.0, 0.0);
    }
    let scale = weight(a, x);
    let tail = Tail::new(a, x);
    let part = if scale > 0.0 { scale * tail.value } else { 0.0 };
    if tail.is_upper { (1.0 - part, part) } else { (part, 1.0 - part) }
}

pub fn igamma(a: f64, x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { tails(a, x).0 }
}

pub fn igammac(a: f64, x: f64) -> f64 {
    tails(a, x).1
}

fn gradient(a: f64, x: f64, scale: f64) -> f64 {
    match x {
        0.0 => 0.0,
        _ if !is_in_domain(a, x) => f64::NAN,
        _ if x.is_infinite() || a.is_infinite() => 0.0,
        _ => scale * Tail::new(a, x).lower_slope(),
    }
}

/// The derivative of [`igamma`] in `a`.
pub fn igamma_gradient(a: f64, x: f64) -> f64 {
    gradient(a, x, weight(a, x))
}

/// How a gamma sample moves with `alpha` while its quantile stays.
pub fn gamma_sample_gradient(alpha: f64, sample: f64) -> f64 {
    gradient(alpha, sample, -sample)
}

pub fn betainc(a: f64, b: f64, x: f64) -> f64 {
    if !(a > 0.0 && b > 0.0 && (0.0..=1.0).contains(&x)) {
        return f64::NAN;
    }
    if x == 0.0 || x == 1.0 {
        return x;
    }
    let scale = (lgamma(a + b) - lgamma(a) - lgamma(b) + a * x.ln() + b * (-x).ln_1p()).exp();
    if x * (a + b + 2.0) < a + 1.0 {
        scale / (a * beta_fraction(a, b, x))
    } else {
        1.0 - scale / (b * beta_fraction(b, a, 1.0 - x))
    }
}

/// `1 + d1 / (1 + d2 / ..)` by Lentz's method.
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    let nonzero = |value: f64| if value == 0.0 { 1e-150 } else { value };
    let (mut value, mut c, mut d) = (1.0, 1.0, 0.0);
    for m in (0..MAX_TERMS).map(f64::from) {
        let (before, middle) = (value, a + 2.0 * m + 1.0);
        let odd = -(a + m) * (a + b + m) * x / ((middle - 1.0) * middle);
        let even = (m + 1.0) * (b - m - 1.0) * x / (middle * (middle + 1.0));
        for numerator in [odd, even] {
            (c, d) = (nonzero(1.0 + numerator / c), 1.0 / nonzero(1.0 + numerator * d));
            value *= c * d;
        }
        if (value - before).abs() <= value.abs() * 2.0 * f64::EPSILON {
            break;
        }
    }
    value
}
