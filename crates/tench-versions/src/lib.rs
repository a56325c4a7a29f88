//! Finds, loads, warms, swaps and unloads the versions of served models.
//!
//! One thread, the manager, owns all state and publishes it as a snapshot, which requests read
//! without a lock. Loads, unloads and request logs have threads of their own.
#![deny(unsafe_code)]

mod config;
mod config_file;
mod counts;
mod folders;
mod loading;
mod manager;
mod memory;
mod registry;
mod request_log;
mod servable;
mod settings;
mod snapshot;
mod unloading;
mod versions;
mod warm_up;

pub use counts::Counts;
pub use memory::limit_heaps;
pub use registry::Registry;
pub use request_log::Sample;
pub use servable::Servable;
pub use settings::{Poll, Settings, Source};
pub use snapshot::Choice;

use std::thread::{self, JoinHandle};

use tench_tensor::{Result, error};
use tench_threads::COMPILING_STACK_BYTES;

/// Dropping a model recurses as deeply as compiling it, so every thread here has the large stack.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name(name.to_owned()).stack_size(COMPILING_STACK_BYTES);
    builder.spawn(work).map_err(|cause| error!(ResourceExhausted, "cannot start {name}: {cause}"))
}
