//! The disk cache: a folder of files that never change once they have their names.
//!
//! Nothing here fails. What cannot be read is a miss, and what cannot be written is not kept.
//! Processes share a folder without locks: a file is written as a draft and renamed, and one that
//! is removed lives on for whoever has mapped it.

mod binary;
mod draft;
mod entry;
mod folder;
mod mapping;
mod mounts;
mod stamp;
mod store;
mod system;

pub use draft::{Appender, Draft};
pub use entry::{Kind, Part};
pub use folder::Usage;
pub use mapping::{Blob, Reading};
pub use mounts::Mount;
pub use stamp::Stamp;
pub use store::Store;
