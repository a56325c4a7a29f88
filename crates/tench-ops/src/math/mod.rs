//! Arithmetic, reductions and matrix products.

mod binary;
mod casts;
mod einsum;
mod matmul;
mod ordering;
mod reductions;
mod unary;

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[
    binary::OPS,
    casts::OPS,
    einsum::OPS,
    matmul::OPS,
    ordering::OPS,
    reductions::OPS,
    unary::OPS,
];
