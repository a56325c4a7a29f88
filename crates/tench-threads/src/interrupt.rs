//! Deadlines and cancellation. The thread that makes a call carries them, so that nothing between
//! the caller and a loop has to pass them on.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tench_tensor::{Error, Result, bail, error};

thread_local!(static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) });

/// Stops the calls that it watches: at a deadline, on request, or when a check of yours fails.
///
/// Calls look at it on each trip of a loop and after each long step. One that is stopped fails,
/// and leaves the model usable. Clones share their state, and once it has fired it stays so.
#[derive(Clone)]
pub struct Interrupt(Arc<State<dyn Fn() -> Result<()> + Send + Sync>>);

struct State<Check: ?Sized> {
    fired: OnceLock<Error>,
    check: Check,
}

struct Restore(Option<Interrupt>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

impl Interrupt {
    /// One that fires only on [`Interrupt::cancel`].
    pub fn new() -> Interrupt {
        Interrupt::when(|| Ok(()))
    }

    /// One that also fires at `deadline`, with `DEADLINE_EXCEEDED`.
    pub fn at(deadline: Instant) -> Interrupt {
        Interrupt::when(move || {
            if Instant::now() >= deadline {
                bail!(DeadlineExceeded, "the call ran past its deadline");
            }
            Ok(())
        })
    }

    /// One that also fires with the first error of `check`, which is called often, on any thread.
    pub fn when(check: impl Fn() -> Result<()> + Send + Sync + 'static) -> Interrupt {
        Interrupt(Arc::new(State { fired: OnceLock::new(), check }))
    }

    /// Fires it with `CANCELLED`, from any thread.
    pub fn cancel(&self) {
        self.0.fired.get_or_init(|| error!(Cancelled, "the call was cancelled"));
    }

    /// Runs `work`, and watches the calls that it makes on this thread. Watches may nest.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = Restore(CURRENT.take());
        CURRENT.set(Some(match outer.0.clone() {
            Some(outer) if !Arc::ptr_eq(&outer.0, &self.0) => {
                let inner = self.clone();
                Interrupt::when(move || outer.poll().and_then(|()| inner.poll()))
            }
            _ => self.clone(),
        }));
        work()
    }

    fn poll(&self) -> Result<()> {
        match self.0.fired.get() {
            Some(error) => Err(error.clone()),
            None => (self.0.check)().map_err(|error| self.0.fired.get_or_init(|| error).clone()),
        }
    }
}

impl Default for Interrupt {
    fn default() -> Interrupt {
        Interrupt::new()
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Interrupt").field("fired", &self.0.fired.get()).finish()
    }
}

/// What watches this thread, for work that moves to another.
pub fn current_interrupt() -> Option<Interrupt> {
    CURRENT.with_borrow(Clone::clone)
}

/// Runs work that must not be left half done, with nothing watching it.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _outer = Restore(CURRENT.take());
    work()
}

/// Fails if this thread's call should stop.
pub fn poll_interrupt() -> Result<()> {
    // A clone, since the check may itself make a watched call.
    current_interrupt().map_or(Ok(()), |interrupt| interrupt.poll())
}
