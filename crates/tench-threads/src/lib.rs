//! A fork-join pool in which the caller is a worker.
//!
//! A call's tasks are dealt into contiguous shares, one for each thread, so that a thread meets
//! the same data from one kernel to the next. Tasks are claimed one by one and may be stolen, so
//! nobody waits for a thread that is asleep or descheduled unless it is inside a task.

mod crew;
mod denormals;
mod fork;
mod host;
mod interrupt;
mod per_thread;
mod pool;
mod restraint;
mod share;
mod spin;

pub use denormals::FlushDenormals;
pub use host::{Host, reserve};
pub use interrupt::{Interrupt, current_interrupt, poll_interrupt, uninterrupted};
pub use per_thread::{Idle, PerThread};
pub use pool::{MAX_THREADS, Pool};
pub use restraint::{briefly, require_leisure, work_alone_while};

/// The number of threads that can run at once, given CPU affinity and cgroup quotas.
pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Two cache lines, because CPUs prefetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// The passes recurse, so a thread that may compile gets the stack of a main thread.
pub const COMPILING_STACK_BYTES: usize = 8 << 20;
