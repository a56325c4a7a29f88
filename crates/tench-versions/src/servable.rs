//! A version that is ready for requests.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tench_protocol::Interface;

use crate::request_log::{RequestLog, Sample};

/// One loaded version of one model, with the caller's own state for it.
// Every request changes the count of its `Arc`, which must not share a cache line with the fields.
#[repr(align(128))]
pub struct Servable<T> {
    pub(crate) name: String,
    pub(crate) version: i64,
    /// Dropped before the model, which it may refer to.
    pub(crate) attached: T,
    pub(crate) interface: Interface,
    pub(crate) load_time: Duration,
    pub(crate) request_log: ArcSwapOption<RequestLog>,
}

impl<T> Servable<T> {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn version(&self) -> i64 {
        self.version
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    pub fn attached(&self) -> &T {
        &self.attached
    }

    /// How long it took to load and warm up.
    pub fn load_time(&self) -> Duration {
        self.load_time
    }

    /// Decides whether a request is to be logged. Ask once for each.
    pub fn sample(&self) -> Option<Sample> {
        self.request_log.load().as_ref().and_then(RequestLog::sample)
    }

    pub(crate) fn set_request_log(&self, log: Option<RequestLog>) {
        self.request_log.store(log.map(Arc::new));
    }
}
