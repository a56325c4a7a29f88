//! Whether a signature's rows have proved independent.
//!
//! A signature does not say if its first axis is a batch: `softmax(x)` over a vector looks just
//! like `relu(x)`. So its first batches are also run apart, and the results compared.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tench::{DType, Signature, Tensor, bf16, f16};

use super::fit::may_batch;
use crate::settings::BatchLimits;

const TRIALS: u64 = 3;
/// Rows may meet only for some values, so one batch in this many is a trial too.
const AUDIT_EVERY: u64 = 256;
/// A result near zero is mostly a difference of larger numbers, and is rounded as they are.
const LEAST_SCALE: f64 = 0.1;

/// Each earns trust by itself. Equal members, for one, hide much that rows can do to each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    EqualMembers,
    Mixed,
    Padded,
    /// One large call in pieces.
    Split,
}

pub(super) enum Standing {
    Trusted,
    OnTrial,
    Barred,
}

pub(crate) struct Trust {
    allows_batches: AtomicBool,
    allows_padding: AtomicBool,
    /// By kind: the trials passed, and after those, the batches run.
    counts: [AtomicU64; 4],
}

impl Trust {
    pub fn new(signature: Option<&Signature>) -> Trust {
        let allows_batches = signature.is_some_and(may_batch).into();
        Trust { allows_batches, allows_padding: true.into(), counts: Default::default() }
    }

    pub fn allows_batches(&self) -> bool {
        self.allows_batches.load(Relaxed)
    }

    pub fn pads(&self, limits: &BatchLimits) -> bool {
        limits.pads && self.allows_padding.load(Relaxed)
    }

    pub fn withdraw(&self) {
        self.allows_batches.store(false, Relaxed);
    }

    /// How to run the next batch of this kind.
    pub(super) fn standing(&self, kind: Kind) -> Standing {
        let count = &self.counts[kind as usize];
        if !self.allows_batches() || kind == Kind::Padded && !self.allows_padding.load(Relaxed) {
            Standing::Barred
        } else if count.load(Relaxed) < TRIALS
            || count.fetch_add(1, Relaxed).is_multiple_of(AUDIT_EVERY)
        {
            Standing::OnTrial
        } else {
            Standing::Trusted
        }
    }

    pub(super) fn judge(&self, kind: Kind, has_passed: bool) {
        match (has_passed, kind) {
            (true, _) => _ = self.counts[kind as usize].fetch_add(1, Relaxed),
            (false, Kind::Padded) => self.allows_padding.store(false, Relaxed),
            (false, _) => self.withdraw(),
        }
    }
}

/// Whether two sets of outputs differ by no more than rounding, which may depend on a batch's size.
pub(super) fn agree(these: &[Tensor], those: &[Tensor]) -> bool {
    let agree = |(a, b): (&Tensor, &Tensor)| {
        let is_alike = a.dtype() == b.dtype() && a.shape() == b.shape();
        a == b || is_alike && are_close(a, b)
    };
    these.len() == those.len() && these.iter().zip(those).all(agree)
}

fn are_close(a: &Tensor, b: &Tensor) -> bool {
    let (Some((a, tolerance)), Some((b, _))) = (floats(a), floats(b)) else { return false };
    let finite = a.iter().filter(|value| value.is_finite());
    let bound = tolerance * finite.fold(LEAST_SCALE, |largest, value| largest.max(value.abs()));
    a.iter().zip(&b).all(|(a, b)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= bound)
}

/// The values, and how far rounding may move them, as a share of the largest.
fn floats(tensor: &Tensor) -> Option<(Vec<f64>, f64)> {
    fn all<const N: usize>(tensor: &Tensor, read: fn([u8; N]) -> f64) -> Vec<f64> {
        tensor.as_bytes().as_chunks().0.iter().copied().map(read).collect()
    }
    Some(match tensor.dtype().real_part() {
        DType::F64 => (all(tensor, f64::from_ne_bytes), 1e-9),
        DType::F32 => (all(tensor, |bytes| f32::from_ne_bytes(bytes).into()), 1e-4),
        DType::F16 => (all(tensor, |bytes| f16::from_ne_bytes(bytes).into()), 1e-2),
        DType::BF16 => (all(tensor, |bytes| bf16::from_ne_bytes(bytes).into()), 3e-2),
        _ => return None,
    })
}
