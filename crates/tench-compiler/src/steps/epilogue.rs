//! A formula with its operands, as both loops and epilogues use it.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tench_codegen::{Cursor, Formula};

use super::{Binder, Place};
use crate::frame::Frame;
use crate::fuse::MOST_PARTS;
use crate::memory::View;

/// Each operand is laid over the step's domain, `[batch.., rows, columns]`.
pub struct Fused {
    pub formula: Arc<Formula>,
    pub operands: Vec<View>,
}

/// Room for any formula's cursors without an allocation.
pub type Cursors = SmallVec<[Cursor; MOST_PARTS]>;

pub(super) struct Operands {
    pub formula: Arc<Formula>,
    pub places: Vec<Place>,
}

impl Fused {
    pub(super) fn bind(&self, binder: &Binder) -> Operands {
        let places = self.operands.iter().map(|view| binder.place(view)).collect();
        Operands { formula: self.formula.clone(), places }
    }
}

impl Operands {
    /// Each operand from this row and column on, in the matrix of this number among `batch`.
    #[inline]
    pub fn cursors(
        &self,
        frame: &Frame,
        (batch, matrix): (&[usize], usize),
        row: usize,
        column: usize,
    ) -> impl Iterator<Item = Cursor> {
        self.places.iter().map(move |place| {
            let (row_stride, step) = (place.strides[batch.len()], place.strides[batch.len() + 1]);
            let skip = row as isize * row_stride + column as isize * step;
            Cursor { first: place.part(frame, batch, matrix).wrapping_offset(skip), row_stride }
        })
    }
}

impl fmt::Display for Fused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({} terms)", self.formula.terms.len())?;
        for (number, view) in self.operands.iter().enumerate() {
            let is_stored = self.formula.stores.iter().any(|&(operand, _)| operand == number);
            write!(f, " {}b{}", if is_stored { "-> " } else { "" }, view.buffer.0)?;
        }
        Ok(())
    }
}
