//! The kernel for fused element-wise work and reductions along rows.

use std::mem::offset_of;

use tench_scalar::BinaryOp;

use super::access::{Rows, Span, Tail, load_one, store_one};
use super::lanes::{Lanes, MOST_VECTORS};
use super::terms::{binary, compute, constant, lane_of};
use crate::formula::{Formula, Pass, Passes, TermOp};
use crate::lir::{Function, Reg, Test, Vector, VectorOp, WordOp};
use crate::spec::RowArgs;

/// More than this many would leave too few registers to compute with.
const MOST_ACCUMULATORS: usize = 8;
/// A long row is summed in blocks of this many steps, which bounds the rounding error.
const STEPS_PER_BLOCK: usize = 256;

type Values<'f> = Vec<Option<Lanes<'f>>>;

struct RowKernel<'f> {
    f: &'f Function,
    formula: &'f Formula,
    plan: Passes,
    rows: Rows<'f>,
    lanes: usize,
    columns: Reg,
    scratch: Reg,
    tail: Tail,
}

struct Reduction<'f> {
    term: usize,
    op: BinaryOp,
    identity: Lanes<'f>,
    accumulators: Vec<Vector>,
}

/// Returns the bytes of scratch needed for each column.
pub fn generate(f: &Function, formula: &Formula) -> usize {
    let wide = formula.terms.iter().any(|term| term.dtype.size() == 8);
    let lane_bytes = if wide { 8 } else { 4 };
    let lanes = f.isa.vector_bytes() / lane_bytes;
    let columns = f.argument(offset_of!(RowArgs, columns));
    let tail_count = f.variable(columns);
    f.update(WordOp::And, tail_count, lanes - 1);
    let kernel = RowKernel {
        f,
        formula,
        plan: formula.passes(),
        rows: Rows::load(f, f.argument(offset_of!(RowArgs, operands)).at(0), &formula.operands),
        lanes,
        columns,
        scratch: f.argument(offset_of!(RowArgs, scratch)),
        tail: Tail::variable(f, tail_count, wide),
    };
    f.count_down(f.argument(offset_of!(RowArgs, rows)), 1, || {
        let mut values = vec![None; formula.terms.len()];
        kernel.plan.passes.iter().for_each(|pass| kernel.pass(pass, &mut values));
        kernel.rows.next();
    });
    kernel.plan.saved.len() * lane_bytes
}

impl<'f> RowKernel<'f> {
    fn pass(&self, pass: &Pass, values: &mut Values<'f>) {
        let (f, formula) = (self.f, self.formula);
        for &index in &pass.row_terms {
            let term = &formula.terms[index];
            values[index] = Some(match term.op {
                TermOp::Load(operand) => load_one(f, self.rows.pointers[operand], term.dtype),
                _ => compute(f, formula, index, values),
            });
        }
        for &(operand, term) in &pass.row_stores {
            let value = values[term].expect("row terms come first");
            store_one(self.rows.pointers[operand], formula.terms[term].dtype, value);
        }
        if !pass.sweeps() {
            return;
        }

        // A short formula needs several vectors to hide latency; a long one needs the registers.
        let unroll = if formula.cost() <= 24 { MOST_VECTORS } else { 2 };
        let unroll = unroll.min(MOST_ACCUMULATORS / pass.reductions.len().max(1)).max(1);
        let start = |unroll| pass.reductions.iter().map(move |&term| self.reduction(term, unroll));
        let (index, saved) = (f.variable(0), f.variable(self.scratch));
        let span =
            Span { f, lanes: self.lanes, index: Some(index), offset: 0, vectors: 1, tail: None };
        let advance = |vectors, reductions: &[Reduction<'f>]| {
            self.step(pass, Span { vectors, ..span }, saved, values.clone(), reductions);
            f.add(index, vectors * self.lanes);
            if !self.plan.saved.is_empty() {
                f.add(saved, self.saved_offset(vectors, 0));
            }
        };
        let while_left = |vectors: usize, body: &dyn Fn()| {
            let limit = f.address_of(self.columns.at(1).minus(vectors * self.lanes));
            f.repeat_while(Test::Less(index, limit.into()), body);
        };
        let reductions: Vec<_> = start(unroll).collect();
        if reductions
            .iter()
            .any(|reduction| reduction.op == BinaryOp::Add && reduction.identity.lane.is_float())
        {
            while_left(STEPS_PER_BLOCK * unroll, &|| {
                let parts: Vec<_> = start(unroll).collect();
                f.count_down(f.variable(STEPS_PER_BLOCK), 1, || advance(unroll, &parts));
                for (whole, part) in reductions.iter().zip(&parts) {
                    self.accumulate(whole, 1, self.combined(part));
                }
            });
        }
        for vectors in [unroll].into_iter().chain((unroll > 1).then_some(1)) {
            while_left(vectors, &|| advance(vectors, &reductions));
        }
        f.when(Test::Less(index, self.columns.into()), || {
            let span = Span { tail: Some(self.tail), ..span };
            self.step(pass, span, saved, values.clone(), &reductions);
        });
        for reduction in reductions {
            values[reduction.term] = Some(self.fold(&reduction));
        }
    }

