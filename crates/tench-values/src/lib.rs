//! Turns what users have into tensors of the dtype that a model takes, by the same rules in every
//! front end: a value may be rounded to a narrower float, and is otherwise never changed.
#![forbid(unsafe_code)]

mod convert;
#[cfg(feature = "files")]
pub mod files;
mod nested;
mod scalar;

pub use convert::{Elements, convert};
pub use nested::{MAX_NESTING, Nested};
pub use scalar::{Scalar, position};
