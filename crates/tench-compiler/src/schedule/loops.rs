//! Writes a group as a formula, and finds the loops that visit its operands.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tench_codegen::{Formula, Operand, Term, TermOp};
use tench_ir::{BinaryOp, Dim, Op, Type, Value};
use tench_tensor::DType;

use super::Scheduler;
use crate::fuse::{Group, Kind, reduction_extents, term_op};
use crate::layout::Layout;
use crate::memory::{Home, View};
use crate::packing::Packing;
use crate::steps::{Fold, Fused, Map};

/// Rows shorter than this are joined, where their operands allow.
const SHORT_ROW: usize = 16;
/// A reduction across more rows than this goes through partial totals. That bounds the rounding
/// error of a long sum, and lets threads divide the rows.
const ROWS_PER_TOTAL: usize = 256;

/// An operand, in the shape of the node that reads or writes it.
#[derive(PartialEq)]
struct Leaf {
    view: View,
    /// Whether it has one element for each row of a reduction.
    per_row: bool,
    /// The value whose buffer it views, if that is the same on every call.
    fixed: Option<Value>,
}

#[derive(Default)]
pub struct Draft {
    terms: Vec<Term>,
    stores: Vec<(usize, usize)>,
    leaves: Vec<Leaf>,
    fold: Option<Fold>,
    /// The fold's operation, its `[partial totals, results]` and its result.
    partial_totals: Option<(BinaryOp, View, View)>,
}

impl Draft {
    fn term(&mut self, op: TermOp, args: &[usize], dtype: DType) -> usize {
        let term = Term { op, args: args.into(), dtype };
        self.terms.iter().position(|known| *known == term).unwrap_or_else(|| {
            self.terms.push(term);
            self.terms.len() - 1
        })
    }

    fn operand(&mut self, leaf: Leaf) -> usize {
        self.leaves.iter().position(|known| *known == leaf).unwrap_or_else(|| {
            self.leaves.push(leaf);
            self.leaves.len() - 1
        })
    }

    /// Folds a term into `total` at each step of `[groups, steps, inner]`.
    fn fold(
        &mut self,
        op: BinaryOp,
        addend: usize,
        total: &View,
        extents: [Dim; 3],
        steps_per_total: Option<usize>,
    ) {
        let layout =
            Layout::dense(&[extents[0].clone(), extents[2].clone()]).broadcast(&[0, 2], &extents);
        let operand = self.operand(Leaf { view: total.with(layout), per_row: false, fixed: None });
        let so_far = self.term(TermOp::Load(operand), &[], total.dtype);
        let sum = self.term(TermOp::Binary(op), &[so_far, addend], total.dtype);
        self.stores.push((operand, sum));
        let [groups, steps, _] = extents;
        self.fold = Some(Fold { total: operand, groups, steps, steps_per_total });
    }

    fn into_map(mut self, mut domain: Vec<Dim>, columns: Option<&Dim>) -> Map {
        while domain.len() < 2 {
            domain.insert(0, Dim::ONE);
        }
        Map { fold: self.fold.take(), fused: self.finish(&domain, columns), domain }
    }

    /// Lays the operands over `domain`, which each of them must fit.
    pub fn finish(self, domain: &[Dim], columns: Option<&Dim>) -> Fused {
        let over_domain = |leaf: &Leaf| {
            leaf.view
                .with(leaf.layout(columns).reshape(domain).expect("the domain fits each operand"))
        };
        let operands: Vec<View> = self.leaves.iter().map(over_domain).collect();
        // An epilogue stores whole vectors even where a row is one element.
        let is_epilogue = self.terms.iter().any(|term| term.op == TermOp::Accumulator);
        let describe = |view: &View| {
            let moves = |from_end: usize| !view.layout.strides[domain.len() - from_end].is(0);
            let lone_column = is_epilogue && domain[domain.len() - 1].is(1);
            Operand { dtype: view.dtype, along_row: moves(1) || lone_column, down_column: moves(2) }
        };
        let formula = Formula {
            operands: operands.iter().map(describe).collect(),
            terms: self.terms,
            stores: self.stores,
        };
        Fused { formula: Arc::new(formula), operands }
    }
}

impl Leaf {
    fn layout(&self, columns: Option<&Dim>) -> Layout {
        match columns {
            Some(columns) if self.per_row => self.view.layout.spread(columns),
            _ => self.view.layout.clone(),
        }
    }
}

