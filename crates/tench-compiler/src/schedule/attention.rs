//! Finds groups that make one step: a product of two computed operands, work along its rows, a
//! product of that with a third, and any copy that only reorders the rows of the result.

use rustc_hash::{FxHashMap, FxHashSet};
use tench_ir::{Dim, Op, Value};

use super::Scheduler;
use crate::fuse::{Fusion, Kind};
use crate::layout::Layout;
use crate::memory::{BufferId, Home};
use crate::sources::Sources;
use crate::steps::{Attention, Stage};

/// A group, and its one member that leaves its registers.
#[derive(Clone, Copy)]
struct Link {
    group: usize,
    result: Value,
}

struct Pattern {
    scores: Link,
    rows: Link,
    mixture: usize,
    reordering: Option<Reordering>,
}

struct Reordering {
    from: Value,
    to: Link,
    /// Where the elements of `from` lie in `to`.
    layout: Layout,
}

#[derive(Default)]
pub struct Attentions {
    /// By the group of the second product, at whose turn a pattern runs.
    at: FxHashMap<usize, Pattern>,
    /// All their groups.
    pub taken: FxHashSet<usize>,
}

impl Attentions {
    /// Also notes in `fusion` that the earlier groups of a pattern now read their operands later.
    pub fn find(sources: &Sources, fusion: &mut Fusion) -> Attentions {
        let (finder, mut found) = (Finder::new(sources, fusion), Attentions::default());
        for number in 0..fusion.groups.len() {
            if let Some(pattern) = finder.pattern(number)
                && !found.taken.contains(&pattern.scores.group)
            {
                found.taken.extend(pattern.groups());
                found.at.insert(pattern.mixture, pattern);
            }
        }
        for pattern in found.at.values() {
            let members =
                [pattern.scores, pattern.rows].map(|link| &fusion.groups[link.group].members);
            for &member in members.into_iter().flatten() {
                for &arg in &sources.program[member].args {
                    if let Some(last) = &mut fusion.last_reader[sources.owner(arg).index()]
                        && fusion.group_of[sources[arg].base.index()]
                            != fusion.group_of[member.index()]
                    {
                        *last = pattern.mixture.max(*last);
                    }
                }
            }
        }
        found
    }
}

impl Pattern {
    fn groups(&self) -> impl Iterator<Item = usize> {
        let copy = self.reordering.as_ref().map(|reordering| reordering.to.group);
        [self.scores.group, self.rows.group, self.mixture].into_iter().chain(copy)
    }
}

struct Finder<'f> {
    sources: &'f Sources<'f>,
    fusion: &'f Fusion,
    /// The first group that reads each value from memory.
    first_readers: Vec<Option<usize>>,
}

