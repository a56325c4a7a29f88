//! Random ops. They differ in what they draw, and in where their generator comes from: a seed
//! among the inputs, a sequence that belongs to the node, or a variable.

mod candidates;
mod crops;
mod generator;
mod index_shuffle;
mod samples;
mod sequence;
mod stateless;

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[
    candidates::OPS,
    crops::OPS,
    generator::OPS,
    index_shuffle::OPS,
    sequence::OPS,
    stateless::OPS,
];

/// TensorFlow's number for Philox, the one algorithm that its CPU kernels have.
const PHILOX: i64 = 1;
const AUTO_SELECT: i64 = 3;

fn require_philox(algorithm: &tench_tensor::Tensor) -> tench_tensor::Result<()> {
    let number = crate::host::integer("the algorithm", algorithm)?;
    tench_tensor::ensure!(
        number == PHILOX || number == AUTO_SELECT,
        "unsupported algorithm id {number}: on a CPU there is only Philox, which is {PHILOX}"
    );
    Ok(())
}
