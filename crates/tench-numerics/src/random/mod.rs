//! Random numbers, drawn from Philox in the order that TensorFlow's CPU kernels draw them.

mod draws;
mod fill;
mod philox;
mod rejection;
mod truncated;

pub use draws::Draws;
pub use fill::{bits, categories, integers, normal, permutation, truncated_normal, uniform};
pub use philox::{BLOCKS_PER_SAMPLE, Philox};
pub use rejection::{binomial, gamma, poisson};
pub use truncated::{MAX_ATTEMPTS, TruncatedNormal};
