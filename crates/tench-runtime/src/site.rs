//! The compiled variants that start at one step.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use crate::variant::Variant;

/// Real traffic needs a few. More come only from an op that pins a size which keeps changing.
const MAX_VARIANTS: usize = 32;

/// Calls take a snapshot of the list, and hold no lock while they run.
pub(crate) type Variants = Option<Arc<[Arc<Variant>]>>;

pub(crate) struct Site {
    variants: RwLock<Variants>,
    tracing: Mutex<()>,
    on_host: AtomicBool,
}

impl Site {
    pub fn new(on_host: bool) -> Site {
        Site { variants: RwLock::default(), tracing: Mutex::default(), on_host: on_host.into() }
    }

    /// Whether the step runs on the host, and ends every segment before it.
    pub fn is_on_host(&self) -> bool {
        self.on_host.load(Relaxed)
    }

    pub fn move_to_host(&self) {
        self.on_host.store(true, Relaxed);
    }

    pub fn variants(&self) -> Variants {
        self.variants.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The right to add a variant, unless someone has added one since `tried` was read.
    pub fn claim(&self, tried: &Variants) -> Option<MutexGuard<'_, ()>> {
        let claim = self.tracing.lock().unwrap_or_else(PoisonError::into_inner);
        let address = |variants: &Variants| variants.as_ref().map(|all| Arc::as_ptr(all).addr());
        (address(&self.variants()) == address(tried)).then_some(claim)
    }

    /// Needs the claim.
    pub fn add(&self, variant: Arc<Variant>) {
        let old = self.variants();
        let mut kept = Vec::from_iter(old.iter().flat_map(|all| all.iter()).cloned());
        kept.retain(|variant| !variant.weights.have_changed_type());
        if kept.len() >= MAX_VARIANTS {
            kept.remove(0);
        }
        kept.push(variant);
        *self.variants.write().unwrap_or_else(PoisonError::into_inner) = Some(kept.into());
    }
}
