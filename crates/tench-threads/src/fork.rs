//! Noticing `fork` without a system call.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static GENERATION: AtomicU64 = AtomicU64::new(1);

/// A nonzero number that changes in the child of each `fork` after [`watch`].
pub(crate) fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

#[cfg(unix)]
pub(crate) fn watch() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }

    // A child could inherit a `Once` locked. Registering twice does no harm.
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(SeqCst) {
        // SAFETY: the handler only updates an atomic, which is allowed in a forked child.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(status == 0, SeqCst);
    }
}

#[cfg(not(unix))]
pub(crate) fn watch() {}
