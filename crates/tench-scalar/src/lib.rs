//! What each element-wise operation means, as loops over slices.
//!
//! The reference evaluator and the portable path both run these loops, and generated code is
//! tested against them.
#![forbid(unsafe_code)]

mod ops;

pub use ops::{BinaryOp, CompareOp, UnaryOp};
