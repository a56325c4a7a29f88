//! Which of a signature's calls are too short to be worth another thread.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rustc_hash::FxHasher;
use tench::{DType, Signature, Tensor};

use crate::job::bytes_of;

/// A few times the cost of going to another thread and back.
const SHORT: Duration = Duration::from_micros(100);
/// A call that was thought short is stopped after this long.
pub(crate) const PATIENCE: Duration = Duration::from_millis(1);

/// A short run earns a point, and a long one loses several. One long run is not enough to lose a
/// good name, since a thread may just have been descheduled.
const MOST_POINTS: u64 = 15;
const LONG_PENALTY: u64 = 5;
const TRUSTED_POINTS: u64 = 2;

const SLOTS: usize = 256;
/// An integer input of up to this many elements may be a shape or a count.
const MOST_SIZES: usize = 4;

/// Calls whose inputs have about the same sizes.
#[derive(Clone, Copy)]
pub(crate) struct SizeClass(u64);

impl SizeClass {
    pub fn of(signature: &Signature, inputs: &[Option<Tensor>]) -> SizeClass {
        let magnitude = |size: u64| size.leading_zeros();
        let mut hasher = FxHasher::default();
        for (input, spec) in inputs.iter().zip(signature.inputs()) {
            input.is_some().hash(&mut hasher);
            let Some(input) = input else { continue };
            magnitude(bytes_of(input) as u64).hash(&mut hasher);
            input.shape().iter().for_each(|&size| magnitude(size as u64).hash(&mut hasher));
            let has_rows = matches!(spec.shape(), Some([None, ..]));
            if !has_rows && input.shape().len() <= 1 {
                sizes_in(input, |size| magnitude(size.unsigned_abs()).hash(&mut hasher));
            }
        }
        SizeClass(hasher.finish())
    }

    fn tag(self) -> u64 {
        self.0 & !MOST_POINTS
    }
}

fn sizes_in(input: &Tensor, mut visit: impl FnMut(i64)) {
    match input.dtype() {
        _ if input.shape().first().is_some_and(|&count| count > MOST_SIZES) => {}
        DType::I32 => input.as_slice::<i32>().iter().copied().flatten().for_each(|&size| {
            visit(size.into());
        }),
        DType::I64 => input.as_slice().iter().copied().flatten().copied().for_each(visit),
        _ => {}
    }
}

/// Each slot holds a class's tag and its points. A class that loses its slot starts afresh.
pub(crate) struct Brevity([AtomicU64; SLOTS]);

impl Brevity {
    pub fn new() -> Brevity {
        Brevity([const { AtomicU64::new(0) }; SLOTS])
    }

    pub fn is_short(&self, class: SizeClass) -> bool {
        self.points(class) >= TRUSTED_POINTS
    }

    pub fn record(&self, class: SizeClass, took: Duration) {
        let old = self.points(class);
        let new = match took <= SHORT {
            true => MOST_POINTS.min(old + 1),
            false => old.saturating_sub(LONG_PENALTY),
        };
        // Every network thread reads this line, so it is written only when it changes.
        if new != old {
            self.slot(class).store(class.tag() | new, Relaxed);
        }
    }

    fn points(&self, class: SizeClass) -> u64 {
        let slot = self.slot(class).load(Relaxed);
        if slot & !MOST_POINTS == class.tag() { slot & MOST_POINTS } else { 0 }
    }

    fn slot(&self, class: SizeClass) -> &AtomicU64 {
        &self.0[class.0 as usize % SLOTS]
    }
}
