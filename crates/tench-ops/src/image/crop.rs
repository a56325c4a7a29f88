//! Boxes cut from images and resampled to one size, and the gradients of that.

use tench_numerics::converted;

use super::{add_weighted, extent, floats, four_sizes};
use crate::host::shape_in;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("CropAndResize", crop),
    Op::host("CropAndResizeGradImage", image_gradient),
    Op::host("CropAndResizeGradBoxes", boxes_gradient),
];

/// Where one row or column of a crop lies in its image.
#[derive(Clone, Copy)]
struct Place {
    /// The neighbours on either side, as offsets of elements.
    low: usize,
    high: usize,
    /// How far it is from `low` to `high`.
    fraction: f32,
    /// How far it is along the box.
    progress: f32,
}

/// One pixel of a crop that falls inside its image. Offsets count elements.
struct Sample {
    box_number: usize,
    target: usize,
    row: Place,
    column: Place,
}

impl Sample {
    /// Top left, top right, bottom left and bottom right.
    fn corners(&self) -> [usize; 4] {
        let (row, column) = (self.row, self.column);
        [row.low + column.low, row.low + column.high, row.high + column.low, row.high + column.high]
    }
}

struct Crops<'a> {
    boxes: &'a [[f32; 4]],
    image_numbers: &'a [i32],
    images: [usize; 4],
    size: [usize; 2],
    is_nearest: bool,
}

impl<'a> Crops<'a> {
    fn new(
        cx: &Host,
        [boxes, numbers]: [&'a Tensor; 2],
        images: [usize; 4],
        size: [usize; 2],
    ) -> Result<Crops<'a>> {
        let is_nearest = match cx.attr_or("method", "bilinear")? {
            method @ ("bilinear" | "nearest") => method == "nearest",
            other => bail!(InvalidArgument, "method must be bilinear or nearest, got '{other}'"),
        };
        let has_pixels = !images[1..3].contains(&0) && !size.contains(&0);
        ensure!(has_pixels, "images {images:?} and crops {size:?} must have rows and columns");
        let count = numbers.len();
        let fit = numbers.rank() == 1 && boxes.shape() == [count, 4];
        ensure!(
            fit || count == 0 && boxes.is_empty(),
            "boxes and box_index must have shapes [n, 4] and [n], got {boxes:?} and {numbers:?}"
        );
        let (boxes, image_numbers) = (boxes.as_slice::<f32>()?, numbers.as_slice::<i32>()?);
        ensure!(boxes.iter().all(|edge| edge.is_finite()), "boxes must be finite");
        let batch = images[0];
        if let Some(bad) = image_numbers.iter().find(|&&n| n < 0 || n as usize >= batch) {
            bail!(OutOfRange, "box_index holds {bad}, which is outside [0, {batch})");
        }
        Ok(Crops { boxes: boxes.as_chunks().0, image_numbers, images, size, is_nearest })
    }

    fn shape(&self) -> [usize; 4] {
        [self.boxes.len(), self.size[0], self.size[1], self.images[3]]
    }

    /// The places of a box's rows (axis 0) or columns (axis 1), where those are inside the image.
    fn places(&self, number: usize, axis: usize) -> impl Iterator<Item = (usize, Place)> {
        let [_, height, width, channels] = self.images;
        let (origin, stride) = match axis {
            0 => {
                (self.image_numbers[number] as usize * height * width * channels, width * channels)
            }
            _ => (0, channels),
        };
        let (start, end) = (self.boxes[number][axis], self.boxes[number][axis + 2]);
        let (count, last) = (self.size[axis], self.images[axis + 1] - 1);
        let (span, steps) = (last as f32, (count - 1) as f32);
        let offset = move |at: f32| origin + (at as usize).min(last) * stride;
        (0..count).filter_map(move |index| {
            let (at, progress) = match count {
                1 => (0.5 * (start + end) * span, 0.5),
                _ => (
                    start * span + index as f32 * ((end - start) * span / steps),
                    index as f32 / steps,
                ),
            };
            let is_inside = (0.0..=span).contains(&at);
            let at = if self.is_nearest { at.round() } else { at };
            let (low, high) = (offset(at.floor()), offset(at.ceil()));
            is_inside.then_some((index, Place { low, high, fraction: at - at.floor(), progress }))
        })
    }

