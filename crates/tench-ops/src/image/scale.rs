//! Scaling and moving images with a choice of filters, as `tf.image.resize` does to antialias.

use std::f32::consts::PI;

use tench_tensor::byte_size;

use super::{add_weighted, extent, floats, four_sizes};
use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("ScaleAndTranslate", scale), Op::host("ScaleAndTranslateGrad", gradient)];

/// A filter's radius, and its weight at a distance.
type Filter = (f32, fn(f32) -> f32);

fn filter_named(name: &str) -> Result<Filter> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "lanczos1" => (1.0, |x| lanczos(1.0, x)),
        "lanczos3" => (3.0, |x| lanczos(3.0, x)),
        "lanczos5" => (5.0, |x| lanczos(5.0, x)),
        "gaussian" => (1.5, |x| if x < 1.5 { (-2.0 * x * x).exp() } else { 0.0 }),
        "box" => (1.0, |x| f32::from(u8::from(x < 0.5) + u8::from(x <= 0.5)) / 2.0),
        "triangle" => (1.0, |x| (1.0 - x).max(0.0)),
        "keyscubic" => (2.0, |x| cubic(0.0, 0.5, x)),
        "mitchellcubic" => (2.0, |x| cubic(1.0 / 3.0, 1.0 / 3.0, x)),
        _ => bail!(InvalidArgument, "unknown kernel_type '{name}'"),
    })
}

fn lanczos(radius: f32, x: f32) -> f32 {
    match x {
        ..=1e-3 => 1.0,
        _ if x > radius => 0.0,
        _ => radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x),
    }
}

/// Mitchell and Netravali's family.
fn cubic(b: f32, c: f32, x: f32) -> f32 {
    let coefficients = match x {
        ..1.0 => [12.0 - 9.0 * b - 6.0 * c, 12.0 * b + 6.0 * c - 18.0, 0.0, 6.0 - 2.0 * b],
        ..2.0 => [-b - 6.0 * c, 6.0 * b + 30.0 * c, -12.0 * b - 48.0 * c, 8.0 * b + 24.0 * c],
        _ => return 0.0,
    };
    coefficients.iter().fold(0.0, |sum, coefficient| sum * x + coefficient) / 6.0
}

/// The share that one row or column of the source has in one of the result.
struct Tap {
    source: usize,
    result: usize,
    weight: f32,
}

/// The taps along the height (axis 0) or the width (axis 1).
fn taps(cx: &Host, motion: [&Tensor; 2], axis: usize, from: usize, to: usize) -> Result<Vec<Tap>> {
    let (radius, filter) = filter_named(cx.attr_or("kernel_type", "lanczos3")?)?;
    let fit = motion.iter().all(|pair| pair.shape() == [2]);
    ensure!(fit, "scale and translation must have shape [2], got {motion:?}");
    let (scale, shift) = (motion[0].as_slice::<f32>()?[axis], motion[1].as_slice::<f32>()?[axis]);
    ensure!(scale > 0.0, "scale must be positive, got {scale}");
    let step = 1.0 / scale;
    let stretch = if cx.attr_or("antialias", true)? { step.max(1.0) } else { 1.0 };
    let mut taps = Vec::new();
    for result in 0..to {
        let centre = (result as f32 + 0.5) * step - step * shift;
        if !(0.0..=from as f32).contains(&centre) {
            continue;
        }
        let first = ((centre - radius * stretch - 0.5).ceil() as usize).min(from - 1);
        let last = ((centre + radius * stretch - 0.5).floor() as usize).min(from - 1);
        let weight = |at: usize| filter((at as f32 + 0.5 - centre).abs() * (1.0 / stretch));
        let total: f32 = (first..=last).map(weight).sum();
        if total.abs() >= 1000.0 * f32::MIN_POSITIVE {
            let tap = |source| Tap { source, result, weight: weight(source) / total };
            taps.extend((first..=last).map(tap));
        }
    }
    Ok(taps)
}

/// Applies the taps along the height (axis 0) or the width, which gets `size` elements.
fn resample(x: &Tensor, axis: usize, size: usize, taps: &[Tap]) -> Result<Tensor> {
    let mut shape = four_sizes("the images", x)?;
    let from = std::mem::replace(&mut shape[axis + 1], size);
    let width: usize = shape[axis + 2..].iter().product();
    let mut y = Tensor::zeros(DType::F32, &shape)?;
    let targets = y.as_mut_slice::<f32>()?.chunks_exact_mut(size * width);
    for (source, target) in x.as_slice::<f32>()?.chunks_exact(from * width).zip(targets) {
        for tap in taps {
            let line = &source[tap.source * width..][..width];
            add_weighted(&mut target[tap.result * width..], tap.weight, line);
        }
    }
    Ok(y)
}

fn scale(cx: &mut Host) -> Result<Tensors> {
    let [images, size, scale, shift] = cx.inputs()?;
    let (from, to) = (four_sizes("the images", &images)?, extent("size", &size)?);
    ensure!(!from[1..].contains(&0), "the images must have pixels and channels, got {images:?}");
    let shape = [from[0], to[0], to[1], from[3]];
    if byte_size(DType::F32, &shape)? == 0 {
        return cx.outputs([Tensor::zeros(DType::F32, &shape)?]);
    }
    let along = |x: Tensor, axis: usize| {
        resample(&x, axis, to[axis], &taps(cx, [&scale, &shift], axis, from[axis + 1], to[axis])?)
    };
    cx.outputs([(0..2).try_fold(floats(&images)?, along)?])
}

fn gradient(cx: &mut Host) -> Result<Tensors> {
    let [dy, images, scale, shift] = cx.inputs()?;
    let (from, to) = (four_sizes("original_image", &images)?, four_sizes("grads", &dy)?);
    let shape = [to[0], from[1], from[2], to[3]];
    if byte_size(DType::F32, &shape)? == 0 || dy.is_empty() {
        return cx.outputs([Tensor::zeros(DType::F32, &shape)?]);
    }
    let along = |dy: Tensor, axis: usize| {
        let mut taps = taps(cx, [&scale, &shift], axis, from[axis + 1], to[axis + 1])?;
        taps.iter_mut().for_each(|tap| std::mem::swap(&mut tap.source, &mut tap.result));
        resample(&dy, axis, from[axis + 1], &taps)
    };
    cx.outputs([(0..2).try_fold(dy, along)?])
}
