//! Projective transforms, from which Keras builds its rotations, zooms and shifts.

use tench_numerics::converted;

use super::{extent, floats, four_sizes};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("ImageProjectiveTransform", warp),
    Op::host("ImageProjectiveTransformV2", warp),
    Op::host("ImageProjectiveTransformV3", warp),
];

/// Brings a coordinate that is outside `size` elements back inside, or leaves it to be filled.
type Fold = fn(f32, f32) -> f32;

fn fold_named(mode: &str) -> Result<Fold> {
    Ok(match mode {
        "CONSTANT" => |at, _| at,
        "NEAREST" => inside,
        "REFLECT" => |at, size| {
            let phase = at % (2.0 * size);
            let folded = match phase {
                _ if at < 0.0 && phase < -size => phase + 2.0 * size,
                _ if at < 0.0 => -phase - 1.0,
                _ if phase >= size => 2.0 * size - phase - 1.0,
                _ => phase,
            };
            inside(folded, size)
        },
        // TensorFlow counts the turns by `size - 1`, although each moves by `size`.
        "WRAP" => |at, size| {
            let turns = (at / (size - 1.0)).trunc() - if at < 0.0 { 1.0 } else { 0.0 };
            inside(if at < 0.0 || at > size - 1.0 { at - size * turns } else { at }, size)
        },
        _ => bail!(InvalidArgument, "unknown fill_mode '{mode}'"),
    })
}

fn inside(at: f32, size: f32) -> f32 {
    at.max(0.0).min(size - 1.0)
}

fn warp(cx: &mut Host) -> Result<Tensors> {
    let [images, transforms, rest @ ..] = cx.all_inputs() else {
        bail!(InvalidArgument, "expected images and transforms");
    };
    let [batch, height, width, channels] = four_sizes("the images", images)?;
    let fit = transforms.shape() == [1, 8] || transforms.shape() == [batch, 8];
    ensure!(fit, "transforms must have shape [1, 8] or [{batch}, 8], got {transforms:?}");
    let size = rest.first().map_or(Ok([height, width]), |size| extent("output_shape", size))?;
    let filler = rest.get(1).cloned().unwrap_or_else(|| Tensor::scalar(0f32));
    ensure!(filler.rank() == 0, "fill_value must be a scalar, got {filler:?}");
    let fold = fold_named(cx.attr_or("fill_mode", "CONSTANT")?)?;
    let is_nearest = match cx.attr("interpolation")? {
        method @ ("BILINEAR" | "NEAREST") => method == "NEAREST",
        other => bail!(InvalidArgument, "interpolation must be BILINEAR or NEAREST, got '{other}'"),
    };

    // The nearest pixel is copied as it is, whatever its dtype.
    let (source, filler) = (images.clone(), converted(&filler, images.dtype())?);
    let [source, filler] =
        if is_nearest { [source, filler] } else { [floats(&source)?, floats(&filler)?] };
    let mut result = Tensor::for_overwrite(source.dtype(), &[batch, size[0], size[1], channels])?;
    if result.is_empty() {
        return cx.outputs([converted(&result, images.dtype())?]);
    }
    let matrices = transforms.as_slice::<f32>()?.as_chunks::<8>().0;
    // For each pixel of the result: its image, and its place there unless that is at infinity.
    let places = (0..batch * size[0] * size[1]).map(|pixel| {
        let (image, x, y) =
            (pixel / (size[0] * size[1]), pixel % size[1], pixel / size[1] % size[0]);
        let (m, x, y) = (matrices[image % matrices.len()], x as f32, y as f32);
        let depth = m[6] * x + m[7] * y + 1.0;
        let column = fold((m[0] * x + m[1] * y + m[2]) / depth, width as f32);
        let row = fold((m[3] * x + m[4] * y + m[5]) / depth, height as f32);
        (depth != 0.0).then_some((image, row, column))
    });
    let pixel_at = |image: usize, row: f32, column: f32| {
        let (y, x) = (row as usize, column as usize);
        let is_inside = row >= 0.0 && column >= 0.0 && y < height && x < width;
        is_inside.then(|| (image * height + y) * width + x)
    };
    if is_nearest {
        let (filler, step) = (filler.bytes().repeat(channels), channels * source.dtype().size());
        for (target, place) in result.bytes_mut()?.chunks_exact_mut(step).zip(places) {
            let at = place.and_then(|(image, y, x)| pixel_at(image, y.round(), x.round()));
            target.copy_from_slice(at.map_or(&filler, |at| &source.bytes()[at * step..][..step]));
        }
        return cx.outputs([result]);
    }
    let (source, filler) = (source.as_slice::<f32>()?, filler.as_slice::<f32>()?.repeat(channels));
    for (target, place) in result.as_mut_slice::<f32>()?.chunks_exact_mut(channels).zip(places) {
        let Some((image, y, x)) = place else {
            target.copy_from_slice(&filler);
            continue;
        };
        let (top, left) = (y.floor(), x.floor());
        let (bottom, right) = (top + 1.0, left + 1.0);
        let [a, b, c, d] = [(top, left), (top, right), (bottom, left), (bottom, right)]
            .map(|(y, x)| pixel_at(image, y, x).map_or(&filler[..], |at| &source[at * channels..]));
        let across = |a: f32, b: f32| (right - x) * a + (x - left) * b;
        for (i, target) in target.iter_mut().enumerate() {
            *target = (bottom - y) * across(a[i], b[i]) + (y - top) * across(c[i], d[i]);
        }
    }
    cx.outputs([converted(&result, images.dtype())?])
}
