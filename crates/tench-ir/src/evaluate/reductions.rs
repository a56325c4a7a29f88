//! Ops that combine many elements. Floats accumulate in double precision and round once.

use tench_scalar as scalar;
use tench_tensor::{DType, Result, Shape, Tensor};

use super::layout::{offset, remap, transpose, unravel};
use super::{convert, defined, filled};
use crate::{BinaryOp, Window};

fn widened(tensor: &Tensor) -> Result<Tensor> {
    match tensor.dtype() {
        dtype if dtype.is_float() => convert(tensor, DType::F64),
        DType::C64 => convert(tensor, DType::C128),
        _ => Ok(tensor.clone()),
    }
}

fn identity(op: BinaryOp, dtype: DType) -> Result<Tensor> {
    defined(scalar::identity(op, dtype), op.name(), dtype)
}

pub(super) fn reduce(source: &Tensor, op: BinaryOp, axes: &[usize]) -> Result<Tensor> {
    let kept: Vec<usize> = (0..source.rank()).filter(|axis| !axes.contains(axis)).collect();
    let rows = widened(&transpose(source, &[&kept, axes].concat())?)?;
    let (dtype, width) = (rows.dtype(), rows.dtype().size());
    let (fold, start) = (defined(scalar::fold(op, dtype), op.name(), dtype)?, identity(op, dtype)?);
    let (shape, reduced) = rows.shape().split_at(kept.len());
    let row_bytes = reduced.iter().product::<usize>() * width;
    let totals = filled(dtype, shape, |out| {
        for (row, total) in out.chunks_exact_mut(width).enumerate() {
            total.copy_from_slice(start.bytes());
            if row_bytes > 0 {
                fold(total, &rows.bytes()[row * row_bytes..][..row_bytes]);
            }
        }
    })?;
    convert(&totals, source.dtype())
}

pub(super) fn scan(source: &Tensor, op: BinaryOp, axis: usize) -> Result<Tensor> {
    let wide = widened(source)?;
    let run = defined(scalar::binary(op, wide.dtype()), op.name(), wide.dtype())?;
    let step = wide.shape()[axis + 1..].iter().product::<usize>() * wide.dtype().size();
    let running = filled(wide.dtype(), wide.shape(), |out| {
        for (row, next) in wide.bytes().chunks_exact(step).enumerate() {
            let (done, rest) = out.split_at_mut(row * step);
            match row % wide.shape()[axis] {
                0 => rest[..step].copy_from_slice(next),
                _ => run(&done[done.len() - step..], next, &mut rest[..step]),
            }
        }
    })?;
    convert(&running, source.dtype())
}

pub(super) fn top_k(source: &Tensor, shape: &[usize], largest: bool) -> Result<Tensor> {
    let key = defined(scalar::sort_key(source.dtype()), "sorting", source.dtype())?;
    let keys: Vec<u64> = source.bytes().chunks_exact(source.dtype().size()).map(key).collect();
    let last = shape.len() - 1;
    let mut positions = Vec::new();
    for row in keys.chunks_exact(source.shape()[last]) {
        let mut order: Vec<i32> = (0..row.len() as i32).collect();
        order.sort_by_key(|&i| if largest { !row[i as usize] } else { row[i as usize] });
        positions.extend(&order[..shape[last]]);
    }
    Tensor::from_slice::<i32>(shape, &positions)
}

pub(super) fn dot(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let rank = left.rank();
    let mut swapped: Vec<usize> = (0..rank).collect();
    swapped.swap(rank - 2, rank - 1);
    let (rows, columns) = (widened(left)?, widened(&transpose(right, &swapped)?)?);
    let (m, k, n) = (left.shape()[rank - 2], left.shape()[rank - 1], right.shape()[rank - 1]);
    let shape = [&left.shape()[..rank - 1], &[n]].concat();
    if k == 0 {
        return Tensor::zeros(left.dtype(), &shape);
    }
    let (dtype, width) = (rows.dtype(), rows.dtype().size());
    let multiply = defined(scalar::binary(BinaryOp::Mul, dtype), "dot", dtype)?;
    let add = defined(scalar::fold(BinaryOp::Add, dtype), "dot", dtype)?;
    let mut products = Tensor::zeros(dtype, &[k])?;
    let products = products.bytes_mut()?;
    let sums = filled(dtype, &shape, |out| {
        for (position, sum) in out.chunks_exact_mut(width).enumerate() {
            let (row, column) = (position / n, position / (m * n) * n + position % n);
            let line = k * width;
            let (row, column) = (&rows.bytes()[row * line..], &columns.bytes()[column * line..]);
            multiply(&row[..line], &column[..line], products);
            add(sum, products);
        }
    })?;
    convert(&sums, left.dtype())
}

