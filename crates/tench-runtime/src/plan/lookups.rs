//! Shortens the chains of ops that sparse embedding lookups are made of.
//!
//! Each link would alternate between the host and a compiled segment whose sizes change with every
//! call. As one host step, a chain makes no copy of the table's rows and has no sizes to bind.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use tench_graph::Marking;
use tench_ops::{Access, Kernel, SegmentIds, bag_lookup, find_op, masked_rows};
use tench_tensor::DType;

use super::translate::Slots;
use super::{Action, Block, Home, Slot, Step, Written};
use crate::site::Site;

pub(super) fn shorten(block: &mut Block, homes: &[Home], written: &Written) {
    for step in &mut block.steps {
        step.blocks_mut().into_iter().for_each(|inner| shorten(inner, homes, written));
    }
    if !block.steps.iter().any(|step| matches!(&*step.node.op, "Unique" | "Where")) {
        return;
    }
    // Bags come first: what feeds them then has only readers on the host.
    let finders: [Finder; 2] = [|chains, at| chains.bag(at), |chains, at| chains.mask(at)];
    for find in finders {
        let chains = Chains::new(block, homes, written);
        let found = (0..block.steps.len()).filter_map(|at| Some((at, find(&chains, at)?)));
        let found = Vec::from_iter(found);
        let mut bypassed = FxHashSet::default();
        for (at, Shortcut { op, kernel, inputs, links }) in found {
            let (step, op) = (&mut block.steps[at], find_op(op).expect("the op is registered"));
            (step.action, step.inputs) = (Action::Op { op, kernel: Some(kernel) }, inputs);
            (step.needs_host, step.site) = (true, Site::new(true));
            bypassed.extend(links);
        }
        drop_unread(block, &bypassed);
    }
}

/// Looks for a chain that ends at a position.
type Finder = fn(&Chains, usize) -> Option<Shortcut>;

/// What replaces the last step of a chain.
struct Shortcut {
    /// A host op that does the same kind of work.
    op: &'static str,
    kernel: Kernel,
    inputs: Slots,
    /// The positions of the earlier steps, whose checks the kernel makes too.
    links: Vec<usize>,
}

fn drop_unread(block: &mut Block, bypassed: &FxHashSet<usize>) {
    let mut read = FxHashSet::from_iter(block.results.iter().copied());
    for (at, step) in std::mem::take(&mut block.steps).into_iter().enumerate().rev() {
        if !bypassed.contains(&at) || step.outputs.iter().any(|(_, slot)| read.contains(slot)) {
            read.extend(step.reads());
            block.steps.push(step);
        }
    }
    block.steps.reverse();
}

struct Chains<'a> {
    steps: &'a [Step],
    homes: &'a [Home],
    written: &'a Written,
    /// The position of the step that fills a slot, and the number of that output.
    makers: FxHashMap<Slot, (usize, usize)>,
    /// The slots that a compiled step reads, or that leave the block.
    compiled_reads: FxHashSet<Slot>,
}

