//! The pool's public face: who may use the workers, and when they start and end.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::crew::Crew;
use crate::restraint::works_alone;
use crate::{FlushDenormals, Padded, fork};

/// Above any machine's core count. Larger requests get this many.
pub const MAX_THREADS: usize = 1024;

/// Threads that help one caller at a time. They start at first use and end with the pool.
pub struct Pool {
    threads: usize,
    /// The fork generation of the call that has the crew, or 0. A lock that a child inherits has
    /// an older generation, so the child finds it free.
    lock: Padded<AtomicU64>,
    /// Null or a leaked box. Only the lock's holder touches it.
    crew: AtomicPtr<Crew>,
}

impl Pool {
    /// A pool of this many threads, of which the caller is one.
    pub fn new(threads: usize) -> Pool {
        fork::watch();
        let threads = threads.clamp(1, MAX_THREADS);
        Pool { threads, lock: Padded::default(), crew: AtomicPtr::default() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `job` once with each of `0..tasks`, with denormals flushed, and returns when all are
    /// done. If another call has the workers, this thread runs every task itself.
    ///
    /// # Panics
    /// If a task does. Other tasks may then be skipped, but none is still running.
    pub fn run(&self, tasks: usize, job: &(dyn Fn(usize) + Sync)) {
        let _flush = FlushDenormals::new();
        let generation = fork::generation();
        let shareable = self.threads > 1 && tasks > 1 && u32::try_from(tasks).is_ok();
        if !shareable || works_alone() || self.lock.0.swap(generation, Acquire) == generation {
            return (0..tasks).for_each(job);
        }
        // SAFETY: this thread holds the lock, and a crew is freed only when the pool is dropped.
        let outcome = unsafe {
            // A parent's crew is leaked: its threads can be neither joined nor detached here.
            if !self.crew.load(Relaxed).as_ref().is_some_and(Crew::is_present) {
                self.crew.store(Box::into_raw(Box::new(Crew::start(self.threads))), Release);
            }
            (*self.crew.load(Relaxed)).run(tasks as u32, job)
        };
        self.lock.0.store(0, Release);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let crew = *self.crew.get_mut();
        // SAFETY: the pointer is null or came from `Box::into_raw`, and no call is in progress.
        unsafe {
            if crew.as_ref().is_some_and(Crew::is_present) {
                drop(Box::from_raw(crew));
            }
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Pool({} threads)", self.threads)
    }
}
