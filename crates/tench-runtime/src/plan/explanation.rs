//! The clusters and host steps of a plan, found without weights and without a call.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tench_graph::{Body, Library};
use tench_ops::Resources;
use tench_tensor::{Error, Result};

use super::compilability::Obstacle;
use super::translate::{Translation, translate};
use super::{Action, Block, Slot, Step, derive, schedule};

#[derive(Debug, Default)]
pub struct Explanation {
    /// In the order in which they run. Those of a host loop or branch follow it.
    pub parts: Vec<Part>,
    /// How many nodes depend on weights alone, and so are in no part.
    pub weight_nodes: usize,
    /// Why no call can succeed, if none can.
    pub error: Option<Error>,
}

#[derive(Debug)]
pub struct Part {
    pub work: Work,
    /// The loop or branch that holds it, and the name of its block there.
    pub within: Option<(usize, String)>,
    /// How many loops and branches hold it.
    pub depth: usize,
    /// The earlier parts whose values it reads.
    pub reads: BTreeSet<usize>,
}

#[derive(Debug)]
pub enum Work {
    /// How many nodes it has of each op, with those inside its loops and branches.
    Cluster(BTreeMap<String, usize>),
    Host(Obstacle),
}

impl Explanation {
    pub fn of(library: &Library, body: &Body) -> Result<Explanation> {
        let resources = Resources::new(Box::new(|_| Ok(Vec::new())));
        let Translation { mut root, mut homes, written, missing } =
            translate(&resources, library, body)?;
        let weight_nodes = derive::extract(&mut root, &mut homes, &written).len();
        schedule::order(&mut root);
        let error = missing.check().err();
        let mut explanation = Explanation { parts: Vec::new(), weight_nodes, error };
        explanation.add(&root, None, &mut FxHashMap::default());
        Ok(explanation)
    }

    fn add(
        &mut self,
        block: &Block,
        within: Option<(usize, String)>,
        makers: &mut FxHashMap<Slot, usize>,
    ) {
        let depth = within.as_ref().map_or(0, |(outer, _)| self.parts[*outer].depth + 1);
        let together = |a: &Step, b: &Step| !a.is_outside() && !b.is_outside() && a.gate == b.gate;
        for steps in block.steps.chunk_by(together) {
            let (number, first) = (self.parts.len(), &steps[0]);
            let slots = steps.iter().flat_map(Step::reads);
            let reads = slots.filter_map(|slot| makers.get(&slot).copied()).collect();
            let outputs = steps.iter().flat_map(|step| &step.outputs);
            makers.extend(outputs.map(|&(_, slot)| (slot, number)));
            let work = match first.is_outside() {
                true => Work::Host(first.obstacle()),
                false => Work::Cluster(count_ops(steps)),
            };
            self.parts.push(Part { work, within: within.clone(), depth, reads });
            if !first.is_outside() {
                continue;
            }
            if let Action::While(repeat) = &first.action {
                makers.extend(repeat.state.iter().map(|&slot| (slot, number)));
            }
            for (position, inner) in first.blocks().into_iter().enumerate() {
                self.add(inner, Some((number, block_name(first, position))), makers);
            }
        }
    }
}

fn block_name(step: &Step, position: usize) -> String {
    match step.action {
        Action::While(_) => ["condition", "body"][position].into(),
        Action::Choose { is_if: true, .. } => ["then", "else"][position].into(),
        _ => format!("branch {position}"),
    }
}

fn count_ops(steps: &[Step]) -> BTreeMap<String, usize> {
    let (mut pending, mut counts) = (Vec::from_iter(steps), BTreeMap::new());
    while let Some(step) = pending.pop() {
        *counts.entry(step.node.op.clone()).or_default() += 1;
        pending.extend(step.blocks().into_iter().flat_map(|block| &block.steps));
    }
    counts
}