/// Windows that slide over `[N, spatial.., C]`.
struct Sliding<'a> {
    input: &'a [usize],
    /// `[N, positions..]`.
    positions: &'a [usize],
    windows: &'a [Window],
    sizes: Shape,
    bindings: &'a [i64],
}

impl<'a> Sliding<'a> {
    fn new(
        input: &'a Tensor,
        shape: &'a [usize],
        windows: &'a [Window],
        bindings: &'a [i64],
    ) -> Self {
        let sizes = windows.iter().map(|window| window.size).collect();
        let positions = &shape[..shape.len() - 1];
        Sliding { input: input.shape(), positions, windows, sizes, bindings }
    }

    fn position_count(&self) -> usize {
        self.positions.iter().product()
    }

    fn tap_count(&self) -> usize {
        self.sizes.iter().product()
    }

    /// The element that a tap reads, or `None` for padding.
    fn locate(&self, position: usize, tap: usize, channel: usize) -> Option<usize> {
        let (mut index, tap) = (unravel(position, self.positions), unravel(tap, &self.sizes));
        for (axis, window) in self.windows.iter().enumerate() {
            let padded = index[axis + 1] * window.stride + tap[axis] * window.dilation;
            let entry = padded.checked_sub(window.pad_before.eval(self.bindings) as usize)?;
            index[axis + 1] = (entry < self.input[axis + 1]).then_some(entry)?;
        }
        index.push(channel);
        Some(offset(index, self.input))
    }
}

pub(super) fn pool(
    input: &Tensor,
    shape: &[usize],
    op: BinaryOp,
    windows: &[Window],
    bindings: &[i64],
) -> Result<Tensor> {
    let sliding = Sliding::new(input, shape, windows, bindings);
    let patches = [sliding.position_count(), shape[shape.len() - 1], sliding.tap_count()];
    let filler = identity(op, input.dtype())?;
    let patches =
        remap(input, &patches, filler.bytes(), &|at| sliding.locate(at[0], at[2], at[1]))?;
    reduce(&patches, op, &[2])?.reshaped(shape)
}

pub(super) fn conv(
    input: &Tensor,
    filter: &Tensor,
    shape: &[usize],
    windows: &[Window],
    groups: usize,
    bindings: &[i64],
) -> Result<Tensor> {
    let sliding = Sliding::new(input, shape, windows, bindings);
    let (channels, filters) = (filter.shape()[windows.len()], shape[shape.len() - 1] / groups);
    let depth = sliding.tap_count() * channels;
    let patches = remap(input, &[groups, sliding.position_count(), depth], &[], &|at| {
        sliding.locate(at[1], at[2] / channels, at[0] * channels + at[2] % channels)
    })?;
    let filter = transpose(&filter.clone().reshaped(&[depth, groups, filters])?, &[1, 0, 2])?;
    transpose(&dot(&patches, &filter)?, &[1, 0, 2])?.reshaped(shape)
}

pub(super) fn correlate(
    image: &Tensor,
    gradient: &Tensor,
    shape: &[usize],
    [strides, dilations]: [&[usize]; 2],
) -> Result<Tensor> {
    let window =
        |((&size, &stride), &dilation)| Window { size, stride, dilation, pad_before: 0.into() };
    let windows = Vec::from_iter(shape.iter().zip(strides).zip(dilations).map(window));
    let sliding = Sliding::new(image, gradient.shape(), &windows, &[]);
    let (channels, features) = (shape[windows.len()], shape[windows.len() + 1]);
    let places = sliding.position_count();
    let patches = remap(image, &[sliding.tap_count() * channels, places], &[], &|at| {
        sliding.locate(at[1], at[0] / channels, at[0] % channels)
    })?;
    dot(&patches, &gradient.clone().reshaped(&[places, features])?)?.reshaped(shape)
}

pub(super) fn real_fourier(signals: &Tensor, length: usize) -> Result<Tensor> {
    let (samples, frequencies) = (signals.shape()[1], length / 2 + 1);
    let mut waves = Vec::with_capacity(samples * 2 * frequencies);
    for sample in 0..samples {
        let turns = |frequency| (sample * frequency % length) as f64 / length as f64;
        for wave in [f64::cos, f64::sin] {
            waves.extend((0..frequencies).map(|k| wave(-std::f64::consts::TAU * turns(k))));
        }
    }
    let spectra =
        dot(&widened(signals)?, &Tensor::from_slice(&[samples, 2 * frequencies], &waves)?)?;
    let spectra = spectra.reshaped(&[signals.shape()[0], 2, frequencies])?;
    convert(&transpose(&spectra, &[1, 0, 2])?, DType::F32)
}
