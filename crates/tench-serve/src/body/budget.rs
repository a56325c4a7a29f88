//! The memory that all bodies may take together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tench::{Error, Result};
use tench_tensor::error;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// A part of the budget, until it is dropped.
pub struct Share {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Budget> {
        Arc::new(Budget { limit, used: AtomicUsize::new(0) })
    }

    /// Takes nothing: a client that only declares a length must not keep others out.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        match self.used.load(Relaxed).saturating_add(bytes) <= self.limit {
            true => Ok(()),
            false => Err(self.exhausted()),
        }
    }

    /// A response exists before its size is known, so it is refused only once the limit is passed.
    pub fn admit_response(&self, bytes: usize) -> Result<()> {
        if bytes > super::SMALL_BYTES { self.check_room(0) } else { Ok(()) }
    }

    /// Counts memory that is already in use, whatever the limit.
    pub fn share(self: &Arc<Self>, bytes: usize) -> Share {
        self.used.fetch_add(bytes, Relaxed);
        Share { budget: self.clone(), bytes }
    }

    fn exhausted(&self) -> Error {
        error!(
            ResourceExhausted,
            "the bodies in memory are at their limit of {} bytes (--max_body_memory); try again later",
            self.limit
        )
    }
}

impl Share {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        match self.budget.used.fetch_add(bytes, Relaxed) + bytes <= self.budget.limit {
            true => Ok(()),
            false => Err(self.budget.exhausted()),
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
