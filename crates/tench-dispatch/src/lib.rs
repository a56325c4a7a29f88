//! Queues, batches and runs a server's calls.
#![forbid(unsafe_code)]
