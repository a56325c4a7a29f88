//! The threads that connections live on.
//!
//! Each has a runtime of its own, and a connection never moves. With tokio's work-stealing runtime,
//! a short request spends as long on moving between cores as on its work.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tench::{Error, Result};
use tench_tensor::error;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;

/// Dropping this ends the threads and their connections, without waiting.
pub struct Workers {
    threads: Vec<(Handle, oneshot::Sender<()>)>,
    turn: AtomicUsize,
}

/// A runtime for one thread.
pub fn runtime() -> Result<Runtime> {
    // One for inflating and parsing, and one more since a reload can take minutes.
    Builder::new_current_thread().max_blocking_threads(2).enable_all().build().map_err(cannot_start)
}

fn cannot_start(cause: std::io::Error) -> Error {
    error!(ResourceExhausted, "cannot start the server's threads: {cause}")
}

impl Workers {
    /// At most one for each core, which is also what 0 means.
    pub fn start(wanted: usize) -> Result<Workers> {
        let cores = tench_threads::available_threads();
        let count = if wanted == 0 { cores } else { wanted.min(cores) };
        let threads = (0..count).map(|_| start_thread()).collect::<Result<_>>()?;
        Ok(Workers { threads, turn: AtomicUsize::new(0) })
    }

    /// Takes the threads in turn. Their counts of connections would be misled by idle ones.
    pub fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        self.threads[self.turn.fetch_add(1, Relaxed) % self.threads.len()].0.spawn(connection);
    }
}

fn start_thread() -> Result<(Handle, oneshot::Sender<()>)> {
    let (runtime, (stop, stopped)) = (runtime()?, oneshot::channel());
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("tench-net".into());
    // Short calls run on these threads.
    let thread = thread.stack_size(tench_threads::COMPILING_STACK_BYTES);
    let work = move || {
        _ = runtime.block_on(stopped);
        runtime.shutdown_background();
    };
    thread.spawn(work).map_err(cannot_start)?;
    Ok((handle, stop))
}
