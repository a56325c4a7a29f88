//! TensorFlow's files: protobuf schemas, checkpoints, TFRecord files and model folders.
#![forbid(unsafe_code)]

mod atomic_file;
mod atomic_folder;
mod checkpoint;
mod checksum;
mod data_type;
mod file_access;
mod files;
mod model_file;
mod origin;
pub mod proto;
mod recognise;
mod records;
mod tensor_proto;
pub mod text;
mod varint;

pub use atomic_file::{AtomicFile, write_atomically};
pub use bytes::Bytes;
pub use checkpoint::{Checkpoint, Slice, Stretch, Update};
pub use data_type::DataType;
pub use file_access::FileAccess;
pub use files::{Files, MAX_MESSAGE_BYTES, io_error};
pub use model_file::{ModelFile, ModelProto};
pub use origin::Origin;
pub use records::{RecordReader, write_record};
