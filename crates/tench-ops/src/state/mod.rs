//! What a model keeps between calls.

mod resources;
mod variable;

pub use resources::{FileReader, Resource, Resources};
pub use variable::{LockedVariable, Variable};
