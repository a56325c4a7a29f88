//! Outlines of boxes, drawn on images.

use tench_numerics::converted;

use super::four_sizes;
use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("DrawBoundingBoxes", draw), Op::host("DrawBoundingBoxesV2", draw)];

/// Red, green and blue of the colours that boxes take in turn.
const PALETTE: [[f32; 3]; 10] = [
    [1.0, 1.0, 0.0],
    [0.0, 0.0, 1.0],
    [1.0, 0.0, 0.0],
    [0.0, 1.0, 0.0],
    [0.5, 0.0, 0.5],
    [0.5, 0.5, 0.0],
    [0.5, 0.0, 0.0],
    [0.0, 0.0, 0.5],
    [0.0, 1.0, 1.0],
    [1.0, 0.0, 1.0],
];

/// A table with a row for each colour.
fn colours(given: Option<&Tensor>, channels: usize) -> Result<Tensor> {
    if let Some(given) = given {
        let fits = given.rank() == 2 && given.shape()[1] >= channels;
        ensure!(fits, "colors must be a matrix of {channels} or more columns, got {given:?}");
        if !given.is_empty() {
            return Ok(given.clone());
        }
    }
    let rows = PALETTE.map(|[r, g, b]| [if channels == 1 { 1.0 } else { r }, g, b, 1.0]);
    Tensor::from_slice(&[PALETTE.len(), 4], rows.as_flattened())
}

fn draw(cx: &mut Host) -> Result<Tensors> {
    let [images, boxes, rest @ ..] = cx.all_inputs() else {
        bail!(InvalidArgument, "expected images and boxes");
    };
    let [batch, height, width, channels] = four_sizes("the images", images)?;
    ensure!(matches!(channels, 1 | 3 | 4), "the images need 1, 3 or 4 channels, got {images:?}");
    let fit = matches!(boxes.shape(), &[count, _, 4] if count == batch);
    ensure!(fit, "boxes must have shape [{batch}, n, 4], got {boxes:?}");
    let colours = converted(&colours(rest.first(), channels)?, images.dtype())?;
    if images.is_empty() {
        return cx.outputs([images.clone()]);
    }
    let (mut canvas, size) = (images.clone(), images.dtype().size());
    let (pixels, step) = (canvas.bytes_mut()?, channels * size);
    for (index, edges) in boxes.as_slice::<f32>()?.chunks_exact(4).enumerate() {
        let (image, number) = (index / boxes.shape()[1], index % boxes.shape()[1]);
        let colour = &colours.bytes()[number % colours.shape()[0] * colours.shape()[1] * size..];
        let lasts = [height as i64 - 1, width as i64 - 1];
        let [top, left, bottom, right] =
            [0, 1, 2, 3].map(|i| (edges[i] * lasts[i % 2] as f32) as i64);
        if top > bottom || left > right {
            continue;
        }
        let across = (left.max(0)..=right.min(lasts[1])).flat_map(|x| [(top, x), (bottom, x)]);
        let down = (top.max(0)..=bottom.min(lasts[0])).flat_map(|y| [(y, left), (y, right)]);
        for (y, x) in across.chain(down) {
            if (0..=lasts[0]).contains(&y) && (0..=lasts[1]).contains(&x) {
                let at = (image * height + y as usize) * width + x as usize;
                pixels[at * step..][..step].copy_from_slice(&colour[..step]);
            }
        }
    }
    cx.outputs([canvas])
}
