//! The REST and gRPC server.
#![forbid(unsafe_code)]
