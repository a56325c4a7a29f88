//! TF Serving's messages, their JSON forms, and the calls that they stand for. It has no network.
#![forbid(unsafe_code)]

mod config_file;
mod logged_call;
pub mod messages;

pub use config_file::{parse_config, read_config};
pub use logged_call::{LoggedCall, LoggedRequest};
