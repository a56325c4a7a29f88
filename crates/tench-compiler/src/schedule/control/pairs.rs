//! Two loops that may run at once, each with the work that leads up to it alone.

use rustc_hash::FxHashSet;
use tench_ir::{Op, Value};
use tench_tensor::Result;

use crate::fuse::Kind;
use crate::memory::BufferId;
use crate::schedule::{OpenLoop, Scheduler};
use crate::steps::{SideBySide, Steps};

impl Scheduler<'_> {
    /// Schedules the first few of `groups` if they are a pair of loops and their leads, and gives
    /// their number.
    pub fn pair(&mut self, groups: &[usize]) -> Result<usize> {
        let is_paired = |&group: &usize| self.fusion.groups[group].is_paired;
        let (before, rest) = groups.split_at(groups.iter().position(is_paired).unwrap_or(0));
        let Some(&loops) = rest.first_chunk().filter(|_| !before.is_empty()) else { return Ok(0) };
        let Some(leads) = self.leads(before, loops) else { return Ok(0) };
        self.sides(leads, loops).map(|()| before.len() + 2)
    }

    pub fn side_by_side(&mut self, loops: [usize; 2]) -> Result<()> {
        self.sides(Default::default(), loops)
    }

    /// No buffer of one side may lie on a buffer of the other.
    fn sides(&mut self, leads: [Vec<usize>; 2], loops: [usize; 2]) -> Result<()> {
        let (outer, first_buffer) = (std::mem::take(&mut self.steps), self.homes.len());
        self.loops.push(OpenLoop { start: self.now + 1, borrowed: Vec::new() });
        let [a, b] = [0, 1].map(|side| -> Result<(Steps, Steps)> {
            leads[side].iter().try_for_each(|&lead| self.group(lead))?;
            let lead = std::mem::take(&mut self.steps);
            self.group(loops[side])?;
            Ok((lead, std::mem::take(&mut self.steps)))
        });
        self.close_loop();
        (first_buffer..self.homes.len()).for_each(|buffer| self.touch(BufferId(buffer)));
        (self.steps, self.origin) = (outer, None);
        let (a, b) = (a?, b?);
        self.push(SideBySide { leads: [a.0, b.0], loops: [a.1, b.1] });
        Ok(())
    }

    /// Deals `groups` to the loops, if each is needed by just one of them and changes nothing in place.
    fn leads(&self, groups: &[usize], loops: [usize; 2]) -> Option<[Vec<usize>; 2]> {
        let (mut leads, mut needs) = <([Vec<usize>; 2], [FxHashSet<Value>; 2])>::default();
        for (needs, repeat) in needs.iter_mut().zip(loops) {
            self.note_needs(self.fusion.groups[repeat].members[0], needs);
        }
        for &number in groups.iter().rev() {
            let group = &self.fusion.groups[number];
            let may_move =
                !group.members.iter().any(|x| self.overwrites.next_states.contains_key(x))
                    && (group.kind != Kind::Single
                        || self.program[group.members[0]].op == Op::Reshape);
            let is_needed = |side: usize| group.members.iter().any(|x| needs[side].contains(x));
            if !may_move || is_needed(0) == is_needed(1) {
                return None;
            }
            let side = usize::from(is_needed(1));
            leads[side].insert(0, number);
            group.members.iter().for_each(|&member| self.note_needs(member, &mut needs[side]));
        }
        Some(leads)
    }

    /// Adds the values whose memory a node, or anything in its blocks, reads.
    fn note_needs(&self, value: Value, needs: &mut FxHashSet<Value>) {
        let node = &self.program[value];
        needs.extend(node.args.iter().map(|&arg| self.sources.owner(arg)));
        for block in node.op.blocks() {
            needs.extend(block.results.iter().map(|&result| self.sources.owner(result)));
            block.nodes.iter().for_each(|&inner| self.note_needs(inner, needs));
        }
    }
}
