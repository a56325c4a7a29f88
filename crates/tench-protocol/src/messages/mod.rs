//! TF Serving's protobuf messages, with the names that its `.proto` files give them.
//!
//! As in `tench-formats`, a map is its repeated entries and a `oneof` is optional fields.

mod config;
mod inference;
mod log;
mod management;

pub use config::*;
pub use inference::*;
pub use log::*;
pub use management::*;
pub use prost::Message;
pub use tench_formats::proto::{Any, Example, TensorEntry, TensorProto};

tench_formats::messages! {
    Int64Value {
        1 value: i64 [int64],
    }

    BoolValue {
        1 value: bool [bool],
    }

    StringValue {
        1 value: String [string],
    }

    ModelSpec {
        1 name: String [string],
        2 version: Option<Int64Value> [message, optional],
        3 signature_name: String [string],
        4 version_label: Option<String> [string, optional],
    }
}