impl<'f> Finder<'f> {
    fn new(sources: &'f Sources, fusion: &'f Fusion) -> Finder<'f> {
        let mut finder = Finder { sources, fusion, first_readers: Vec::new() };
        let mut first_readers = vec![None; fusion.group_of.len()];
        for number in 0..fusion.groups.len() {
            for arg in finder.operands(number) {
                first_readers[sources[arg].base.index()].get_or_insert(number);
            }
        }
        finder.first_readers = first_readers;
        finder
    }

    fn producer(&self, value: Value) -> Option<usize> {
        self.fusion.group_of[self.sources[value].base.index()]
    }

    /// What the group reads from memory.
    fn operands(&self, group: usize) -> impl Iterator<Item = Value> {
        let members = self.fusion.groups[group].members.iter();
        let args = members.flat_map(|&member| self.sources.program[member].args.iter().copied());
        args.filter(move |&arg| self.producer(arg) != Some(group))
    }

    /// The group's one result, and the one group that reads it, if that is in the same block.
    fn handover(&self, group: usize) -> Option<(Link, usize)> {
        let groups = &self.fusion.groups;
        let reader = |&member: &Value| Some((member, self.fusion.last_reader[member.index()]?));
        let mut stored = groups[group].members.iter().filter_map(reader);
        let (result, reader) = stored.next().filter(|_| stored.next().is_none())?;
        let is_sole = self.first_readers[result.index()] == Some(reader)
            && groups[reader].block == groups[group].block
            && self.sources.program[result].ty.element_count() == groups[group].count;
        is_sole.then_some((Link { group, result }, reader))
    }

    /// The domain of a product whose right operand is not a weight, and its left operand.
    fn product(&self, group: usize) -> Option<(&'f [Dim], Value)> {
        let group = &self.fusion.groups[group];
        let (Kind::Anchored { domain }, Some(&first)) = (&group.kind, group.members.first()) else {
            return None;
        };
        let node = &self.sources.program[first];
        (node.op == Op::Dot && !self.sources.is_fixed(node.args[1]))
            .then_some((domain, node.args[0]))
    }

    fn pattern(&self, first: usize) -> Option<Pattern> {
        let (sources, (domain, _)) = (self.sources, self.product(first)?);
        let (scores, second) = self.handover(first)?;
        let (rows, mixture) = self.handover(second)?;
        let ((_, left), group) = (self.product(mixture)?, &self.fusion.groups[second]);
        let (keys, program) = (domain.last()?, sources.program);
        let has_rows = matches!(&group.kind, Kind::Loop { columns: Some(own), .. } if own == keys);
        let lines_up = |&member: &Value| {
            let node = &program[member];
            let per_row =
                node.ty.element_count() != group.count && !matches!(node.op, Op::Reduce { .. });
            let mut scores = node.args.iter().filter(|&&arg| self.producer(arg) == Some(first));
            scores.all(|&arg| sources.is_whole(arg) && !per_row)
        };
        let mut uses = self.operands(mixture).filter(|&arg| sources[arg].base == rows.result);
        let suits = has_rows
            && group.count == self.fusion.groups[first].count
            && group.members.iter().all(lines_up)
            && (uses.next(), uses.next()) == (Some(left), None)
            && sources.is_whole(left)
            && program[left].ty.dims == domain
            && program[left].ty.dtype == program[scores.result].ty.dtype;
        suits.then(|| Pattern { scores, rows, mixture, reordering: self.reordering(mixture) })
    }

    /// A reshape that has to copy because the axes before the last were transposed.
    fn reordering(&self, mixture: usize) -> Option<Reordering> {
        let (Link { result: from, .. }, group) = self.handover(mixture)?;
        let (&[to], (domain, _)) = (&self.fusion.groups[group].members[..], self.product(mixture)?)
        else {
            return None;
        };
        let node = &self.sources.program[to];
        let read = &self.sources[*node.args.first().filter(|_| node.op == Op::Reshape)?].layout;
        let (own, written) = (Layout::dense(domain), Layout::dense(&read.dims));
        let stride = |(size, stride): (&Dim, &Dim)| {
            let mut axes = 0..read.dims.len();
            let axis = axes.find(|&axis| (&read.dims[axis], &read.strides[axis]) == (size, stride));
            axis.map(|axis| written.strides[axis].clone()).or(size.is(1).then_some(Dim::ZERO))
        };
        let strides = domain.iter().zip(&own.strides).map(stride).collect::<Option<Vec<_>>>()?;
        let suits = read.offset.is(0)
            && read.count() == own.count()
            && strides.last() == own.strides.last();
        let (to, layout) = (Link { group, result: to }, Layout::new(domain, strides, Dim::ZERO));
        suits.then_some(Reordering { from, to, layout })
    }
}

impl Scheduler<'_> {
    /// Schedules the pattern that has this group, if this is its turn.
    pub(super) fn attention(&mut self, group: usize) {
        let Some(pattern) = self.attentions.at.get(&group) else { return };
        let groups = &self.fusion.groups;
        let members = pattern.groups().flat_map(|group| &groups[group].members).copied().collect();
        let outer = std::mem::replace(&mut self.covered, members);
        self.origin.clone_from(&self.program[self.covered[0]].origin);
        self.now += 1;
        let scores = self.stage(pattern.scores.group);
        let domain = &self.program[groups[pattern.scores.group].members[0]].ty.dims;
        let rows = self.rows_over(&groups[pattern.rows.group], domain);
        let mut mixture = self.stage(pattern.mixture);
        if let Some(Reordering { from, to, layout }) = &pattern.reordering {
            let (unused, target) = (self.without_memory(*from), self.write(to.result));
            for view in mixture.epilogue.operands.iter_mut().filter(|view| view.buffer == unused) {
                *view = target.with(layout.clone());
            }
        }
        let between = [pattern.scores, pattern.rows].map(|link| self.without_memory(link.result));
        self.push(Attention { scores, rows, mixture, between });
        self.covered = outer;
    }

    fn stage(&mut self, group: usize) -> Stage {
        let group = &self.fusion.groups[group];
        let node = &self.program[group.members[0]];
        let (mut left, right) = (self.read(node.args[0]), self.read(node.args[1]));
        let depth = node.ty.rank() - 1;
        if !(left.layout.strides[depth].is(1) || left.layout.dims[depth].is(1)) {
            left = self.densify(left);
        }
        Stage { left, right, epilogue: self.draft(group).finish(&node.ty.dims, None) }
    }

    /// Takes back the room in the arena that a value was given.
    fn without_memory(&mut self, value: Value) -> BufferId {
        let buffer = self.buffers[value.index()].expect("the value was written");
        self.homes[buffer.0] = Home::Nowhere;
        buffer
    }
}
