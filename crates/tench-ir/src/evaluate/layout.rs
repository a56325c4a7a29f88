//! Ops that move elements without reading them.

use tench_tensor::{DType, Result, Shape, Tensor, bail};

use super::{convert, defined, filled, integers};
use crate::BinaryOp;

/// The index of the element at a row-major position.
pub(crate) fn unravel(mut position: usize, shape: &[usize]) -> Shape {
    let mut index = Shape::from_slice(shape);
    for entry in index.iter_mut().rev() {
        (*entry, position) = (position % *entry, position / *entry);
    }
    index
}

/// The row-major position of an index.
pub(crate) fn offset(index: impl IntoIterator<Item = usize>, shape: &[usize]) -> usize {
    index.into_iter().zip(shape).fold(0, |position, (entry, size)| position * size + entry)
}

/// A tensor whose every element is the one of `source` at the position that `locate` gives, or
/// `filler` where it gives none. An empty `filler` stands for zero.
pub(super) fn remap(
    source: &Tensor,
    shape: &[usize],
    filler: &[u8],
    locate: &dyn Fn(&[usize]) -> Option<usize>,
) -> Result<Tensor> {
    let (width, bytes) = (source.dtype().size(), source.bytes());
    filled(source.dtype(), shape, |out| {
        for (position, element) in out.chunks_exact_mut(width).enumerate() {
            match locate(&unravel(position, shape)) {
                Some(from) => element.copy_from_slice(&bytes[from * width..][..width]),
                None => element[..filler.len()].copy_from_slice(filler),
            }
        }
    })
}

pub(super) fn iota(dtype: DType, shape: &[usize], axis: usize) -> Result<Tensor> {
    let mut positions = Tensor::for_overwrite(DType::I64, &[shape[axis]])?;
    positions.as_mut_slice::<i64>()?.iter_mut().zip(0..).for_each(|(slot, at)| *slot = at);
    broadcast(&convert(&positions, dtype)?, shape, &[axis])
}

pub(super) fn broadcast(source: &Tensor, shape: &[usize], axes: &[usize]) -> Result<Tensor> {
    remap(source, shape, &[], &|index| {
        let entries = axes.iter().zip(source.shape()).map(|(&axis, size)| index[axis] % size);
        Some(offset(entries, source.shape()))
    })
}

pub(super) fn transpose(source: &Tensor, order: &[usize]) -> Result<Tensor> {
    let shape: Shape = order.iter().map(|&axis| source.shape()[axis]).collect();
    remap(source, &shape, &[], &|index| {
        let mut from = Shape::from_slice(index);
        order.iter().zip(index).for_each(|(&axis, &entry)| from[axis] = entry);
        Some(offset(from, source.shape()))
    })
}

fn expect_inside(part: &[usize], whole: &[usize], starts: &[i64], steps: &[i64]) -> Result<()> {
    let inside = (0..whole.len()).all(|axis| {
        let last = starts[axis] + (part[axis] as i64 - 1) * steps[axis];
        [starts[axis], last].iter().all(|end| (0..whole[axis] as i64).contains(end))
    });
    if !inside {
        bail!(Internal, "{part:?} from {starts:?} in steps of {steps:?} is outside {whole:?}");
    }
    Ok(())
}

fn strided_offset(index: &[usize], whole: &[usize], starts: &[i64], steps: &[i64]) -> usize {
    let entry = |axis: usize| (starts[axis] + index[axis] as i64 * steps[axis]) as usize;
    offset((0..whole.len()).map(entry), whole)
}

pub(super) fn slice(
    source: &Tensor,
    shape: &[usize],
    starts: &[i64],
    steps: &[i64],
) -> Result<Tensor> {
    expect_inside(shape, source.shape(), starts, steps)?;
    remap(source, shape, &[], &|index| Some(strided_offset(index, source.shape(), starts, steps)))
}

/// Writes element `i` of `part` over element `start + i * step` of `whole`.
pub(super) fn place(
    mut whole: Tensor,
    part: &Tensor,
    starts: &[i64],
    steps: &[usize],
) -> Result<Tensor> {
    if part.is_empty() {
        return Ok(whole);
    }
    let steps: Vec<i64> = steps.iter().map(|&step| step as i64).collect();
    let (shape, width) = (Shape::from_slice(whole.shape()), whole.dtype().size());
    expect_inside(part.shape(), &shape, starts, &steps)?;
    let out = whole.bytes_mut()?;
    for (position, element) in part.bytes().chunks_exact(width).enumerate() {
        let to = strided_offset(&unravel(position, part.shape()), &shape, starts, &steps);
        out[to * width..][..width].copy_from_slice(element);
    }
    Ok(whole)
}

pub(super) fn clamped_starts(
    whole: &[usize],
    part: &[usize],
    axes: &[usize],
    wanted: &[Tensor],
) -> Result<Vec<i64>> {
    let mut starts = vec![0; whole.len()];
    for (&axis, start) in axes.iter().zip(wanted) {
        let Some(room) = whole[axis].checked_sub(part[axis]) else {
            bail!(Internal, "{part:?} does not fit in {whole:?}");
        };
        starts[axis] = integers(start)[0].clamp(0, room as i64);
    }
    Ok(starts)
}

pub(super) fn concat(parts: &[Tensor], shape: &[usize], axis: usize) -> Result<Tensor> {
    let mut whole = Tensor::zeros(parts[0].dtype(), shape)?;
    let mut starts = vec![0; shape.len()];
    for part in parts {
        whole = place(whole, part, &starts, &vec![1; shape.len()])?;
        starts[axis] += part.shape()[axis] as i64;
    }
    Ok(whole)
}

pub(super) fn gather(
    source: &Tensor,
    indices: &Tensor,
    shape: &[usize],
    axis: usize,
    batch_axes: usize,
) -> Result<Tensor> {
    let rows = integers(indices);
    remap(source, shape, &[], &|index| {
        let (outer, rest) = index.split_at(axis);
        let (which, inner) = rest.split_at(indices.rank() - batch_axes);
        let row = rows[offset(outer[..batch_axes].iter().chain(which).copied(), indices.shape())];
        let row = row.clamp(0, source.shape()[axis].checked_sub(1)? as i64) as usize;
        Some(offset(outer.iter().chain([&row]).chain(inner).copied(), source.shape()))
    })
}

pub(super) fn scatter(
    operand: &Tensor,
    indices: &Tensor,
    updates: &Tensor,
    combine: Option<BinaryOp>,
) -> Result<Tensor> {
    let dtype = operand.dtype();
    let combine =
        combine.map(|op| defined(tench_scalar::binary(op, dtype), op.name(), dtype)).transpose()?;
    let row_bytes = operand.bytes().len() / operand.shape()[0];
    let mut combined = Tensor::zeros(dtype, &operand.shape()[1..])?;
    let mut result = operand.clone();
    let mut rows: Vec<&mut [u8]> = result.bytes_mut()?.chunks_exact_mut(row_bytes).collect();
    for (index, update) in integers(indices).into_iter().zip(updates.bytes().chunks(row_bytes)) {
        let Some(row) = rows.get_mut(index as usize) else { continue };
        match combine {
            Some(run) => {
                run(row, update, combined.bytes_mut()?);
                row.copy_from_slice(combined.bytes());
            }
            None => row.copy_from_slice(update),
        }
    }
    Ok(result)
}
