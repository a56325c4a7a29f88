//! Counts live memory against [`Limit::Memory`].

use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crate::{Limit, Result, check_limit};

/// A thread reports in steps of this size, so that small calls share no cache line.
const STEP: isize = 64 << 10;

/// Above any address space, and low enough that sums cannot overflow.
const ABSURD: usize = isize::MAX as usize >> 12;

/// Below zero if threads have reported more that they freed than others have that they took.
static REPORTED: AtomicIsize = AtomicIsize::new(0);

thread_local!(static UNREPORTED: Unreported = const { Unreported(Cell::new(0)) });

struct Unreported(Cell<isize>);

impl Drop for Unreported {
    fn drop(&mut self) {
        REPORTED.fetch_add(self.0.get(), Relaxed);
    }
}

/// Bytes that count against [`Limit::Memory`] until this is dropped.
#[derive(Debug, Default)]
pub struct Charge(usize);

impl Charge {
    #[inline]
    pub fn new(bytes: usize) -> Result<Charge> {
        let mut charge = Charge(0);
        charge.resize(bytes)?;
        Ok(charge)
    }

    /// For memory that cannot be refused. It still counts against what comes after it.
    pub(crate) fn forced(bytes: usize) -> Charge {
        count(bytes as isize);
        Charge(bytes)
    }

    /// If it fails, the charge stays as it was.
    #[inline]
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let change = bytes.min(ABSURD) as isize - self.0 as isize;
        if change > 0 {
            check_room(change as usize)?;
        }
        count(change);
        self.0 = bytes.min(ABSURD);
        Ok(())
    }
}

impl Clone for Charge {
    fn clone(&self) -> Charge {
        Charge::forced(self.0)
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        count(-(self.0 as isize));
    }
}

#[inline]
fn count(change: isize) {
    let due = UNREPORTED.try_with(|Unreported(sum)| {
        sum.set(sum.get() + change);
        (sum.get().abs() >= STEP).then(|| sum.take())
    });
    if let Some(due) = due.unwrap_or(Some(change)) {
        REPORTED.fetch_add(due, Relaxed);
    }
}

/// Fails unless there is room for `bytes` more, for work whose memory is not charged yet.
#[inline]
pub fn check_room(bytes: usize) -> Result<()> {
    let total = bytes.saturating_add(REPORTED.load(Relaxed).max(0) as usize);
    check_limit(Limit::Memory, total as u64, "the process")
}
