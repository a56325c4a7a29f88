//! Takes the nodes that need no input of the call out of their blocks.

use std::sync::Arc;

use tench_ops::Access;

use super::{Block, Derived, Home, Step, Written};

/// Derived nodes are lowered by recursion. Those further from their constants stay ordinary steps.
const MAX_DEPTH: usize = 24;

pub(super) fn extract(root: &mut Block, homes: &mut [Home], written: &Written) -> Vec<Derived> {
    let mut extractor = Extractor { homes, written, derived: Vec::new(), depths: Vec::new() };
    extractor.visit(root);
    extractor.derived
}

struct Extractor<'a> {
    homes: &'a mut [Home],
    written: &'a Written,
    derived: Vec<Derived>,
    depths: Vec<usize>,
}

impl Extractor<'_> {
    fn visit(&mut self, block: &mut Block) {
        for mut step in std::mem::take(&mut block.steps) {
            let Some(depth) = self.depth(&step).filter(|&depth| depth <= MAX_DEPTH) else {
                step.blocks_mut().into_iter().for_each(|inner| self.visit(inner));
                block.steps.push(step);
                continue;
            };
            // It is computed on demand, and only live steps ask for it.
            step.gate = None;
            let results = Vec::from_iter(step.outputs.iter().map(|&(_, slot)| slot));
            for slot in &results {
                self.homes[slot.index()] = Home::Derived(self.derived.len());
            }
            let cache = Arc::default();
            for variable in step.inputs.iter().filter_map(|at| self.homes[at.index()].variable()) {
                variable.note_cache(&cache);
            }
            let block = Block { steps: vec![step], releases: results.clone(), results };
            self.derived.push(Derived { block, cache });
            self.depths.push(depth);
        }
    }

    /// How many derived nodes lead up to this one, if it can be derived.
    fn depth(&self, step: &Step) -> Option<usize> {
        let op = step.op()?;
        // A node without readers is there for its checks, and nothing would ask for it.
        if step.needs_host
            || op.starts_list
            || op.access == Access::Writes
            || step.outputs.is_empty()
        {
            return None;
        }
        step.inputs.iter().try_fold(0, |depth: usize, input| match &self.homes[input.index()] {
            Home::Frame => None,
            Home::Derived(number) => Some(depth.max(self.depths[*number] + 1)),
            home @ Home::Constant(tensor) => match home.variable() {
                Some(variable) => (!self.written.contains(variable)).then_some(depth),
                None => tensor.dtype().is_plain().then_some(depth),
            },
        })
    }
}
