//! Orders steps so that those that lower form few, long runs.

use rustc_hash::FxHashMap;
use tench_ops::Access;

use super::{Block, Slot, Step};

pub(super) fn order(block: &mut Block) {
    for step in &mut block.steps {
        step.blocks_mut().into_iter().for_each(order);
    }
    let mut phased = Vec::from_iter(phases(&block.steps).into_iter().zip(block.steps.drain(..)));
    phased.sort_by_key(|&(phase, _)| phase);

    // A new list waits for its first reader, so that no cut falls between the two.
    let mut waiting: Vec<Option<Step>> = Vec::new();
    let mut maker = FxHashMap::<Slot, usize>::default();
    for (_, step) in phased {
        for start in step.reads().filter_map(|slot| waiting[*maker.get(&slot)?].take()) {
            if step.site.is_on_host() {
                start.site.move_to_host();
            }
            block.steps.push(start);
        }
        if step.starts_list() {
            maker.extend(step.outputs.iter().map(|&(_, slot)| (slot, waiting.len())));
            waiting.push(Some(step));
        } else {
            block.steps.push(step);
        }
    }
    block.steps.extend(waiting.into_iter().flatten());
}

/// The earliest phase of each step. Even phases run on the host and odd ones are compiled, and the
/// steps of one phase keep their order.
fn phases(steps: &[Step]) -> Vec<usize> {
    let mut ready = FxHashMap::<Slot, usize>::default();
    let (mut last_write, mut last_step) = (0, 0);
    let phase = |step: &Step| {
        let after_effects = match step.access {
            Access::None => 0,
            Access::Reads => last_write,
            Access::Writes => last_step,
        };
        let inputs = step.reads().filter_map(|slot| ready.get(&slot).copied());
        let mut phase = inputs.fold(after_effects, usize::max);
        if !step.starts_list() && (phase % 2 == 0) != (step.needs_host || step.verdict.is_some()) {
            phase += 1;
        }
        if step.access == Access::Writes {
            last_write = phase;
        }
        last_step = last_step.max(phase);
        ready.extend(step.outputs.iter().map(|&(_, slot)| (slot, phase)));
        phase
    };
    steps.iter().map(phase).collect()
}
