//! Freeing versions once their last request has finished.
//!
//! This thread keeps a reference until it has the only one, so no request pays for the freeing.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::memory::release_free_pages;
use crate::{Servable, spawn};

const PATIENCE: Duration = Duration::from_millis(10);

/// Calls `freed` with the name and number of each, and ends when `retired` has no sender left.
pub fn free_retired<T: Send + Sync + 'static>(
    retired: &Receiver<Arc<Servable<T>>>,
    freed: impl Fn(String, i64),
) {
    let mut in_use = Vec::new();
    loop {
        let wait = if in_use.is_empty() { Duration::MAX } else { PATIENCE };
        match retired.recv_timeout(wait) {
            Ok(servable) => in_use.push(servable),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        for servable in std::mem::take(&mut in_use) {
            match Arc::try_unwrap(servable) {
                Ok(servable) => {
                    let (name, version) = (servable.name.clone(), servable.version);
                    drop_on_new_thread(servable);
                    release_free_pages();
                    freed(name, version);
                }
                Err(servable) => in_use.push(servable),
            }
        }
    }
}

/// A thread keeps the small blocks that it frees until it ends, and this one would never use them.
fn drop_on_new_thread(value: impl Send + 'static) {
    // If no thread can be started, the value is dropped here with the closure.
    _ = spawn("tench-unload", move || drop(value)).map(JoinHandle::join);
}
