//! How a server keeps calls from taking what others need. As with interrupts, the calling thread
//! carries it.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tench_tensor::{Result, bail};

thread_local! {
    static IS_BRIEF: Cell<bool> = const { Cell::new(false) };
    static CROWDED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// From now on this thread's calls ask no other thread for help while `crowded` is set. Only a
/// thread's first flag counts.
pub fn work_alone_while(crowded: Arc<AtomicBool>) {
    CROWDED.with(|flag| _ = flag.set(crowded));
}

/// Runs calls that must be over soon: they use this thread alone, and fail with `ABORTED` rather
/// than compile.
pub fn briefly<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_BRIEF.set(self.0);
        }
    }

    let _outer = Restore(IS_BRIEF.replace(true));
    work()
}

/// Fails inside [`briefly`].
pub fn require_leisure() -> Result<()> {
    if IS_BRIEF.get() {
        bail!(Aborted, "the call has no time to compile");
    }
    Ok(())
}

pub(crate) fn works_alone() -> bool {
    let is_set = |flag: &OnceCell<Arc<AtomicBool>>| flag.get().is_some_and(|it| it.load(Relaxed));
    IS_BRIEF.get() || CROWDED.try_with(is_set).unwrap_or(false)
}
