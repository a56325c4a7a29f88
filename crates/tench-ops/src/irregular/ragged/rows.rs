//! Gathering and generating ragged rows.

use std::ops::{Add, Div, Sub};

use tench_tensor::Element;

use super::{Ragged, loose_splits, splits_of, splits_tensor, uniform_levels};
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[Op::host("RaggedGather", gather), Op::host("RaggedRange", range)];

fn gather(cx: &mut Host) -> Result<Tensors> {
    let [params @ .., indices] = cx.all_inputs() else { bail!(InvalidArgument, "no inputs") };
    ensure!(params.len() >= 2, "params must have at least one level of splits");
    let x = Ragged::new(params, loose_splits)?;
    let mut taken =
        x.take(0, indices_below("indices", &ints("indices", indices)?, x.row_count()?)?)?;
    if indices.rank() == 0 {
        taken.levels.remove(0);
    }
    taken.levels.splice(0..0, uniform_levels(indices.shape())?);
    let (asked, rank) = (cx.attr::<usize>("OUTPUT_RAGGED_RANK")?, taken.levels.len());
    ensure!(asked == rank, "OUTPUT_RAGGED_RANK must be {rank}, got {asked}");
    taken.into_tensors(params[0].dtype())
}

fn range(cx: &mut Host) -> Result<Tensors> {
    let inputs: [Tensor; 3] = cx.inputs()?;
    let rows = inputs.iter().find(|x| x.rank() > 0).map_or(1, Tensor::len);
    let dtype = inputs[0].dtype();
    let wide = match dtype {
        DType::F64 => dtype,
        _ if dtype.is_float() => DType::F32,
        _ => DType::I64,
    };
    let column = |x: &Tensor| match x.rank() {
        0 => take_elements(&converted(x, wide)?, &vec![0; rows]),
        _ => expect_shape("each vector", x, &[rows]).and_then(|()| converted(x, wide)),
    };
    let columns = [column(&inputs[0])?, column(&inputs[1])?, column(&inputs[2])?];
    let splits_dtype = cx.attr_or("Tsplits", DType::I64)?;
    let (splits, values) = match wide {
        DType::F64 => ranges::<f64>(&columns, splits_dtype, float_count, Add::add),
        DType::F32 => ranges::<f32>(&columns, splits_dtype, float_count, Add::add),
        _ => ranges(&columns, splits_dtype, integer_count, i64::wrapping_add),
    }?;
    cx.outputs([splits, converted(&values, dtype)?])
}

fn integer_count(start: i64, limit: i64, delta: i64) -> usize {
    let count = limit.abs_diff(start).div_ceil(delta.unsigned_abs());
    if (limit > start) == (delta > 0) { count as usize } else { 0 }
}

fn float_count<T: Sub<Output = T> + Div<Output = T> + Into<f64>>(
    start: T,
    limit: T,
    delta: T,
) -> usize {
    let steps: f64 = ((limit - start) / delta).into();
    if steps.is_nan() { usize::MAX } else { steps.ceil() as usize }
}

/// Each value is the last one plus `delta`, so floats round as TensorFlow's do.
fn ranges<T: Element + Default>(
    [starts, limits, deltas]: &[Tensor; 3],
    splits_dtype: DType,
    count: fn(T, T, T) -> usize,
    add: fn(T, T) -> T,
) -> Result<(Tensor, Tensor)> {
    let (starts, limits, deltas) = (starts.as_slice()?, limits.as_slice()?, deltas.as_slice()?);
    ensure!(!deltas.contains(&T::default()), "a delta must not be zero");
    let splits =
        splits_of((0..starts.len()).map(|row| count(starts[row], limits[row], deltas[row])));
    let splits_tensor = splits_tensor(splits_dtype, &splits)?;
    let mut values = Tensor::for_overwrite(T::DTYPE, &[splits[starts.len()]])?;
    let target = values.as_mut_slice::<T>()?;
    for (row, bounds) in splits.windows(2).enumerate() {
        let mut next = starts[row];
        for value in &mut target[bounds[0]..bounds[1]] {
            (*value, next) = (next, add(next, deltas[row]));
        }
    }
    Ok((splits_tensor, values))
}
