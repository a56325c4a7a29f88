//! Waiting that costs nothing when there is nothing to wait for.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Instant;

use tench::Result;
use tench_tensor::error;

/// `None` if the deadline comes first. Work that is ready at once reads no clock and sets no timer.
pub async fn until<T>(
    deadline: impl FnOnce() -> Option<Instant>,
    mut work: impl Future<Output = T> + Unpin,
) -> Option<T> {
    if let Poll::Ready(value) =
        poll_fn(|context| Poll::Ready(Pin::new(&mut work).poll(context))).await
    {
        return Some(value);
    }
    match deadline() {
        Some(deadline) => Box::pin(tokio::time::timeout_at(deadline.into(), work)).await.ok(),
        None => Some(work.await),
    }
}

/// Gives up when a request's deadline passes. The caller pins the work, which is large and would
/// otherwise be copied at each level, and cancels it by dropping it.
pub async fn within<T>(
    deadline: Option<Instant>,
    work: Pin<&mut impl Future<Output = Result<T>>>,
) -> Result<T> {
    let outcome = until(|| deadline, work).await;
    outcome.unwrap_or_else(|| Err(error!(DeadlineExceeded, "the request's deadline passed")))
}

/// Keeps long work that belongs to no model off the network's threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|cause| Err(error!(Internal, "{cause}")))
}
