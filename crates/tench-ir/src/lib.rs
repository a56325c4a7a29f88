//! The tensor IR: static ranks, symbolic dimensions, and StableHLO's meaning.
#![forbid(unsafe_code)]

mod builder;
mod dim;
mod evaluate;
mod op;
mod program;
#[cfg(feature = "random")]
pub mod random;
mod stored;
mod symbols;
mod text;
mod verify;

pub use builder::{Builder, Checkpoint, Expr, Number, OpenCase, OpenLoop, Operand};
pub use dim::Dim;
pub use evaluate::{evaluate, evaluate_node};
pub use op::{Op, Window};
pub use program::{Block, Node, Origin, Program, Type, Value};
pub use symbols::{Bindings, Guard, Source, Symbols};
pub use tench_scalar::{BinaryOp, CompareOp, UnaryOp};
pub use verify::verify;
