//! Turns a frame's coefficients into pixels.

use std::ops::Range;

use super::Options;
use super::idct::Idct;
use super::markers::{Component, Frame};
use crate::prelude::*;

/// One component's samples. Pairs are vertical, then horizontal.
struct Plane {
    samples: Vec<u8>,
    stride: usize,
    size: [usize; 2],
    /// How many pixels a sample covers.
    scale: [usize; 2],
    smooth: bool,
}

impl Plane {
    fn new(frame: &Frame, component: &Component, options: &Options) -> Result<Plane> {
        let covers = |axis: usize, side: usize| {
            let (pixels, samples) =
                (frame.sampling[axis] * options.block, component.sampling[axis] * side);
            pixels.is_multiple_of(samples).then_some(pixels / samples)
        };
        // In a shrunken image, a larger transform takes the place of upsampling.
        let mut side = options.block;
        while side < 8 && covers(0, 2 * side).and(covers(1, 2 * side)).is_some() {
            side *= 2;
        }
        let (Some(tall), Some(wide)) = (covers(0, side), covers(1, side)) else {
            bail!(InvalidArgument, "the JPEG file's sampling factors do not divide each other");
        };
        let [rows, columns] = [0, 1].map(|axis| frame.units()[axis] * component.sampling[axis]);
        let (stride, idct) = (columns * side, Idct::new(&component.steps, side, options.accurate));
        let mut samples = vec![128; rows * side * stride];
        for (band, blocks) in
            samples.chunks_mut(side * stride).zip(component.blocks.chunks(columns))
        {
            for (column, block) in blocks.iter().enumerate() {
                idct.apply(block, &mut band[column * side..], stride);
            }
        }
        let smooth = options.smooth_colour && options.block > 1;
        Ok(Plane {
            samples,
            stride,
            size: frame.samples(component, side),
            scale: [tall, wide],
            smooth,
        })
    }

    /// Gives a sample for each pixel in `columns` of row `y`. Smoothing looks no further than them.
    fn upsample(&self, y: usize, columns: &Range<usize>, out: &mut Vec<u8>) {
        let [tall, wide] = self.scale;
        let row = |y: usize| {
            &self.samples[y.min(self.size[0] - 1) * self.stride..]
                [columns.start / wide..columns.end.div_ceil(wide)]
        };
        let (near, far) =
            (row(y / tall), row(if y % 2 == 1 { y / 2 + 1 } else { (y / 2).saturating_sub(1) }));
        let blended = |x: usize| 3 * u16::from(near[x]) + u16::from(far[x]);
        let smooth_across = self.smooth && self.size[1] > 2 && near.len() > 1;
        out.clear();
        match self.scale {
            [1, 1] => out.extend_from_slice(near),
            [2, 1] if self.smooth => {
                out.extend((0..near.len()).map(|x| ((blended(x) + 1 + y as u16 % 2) >> 2) as u8))
            }
            [1, 2] if smooth_across => doubled(near.len(), |x| near[x].into(), [1, 2], 2, out),
            [2, 2] if smooth_across => doubled(near.len(), blended, [8, 7], 4, out),
            _ => out.extend(near.iter().flat_map(|&sample| std::iter::repeat_n(sample, wide))),
        }
    }
}

/// Two samples for each: three parts of it, and one of its neighbour on that side.
fn doubled(count: usize, at: impl Fn(usize) -> u16, bias: [u16; 2], shift: u32, out: &mut Vec<u8>) {
    let (mut left, mut middle) = (at(0), at(0));
    out.extend((1..=count).flat_map(|next| {
        let right = at(next.min(count - 1));
        let pair = [3 * middle + left + bias[0], 3 * middle + right + bias[1]];
        (left, middle) = (middle, right);
        pair.map(|sum| (sum >> shift) as u8)
    }));
}

#[inline]
fn rgb_of([luma, blue, red]: [u8; 3]) -> [u8; 3] {
    let (blue, red) = (i32::from(blue) - 128, i32::from(red) - 128);
    let offsets = [91881 * red, -22554 * blue - 46802 * red, 116130 * blue];
    offsets.map(|offset| (i32::from(luma) + ((offset + 32768) >> 16)).clamp(0, 255) as u8)
}

fn is_luma_and_chroma(frame: &Frame) -> bool {
    match (frame.components.len(), frame.adobe_transform) {
        (3, _) if frame.is_jfif => true,
        (_, Some(transform)) => transform != 0,
        (count, None) => count == 3 && frame.components.iter().map(|c| c.id).ne(*b"RGB"),
    }
}

pub(super) fn render(frame: &Frame, options: &Options) -> Result<Tensor> {
    let (stored, has_luma) = (frame.components.len(), is_luma_and_chroma(frame));
    let channels = if options.channels == 0 { stored.min(3) } else { options.channels };
    ensure!(
        matches!((stored, channels), (1 | 3, _) | (4, 3)),
        "a JPEG file of {stored} components cannot give {channels} channels"
    );
    let size = frame.size.map(|size| (size * options.block).div_ceil(8));
    let window @ [top, left, height, width] = options.window.unwrap_or([0, 0, size[0], size[1]]);
    ensure!(
        top + height <= size[0] && left + width <= size[1],
        "crop_window {window:?} does not fit in {size:?}"
    );
    let needed = &frame.components[..if has_luma && channels == 1 { 1 } else { stored }];
    let planes = needed
        .iter()
        .map(|component| Plane::new(frame, component, options))
        .collect::<Result<Vec<_>>>()?;
    let skipped = left % (options.block * frame.sampling[1]);
    let (columns, mut rows) = (left - skipped..left + width, vec![Vec::new(); planes.len()]);
    let mut image = Tensor::for_overwrite(DType::U8, &[height, width, channels])?;
    for (out, y) in image.bytes_mut()?.chunks_exact_mut(width * channels).zip(top..) {
        planes.iter().zip(&mut rows).for_each(|(plane, row)| plane.upsample(y, &columns, row));
        let row = |index: usize| &rows[index.min(rows.len() - 1)][skipped..][..width];
        let triples = row(0).iter().zip(row(1)).zip(row(2)).map(|((&a, &b), &c)| [a, b, c]);
        let colours =
            triples.map(|triple| if has_luma && stored > 1 { rgb_of(triple) } else { triple });
        match (planes.len(), channels) {
            (1, 1) => out.copy_from_slice(row(0)),
            (_, 1) => out.iter_mut().zip(colours).for_each(|(to, rgb)| {
                let [red, green, blue] = rgb.map(u32::from);
                *to = ((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16) as u8;
            }),
            (4, _) => {
                // Adobe's files hold inverted inks, and their transform inverts three of them again.
                let light = |ink: u8, inverted: bool| u32::from(if inverted { ink } else { !ink });
                let adobe = frame.adobe_transform.is_some();
                for ((to, inks), &black) in
                    out.as_chunks_mut().0.iter_mut().zip(colours).zip(row(3))
                {
                    *to = inks.map(|ink| {
                        (light(ink, adobe && !has_luma) * light(black, adobe) / 255) as u8
                    });
                }
            }
            _ => out.as_chunks_mut().0.iter_mut().zip(colours).for_each(|(to, rgb)| *to = rgb),
        }
    }
    Ok(image)
}
