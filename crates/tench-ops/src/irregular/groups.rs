//! Combining rows into groups, in any numeric dtype.

use super::kit::*;

/// Row `from` of the input goes to row `to` of the output.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub from: usize,
    pub to: usize,
}

/// Sends each row in turn to its target.
pub(super) fn moves_to(targets: impl IntoIterator<Item = usize>) -> Vec<Move> {
    targets.into_iter().enumerate().map(|(from, to)| Move { from, to }).collect()
}

/// 16-bit floats as `f32`, so that a long sum rounds only once.
pub(super) fn widened(x: &Tensor) -> Result<Tensor> {
    let is_narrow = matches!(x.dtype(), DType::F16 | DType::BF16);
    converted(x, if is_narrow { DType::F32 } else { x.dtype() })
}

/// Combines the rows that move to each row of the output, in order. A row that gets none is 1 in a
/// product, and otherwise 0.
pub(super) fn reduce_rows(
    op: BinaryOp,
    x: &Tensor,
    width: usize,
    moves: &[Move],
    shape: &[usize],
) -> Result<Tensor> {
    let combine = defined(tench_scalar::binary(op, x.dtype()), op.name(), x.dtype())?;
    let mut totals = Tensor::zeros(x.dtype(), shape)?;
    if totals.is_empty() {
        return Ok(totals);
    }
    if (op, x.dtype()) == (BinaryOp::Add, DType::F32) {
        let (source, totals_slice) = (x.as_slice::<f32>()?, totals.as_mut_slice::<f32>()?);
        for &Move { from, to } in moves {
            let (total, row) = (&mut totals_slice[to * width..][..width], &source[from * width..]);
            total.iter_mut().zip(row).for_each(|(total, value)| *total += value);
        }
        return Ok(totals);
    }
    let mut is_started = repeated(false, totals.len() / width)?;
    let (size, target) = (width * x.dtype().size(), totals.bytes_mut()?);
    if op == BinaryOp::Mul {
        let one = converted(&Tensor::scalar(1), x.dtype())?;
        target.chunks_exact_mut(x.dtype().size()).for_each(|to| to.copy_from_slice(one.bytes()));
    }
    let mut scratch = Tensor::zeros(x.dtype(), &[width])?;
    let scratch = scratch.bytes_mut()?;
    for &Move { from, to } in moves {
        let (total, row) = (&mut target[to * size..][..size], &x.bytes()[from * size..][..size]);
        if std::mem::replace(&mut is_started[to], true) {
            combine(total, row, scratch);
            total.copy_from_slice(scratch);
        } else {
            total.copy_from_slice(row);
        }
    }
    Ok(totals)
}

/// Applies `op` to each row of `x` and its own element of `operands`.
pub(super) fn scale_rows(op: BinaryOp, mut x: Tensor, operands: &Tensor) -> Result<Tensor> {
    if x.is_empty() {
        return Ok(x);
    }
    let (width, operands) = (x.len() / operands.len(), converted(operands, x.dtype())?);
    if (op, x.dtype()) == (BinaryOp::Div, DType::F32) {
        let rows = x.as_mut_slice::<f32>()?.chunks_exact_mut(width);
        for (row, divisor) in rows.zip(operands.as_slice::<f32>()?) {
            row.iter_mut().for_each(|value| *value /= divisor);
        }
        return Ok(x);
    }
    let picks = (0..operands.len()).flat_map(|row| std::iter::repeat_n(row, width));
    combined(op, &x, &take_elements(&operands, &Vec::from_iter(picks))?)
}

/// Where each group starts in the order that keeps groups together, and then that order.
pub(super) fn order_by_group(groups: &[usize], count: usize) -> Result<(Vec<usize>, Vec<usize>)> {
    let mut starts = repeated(0, count.saturating_add(1))?;
    groups.iter().for_each(|&group| starts[group] += 1);
    for group in 0..count {
        starts[group + 1] += starts[group];
    }
    let mut order = vec![0; groups.len()];
    for (item, &group) in groups.iter().enumerate().rev() {
        starts[group] -= 1;
        order[starts[group]] = item;
    }
    Ok((starts, order))
}

/// Writes the index of the element at a row-major position, which must lie inside `shape`.
pub(super) fn push_index(indices: &mut Vec<i64>, mut position: usize, shape: &[usize]) {
    let start = indices.len();
    indices.resize(start + shape.len(), 0);
    for axis in (1..shape.len()).rev() {
        indices[start + axis] = (position % shape[axis]) as i64;
        position /= shape[axis];
    }
    if !shape.is_empty() {
        indices[start] = position as i64;
    }
}
