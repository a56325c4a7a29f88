//! One thread's part of a call's tasks.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

pub(crate) type Job<'a> = dyn Fn(usize) + Sync + 'a;

#[derive(Clone, Copy)]
pub(crate) enum End {
    /// Where the owner takes tasks.
    Front,
    /// Where other threads do.
    Back,
}

/// All that a hand-over needs, so that it moves one cache line each way.
#[derive(Default)]
pub(crate) struct Share {
    /// The unclaimed tasks: the first in the low half, and the end in the high half.
    unclaimed: AtomicU64,
    unfinished: AtomicU32,
    job: UnsafeCell<Option<&'static Job<'static>>>,
}

// SAFETY: `job` is written only while no task is unfinished, and read only by a thread that holds
// an unfinished task. The atomics order the two.
unsafe impl Sync for Share {}

impl Share {
    /// Offers the tasks `first..end`.
    ///
    /// # Safety
    /// The share is finished, no other thread is publishing to it, and `job` lives until it is
    /// finished again.
    pub(crate) unsafe fn publish(&self, job: &Job, first: u32, end: u32) {
        // SAFETY: nobody else touches `job` now, and the caller vouches for the lifetime.
        unsafe { *self.job.get() = Some(std::mem::transmute::<&Job, &'static Job<'static>>(job)) };
        self.unfinished.store(end - first, Relaxed);
        // Sequentially consistent, so that a worker about to park sees this or is seen parking.
        self.unclaimed.store(u64::from(end) << 32 | u64::from(first), SeqCst);
    }

    pub(crate) fn has_unclaimed(&self) -> bool {
        !is_empty(self.unclaimed.load(SeqCst))
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    /// Claims and runs tasks until none is left. `run` must not unwind.
    pub(crate) fn drain(&self, end: End, run: impl Fn(&Job, usize)) {
        let mut finished = 0;
        while let Some(task) = self.claim(end) {
            // SAFETY: this thread holds an unfinished task, so the job is published and alive.
            if let Some(job) = unsafe { *self.job.get() } {
                run(job, task as usize);
            }
            finished += 1;
        }
        if finished > 0 {
            self.unfinished.fetch_sub(finished, Release);
        }
    }

    /// A stale value that matches a later call's is a fair claim on that call, so ABA is harmless.
    fn claim(&self, end: End) -> Option<u32> {
        let shrink = |range| match end {
            _ if is_empty(range) => None,
            End::Front => Some(range + 1),
            End::Back => Some(range - (1 << 32)),
        };
        let range = self.unclaimed.fetch_update(Acquire, Relaxed, shrink).ok()?;
        Some(match end {
            End::Front => range as u32,
            End::Back => (range >> 32) as u32 - 1,
        })
    }
}

fn is_empty(range: u64) -> bool {
    range as u32 == (range >> 32) as u32
}
