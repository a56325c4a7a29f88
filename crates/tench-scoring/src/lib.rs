//! Streams files of rows through a model, in order and in constant memory.
//!
//! One thread reads rows and packs them into batches, one calls the model, and the caller's writes.
#![forbid(unsafe_code)]

mod batch;
mod columns;
mod example;
mod field;
mod format;
mod function;
mod job;
mod layout;
mod packer;
mod progress;
mod read;
mod rejects;
mod scorer;
mod settings;
mod value;
mod write;

pub use format::Format;
pub use function::{Function, needed_placeholders};
pub use job::{Job, Notice, Summary};
pub use settings::Settings;
