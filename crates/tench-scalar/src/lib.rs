//! What each element-wise operation means, as loops over slices.
//!
//! The reference evaluator and the portable path both run these loops, and generated code is
//! tested against them. A slice holds little-endian elements and is aligned to them, and a loop's
//! output and inputs have equal counts. `f16` and `bf16` compute in `f32`, and `c64` in `c128`;
//! each rounds once.
#![forbid(unsafe_code)]

mod binary;
mod compare;
mod complex;
mod convert;
mod loops;
mod ops;
mod unary;

pub use binary::{binary, fold, identity};
pub use compare::{compare, select, sort_key};
pub use convert::convert;
pub use ops::{BinaryOp, CompareOp, UnaryOp};
pub use unary::unary;

/// `(input, output)`.
pub type UnaryLoop = fn(&[u8], &mut [u8]);
/// `(left, right, output)`.
pub type BinaryLoop = fn(&[u8], &[u8], &mut [u8]);
/// `(condition, if_true, if_false, output)`.
pub type SelectLoop = fn(&[u8], &[u8], &[u8], &mut [u8]);
/// `(accumulator of one element, input)`.
pub type FoldLoop = fn(&mut [u8], &[u8]);
