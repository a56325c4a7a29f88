//! What the calls so far have left at one step.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::cache::Cache;

pub(crate) struct Site {
    on_host: AtomicBool,
    /// Most steps lie inside a segment, and never need one.
    cache: OnceLock<Arc<Cache>>,
}

impl Site {
    pub fn new(on_host: bool) -> Site {
        Site { on_host: on_host.into(), cache: OnceLock::new() }
    }

    /// Whether the step runs on the host, and ends every segment before it.
    pub fn is_on_host(&self) -> bool {
        self.on_host.load(Relaxed)
    }

    pub fn move_to_host(&self) {
        self.on_host.store(true, Relaxed);
    }

    /// The code that starts here.
    pub fn cache(&self) -> &Arc<Cache> {
        self.cache.get_or_init(Arc::default)
    }

    pub fn existing_cache(&self) -> Option<&Arc<Cache>> {
        self.cache.get()
    }
}
