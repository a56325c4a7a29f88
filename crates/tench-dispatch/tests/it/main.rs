mod batches;
mod cancelling;
mod overload;
mod short_calls;
mod support;
