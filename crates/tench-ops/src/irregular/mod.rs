//! Host ops whose sizes or work depend on the data.

mod arguments;
mod boxes;
mod counts;
mod ctc;
mod ctc_beams;
mod fractional;
mod groups;
mod ragged;
mod segments;
mod selections;
mod sequences;
mod sets;
mod sparse;

pub use segments::{SegmentIds, bag_lookup};
pub use selections::masked_rows;

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[
    boxes::OPS,
    counts::OPS,
    ctc::OPS,
    fractional::OPS,
    ragged::conversions::OPS,
    ragged::rows::OPS,
    ragged::variants::OPS,
    segments::OPS,
    selections::OPS,
    sequences::OPS,
    sets::OPS,
    sparse::arithmetic::OPS,
    sparse::empty_rows::OPS,
    sparse::layout::OPS,
    sparse::reductions::OPS,
    sparse::serialized::OPS,
    sparse::stored::OPS,
];

/// What the kernels of this family share.
mod kit {
    pub(super) use tench_scalar::{BinaryOp, CompareOp, UnaryOp};
    pub(super) use tench_tensor::{Shape, element_count};

    pub(super) use super::arguments::*;
    pub(super) use super::groups::*;
    pub(super) use crate::formula::axis_index;
    pub(super) use crate::host::{integer, sizes_as};
    pub(super) use crate::prelude::*;
    pub(super) use crate::rows::*;
}
