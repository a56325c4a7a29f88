//! The policy that keeps nodes out of clusters though they could be in one.

use std::fmt;
use std::str::FromStr;

use tench_ops::HostWork;
use tench_tensor::{DType, Error, Result, bail};

use super::{Block, Home, Step, Verdict};

/// A kind of node to keep out of clusters. It displays and parses as `string-constants` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeFilter {
    /// Those that read a constant string, as an `Assert` does.
    StringConstants,
    /// Stateful random ops.
    Random,
    /// `Assert` and `CheckNumerics`.
    Asserts,
    /// Those on TensorLists and other variants.
    Variants,
    /// Those that TensorFlow counts as slow under XLA, such as `Qr` and `ResizeBilinearGrad`.
    Slow,
    /// Those that TensorFlow counts as inexact under XLA: `Svd` and `SelfAdjointEigV2`.
    Inexact,
}

const NAMES: [(NodeFilter, &str); 6] = [
    (NodeFilter::StringConstants, "string-constants"),
    (NodeFilter::Random, "random"),
    (NodeFilter::Asserts, "asserts"),
    (NodeFilter::Variants, "variants"),
    (NodeFilter::Slow, "slow"),
    (NodeFilter::Inexact, "inexact"),
];

const INEXACT: &[&str] = &["SelfAdjointEigV2", "Svd"];
const SLOW: &[&str] = &[
    "MatrixInverse",
    "MatrixSolve",
    "NonMaxSuppressionV3",
    "NonMaxSuppressionV4",
    "Qr",
    "ResizeBilinearGrad",
    "SelfAdjointEigV2",
    "Svd",
];

impl NodeFilter {
    fn rejects(self, step: &Step, homes: &[Home]) -> bool {
        let Some(op) = step.op() else { return false };
        let mut constants = step.inputs.iter().filter_map(|slot| homes[slot.index()].constant());
        match self {
            NodeFilter::StringConstants => constants.any(|value| value.dtype() == DType::String),
            NodeFilter::Random => {
                HostWork::of(op) == HostWork::Random && !op.name.starts_with("Stateless")
            }
            NodeFilter::Asserts => op.name == "Assert" || op.name.starts_with("CheckNumerics"),
            NodeFilter::Variants => uses_containers(step),
            NodeFilter::Slow => SLOW.contains(&op.name),
            NodeFilter::Inexact => INEXACT.contains(&op.name),
        }
    }
}

impl fmt::Display for NodeFilter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for NodeFilter {
    type Err = Error;

    fn from_str(name: &str) -> Result<NodeFilter> {
        if let Some((filter, _)) = NAMES.into_iter().find(|&(_, known)| known == name) {
            return Ok(filter);
        }
        let names = NAMES.map(|(_, name)| name).join(", ");
        bail!(InvalidArgument, "there is no filter '{name}'; the filters are {names}")
    }
}

/// The default clusters all that it can. Nodes that must compile are exempt from any other.
#[derive(Clone, Debug, Default)]
pub struct Clustering {
    /// The fewest nodes of a cluster, counting those in its loops and branches.
    pub min_size: usize,
    pub filters: Vec<NodeFilter>,
}

impl Clustering {
    /// Runs before the steps are ordered, so that the others still form long runs.
    pub(super) fn filter(&self, block: &mut Block, homes: &[Home]) {
        for step in block.steps.iter_mut().filter(|_| !self.filters.is_empty()) {
            if is_exempt(step) {
                continue;
            }
            step.blocks_mut().into_iter().for_each(|inner| self.filter(inner, homes));
            let is_split = |block: &&Block| block.steps.iter().any(|step| step.verdict.is_some());
            if step.blocks().iter().any(is_split) {
                set_apart(step, "it holds a node that is kept out of clusters".into());
            } else if let Some(filter) = self.filters.iter().find(|it| it.rejects(step, homes)) {
                set_apart(step, format!("the filter '{filter}' keeps it out of clusters"));
            }
        }
    }

    pub(super) fn dissolve_small(&self, block: &mut Block) {
        let least = self.min_size;
        for steps in block.steps.chunk_by_mut(Step::joins).filter(|_| least > 1) {
            let size = size_of_cluster(steps);
            if !steps[0].is_outside() && size < least && !steps.iter().any(is_exempt) {
                let reason = format!("its cluster would have {size} of the {least} nodes needed");
                steps.iter_mut().for_each(|step| set_apart(step, reason.clone()));
            }
            for step in steps.iter_mut().filter(|step| step.is_outside()) {
                step.blocks_mut().into_iter().for_each(|inner| self.dissolve_small(inner));
            }
        }
    }
}

/// `_XlaCompile` is the mark of a `jit_scope`.
fn is_exempt(step: &Step) -> bool {
    step.must_compile() || step.node.attr_or("_XlaCompile", false) == Ok(true)
}

fn size_of_cluster(steps: &[Step]) -> usize {
    let inner =
        |step: &Step| step.blocks().iter().map(|b| size_of_cluster(&b.steps)).sum::<usize>();
    steps.iter().map(|step| 1 + inner(step)).sum()
}

fn uses_containers(step: &Step) -> bool {
    step.op().is_some_and(|op| HostWork::of(op) == HostWork::Containers)
}

/// Any other step becomes a program of its own.
fn set_apart(step: &mut Step, reason: String) {
    if step.op().is_none() || uses_containers(step) {
        step.needs_host = true;
        step.site.move_to_host();
    }
    step.verdict.get_or_insert(Verdict::Unclustered(reason));
}
