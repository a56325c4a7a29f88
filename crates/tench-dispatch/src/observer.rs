//! What a version's lanes report.

use std::time::Duration;

/// Hears of one version's work. The methods may be called under a lock, and must be quick.
pub trait Observer: Send + Sync {
    /// This many jobs now wait, and hold this many bytes.
    fn queued(&self, _jobs: usize, _bytes: usize) {}

    /// A request was turned away.
    fn refused(&self) {}

    /// A call has left its queue for a compute thread.
    fn waited(&self, _wait: Duration) {}

    /// With batching on, a signature that takes batches has run on this many rows.
    fn batched(&self, _rows: usize) {}

    /// A signature's batches gave other results than their members did alone. It gets no more, or
    /// if they were `padded`, no more of those.
    fn unbatched(&self, _signature: &str, _padded: bool) {}
}
