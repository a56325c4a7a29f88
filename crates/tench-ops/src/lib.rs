//! Each TensorFlow op, once: as a lowering to the IR, as a host kernel, or as both.
//!
//! A family of ops is a module with an `OPS` table, which `registry.rs` lists.
#![forbid(unsafe_code)]

mod host;
mod host_work;
mod lone_node;
mod lowering;
mod op;
mod registry;
mod rows;
mod stand_ins;
mod state;

mod array;
mod basic;
mod codecs;
mod collectives;
mod composed;
mod files;
mod formula;
mod image;
mod irregular;
mod linalg;
mod lists;
mod math;
mod nn;
mod optimizers;
mod parsing;
mod quantize;
mod random;
mod signal;
mod special;
mod speech;
mod strings;
mod tables;
mod variables;

pub use host::{Host, Kernel, Setup, Tensors};
pub use host_work::HostWork;
pub use irregular::{SegmentIds, bag_lookup, masked_rows};
pub use lists::{DenseList, ListType};
pub use lone_node::LoneNode;
pub use lowering::{Lowered, Lowering, Outputs, Stop, Trace, Traced};
pub use op::{Access, Custom, Op, Role};
pub use registry::{all_ops, find_op, register_op};
pub use state::{LockedVariable, Place, Remote, Resource, Resources, ValueCache, Variable};
pub use variables::variable_handle;

/// What every family of ops needs.
mod prelude {
    pub use tench_ir::{Dim, Expr};
    pub use tench_tensor::{DType, Result, Tensor, bail, ensure, error};

    pub use crate::{Host, Lowered, Lowering, Op, Outputs, Setup, Stop, Tensors};
}
