//! Converting and broadcasting concrete tensors.

use tench_tensor::{DType, Result, Shape, Tensor, bail, element_count, ensure};

/// The elements in another dtype. They are shared if the dtype is the same.
pub fn converted(x: &Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() == dtype {
        return Ok(x.clone());
    }
    let Some(convert) = tench_scalar::convert(x.dtype(), dtype) else {
        bail!(InvalidArgument, "cannot convert {x:?} to {dtype}");
    };
    let mut y = Tensor::for_overwrite(dtype, x.shape())?;
    convert(x.bytes(), y.bytes_mut()?);
    Ok(y)
}

/// The shape that all of `shapes` broadcast to.
pub fn broadcast_shape(shapes: &[&[usize]]) -> Result<Shape> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut common = Shape::from_elem(1, rank);
    for shape in shapes {
        for (all, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            ensure!(size == *all || size == 1 || *all == 1, "incompatible shapes {shapes:?}");
            *all = if size == 1 { *all } else { size };
        }
    }
    element_count(&common)?;
    Ok(common)
}

/// Which element of `from` lands at the row-major position `index` when it is broadcast to `to`.
pub fn broadcast_source(from: &[usize], to: &[usize], mut index: usize) -> usize {
    if from == to {
        return index;
    }
    let (mut source, mut stride) = (0, 1);
    for (&size, &wide) in from.iter().rev().zip(to.iter().rev()) {
        source += index % size * stride;
        (index, stride) = (index / wide, stride * size);
    }
    source
}