impl Scheduler<'_> {
    /// The group's terms, with a store for each member that something else reads.
    pub(super) fn draft(&mut self, group: &Group) -> Draft {
        let mut draft = Draft::default();
        let mut terms: FxHashMap<Value, usize> = FxHashMap::default();
        for &member in &group.members {
            let node = &self.program[member];
            let (dtype, per_row) = (node.ty.dtype, node.ty.element_count() != group.count);
            let term = match term_op(&node.op) {
                None => draft.term(TermOp::Accumulator, &[], dtype),
                Some(op) => {
                    let reads_rows = per_row && !matches!(op, TermOp::Reduce(_));
                    let arg = |&arg: &Value| match terms.get(&self.sources[arg].base) {
                        Some(&term) => term,
                        None => self.leaf_term(&mut draft, arg, reads_rows),
                    };
                    let args: Vec<usize> = node.args.iter().map(arg).collect();
                    if group.kind == Kind::ColumnSum && matches!(op, TermOp::Reduce(_)) {
                        self.accumulate(&mut draft, member, args[0]);
                        continue;
                    }
                    draft.term(op, &args, dtype)
                }
            };
            terms.insert(member, term);
            if self.fusion.last_reader[member.index()].is_some() {
                let operand =
                    draft.operand(Leaf { view: self.write(member), per_row, fixed: None });
                draft.stores.push((operand, term));
            }
        }
        draft
    }

    fn leaf_term(&mut self, draft: &mut Draft, value: Value, per_row: bool) -> usize {
        let dtype = self.program[value].ty.dtype;
        if let Some(element) = self.sources.as_splat(value) {
            let mut bytes = [0; 16];
            bytes[..element.len()].copy_from_slice(element);
            return draft.term(TermOp::Const(bytes), &[], dtype);
        }
        let fixed = Some(self.sources[value].base).filter(|&base| self.sources.is_fixed(base));
        let operand = draft.operand(Leaf { view: self.read(value), per_row, fixed });
        draft.term(TermOp::Load(operand), &[], dtype)
    }

    /// A reduction across rows folds each row into its result, which starts as the identity.
    fn accumulate(&mut self, draft: &mut Draft, reduction: Value, addend: usize) {
        let node = &self.program[reduction];
        let Op::Reduce { op, axes } = &node.op else {
            unreachable!("only a reduction accumulates")
        };
        let total = self.write(reduction);
        let identity = tench_scalar::identity(*op, total.dtype).expect("it has an identity");
        self.fill_with(identity.clone(), &total);
        let extents = reduction_extents(&self.program[node.args[0]].ty.dims, axes);
        if extents[1].as_usize().is_some_and(|steps| steps <= 2 * ROWS_PER_TOTAL) {
            return draft.fold(*op, addend, &total, extents, None);
        }
        let count = extents[1].ceil_div(ROWS_PER_TOTAL);
        let partials = self.temporary(&Type::new(total.dtype, [count, total.layout.count()]));
        self.fill_with(identity, &partials);
        draft.fold(*op, addend, &partials, extents, Some(ROWS_PER_TOTAL));
        draft.partial_totals = Some((*op, partials, total));
    }

    /// Folds the middle axis of `partials`, seen as `extents`, into `total`.
    pub(super) fn fold_partial_totals(
        &mut self,
        op: BinaryOp,
        partials: View,
        total: View,
        extents: [Dim; 3],
    ) {
        let (mut draft, domain) = (Draft::default(), partials.layout.dims.clone());
        let operand = draft.operand(Leaf { view: partials, per_row: false, fixed: None });
        let addend = draft.term(TermOp::Load(operand), &[], total.dtype);
        draft.fold(op, addend, &total, extents, None);
        self.push(draft.into_map(domain, None));
    }

    /// The loop of an element-wise group, over rows of `columns`.
    pub(super) fn loop_over_rows(&mut self, group: &Group, rows: &Dim, columns: &Dim) -> Map {
        let mut draft = self.draft(group);
        let domain = self.refine(&mut draft, vec![rows.clone(), columns.clone()], Some(columns));
        draft.into_map(domain, None)
    }

    /// The formula of a group with reductions, over `[batch.., rows, columns]` just as it is.
    pub(super) fn rows_over(&mut self, group: &Group, domain: &[Dim]) -> Fused {
        let (mut draft, columns) = (self.draft(group), domain.last());
        let lines_up = |leaf: &Leaf| {
            let step = leaf.layout(columns).reshape(domain).and_then(|mut own| own.strides.pop());
            step.is_some_and(|step| step.is(0) || step.is(1))
        };
        for leaf in draft.leaves.iter_mut().filter(|leaf| !lines_up(leaf)) {
            // What is only repeated is copied once, if that is enough.
            let Layout { dims, strides, offset } = leaf.view.layout.clone();
            let once =
                |(size, stride): (&Dim, &Dim)| if stride.is(0) { Dim::ONE } else { size.clone() };
            let core = Vec::from_iter(dims.iter().zip(&strides).map(once));
            // A slice with no elements may lie anywhere, and its core need not be empty with it.
            let fills = |ty: &Type| ty.element_count() == Dim::product(&core) && offset.is(0);
            if matches!(&self.homes[leaf.view.buffer.0], Home::Arena(ty, _) if fills(ty)) {
                let copy = self.densify(leaf.view.with(Layout::new(&core, strides, offset)));
                leaf.view = copy.with(Layout::new(&dims, copy.layout.strides.clone(), Dim::ZERO));
            }
            if !lines_up(leaf) {
                leaf.view = self.densify(leaf.view.clone());
            }
        }
        draft.finish(domain, columns)
    }

    /// Splits `domain` until each operand has strides over it, and copies those that cannot.
    fn refine(
        &mut self,
        draft: &mut Draft,
        mut domain: Vec<Dim>,
        columns: Option<&Dim>,
    ) -> Vec<Dim> {
        for leaf in &mut draft.leaves {
            let layout = leaf.layout(columns);
            let refined = layout.refine(&domain).filter(|refined| {
                layout.suits_vectors()
                    && (columns.is_none() || refined.last() == columns)
                    && layout.reshape(refined).is_some()
            });
            match refined {
                Some(refined) => domain = refined,
                None => (leaf.view, leaf.fixed) = (self.densify(leaf.view.clone()), None),
            }
        }
        domain
    }

    pub(super) fn fused_loop(&mut self, group: &Group) {
        let mut draft = self.draft(group);
        let columns = match &group.kind {
            Kind::Loop { columns, .. } => columns.as_ref(),
            _ => None,
        };
        let mut members = group.members.iter().map(|&member| &self.program[member]);
        let reduction = members.find_map(|node| match &node.op {
            Op::Reduce { axes, .. } => {
                Some(reduction_extents(&self.program[node.args[0]].ty.dims, axes))
            }
            _ => None,
        });
        let mut domain = reduction.map_or_else(|| vec![group.count.clone()], Vec::from);
        domain.retain(|size| !size.is(1));

        let mut domain = self.refine(&mut draft, domain, columns);
        if matches!(group.kind, Kind::Loop { columns: None, .. }) {
            self.join_short_rows(&mut draft, &mut domain);
        }
        let partial_totals = draft.partial_totals.take();
        self.push(draft.into_map(domain, columns));
        if let Some((op, partials, total)) = partial_totals {
            let extents = [Dim::ONE, partials.layout.dims[0].clone(), total.layout.count()];
            self.fold_partial_totals(op, partials, total, extents);
        }
    }

    /// Rows as short as an image's three channels waste most of each vector. If only fixed vectors
    /// tell one row from the next, repeating those lets several rows count as one.
    fn join_short_rows(&mut self, draft: &mut Draft, domain: &mut Vec<Dim>) {
        let [rows, columns] = &domain[..] else { return };
        let is_vector = |leaf: &&mut Leaf| leaf.view.layout.runs().len() > 1;
        let per_column = Layout::dense(std::slice::from_ref(columns)).broadcast(&[1], domain);
        let mut vectors: Vec<&mut Leaf> = draft.leaves.iter_mut().filter(is_vector).collect();
        let repeatable = vectors.iter().all(|leaf| {
            leaf.fixed.is_some_and(|base| self.program[base].ty.element_count() == *columns)
                && leaf.view.layout.reshape(domain).as_ref() == Some(&per_column)
        });
        let divides = |times: usize| Some((times, rows.exact_div(&times.into())?));
        let Some((times, fewer)) = [64, 32, 16, 8, 4, 2].into_iter().find_map(divides) else {
            return;
        };
        if !repeatable || columns.as_usize().is_none_or(|columns| columns >= SHORT_ROW) {
            return;
        }
        *domain = vec![fewer, columns * times as i64];
        for leaf in &mut vectors {
            let base = leaf.fixed.expect("it is repeatable");
            leaf.view.buffer = self.prepared(base, Packing::Repeated { times });
            leaf.view.layout = Layout::dense(&domain[1..]).broadcast(&[1], domain);
        }
    }
}
