//! Applies a formula to accumulators while they are still in registers.

use super::access::{Rows, Span, load_one};
use super::lanes::{Lanes, MOST_VECTORS};
use super::terms::{compute, lane_of};
use crate::formula::{Formula, TermOp};

/// From this cost on, a formula is a chain so long that several rows must share it to hide its latency.
const LONG_FORMULA: usize = 16;

/// Finishes the same span of several rows, starting at the one that `rows` points at.
pub fn finish<'f>(formula: &Formula, rows: &Rows<'f>, span: Span<'f>, accumulators: &[Lanes<'f>]) {
    finish_and_sum(formula, rows, span, accumulators, None);
}

/// As [`finish`], and gives the sum of one term over the rows. That needs a span of one vector.
pub fn finish_and_sum<'f>(
    formula: &Formula,
    rows: &Rows<'f>,
    span: Span<'f>,
    accumulators: &[Lanes<'f>],
    summed: Option<usize>,
) -> Option<Lanes<'f>> {
    let mut total = None;
    let together = if formula.cost() >= LONG_FORMULA { MOST_VECTORS / span.vectors } else { 1 };
    let mut previous: Option<Rows> = None;
    for accumulators in accumulators.chunks(together) {
        let mut next_row = || {
            let row = previous.as_ref().map_or_else(|| rows.clone(), Rows::following);
            previous.insert(row).clone()
        };
        let rows: Vec<_> = accumulators.iter().map(|_| next_row()).collect();
        let values = finish_together(formula, &rows, span, accumulators);
        if let Some(value) = summed.and_then(|term| values[term]) {
            let each =
                (0..rows.len()).map(|row| Lanes::new(span.f, value.lane, [value.vector(row)]));
            total = each.chain(total).reduce(|a, b| a + b);
        }
    }
    total
}

/// Gives each term's value.
fn finish_together<'f>(
    formula: &Formula,
    rows: &[Rows<'f>],
    span: Span<'f>,
    accumulators: &[Lanes<'f>],
) -> Vec<Option<Lanes<'f>>> {
    let mut values = Vec::with_capacity(formula.terms.len());
    for (index, term) in formula.terms.iter().enumerate() {
        let join = |parts: &mut dyn Iterator<Item = Lanes<'f>>| {
            let vectors =
                parts.flat_map(|part| (0..span.vectors).map(move |number| part.vector(number)));
            Lanes::new(span.f, lane_of(term.dtype), vectors)
        };
        let value = match term.op {
            TermOp::Accumulator => join(&mut accumulators.iter().copied()),
            TermOp::Load(operand) => {
                join(&mut rows.iter().map(|row| match formula.operands[operand].along_row {
                    true => span.load(row.pointers[operand], 0, term.dtype),
                    false => load_one(span.f, row.pointers[operand], term.dtype),
                }))
            }
            _ => compute(span.f, formula, index, &values),
        };
        values.push(Some(value));
        for &(operand, _) in formula.stores.iter().filter(|(_, stored)| *stored == index) {
            for (number, row) in rows.iter().enumerate() {
                let vectors =
                    (0..span.vectors).map(|within| value.vector(number * span.vectors + within));
                span.store(
                    row.pointers[operand],
                    0,
                    term.dtype,
                    Lanes::new(span.f, value.lane, vectors),
                );
            }
        }
    }
    values
}
