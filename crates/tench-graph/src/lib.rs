//! TensorFlow graphs and functions, and their reduction to flat, ordered lists of nodes.
#![forbid(unsafe_code)]

mod attr;
mod body;
mod node;
mod shape;

pub use attr::{Attr, Attrs, Constant, FromAttr, FunctionRef};
pub use body::Body;
pub use node::{Node, NodeId, Output};
pub use shape::PartialShape;
pub use tench_formats::DataType;
