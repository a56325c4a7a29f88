//! Normal samples between any two bounds, by Robert's rejection methods.

use tench_tensor::{DType, Result, bail, ensure};

use super::Philox;

/// The proposals that one sample may take.
pub const MAX_ATTEMPTS: usize = 1000;

/// With this many deviations on one side of the mean, plain normal proposals pass often enough.
const WIDE: f64 = 1.3;

enum Proposal {
    Normal,
    Uniform,
    Exponential { rate: f64 },
}

pub struct TruncatedNormal {
    mean: f64,
    /// Negative where the bounds were mirrored, so that `low` is the one nearer the mean.
    deviation: f64,
    low: f64,
    high: f64,
    proposal: Proposal,
}

impl TruncatedNormal {
    pub fn new([mean, deviation, min, max]: [f64; 4]) -> Result<TruncatedNormal> {
        ensure!(
            deviation > 0.0 && min < max && (min.is_finite() || max.is_finite()),
            "the deviation must be positive and the bounds in order, with one of them finite: \
             got {deviation} and {min}..{max}"
        );
        let mirrored = min == f64::NEG_INFINITY || max < mean;
        let (deviation, near, far) =
            if mirrored { (-deviation, max, min) } else { (deviation, min, max) };
        let (low, high) = ((near - mean) / deviation, (far - mean) / deviation);
        let root = (low * low + 4.0).sqrt();
        let rate = (low + root) / 2.0;
        let proposal = if low < -WIDE && high >= 0.0 || high > WIDE && low <= 0.0 {
            Proposal::Normal
        } else if high - low < (0.5 + low * (low - root) / 4.0).exp() / rate {
            Proposal::Uniform
        } else {
            Proposal::Exponential { rate }
        };
        Ok(TruncatedNormal { mean, deviation, low, high, proposal })
    }

    /// Fills `targets` with samples whose proposals have `dtype`'s precision.
    pub fn fill(
        &self,
        source: &mut Philox,
        dtype: DType,
        targets: &mut dyn Iterator<Item = &mut f64>,
    ) -> Result<()> {
        let mut pending = [None; 4].into_iter();
        for target in targets {
            let mut attempts = 0;
            *target = loop {
                match pending.next() {
                    Some(Some(z)) => break z * self.deviation + self.mean,
                    Some(None) if attempts < MAX_ATTEMPTS => attempts += 1,
                    Some(None) => bail!(Internal, "no sample fell between the bounds"),
                    None => pending = self.propose(source, dtype).into_iter(),
                }
            };
        }
        Ok(())
    }

    /// One round of proposals, with those that passed. A NaN stands where a block made no number.
    fn propose(&self, source: &mut Philox, dtype: DType) -> [Option<f64>; 4] {
        let padded = |[a, b]: [f64; 2]| [a, b, f64::NAN, f64::NAN];
        let mut uniform = || match dtype {
            DType::F64 => padded(source.uniform_doubles()),
            _ => source.uniform_singles(dtype).map(f64::from),
        };
        let TruncatedNormal { low, high, .. } = *self;
        match self.proposal {
            Proposal::Normal => {
                let draws = match dtype {
                    DType::F64 => padded(source.normal_doubles()),
                    _ => source.normal_singles().map(f64::from),
                };
                draws.map(|z| (low <= z && z <= high).then_some(z))
            }
            Proposal::Uniform => {
                let (places, heights) = (uniform(), uniform());
                std::array::from_fn(|i| {
                    let z = places[i] * (high - low) + low;
                    (heights[i] <= ((low.max(0.0).powi(2) - z * z) / 2.0).exp()).then_some(z)
                })
            }
            Proposal::Exponential { rate } => {
                let judged = |u: f64, height: f64| {
                    let z = low - u.ln() / rate;
                    let gap = if low < rate { rate - z } else { low - rate };
                    (height <= (-gap * gap / 2.0).exp() && z < high).then_some(z)
                };
                let [a, b, c, d] = uniform();
                [judged(a, b), judged(c, d), None, None]
            }
        }
    }
}
