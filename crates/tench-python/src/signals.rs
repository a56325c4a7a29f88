//! Lets Ctrl-C and time limits stop a call that has released the GIL.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tench::Interrupt;
use tench_tensor::error;

use crate::failure::{Failure, Result};

/// Looking for a signal needs the GIL, which a busy thread may keep for milliseconds.
const LOOK_EVERY: Duration = Duration::from_millis(100);

thread_local! {
    static SIGNALS: RefCell<Interrupt> = RefCell::new(Interrupt::when(look_for_signal));
    /// `Some` on a thread that Python has called on, with when its call first looked, or last did.
    static LAST_LOOK: Cell<Option<Option<Instant>>> = const { Cell::new(None) };
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn look_for_signal() -> tench::Result<()> {
    let Some(last) = LAST_LOOK.get() else { return Ok(()) };
    let now = Instant::now();
    let is_due = last.is_some_and(|last| now - last >= LOOK_EVERY);
    if is_due || last.is_none() {
        LAST_LOOK.set(Some(Some(now)));
    }
    if is_due && let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
        RAISED.set(Some(raised));
        return Err(error!(Cancelled, "a signal stopped the call"));
    }
    Ok(())
}

/// A time limit in seconds, as users give it.
pub fn time_limit(seconds: f64) -> tench::Result<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        error!(InvalidArgument, "a timeout must be finite and not negative, got {seconds}")
    })
}

/// Runs `call` without the GIL. What a signal's handler raises meanwhile is raised here.
pub fn interruptibly<T: Send>(
    py: Python,
    limit: Option<Duration>,
    call: impl FnOnce() -> tench::Result<T> + Send,
) -> Result<T> {
    LAST_LOOK.set(Some(None));
    let signals = SIGNALS.with_borrow(Interrupt::clone);
    let outcome = py.detach(|| {
        signals.watch(|| match limit.and_then(|limit| Instant::now().checked_add(limit)) {
            Some(deadline) => Interrupt::at(deadline).watch(call),
            None => call(),
        })
    });
    outcome.map_err(|error| match RAISED.take() {
        Some(raised) => {
            SIGNALS.set(Interrupt::when(look_for_signal));
            Failure::Python(raised)
        }
        None => Failure::Status(error),
    })
}
