//! New values that take the memory of old ones: the next state of a loop, and the results that a
//! caller may have written over its inputs.

use rustc_hash::{FxHashMap, FxHashSet};
use tench_ir::{BinaryOp, Block, CompareOp, Dim, Op, Program, Value};

use super::Scheduler;
use crate::donation::{Alias, Aliasing};
use crate::fuse::{Fusion, Kind};
use crate::memory::Home;
use crate::sources::Sources;
use crate::steps::Steps;

/// A loop with a constant limit up to this is over too soon for a deadline to matter.
const FEW_TRIPS: i64 = 4096;

pub(super) struct Overwrites {
    /// For each value that a loop's body hands on: the part of the state that it becomes, and the loop.
    pub next_states: FxHashMap<Value, [Value; 2]>,
    results: FxHashSet<Value>,
    /// `(input, heir, is_atomic)`, for the heirs that may end up as results.
    heirs: Vec<(Value, Value, bool)>,
    /// The results from `first_safe` on, each with its group and the number of buffers before it.
    safe_results: Vec<(Value, usize, usize)>,
    /// The first group after which no check can fail and no loop can go on and on.
    first_safe: usize,
    /// The steps before the first that may overwrite a variable, once there is one.
    pub opening: Option<Steps>,
}

impl Overwrites {
    pub fn new(sources: &Sources, fusion: &Fusion) -> Overwrites {
        let program = sources.program;
        let may_stop = |&member: &Value| match &program[member].op {
            Op::While { state, condition, body } => {
                !is_brief(program, &program[member].args, state, [condition, body])
            }
            op => op.is_effect(),
        };
        let last = fusion.groups.iter().rposition(|group| group.members.iter().any(may_stop));
        Overwrites {
            next_states: FxHashMap::default(),
            results: program.root.results.iter().map(|&result| sources[result].base).collect(),
            heirs: Vec::new(),
            safe_results: Vec::new(),
            first_safe: last.map_or(0, |last| last + 1),
            opening: None,
        }
    }
}

/// Whether a loop does light work once for each row of some tensor, as a sparse update does.
fn is_brief(program: &Program, initial: &[Value], state: &[Value], blocks: [&Block; 2]) -> bool {
    let [condition, body] = blocks;
    let size = |value: Value| match &program[value].op {
        Op::Dims(dims) => dims.first().cloned(),
        Op::Const(tensor) => tensor.integer_at(0).map(Dim::from),
        _ => None,
    };
    let test = &program[condition.results[0]];
    let (Op::Compare(CompareOp::Lt), &[counter, limit]) = (&test.op, &test.args[..]) else {
        return false;
    };
    let (Some(part), Some(limit)) = (state.iter().position(|&part| part == counter), size(limit))
    else {
        return false;
    };
    let (next, is) =
        (&program[body.results[part]], |value, n| size(value).is_some_and(|s| s.is(n)));
    let counts = next.op == Op::Binary(BinaryOp::Add)
        && is(initial[part], 0)
        && next.args.contains(&counter)
        && next.args.iter().any(|&step| is(step, 1));
    let mut nodes = condition.nodes.iter().chain(&body.nodes).map(|&value| &program[value]);
    let visits_rows = nodes.clone().any(|node| {
        matches!(node.op, Op::DynamicSlice { .. }) && program[node.args[0]].ty.dims.contains(&limit)
    });
    counts
        && (visits_rows || limit.as_const().is_some_and(|trips| trips <= FEW_TRIPS))
        && nodes.all(|node| {
            node.op.is_elementwise()
                || matches!(node.op, Op::DynamicSlice { .. } | Op::DynamicUpdate { .. })
                || matches!(node.op, Op::Reshape | Op::Broadcast { .. } | Op::Reduce { .. })
        })
}

