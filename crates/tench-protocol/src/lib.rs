//! TF Serving's messages, their JSON forms, and the calls that they stand for. It has no network.
//!
//! An [`Interface`] turns a request into calls and a reply. The caller runs the calls wherever it
//! likes, and hands the outputs back with the reply to get the response.
#![forbid(unsafe_code)]

mod config_file;
mod examples;
mod exchange;
mod interface;
mod json;
mod logged_call;
pub mod messages;
mod metadata;
mod predict;
mod rest;
mod wire;

pub use config_file::{parse_config, read_config};
pub use exchange::{Request, Response};
pub use interface::{Call, Interface, MAX_REPEATED_BYTES, Options, Reply};
pub use logged_call::{LoggedCall, LoggedRequest};
pub use rest::{JsonReply, Verb, error_json, http_status, status_json};
pub use wire::decode_request;

use std::fmt;

/// Tensors with their names.
pub type Named = Vec<(String, tench_tensor::Tensor)>;

/// A client's text as a message shows it: in quotes, escaped, and cut if it is long.
struct Quoted<T>(T);

impl<T: AsRef<[u8]>> fmt::Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN_BYTES: usize = 100;
        let bytes = self.0.as_ref();
        let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_BYTES)]);
        let more = if bytes.len() > SHOWN_BYTES { "..." } else { "" };
        write!(f, "'{}{more}'", shown.escape_debug())
    }
}

/// `'a', 'b'`: the right names, for an error about a wrong one.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names.into_iter().map(|name| format!("'{name}'")));
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
