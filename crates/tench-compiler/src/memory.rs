//! Buffers, and the plan that packs the short-lived ones into one arena.

use std::fmt;
use std::ops::RangeInclusive;

use tench_ir::{Dim, Type};
use tench_tensor::{DType, MAX_TENSOR_BYTES, Result, Tensor, bail, byte_size};

use crate::layout::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(pub usize);

pub enum Home {
    Input(usize),
    Output(usize),
    Prepared(usize),
    Literal(Tensor),
    /// Sizes as data, written once for each binding.
    Dims(DType, Vec<Dim>),
    /// Needed from the first of these points in the schedule to the last.
    Arena(Type, RangeInclusive<usize>),
    /// Somewhere in another buffer: a step works out where.
    Within(BufferId),
}

/// The elements of a value, as a step sees them.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub buffer: BufferId,
    pub dtype: DType,
    pub layout: Layout,
}

impl View {
    pub fn with(&self, layout: Layout) -> View {
        View { buffer: self.buffer, dtype: self.dtype, layout }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sizes: Vec<_> = self.layout.dims.iter().map(Dim::to_string).collect();
        write!(f, "b{}:{}[{}]", self.buffer.0, self.dtype.short_name(), sizes.join(", "))
    }
}

pub struct ArenaPlan {
    pub offsets: Vec<(BufferId, usize)>,
    pub bytes: usize,
}

/// Gives each buffer the lowest offset that is free for its lifetime. Buffers are numbered in the
/// order in which they are first needed.
pub fn plan(homes: &[Home], bindings: &[i64]) -> Result<ArenaPlan> {
    let mut plan = ArenaPlan { offsets: Vec::new(), bytes: 0 };
    // (offset, end, last use), by offset.
    let mut live: Vec<(usize, usize, usize)> = Vec::new();
    for (number, home) in homes.iter().enumerate() {
        let Home::Arena(ty, lifetime) = home else { continue };
        let bytes = byte_size(ty.dtype, &ty.shape(bindings)?)?.next_multiple_of(64);
        live.retain(|&(.., last)| last >= *lifetime.start());
        let (mut offset, mut position) = (0, 0);
        while let Some(&(_, end, _)) = live.get(position).filter(|next| next.0 < offset + bytes) {
            (offset, position) = (end, position + 1);
        }
        live.insert(position, (offset, offset + bytes, *lifetime.end()));
        plan.offsets.push((BufferId(number), offset));
        plan.bytes = plan.bytes.max(offset + bytes);
        if plan.bytes > MAX_TENSOR_BYTES {
            bail!(ResourceExhausted, "the call needs over {} GiB at once", MAX_TENSOR_BYTES >> 30);
        }
    }
    Ok(plan)
}
