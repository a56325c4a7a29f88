//! The text form, which prints and parses back.
//!
//! ```text
//! symbol s0 = size(%in0, 0) example 3
//! input %in0: f32[s0, 64]
//! weight %w0: f32[64, 8]
//! guard s0 >= 1
//! %0 = dot %in0, %w0 : f32[s0, 8] @"dense/MatMul"
//! %1 = slice %0 starts=[s0-1, 0] steps=[1, 1] : f32[1, 8]
//! %2 = while %1 state %3 {
//!   ...
//!   yield %4
//! } {
//!   ...
//!   yield %5
//! }
//! %6 = result %2 index=0 : f32[1, 8]
//! return %6
//! ```
//!
//! Handwritten text may use any names, and `//` comments. A new name in an input's shape declares a
//! symbol, and a type that is the first operand's may be left out.

mod cursor;
mod parse;
mod print;
