//! Images as `[batch, height, width, channels]`: their colours, and parts cut or warped from them.

mod boxes;
mod colour;
mod crop;
mod glimpse;
mod scale;
mod warp;

use tench_numerics::converted;

use crate::host::shape_in;
use crate::prelude::*;

pub(crate) const FAMILIES: &[&[Op]] =
    &[boxes::OPS, colour::OPS, crop::OPS, glimpse::OPS, scale::OPS, warp::OPS];

fn four_sizes(name: &str, images: &Tensor) -> Result<[usize; 4]> {
    let sizes = images.shape().try_into();
    sizes.map_err(|_| error!(InvalidArgument, "{name} must have rank 4, got {images:?}"))
}

/// A positive height and width.
fn extent(name: &str, vector: &Tensor) -> Result<[usize; 2]> {
    match shape_in(name, vector)?[..] {
        [height @ 1..=usize::MAX, width @ 1..=usize::MAX] => Ok([height, width]),
        ref other => bail!(InvalidArgument, "{name} must be two positive sizes, got {other:?}"),
    }
}

fn floats(x: &Tensor) -> Result<Tensor> {
    converted(x, DType::F32)
}

/// `target += weight * source`.
fn add_weighted(target: &mut [f32], weight: f32, source: &[f32]) {
    target.iter_mut().zip(source).for_each(|(sum, x)| *sum += weight * x);
}
