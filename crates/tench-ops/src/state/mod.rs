//! What a model keeps between calls.

pub(crate) mod critical_section;
mod resources;
mod variable;

pub use resources::{Place, Resource, Resources};
pub use variable::{LockedVariable, Remote, ValueCache, Variable};
