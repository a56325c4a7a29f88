//! Concrete shapes, and the limits on them.

use crate::{DType, Result, bail, ensure};

/// The sizes of a tensor's axes. Common ranks need no allocation.
pub type Shape = smallvec::SmallVec<[usize; 6]>;

/// TensorFlow's own limit.
pub const MAX_RANK: usize = 254;

/// Far above any real weight or activation, and low enough to refuse a corrupt size at once.
pub const MAX_TENSOR_BYTES: usize = 1 << 36;

/// The number of elements in `shape`, or an error if the shape is past the limits.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "rank {} is over the limit of {MAX_RANK}", shape.len());
    // Leaving zeros out keeps every stride in range too.
    let product = shape
        .iter()
        .try_fold(1i64, |product, &size| product.checked_mul(i64::try_from(size.max(1)).ok()?));
    match product {
        Some(_) if shape.contains(&0) => Ok(0),
        Some(count) => Ok(count as usize),
        None => bail!(InvalidArgument, "shape {shape:?} has more than 2^63 elements"),
    }
}

/// The bytes that a tensor needs, or an error if it is past the limits.
/// Strings and objects count as one pointer each.
pub fn byte_size(dtype: DType, shape: &[usize]) -> Result<usize> {
    let width = if dtype.is_plain() { dtype.size() } else { size_of::<usize>() };
    match element_count(shape)?.checked_mul(width) {
        Some(bytes) if bytes <= MAX_TENSOR_BYTES => Ok(bytes),
        _ => bail!(
            ResourceExhausted,
            "a {dtype} tensor of shape {shape:?} is over the limit of {} GiB",
            MAX_TENSOR_BYTES >> 30
        ),
    }
}
