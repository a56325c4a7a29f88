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
    /// The rows that are taken side by side. A value's vectors are in this order.
    rows: Vec<Rows<'f>>,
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
///
/// A short row is mostly waiting for its reductions, so with `side_by_side` several rows share
/// each instruction's latency, and each has one accumulator for a reduction.
pub fn generate(f: &Function, formula: &Formula, side_by_side: bool) -> usize {
    let wide = formula.terms.iter().any(|term| term.dtype.size() == 8);
    let lane_bytes = if wide { 8 } else { 4 };
    let lanes = f.isa.vector_bytes() / lane_bytes;
    let columns = f.argument(offset_of!(RowArgs, columns));
    let tail_count = f.variable(columns);
    f.update(WordOp::And, tail_count, lanes - 1);
    let mut kernel = RowKernel {
        f,
        formula,
        plan: formula.passes(),
        rows: Vec::new(),
        lanes,
        columns,
        scratch: f.argument(offset_of!(RowArgs, scratch)),
        tail: Tail::variable(f, tail_count, wide),
    };
    let most = kernel.plan.passes.iter().map(most_vectors).min();
    let height = most.filter(|_| side_by_side).unwrap_or(1);
    let top = Rows::load(f, f.argument(offset_of!(RowArgs, operands)).at(0), &formula.operands);
    let left = f.argument(offset_of!(RowArgs, rows));
    f.repeat_while(Test::Greater(left, 0.into()), || {
        kernel.rows.push(top.clone());
        // Past the last row it is repeated, which stores the same values again.
        for number in 1..height {
            let mut row = kernel.rows[number - 1].clone();
            for (pointer, operand) in row.pointers.iter_mut().zip(&formula.operands) {
                *pointer = if operand.down_column { f.variable(*pointer) } else { *pointer };
            }
            f.when(Test::Greater(left, number.into()), || row.next());
            kernel.rows.push(row);
        }
        let mut values = vec![None; formula.terms.len()];
        kernel.plan.passes.iter().for_each(|pass| kernel.pass(pass, &mut values));
        (0..height).for_each(|_| top.next());
        f.update(WordOp::Sub, left, height);
    });
    kernel.plan.saved.len() * lane_bytes * height
}

/// How many vectors a pass has the accumulators for.
fn most_vectors(pass: &Pass) -> usize {
    (MOST_ACCUMULATORS / pass.reductions.len().max(1)).clamp(1, MOST_VECTORS)
}

impl<'f> RowKernel<'f> {
    /// What `load` gives for the operand's pointer in each row.
    fn gather(&self, operand: usize, load: impl Fn(Reg) -> Lanes<'f>) -> Lanes<'f> {
        let first = load(self.rows[0].pointers[operand]);
        if self.rows.len() == 1 || !self.formula.operands[operand].down_column {
            return first;
        }
        let others = self.rows[1..].iter().map(|row| load(row.pointers[operand]));
        Lanes::new(self.f, first.lane, [first].into_iter().chain(others).map(|row| row.vector(0)))
    }

    /// Calls `store` with the operand's pointer in each row, and that row's part of `value`.
    fn scatter(&self, operand: usize, value: Lanes<'f>, store: impl Fn(Reg, Lanes<'f>)) {
        for (number, row) in self.rows.iter().enumerate() {
            let own = Lanes::new(self.f, value.lane, [value.vector(number)]);
            store(row.pointers[operand], if self.rows.len() == 1 { value } else { own });
        }
    }

    fn pass(&self, pass: &Pass, values: &mut Values<'f>) {
        let (f, formula, height) = (self.f, self.formula, self.rows.len());
        for &index in &pass.row_terms {
            let term = &formula.terms[index];
            values[index] = Some(match term.op {
                TermOp::Load(operand) => self.gather(operand, |row| load_one(f, row, term.dtype)),
                _ => compute(f, formula, index, values),
            });
        }
        for &(operand, term) in &pass.row_stores {
            let value = values[term].expect("row terms come first");
            self.scatter(operand, value, |row, own| store_one(row, formula.terms[term].dtype, own));
        }
        if !pass.sweeps() {
            return;
        }

        // A short formula needs several vectors to hide latency; a long one needs the registers.
        let unroll = match height {
            1 if formula.cost() <= 24 => most_vectors(pass),
            1 => most_vectors(pass).min(2),
            _ => 1,
        };
        let start =
            |unroll| pass.reductions.iter().map(move |&term| self.reduction(term, unroll * height));
        let (index, saved) = (f.variable(0), f.variable(self.scratch));
        let span =
            Span { f, lanes: self.lanes, index: Some(index), offset: 0, vectors: 1, tail: None };
        let advance = |vectors, reductions: &[Reduction<'f>]| {
            self.step(pass, Span { vectors, ..span }, saved, values.clone(), reductions);
            f.add(index, vectors * self.lanes);
            if !self.plan.saved.is_empty() {
                f.add(saved, self.saved_offset(vectors * height, 0));
            }
        };
        let while_left = |vectors: usize, body: &dyn Fn()| {
            let limit = f.address_of(self.columns.at(1).minus(vectors * self.lanes));
            f.repeat_while(Test::Less(index, limit.into()), body);
        };
        let reductions: Vec<_> = start(unroll).collect();
        let rounds = |sum: &Reduction| sum.op == BinaryOp::Add && sum.identity.lane.is_float();
        if height == 1 && reductions.iter().any(rounds) {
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
        let (f, formula, vectors) = (self.f, self.formula, span.vectors * self.rows.len());
        let saved_at =
            |term, vector| Some(saved.at(self.saved_offset(vector, self.plan.saved_slot(term)?)));
        let store = |operand: usize, value| {
            let dtype = formula.operands[operand].dtype;
            self.scatter(operand, value, |row, own| span.store(row, 0, dtype, own));
        };
        for &term in &pass.restored {
            let vectors = (0..vectors).filter_map(|vector| Some(f.load(saved_at(term, vector)?)));
            values[term] = Some(Lanes::new(f, lane_of(formula.terms[term].dtype), vectors));
        }
        for &(operand, term) in pass.stores.iter().filter(|(_, term)| !pass.terms.contains(term)) {
            store(operand, values[term].expect("the term is the same along the row"));
        }
        for &index in &pass.terms {
            let term = &formula.terms[index];
            let value = match term.op {
                TermOp::Load(operand) => self.gather(operand, |row| span.load(row, 0, term.dtype)),
                _ => compute(f, formula, index, &values),
            };
            values[index] = Some(value);
            for vector in 0..vectors {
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
            self.accumulate(reduction, vectors, value);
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

    /// The accumulators as one vector for each row.
    fn combined(&self, reduction: &Reduction<'f>) -> Lanes<'f> {
        if self.rows.len() > 1 {
            return Lanes::new(self.f, reduction.identity.lane, reduction.accumulators.clone());
        }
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
