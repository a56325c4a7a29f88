//! Concrete shapes, and the limits on them.

use crate::{DType, Limit, Result, bail, check_limit, ensure};

/// The sizes of a tensor's axes. Common ranks need no allocation.
pub type Shape = smallvec::SmallVec<[usize; 6]>;

/// TensorFlow's own limit.
pub const MAX_RANK: usize = 254;

/// Holds however high the limits are set, so that sums of sizes cannot overflow.
const MOST_ADDRESSABLE: usize = usize::MAX >> if usize::BITS > 32 { 16 } else { 1 };

/// The number of elements in `shape`, or an error if the shape is past the limits.
#[inline]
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
    let bytes = element_count(shape)?.saturating_mul(width);
    let what = format_args!("a {dtype} tensor of shape {shape:?}");
    check_limit(Limit::TensorSize, bytes as u64, what)?;
    check_limit(Limit::Memory, bytes as u64, what)?;
    if bytes > MOST_ADDRESSABLE {
        bail!(ResourceExhausted, "{what} is larger than any address space");
    }
    Ok(bytes)
}
