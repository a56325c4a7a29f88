//! TensorFlow's files: protobuf schemas, checkpoints, TFRecord files and model folders.
#![forbid(unsafe_code)]

mod data_type;
pub mod proto;
mod tensor_proto;
mod varint;

pub use bytes::Bytes;
pub use data_type::DataType;
