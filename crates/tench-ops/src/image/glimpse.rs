//! A window of each image, with noise where it leaves the image.

use tench_numerics::random::{self, Philox};

use super::four_sizes;
use crate::host::shape_in;
use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("ExtractGlimpse", glimpse), Op::host("ExtractGlimpseV2", glimpse)];

#[derive(Clone, Copy, PartialEq)]
enum Noise {
    Zero,
    Uniform,
    Gaussian,
}

impl Noise {
    fn of(cx: &Host) -> Result<Noise> {
        Ok(match (cx.attr_or("noise", "uniform")?, cx.attr_or("uniform_noise", true)?) {
            ("uniform", _) | ("", true) => Noise::Uniform,
            ("gaussian" | "", false) => Noise::Gaussian,
            ("zero", false) => Noise::Zero,
            (other, true) => bail!(InvalidArgument, "noise '{other}' excludes uniform_noise"),
            (other, false) => bail!(InvalidArgument, "unknown noise '{other}'"),
        })
    }

    /// Uniform noise spans the image's values. Gaussian noise resembles each channel's.
    fn fill(self, window: &mut [f32], image: &[f32], channels: usize) -> Result<()> {
        let (draw, groups): (fn(_, _, &_) -> _, _) = match self {
            Noise::Zero => return Ok(()),
            Noise::Uniform => (random::uniform, 1),
            Noise::Gaussian => (random::normal, channels),
        };
        let noise: Tensor = draw(Philox::from_entropy(), DType::F32, &[window.len()][..])?;
        window.copy_from_slice(noise.as_slice()?);
        for group in 0..groups {
            let values = || image.iter().skip(group).step_by(groups).copied();
            let count = values().len() as f32;
            let (low, high) =
                (values().fold(f32::MAX, f32::min), values().fold(f32::MIN, f32::max));
            let mean = values().sum::<f32>() / count;
            let deviation = (values().map(|x| (x - mean).powi(2)).sum::<f32>() / count).sqrt();
            let (base, spread) =
                if self == Noise::Uniform { (low, high - low) } else { (mean, deviation) };
            for x in window[group..].iter_mut().step_by(groups) {
                *x = (base + spread * *x).max(low).min(high);
            }
        }
        Ok(())
    }
}

fn glimpse(cx: &mut Host) -> Result<Tensors> {
    let [images, size, offsets] = cx.inputs()?;
    let [batch, height, width, channels] = four_sizes("the images", &images)?;
    let [rows, columns] = shape_in("size", &size)?[..] else {
        bail!(InvalidArgument, "size must have 2 elements, got {size:?}");
    };
    ensure!(offsets.shape() == [batch, 2], "offsets must have shape [{batch}, 2], got {offsets:?}");
    let (centered, normalized) = (cx.attr_or("centered", true)?, cx.attr_or("normalized", true)?);
    let (noise, is_first_version) = (Noise::of(cx)?, cx.op == "ExtractGlimpse");
    let start = |offset: f32, size: usize, window: usize| {
        let size = size as f32;
        let at = if normalized { offset * size } else { offset };
        let halves = is_first_version || normalized;
        let at = if centered { at / if halves { 2.0 } else { 1.0 } + size / 2.0 } else { at };
        let is_middle = is_first_version || normalized && centered;
        i64::from((if is_middle { at - window as f32 / 2.0 } else { at }) as i32)
    };
    let mut result = Tensor::zeros(DType::F32, &[batch, rows, columns, channels])?;
    if result.is_empty() || images.is_empty() {
        return cx.outputs([result]);
    }
    let sources = images.as_slice::<f32>()?.chunks_exact(height * width * channels);
    let windows = result.as_mut_slice::<f32>()?.chunks_exact_mut(rows * columns * channels);
    for ((image, window), offset) in sources.zip(windows).zip(offsets.as_slice()?.chunks(2)) {
        let (from_y, to_y, tall) = overlap(start(offset[0], height, rows), rows, height);
        let (from_x, to_x, wide) = overlap(start(offset[1], width, columns), columns, width);
        if (tall, wide) != (rows, columns) {
            noise.fill(window, image, channels)?;
        }
        for y in 0..tall {
            let line = &image[((from_y + y) * width + from_x) * channels..][..wide * channels];
            window[((to_y + y) * columns + to_x) * channels..][..line.len()].copy_from_slice(line);
        }
    }
    cx.outputs([result])
}

/// The part of a window that is inside `size`: where it starts there and in the window, and its length.
fn overlap(start: i64, window: usize, size: usize) -> (usize, usize, usize) {
    let [first, end] = [start, start + window as i64].map(|at| at.clamp(0, size as i64) as usize);
    (first, (-start).clamp(0, window as i64) as usize, end - first)
}
