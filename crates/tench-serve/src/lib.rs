//! The REST and gRPC server.
#![forbid(unsafe_code)]

mod body;
mod grpc;
mod infer;
mod net;
mod observe;
mod rest;
mod server;
mod settings;
mod signals;
mod state;
mod wait;

pub use observe::{LogFormat, LogGuard, LogLevel, start_logging};
pub use server::{Listening, Progress, serve};
pub use settings::{Features, Limits, Network, Port, Settings, read_batching};