    fn reduction(&self, term: usize, unroll: usize) -> Reduction<'f> {
        let dtype = self.formula.terms[term].dtype;
        let TermOp::Reduce(op) = self.formula.terms[term].op else {
            unreachable!("not a reduction")
        };
        let identity = tench_scalar::identity(op, dtype).expect("reductions have an identity");
        let identity = constant(self.f, dtype, identity.bytes());
        let start = |_| self.f.apply(VectorOp::Copy, &[identity.vector(0)]);
        Reduction { term, op, identity, accumulators: (0..unroll).map(start).collect() }
    }

    /// Saved terms lie in scratch as whole registers, side by side for each vector of the row.
    fn saved_offset(&self, vector: usize, slot: usize) -> usize {
        (vector * self.plan.saved.len() + slot) * self.f.isa.vector_bytes()
    }

    /// One span's worth of a sweep.
    fn step(
        &self,
        pass: &Pass,
        span: Span<'f>,
        saved: Reg,
        mut values: Values<'f>,
        reductions: &[Reduction<'f>],
    ) {
        let (f, formula) = (self.f, self.formula);
        let saved_at =
            |term, vector| Some(saved.at(self.saved_offset(vector, self.plan.saved_slot(term)?)));
        let store = |operand: usize, value| {
            span.store(self.rows.pointers[operand], 0, formula.operands[operand].dtype, value);
        };
        for &term in &pass.restored {
            let vectors =
                (0..span.vectors).filter_map(|vector| Some(f.load(saved_at(term, vector)?)));
            values[term] = Some(Lanes::new(f, lane_of(formula.terms[term].dtype), vectors));
        }
        for &(operand, term) in pass.stores.iter().filter(|(_, term)| !pass.terms.contains(term)) {
            store(operand, values[term].expect("the term is the same along the row"));
        }
        for &index in &pass.terms {
            let term = &formula.terms[index];
            let value = match term.op {
                TermOp::Load(operand) => span.load(self.rows.pointers[operand], 0, term.dtype),
                _ => compute(f, formula, index, &values),
            };
            values[index] = Some(value);
            for vector in 0..span.vectors {
                if let Some(place) = saved_at(index, vector) {
                    f.store(place, value.vector(vector));
                }
            }
            for &(operand, _) in pass.stores.iter().filter(|(_, term)| *term == index) {
                store(operand, value);
            }
        }
        for reduction in reductions {
            let mut value =
                values[formula.terms[reduction.term].args[0]].expect("it is in the pass");
            if let Some(tail) = span.tail {
                let inside = Lanes::new(f, value.lane, [tail.mask(value.lane)]);
                value = reduction.identity.unless(inside, value);
            }
            self.accumulate(reduction, span.vectors, value);
        }
    }

    fn accumulate(&self, reduction: &Reduction<'f>, vectors: usize, value: Lanes<'f>) {
        let accumulators = &reduction.accumulators[..vectors];
        let sums =
            binary(reduction.op, Lanes::new(self.f, value.lane, accumulators.to_vec()), value);
        for (vector, &accumulator) in accumulators.iter().enumerate() {
            self.f.assign(accumulator, VectorOp::Copy, &[sums.vector(vector)]);
        }
    }

    /// The accumulators as one vector.
    fn combined(&self, reduction: &Reduction<'f>) -> Lanes<'f> {
        let parts = reduction
            .accumulators
            .iter()
            .map(|&part| Lanes::new(self.f, reduction.identity.lane, [part]));
        parts.reduce(|a, b| binary(reduction.op, a, b)).expect("there is an accumulator")
    }

    /// The reduction's result, in every lane.
    fn fold(&self, reduction: &Reduction<'f>) -> Lanes<'f> {
        let (op, lane, total) = (reduction.op, reduction.identity.lane, self.combined(reduction));
        let distances = (0..self.lanes.ilog2()).map(|level| lane.bytes() << level);
        distances.fold(total, |total, bytes| binary(op, total, total.unary(VectorOp::Swap(bytes))))
    }
}