impl<'a> Chains<'a> {
    fn new(block: &'a Block, homes: &'a [Home], written: &'a Written) -> Chains<'a> {
        let (steps, mut makers) = (&block.steps[..], FxHashMap::default());
        for (at, step) in steps.iter().enumerate() {
            makers.extend(step.outputs.iter().map(|&(number, slot)| (slot, (at, number))));
        }
        let compiled = steps.iter().filter(|step| !step.needs_host).flat_map(Step::reads);
        let compiled_reads = compiled.chain(block.results.iter().copied()).collect();
        Chains { steps, homes, written, makers, compiled_reads }
    }

    /// The step whose output of this number is in `slot`, if it can be part of a chain to `last`.
    fn link(&self, last: &Step, slot: Slot, number: usize) -> Option<(usize, &'a Step)> {
        let &(at, _) = self.makers.get(&slot).filter(|(_, found)| *found == number)?;
        let step = &self.steps[at];
        let is_plain = |step: &Step| {
            step.op().is_some() && step.scope.marking(&step.node) != Some(Marking::MustCompile)
        };
        (step.gate == last.gate && is_plain(step) && is_plain(last)).then_some((at, step))
    }

    fn holds(&self, slot: Slot, shape: &[usize], values: &[i64]) -> bool {
        self.homes[slot.index()].constant().is_some_and(|tensor| {
            let found = (0..tensor.len()).map(|at| tensor.integer_at(at));
            tensor.shape() == shape && found.eq(values.iter().copied().map(Some))
        })
    }

    /// The table and the indices of a gather along the first axis. A variable must never change,
    /// since it will be read later.
    fn rows_taken(&self, step: &Step) -> Option<(Slot, Slot)> {
        let is_unchanging = |handle: Slot| {
            let variable = self.homes[handle.index()].variable();
            variable.is_some_and(|variable| !self.written.contains(variable))
        };
        match (&*step.node.op, &step.inputs[..]) {
            _ if step.node.attr_or("batch_dims", 0i64) != Ok(0) => None,
            ("Gather", &[table, rows]) => Some((table, rows)),
            ("GatherV2", &[table, rows, axis]) if self.holds(axis, &[], &[0]) => {
                Some((table, rows))
            }
            ("ResourceGather", &[table, rows]) if is_unchanging(table) => Some((table, rows)),
            _ => None,
        }
    }

    /// `SparseSegment*(Gather(table, distinct), places, segments)`, where `Unique(ids)` gives
    /// `distinct` and `places`, is `SparseSegment*(table, ids, segments)`.
    fn bag(&self, at: usize) -> Option<Shortcut> {
        let last = &self.steps[at];
        let op = last.op().filter(|op| op.name.starts_with("SparseSegment"))?.name;
        let [rows, places, segments, count @ ..] = &last.inputs[..] else { return None };
        let (gather_at, gather) = self.link(last, *rows, 0)?;
        let (table, distinct) = self.rows_taken(gather)?;
        let (unique_at, unique) = self.link(last, distinct, 0)?;
        let ("Unique", &[ids]) = (&*unique.node.op, &unique.inputs[..]) else { return None };
        if self.link(last, *places, 1)?.0 != unique_at {
            return None;
        }
        let mut links = vec![gather_at, unique_at];
        let (segments, form) = self
            .first_column(last, *segments, &mut links)
            .unwrap_or((*segments, SegmentIds::Vector));
        let inputs = [table, ids, segments].into_iter().chain(count.iter().copied()).collect();
        Some(Shortcut { op, kernel: bag_lookup(op, form)?, inputs, links })
    }

    /// The matrix whose `[:, 0]` is in `slot`, perhaps cast to `int32`.
    fn first_column(
        &self,
        last: &Step,
        slot: Slot,
        links: &mut Vec<usize>,
    ) -> Option<(Slot, SegmentIds)> {
        let (outer_at, outer) = self.link(last, slot, 0)?;
        let dtypes = ["SrcT", "DstT"].map(|name| outer.node.attr(name).ok());
        let narrows = outer.node.op == "Cast" && dtypes == [Some(DType::I64), Some(DType::I32)];
        let (at, slice) =
            if narrows { self.link(last, *outer.inputs.first()?, 0)? } else { (outer_at, outer) };
        let ("StridedSlice", &[matrix, begin, end, steps]) = (&*slice.node.op, &slice.inputs[..])
        else {
            return None;
        };
        let masks =
            ["begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask", "new_axis_mask"];
        let bounds = [(begin, [0, 0]), (end, [0, 1]), (steps, [1, 1])];
        let suits = masks.map(|name| slice.node.attr_or(name, 0i64).ok())
            == [1, 1, 2, 0, 0].map(Some)
            && bounds.iter().all(|(slot, values)| self.holds(*slot, &[2], values));
        suits.then(|| links.extend([outer_at, at]))?;
        Some((matrix, if narrows { SegmentIds::NarrowedColumn } else { SegmentIds::Column }))
    }

    /// `Gather(x, Reshape(Where(mask), [-1]))`, which drops bad ids, when only the host reads it.
    fn mask(&self, at: usize) -> Option<Shortcut> {
        let last = &self.steps[at];
        let (x, rows) = self.rows_taken(last).filter(|_| last.access == Access::None)?;
        let (flatten_at, flatten) = self.link(last, rows, 0)?;
        let ("Reshape", &[places, shape]) = (&*flatten.node.op, &flatten.inputs[..]) else {
            return None;
        };
        let (search_at, search) = self.link(last, places, 0)?;
        let ("Where", &[mask]) = (&*search.node.op, &search.inputs[..]) else { return None };
        let stays_on_host =
            last.outputs.iter().all(|(_, slot)| !self.compiled_reads.contains(slot));
        (stays_on_host && self.holds(shape, &[1], &[-1])).then(|| Shortcut {
            op: "Where",
            kernel: Box::new(masked_rows),
            inputs: smallvec![x, mask],
            links: vec![flatten_at, search_at],
        })
    }
}
