//! Whether a call leaves anything behind.

use tench_ops::Access;

use super::{Block, Plan, Step};

/// What these write lives for one call.
const LOCAL_FAMILIES: [&str; 4] = ["Stack", "TensorArray", "MutexLock", "ConsumeMutexLock"];

impl Plan {
    /// Whether a call may write a variable, a table or a file, print, or continue a random sequence.
    pub fn has_side_effects(&self) -> bool {
        any_in(&self.root)
    }
}

fn any_in(block: &Block) -> bool {
    block.steps.iter().any(|step| has_own(step) || step.blocks().into_iter().any(any_in))
}

fn has_own(step: &Step) -> bool {
    let Some(op) = step.op() else { return false };
    if op.access == Access::Writes {
        return !op.is_scratch || !LOCAL_FAMILIES.iter().any(|family| op.name.starts_with(family));
    }
    let definition = step.node.definition().filter(|definition| definition.is_stateful);
    definition.is_some_and(|definition| definition.attrs.iter().any(|attr| attr.name == "seed2"))
}
