//! Reading and validating a host kernel's inputs. Each failure is `INVALID_ARGUMENT`.

use std::borrow::Cow;

use super::kit::*;

/// The sizes of a tensor of rank `N`.
pub(super) fn sizes<const N: usize>(name: &str, x: &Tensor) -> Result<[usize; N]> {
    let wrong = |_| error!(InvalidArgument, "{name} must have rank {N}, got {x:?}");
    x.shape().try_into().map_err(wrong)
}

pub(super) fn expect_shape(name: &str, x: &Tensor, shape: &[usize]) -> Result<()> {
    ensure!(x.shape() == shape, "{name} must have shape {shape:?}, got {x:?}");
    Ok(())
}

/// The size of the first axis.
pub(super) fn row_count(name: &str, x: &Tensor) -> Result<usize> {
    ensure!(x.rank() >= 1, "{name} must be at least a vector, got a scalar");
    Ok(x.shape()[0])
}

pub(super) fn int_vector<'a>(name: &str, x: &'a Tensor) -> Result<Cow<'a, [i64]>> {
    sizes::<1>(name, x)?;
    ints(name, x)
}

/// An integer scalar that is not negative.
pub(super) fn size(name: &str, x: &Tensor) -> Result<usize> {
    let value = integer(name, x)?;
    ensure!(value >= 0, "{name} must not be negative, got {value}");
    Ok(value as usize)
}

pub(super) fn float(name: &str, x: &Tensor) -> Result<f32> {
    expect_shape(name, x, &[])?;
    Ok(converted(x, DType::F32)?.as_slice()?[0])
}

/// Sizes that are not negative, and whose product fits.
pub(super) fn shape_of(name: &str, sizes: &[i64]) -> Result<Shape> {
    ensure!(sizes.iter().all(|&size| size >= 0), "{name} must not be negative, got {sizes:?}");
    let shape = Shape::from_iter(sizes.iter().map(|&size| size as usize));
    element_count(&shape)?;
    Ok(shape)
}

/// `value`, which is entry `position` of `name`, as an index below `limit`.
#[inline]
pub(super) fn index(name: &str, position: usize, value: i64, limit: usize) -> Result<usize> {
    ensure!(
        value >= 0 && (value as usize) < limit,
        "{name}[{position}] = {value} is not in [0, {limit})"
    );
    Ok(value as usize)
}

/// Each of `values` as an index below `limit`.
pub(super) fn indices_below(name: &str, values: &[i64], limit: usize) -> Result<Vec<usize>> {
    let mut checked = Vec::with_capacity(values.len());
    for (position, &value) in values.iter().enumerate() {
        checked.push(index(name, position, value, limit)?);
    }
    Ok(checked)
}

/// A node's number of outputs of one kind.
pub(super) fn output_count(cx: &Host, name: &str) -> Result<usize> {
    /// Far above what a model splits into, and low enough to refuse a corrupt count at once.
    const LIMIT: usize = 1 << 20;
    let count = cx.attr(name)?;
    ensure!((1..=LIMIT).contains(&count), "{name} must be from 1 to {LIMIT}, got {count}");
    Ok(count)
}

/// The inputs as `N` equally long lists.
pub(super) fn input_lists<'a, const N: usize>(cx: &'a Host) -> Result<[&'a [Tensor]; N]> {
    let (inputs, count) = (cx.all_inputs(), cx.all_inputs().len());
    ensure!(count > 0 && count.is_multiple_of(N), "{count} inputs do not make {N} equal lists");
    Ok(std::array::from_fn(|list| &inputs[list * (count / N)..][..count / N]))
}

pub(super) fn vector<T: tench_tensor::Element>(values: &[T]) -> Result<Tensor> {
    Tensor::from_slice(&[values.len()], values)
}

/// Positions as a vector of `int32`, or else of `int64`.
pub(super) fn index_vector(dtype: DType, values: &[usize]) -> Result<Tensor> {
    sizes_as(dtype, &[values.len()], values.iter().map(|&value| value as i64))
}