impl Scheduler<'_> {
    /// Settles, before a group is scheduled, which of its values lie over old ones.
    pub(super) fn plan_overwrites(&mut self, group: usize) {
        if self.fusion.groups[group].block != 0 {
            self.reuse_state(group);
        } else if self.loops.is_empty() {
            self.note_heirs(group);
        }
    }

    /// Computes the next state where the old one is, if that is no longer needed.
    fn reuse_state(&mut self, group: usize) {
        for &member in &self.fusion.groups[group].members {
            let Some(&[part, repeat]) = self.overwrites.next_states.get(&member) else { continue };
            let buffer = self.buffers[part.index()];
            let is_passed_on = self.buffers[part.index() + 1..repeat.index()].contains(&buffer);
            let is_free = self.fusion.last_reader[part.index()] < Some(group)
                || self.element_heirs(part, group).contains(&member);
            // A partial update finds its own place, and a dynamic slice has none.
            let is_computed = self.fusion.groups[group].kind != Kind::Single;
            if is_computed && is_free && !is_passed_on && self.buffers[member.index()].is_none() {
                self.buffers[member.index()] = buffer;
            }
        }
    }

    fn note_heirs(&mut self, group: usize) {
        let members = &self.fusion.groups[group].members;
        let args = members.iter().flat_map(|&member| &self.program[member].args);
        let mut inputs = Vec::from_iter(args.map(|&arg| self.sources[arg].base));
        inputs.retain(|&base| matches!(self.program[base].op, Op::Input(_)));
        inputs.sort_unstable();
        inputs.dedup();
        let is_atomic = group >= self.overwrites.first_safe;
        let mut may_overwrite = false;
        for &member in members.iter().filter(|_| is_atomic) {
            if self.overwrites.results.contains(&member) {
                self.overwrites.safe_results.push((member, group, self.homes.len()));
                may_overwrite = true;
            }
        }
        for input in inputs {
            let mut heirs = self.element_heirs(input, group);
            heirs.retain(|heir| self.overwrites.results.contains(heir));
            heirs.extend(self.continuation(input, group));
            may_overwrite |= is_atomic && !heirs.is_empty();
            self.overwrites.heirs.extend(heirs.into_iter().map(|heir| (input, heir, is_atomic)));
        }
        if may_overwrite && self.overwrites.opening.is_none() {
            self.overwrites.opening = Some(std::mem::take(&mut self.steps));
        }
    }

    /// The value that starts as a copy of `old` and is then changed by this group, the last to read
    /// `old`: a partial update, or a part of a loop's state.
    pub(super) fn continuation(&self, old: Value, group: usize) -> Option<Value> {
        let first = self.fusion.groups[group].members[0];
        let node = &self.program[first];
        let mut reads =
            node.args.iter().zip(0..).filter(|(arg, _)| self.sources.owner(**arg) == old);
        let (&arg, position) = reads.next().filter(|_| reads.next().is_none())?;
        if !self.is_last_whole_read(arg, old, group) {
            return None;
        }
        match &node.op {
            Op::Scatter { .. } | Op::DynamicUpdate { .. } if position == 0 => Some(first),
            Op::While { state, .. } => Some(state[position]),
            _ => None,
        }
    }

    fn is_last_whole_read(&self, arg: Value, old: Value, group: usize) -> bool {
        self.fusion.last_reader[old.index()] == Some(group)
            && self.sources[arg].base == old
            && self.sources.is_whole(arg)
    }

    /// The members whose each element is computed from the same element of `old`, in a group that
    /// reads `old` in no other way and is the last to. Its kernel loads an element once, and so
    /// before it stores any of these.
    fn element_heirs(&self, old: Value, number: usize) -> Vec<Value> {
        let group = &self.fusion.groups[number];
        let is_one_sweep = match group.kind {
            Kind::Loop { columns: None, .. } => true,
            Kind::Anchored { .. } => self.program[group.members[0]].op == Op::Dot,
            _ => false,
        };
        let (mut heirs, mut read) = (Vec::new(), None);
        for &member in group.members.iter().filter(|_| is_one_sweep) {
            let node = &self.program[member];
            let mut is_heir = false;
            for &arg in &node.args {
                let is_old = self.sources.owner(arg) == old;
                if is_old
                    && !(node.op.is_elementwise()
                        && *read.get_or_insert(arg) == arg
                        && self.is_last_whole_read(arg, old, number))
                {
                    return Vec::new();
                }
                is_heir |= is_old || heirs.contains(&self.sources[arg].base);
            }
            heirs.extend(is_heir.then_some(member));
        }
        heirs.retain(|&heir| self.program[heir].ty.dtype == self.program[old].ty.dtype);
        heirs
    }

    /// Needs the outputs to have their buffers.
    pub(super) fn aliasing(&self) -> Aliasing {
        let home = |value: Value| self.buffers[value.index()].map(|at| (at, &self.homes[at.0]));
        let alias = |&(old, heir, is_atomic): &(Value, Value, bool)| match (home(old)?, home(heir)?)
        {
            ((old, &Home::Input(input)), (new, &Home::Output(result))) => {
                Some(Alias { input, result, buffers: [old, new], is_atomic })
            }
            _ => None,
        };
        let mut last_reads = vec![None; self.program.inputs.len()];
        for &value in &self.program.root.nodes {
            if let (&Op::Input(input), Some((buffer, _))) = (&self.program[value].op, home(value)) {
                last_reads[input] = self.fusion.last_reader[value.index()].map(|at| (buffer, at));
            }
        }
        let mut safe_writes = vec![None; self.program.root.results.len()];
        for &(value, group, buffers_before) in &self.overwrites.safe_results {
            if let Some((buffer, &Home::Output(result))) = home(value)
                && buffer.0 >= buffers_before
            {
                safe_writes[result] = Some((buffer, group));
            }
        }
        let aliases = self.overwrites.heirs.iter().filter_map(alias).collect();
        Aliasing { aliases, last_reads, safe_writes }
    }
}
