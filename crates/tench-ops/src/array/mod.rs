//! Ops that make, measure and move elements without arithmetic on them.

mod assign;
mod blocks;
mod diagonals;
mod dynamic;
mod gather;
mod generate;
mod layout;
mod scatter;
mod shape;
mod slice;

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[
    assign::OPS,
    blocks::OPS,
    diagonals::OPS,
    dynamic::OPS,
    gather::OPS,
    generate::OPS,
    layout::OPS,
    scatter::OPS,
    shape::OPS,
    slice::OPS,
];
