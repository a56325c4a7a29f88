//! The compiled variants that start at one step, and when another is made.
//!
//! A variant serves every call that passes its guards. They are its signature: dtypes and ranks,
//! and the sizes and values that a lowering had to know.

mod ahead;
mod background;
mod interpreter;
mod miss;
mod mode;
mod request;
mod stats;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::{ArcSwapOption, Guard};
use tench_tensor::Result;

use crate::Plan;
use crate::frame::Frame;
use crate::variant::Variant;
pub(crate) use background::Background;
pub use mode::CompileMode;
use request::Requests;
pub use stats::CompileStats;
use stats::Counts;

/// Real traffic needs a few. More come only from an op that pins a size which keeps changing.
const MAX_VARIANTS: usize = 32;

/// A fresh variant fails to bind only if another call has just reshaped one of its variables.
const MAX_TRACES: usize = 64;

#[derive(Default)]
pub(crate) struct Cache {
    variants: SharedVariants,
    /// Whoever holds this may add a variant.
    requests: Mutex<Requests>,
    counts: Counts,
    /// The variants of this step alone, which the interpreter runs.
    alone: SharedVariants,
    /// Whether the step lowers only together with others, as those on lists do.
    needs_host_alone: AtomicBool,
    /// Whether the interpreter has run the segment since its code last did.
    is_interpreted: AtomicBool,
}

type SharedVariants = ArcSwapOption<Vec<Arc<Variant>>>;

/// A call's snapshot of the list. Taking it needs no lock, and no write that other cores would see.
struct Variants(Guard<Option<Arc<Vec<Arc<Variant>>>>>);

impl Variants {
    fn read(shared: &SharedVariants) -> Variants {
        Variants(shared.load())
    }

    fn iter(&self) -> impl Iterator<Item = &Arc<Variant>> {
        self.0.iter().flat_map(|all| all.iter())
    }

    /// Runs the first that accepts the call, and gives the position after it.
    #[inline]
    fn run(&self, plan: &Plan, frame: &mut Frame) -> Result<Option<usize>> {
        for variant in self.iter() {
            if variant.try_run(plan, frame)? {
                return Ok(Some(variant.end));
            }
        }
        Ok(None)
    }

    /// Needs the claim.
    fn add(shared: &SharedVariants, variant: Variant) {
        let mut kept = Vec::from_iter(Variants::read(shared).iter().cloned());
        kept.retain(|variant| !variant.weights.have_changed_type());
        if kept.len() >= MAX_VARIANTS {
            kept.remove(0);
        }
        kept.push(variant.into());
        shared.store(Some(kept.into()));
    }
}

impl Cache {
    fn lock(&self) -> MutexGuard<'_, Requests> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn variants(&self) -> Vec<Arc<Variant>> {
        Variants::read(&self.variants).iter().cloned().collect()
    }

    pub fn oldest_variant(&self) -> Option<Arc<Variant>> {
        Variants::read(&self.variants).iter().next().cloned()
    }

    /// The right to add to a list of variants, unless someone has done so since `tried` was read.
    fn claim(&self, list: &SharedVariants, tried: &Variants) -> Option<MutexGuard<'_, Requests>> {
        let claim = self.lock();
        let address = |variants: &Variants| variants.0.as_ref().map(|all| Arc::as_ptr(all).addr());
        (address(&Variants::read(list)) == address(tried)).then_some(claim)
    }
}
