//! The clusters and host steps of a plan, found without weights and without a call.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tench_graph::{Body, Library, PartialShape};
use tench_ops::Resources;
use tench_tensor::{DType, Error, Result};

use super::compilability::Obstacle;
use super::translate::{Translation, translate};
use super::{Action, Block, Clustering, Home, Slot, Step, Verdict, Written, derive, schedule};

#[derive(Debug, Default)]
pub struct Explanation {
    /// In the order in which they run. Those of a host loop or branch follow it.
    pub parts: Vec<Part>,
    /// How many nodes depend on weights alone, and so are in no part.
    pub weight_nodes: usize,
    /// Sorted by name.
    pub globals: Vec<Global>,
    /// Why no call can succeed, if none can.
    pub error: Option<Error>,
}

/// A variable that is passed for the caller.
#[derive(Debug)]
pub struct Global {
    pub name: String,
    pub dtype: DType,
    pub shape: PartialShape,
    /// Whether the plan may write it. If not, it is compiled as a weight.
    pub is_mutable: bool,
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
    /// A node that the [`Clustering`] makes a program of its own.
    Alone(Obstacle),
}

impl Explanation {
    pub fn of(library: &Library, body: &Body, clustering: &Clustering) -> Result<Explanation> {
        let resources = Resources::default();
        let Translation { mut root, mut homes, written, missing } =
            translate(&resources, library, body)?;
        let weight_nodes = derive::extract(&mut root, &mut homes, &written).len();
        clustering.filter(&mut root, &homes);
        schedule::order(&mut root);
        clustering.dissolve_small(&mut root);
        let error = missing.check().err();
        let globals = globals(&homes, &written);
        let mut explanation = Explanation { parts: Vec::new(), weight_nodes, globals, error };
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
        for steps in block.steps.chunk_by(Step::joins) {
            let (number, first) = (self.parts.len(), &steps[0]);
            let slots = steps.iter().flat_map(Step::reads);
            let reads = slots.filter_map(|slot| makers.get(&slot).copied()).collect();
            let outputs = steps.iter().flat_map(|step| &step.outputs);
            makers.extend(outputs.map(|&(_, slot)| (slot, number)));
            let work = match first.is_outside() {
                true if is_alone(first) => Work::Alone(first.obstacle()),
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

fn globals(homes: &[Home], written: &Written) -> Vec<Global> {
    let mut variables = Vec::from_iter(homes.iter().filter_map(Home::variable));
    variables.sort_by_key(|variable| (&variable.name, variable.id()));
    variables.dedup_by_key(|variable| variable.id());
    Vec::from_iter(variables.into_iter().map(|variable| Global {
        name: variable.name.clone(),
        dtype: variable.dtype,
        shape: variable.shape.clone(),
        is_mutable: written.contains(variable),
    }))
}

fn is_alone(step: &Step) -> bool {
    matches!(step.verdict, Some(Verdict::Unclustered(_))) && !step.needs_host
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
