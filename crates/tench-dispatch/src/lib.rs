//! Queues, batches and runs a server's calls.
//!
//! Each signature of each version has a *lane*, where its calls wait for one of a fixed set of
//! compute threads. A call that is known to be short skips the lane and runs on the caller's thread.
#![forbid(unsafe_code)]

mod batch;
mod brevity;
mod job;
mod lane;
mod lanes;
mod observer;
mod pool;
mod queue;
mod schedule;
mod settings;

pub use job::{bytes_of, contained};
pub use lanes::{Lanes, OFFLOAD_BYTES};
pub use observer::Observer;
pub use pool::Dispatcher;
pub use settings::{Batching, Settings};
