//! Applies a formula to accumulators while they are still in registers.

use super::access::{Rows, Span, load_one};
use super::lanes::Lanes;
use super::terms::compute;
use crate::formula::{Formula, TermOp};

/// Finishes one span of the row that `rows` points at.
pub fn finish<'f>(formula: &Formula, rows: &Rows<'f>, span: Span<'f>, accumulator: Lanes<'f>) {
    let mut values = Vec::with_capacity(formula.terms.len());
    for (index, term) in formula.terms.iter().enumerate() {
        let value = match term.op {
            TermOp::Accumulator => accumulator,
            TermOp::Load(operand) if formula.operands[operand].along_row => {
                span.load(rows.pointers[operand], 0, term.dtype)
            }
            TermOp::Load(operand) => load_one(span.f, rows.pointers[operand], term.dtype),
            _ => compute(span.f, formula, index, &values),
        };
        values.push(Some(value));
        for &(operand, _) in formula.stores.iter().filter(|(_, stored)| *stored == index) {
            span.store(rows.pointers[operand], 0, term.dtype, value);
        }
    }
}

/// Finishes the same span of several rows, starting at the one that `rows` points at.
pub fn finish_column<'f>(
    formula: &Formula,
    rows: &Rows<'f>,
    span: Span<'f>,
    accumulators: impl IntoIterator<Item = Lanes<'f>>,
) {
    let rows = rows.fork();
    for (number, accumulator) in accumulators.into_iter().enumerate() {
        if number > 0 {
            rows.next();
        }
        finish(formula, &rows, span, accumulator);
    }
}
