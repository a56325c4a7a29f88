//! Totals for metrics.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What has happened since the start, over all models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub loads: u64,
    /// Each attempt counts.
    pub failed_loads: u64,
    pub unloads: u64,
    pub logged_requests: u64,
    /// Those that were sampled, but met a full queue or a disk that failed.
    pub dropped_request_logs: u64,
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }
}

#[derive(Default)]
pub struct Counters {
    pub loads: Counter,
    pub failed_loads: Counter,
    pub unloads: Counter,
    pub logged_requests: Counter,
    pub dropped_request_logs: Counter,
}

impl Counters {
    pub fn read(&self) -> Counts {
        let read = |counter: &Counter| counter.0.load(Relaxed);
        Counts {
            loads: read(&self.loads),
            failed_loads: read(&self.failed_loads),
            unloads: read(&self.unloads),
            logged_requests: read(&self.logged_requests),
            dropped_request_logs: read(&self.dropped_request_logs),
        }
    }
}
