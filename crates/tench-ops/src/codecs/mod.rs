//! Image and sound files, and the features that speech models make of sound.

mod bmp;
mod gif;
mod images;
mod jpeg;
mod png;
mod wav;

use crate::prelude::*;

pub(crate) const FAMILIES: &[&[Op]] = &[images::OPS, wav::OPS];

/// TensorFlow's own limit for a JPEG or a PNG.
const MAX_SAMPLES: usize = 1 << 29;

/// Refuses an image by its header, before any memory goes to it.
fn check_image_size(shape: &[usize]) -> Result<()> {
    let samples = shape.iter().copied().fold(1, usize::saturating_mul);
    ensure!(
        samples < MAX_SAMPLES,
        "an image of shape {shape:?} is over the limit of {MAX_SAMPLES} samples"
    );
    Ok(())
}
