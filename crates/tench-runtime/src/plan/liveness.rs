//! Finds where each slot dies, so that memory goes back early and lists change in place.

use super::{Action, Block, Slot, Step};

pub(super) fn add_releases(root: &mut Block, slot_count: usize, input_count: usize) {
    let mut live = Live(vec![false; slot_count]);
    live.visit(root);
    let inputs = (0..input_count as u32).map(Slot);
    root.releases.extend(inputs.filter(|&input| live.read(input)));
}

/// Whether something later reads each slot. Blocks are visited from their end.
struct Live(Vec<bool>);

impl Live {
    /// Notes a read, and tells whether it is the last one.
    fn read(&mut self, slot: Slot) -> bool {
        !std::mem::replace(&mut self.0[slot.index()], true)
    }

    fn visit(&mut self, block: &mut Block) {
        block.releases = block.results.iter().copied().filter(|&slot| self.read(slot)).collect();
        block.steps.iter_mut().rev().for_each(|step| self.step(step));
    }

    fn step(&mut self, step: &mut Step) {
        let Step { action, inputs, captures, gate, outputs, releases, .. } = step;
        releases.extend(outputs.iter().map(|&(_, slot)| slot).filter(|slot| !self.0[slot.index()]));
        // Only one branch runs, so each may be the last reader of what dies here.
        if let Action::Choose { branches, .. } = action {
            let dying = Vec::from_iter(captures.iter().filter(|slot| !self.0[slot.index()]));
            for branch in branches {
                self.visit(branch);
                dying.iter().for_each(|slot| self.0[slot.index()] = false);
            }
        }
        let reads = inputs.iter().chain(&*captures).chain(&*gate).copied();
        releases.extend(reads.filter(|&slot| self.read(slot)));
        if let Action::While(repeat) = action {
            self.visit(&mut repeat.body);
            // The state outlives the condition, whether or not the body reads it.
            repeat.state.iter().for_each(|slot| self.0[slot.index()] = true);
            self.visit(&mut repeat.condition);
        }
    }
}