    fn visit(&self, mut f: impl FnMut(Sample)) {
        let ([height, width], channels) = (self.size, self.images[3]);
        let mut columns = Vec::new();
        for box_number in (0..self.boxes.len()).filter(|_| channels > 0) {
            columns.clear();
            columns.extend(self.places(box_number, 1));
            for (y, row) in self.places(box_number, 0) {
                for &(x, column) in &columns {
                    let target = ((box_number * height + y) * width + x) * channels;
                    f(Sample { box_number, target, row, column });
                }
            }
        }
    }

    /// For the gradients: `dy` has the shape of the crops.
    fn behind(cx: &Host, dy: &Tensor, boxes: [&'a Tensor; 2], images: [usize; 4]) -> Result<Self> {
        let sizes @ [_, height, width, _] = four_sizes("grads", dy)?;
        let crops = Crops::new(cx, boxes, images, [height, width])?;
        ensure!(sizes == crops.shape(), "grads must have shape {:?}, got {dy:?}", crops.shape());
        Ok(crops)
    }
}

fn between(low: f32, high: f32, fraction: f32) -> f32 {
    low + (high - low) * fraction
}

fn crop(cx: &mut Host) -> Result<Tensors> {
    let [images, boxes, numbers, size] = cx.inputs()?;
    let (sizes, size) = (four_sizes("the image", &images)?, extent("crop_size", &size)?);
    let crops = Crops::new(cx, [&boxes, &numbers], sizes, size)?;
    let (images, channels) = (floats(&images)?, sizes[3]);
    let mut result = Tensor::for_overwrite(DType::F32, &crops.shape())?;
    let (source, target) = (images.as_slice::<f32>()?, result.as_mut_slice::<f32>()?);
    target.fill(cx.attr_or("extrapolation_value", 0.0)?);
    crops.visit(|sample| {
        let [a, b, c, d] = sample.corners().map(|at| &source[at..][..channels]);
        let pixel = &mut target[sample.target..][..channels];
        if crops.is_nearest {
            return pixel.copy_from_slice(a);
        }
        let (down, right) = (sample.row.fraction, sample.column.fraction);
        for i in 0..channels {
            pixel[i] = between(between(a[i], b[i], right), between(c[i], d[i], right), down);
        }
    });
    cx.outputs([result])
}

fn image_gradient(cx: &mut Host) -> Result<Tensors> {
    let [dy, boxes, numbers, sizes] = cx.inputs()?;
    let mut dx = Tensor::zeros(DType::F32, &shape_in("image_size", &sizes)?)?;
    let sizes = four_sizes("the image", &dx)?;
    let crops = Crops::behind(cx, &dy, [&boxes, &numbers], sizes)?;
    let (source, target) = (dy.as_slice::<f32>()?, dx.as_mut_slice::<f32>()?);
    crops.visit(|sample| {
        let (down, right) = (sample.row.fraction, sample.column.fraction);
        let (up, left) = (1.0 - down, 1.0 - right);
        let weights = [up * left, up * right, down * left, down * right];
        let used = if crops.is_nearest { 1 } else { 4 };
        for (at, weight) in sample.corners().into_iter().zip(weights).take(used) {
            add_weighted(&mut target[at..][..sizes[3]], weight, &source[sample.target..]);
        }
    });
    cx.outputs([converted(&dx, cx.attr("T")?)?])
}

fn boxes_gradient(cx: &mut Host) -> Result<Tensors> {
    let [dy, images, boxes, numbers] = cx.inputs()?;
    let sizes @ [_, height, width, channels] = four_sizes("the image", &images)?;
    let crops = Crops::behind(cx, &dy, [&boxes, &numbers], sizes)?;
    ensure!(!crops.is_nearest, "only the bilinear method has a gradient for the boxes");
    let (images, mut result) = (floats(&images)?, Tensor::zeros(DType::F32, &[dy.shape()[0], 4])?);
    let (source, dy) = (images.as_slice::<f32>()?, dy.as_slice::<f32>()?);
    let edges = result.as_mut_slice::<f32>()?;
    crops.visit(|sample| {
        let Sample { row, column, .. } = sample;
        let edges = &mut edges[4 * sample.box_number..];
        for (i, dy) in dy[sample.target..][..channels].iter().enumerate() {
            let [a, b, c, d] = sample.corners().map(|at| source[at + i]);
            let down = between(c - a, d - b, column.fraction) * dy * (height - 1) as f32;
            let right = between(b - a, d - c, row.fraction) * dy * (width - 1) as f32;
            for (axis, slope, place) in [(0, down, row), (1, right, column)] {
                edges[axis] += slope * (1.0 - place.progress);
                edges[axis + 2] += slope * place.progress;
            }
        }
    });
    cx.outputs([result])
}
