//! Waiting that costs nothing when there is nothing to wait for.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Instant;

use tench::Result;
use tench_tensor::error;

/// `None` if the deadline comes first. Work that is ready at once reads no clock and sets no timer.
pub async fn until<T>(
    deadline: impl FnOnce() -> Instant,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    match poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
        Poll::Ready(value) => Some(value),
        Poll::Pending => Box::pin(tokio::time::timeout_at(deadline().into(), work)).await.ok(),
    }
}

/// Drops the work, which cancels it, when a request's deadline passes.
pub async fn within<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(deadline) = deadline else { return work.await };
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
