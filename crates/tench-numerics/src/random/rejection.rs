//! Gamma, Poisson and binomial samples. Each function makes the sample with one `index`, from
//! blocks of its own. Parameters for which no proposal could pass give NaN or infinity at once.

use super::{BLOCKS_PER_SAMPLE, Philox};

/// From this mean on, transformed rejection takes over from counting events.
const LARGE_MEAN: f64 = 10.0;

/// The blocks set aside for a binomial sample that is counted.
const BLOCKS_PER_COUNT: u128 = 42;

/// Doubles one at a time. A block makes two, of which the second comes first.
struct Draws {
    source: Philox,
    uniform: Option<f64>,
    normal: Option<f64>,
}

impl Draws {
    fn new(source: Philox, index: usize, spacing: u128) -> Draws {
        Draws { source: source.skipped(index as u128 * spacing), uniform: None, normal: None }
    }

    fn uniform(&mut self) -> f64 {
        next(&mut self.uniform, || self.source.uniform_doubles())
    }

    fn normal(&mut self) -> f64 {
        next(&mut self.normal, || self.source.normal_doubles())
    }
}

fn next(spare: &mut Option<f64>, draw: impl FnOnce() -> [f64; 2]) -> f64 {
    spare.take().unwrap_or_else(|| {
        let [first, second] = draw();
        *spare = Some(first);
        second
    })
}

/// Marsaglia and Tsang's method, with scale 1.
pub fn gamma(source: Philox, index: usize, alpha: f64) -> f64 {
    let mut draws = Draws::new(source, index, BLOCKS_PER_SAMPLE);
    if alpha == 1.0 {
        return -(-draws.uniform()).ln_1p();
    }
    let d = alpha + if alpha < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 };
    if d.is_nan() || d < 0.0 {
        return f64::NAN;
    }
    let c = 1.0 / 3.0 / d.sqrt();
    loop {
        let x = draws.normal();
        let root = 1.0 + c * x;
        if root <= 0.0 {
            continue;
        }
        let (v, u) = (root.powi(3), draws.uniform());
        if u < 1.0 - 0.0331 * x.powi(4) || u.ln() < 0.5 * x * x + d * (1.0 - v + v.ln()) {
            return d * v * if alpha < 1.0 { draws.uniform().powf(1.0 / alpha) } else { 1.0 };
        }
    }
}

/// Knuth's method for small rates, and Hörmann's PTRS for the rest. No sample exceeds `highest`.
pub fn poisson(source: Philox, index: usize, rate: f64, highest: f64) -> f64 {
    let mut draws = Draws::new(source, index, BLOCKS_PER_SAMPLE);
    if rate < LARGE_MEAN {
        let (limit, mut product, mut events) = ((-rate).exp(), draws.uniform(), 0.0);
        while product > limit {
            (product, events) = (product * draws.uniform(), events + 1.0);
        }
        return events;
    }
    if !rate.is_finite() {
        return rate;
    }
    if rate > highest + 3.0 * highest.sqrt() {
        return highest;
    }
    let b = 0.931 + 2.53 * rate.sqrt();
    let a = -0.059 + 0.02483 * b;
    loop {
        let (u, v) = (draws.uniform() - 0.5, draws.uniform());
        let margin = 0.5 - u.abs();
        let k = ((2.0 * a / margin + b) * u + rate + 0.43).floor();
        if k > highest || k < 0.0 || margin < 0.013 && v > margin {
            continue;
        }
        let height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
        if margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2.0)
            || height.ln() <= -rate + k * rate.ln() - libm::lgamma(k + 1.0)
        {
            return k;
        }
    }
}

/// The successes among `count` trials. `rounded` rounds to the parameters' own precision, in which
/// the method is chosen.
pub fn binomial(source: Philox, index: usize, count: f64, p: f64, rounded: fn(f64) -> f64) -> f64 {
    if count <= 0.0 || p <= 0.0 {
        return 0.0;
    }
    if p >= 1.0 {
        return count;
    }
    if !(count * p).is_finite() {
        return count * p;
    }
    if p > 0.5 {
        return count - binomial(source, index, count, 1.0 - p, rounded);
    }
    if rounded(count * p) >= LARGE_MEAN {
        return binomial_by_rejection(Draws::new(source, index, BLOCKS_PER_SAMPLE), count, p);
    }
    let mut draws = Draws::new(source, index, BLOCKS_PER_COUNT);
    let (mut trials, mut successes) = (0.0, 0.0);
    loop {
        trials += (draws.uniform().ln() / (-p).ln_1p()).ceil();
        if trials > count {
            return successes;
        }
        successes += 1.0;
    }
}

/// Hörmann's BTRS.
fn binomial_by_rejection(mut draws: Draws, n: f64, p: f64) -> f64 {
    let deviation = (n * p * (1.0 - p)).sqrt();
    let b = 1.15 + 2.53 * deviation;
    let a = -0.0873 + 0.0248 * b + 0.01 * p;
    let (odds, mode) = (p / (1.0 - p), ((n + 1.0) * p).floor());
    let log_factorials = |k: f64| libm::lgamma(k + 1.0) + libm::lgamma(n - k + 1.0);
    // Past this count the factorials cancel badly, and the normal density is as good.
    let log_ratio = |k: f64| match n {
        ..1e10 => log_factorials(mode) - log_factorials(k) + (k - mode) * odds.ln(),
        _ if deviation > 1e3 => -0.5 * ((k - mode) / deviation).powi(2),
        _ => libm::lgamma(mode + 1.0) - libm::lgamma(k + 1.0) + (k - mode) * (n * odds).ln(),
    };
    loop {
        let (u, v) = (draws.uniform() - 0.5, draws.uniform());
        let margin = 0.5 - u.abs();
        let k = ((2.0 * a / margin + b) * u + n * p + 0.5).floor();
        let height = v * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b);
        if margin >= 0.07 && v <= 0.92 - 4.2 / b
            || (0.0..=n).contains(&k) && height.ln() <= log_ratio(k)
        {
            return k;
        }
    }
}
