//! The keys and values of a table, as bytes.

use tench_graph::PartialShape;
use tench_tensor::{Shape, Strings, byte_size};

use crate::prelude::*;
use crate::strings::check_growth;

/// The dtypes and shapes of one key and one value. Each is a scalar or a vector.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    pub key_dtype: DType,
    pub value_dtype: DType,
    pub key_shape: Shape,
    pub value_shape: Shape,
}

impl Layout {
    pub fn of(cx: &Setup, key_shape: &[usize]) -> Result<Layout> {
        let (key_dtype, value_dtype): (DType, DType) =
            (cx.attr("key_dtype")?, cx.attr("value_dtype")?);
        let known_keys = matches!(key_dtype, DType::I32 | DType::I64 | DType::String);
        if !known_keys || !(value_dtype.is_plain() || value_dtype == DType::String) {
            bail!(Unimplemented, "a table cannot map {key_dtype} to {value_dtype}");
        }
        let declared = cx.attr_or("value_shape", PartialShape::known(&[]))?;
        let Some(value_shape) = declared.to_shape().filter(|shape| shape.len() <= 1) else {
            bail!(
                InvalidArgument,
                "value_shape must be that of a scalar or a vector, got {declared}"
            );
        };
        ensure!(
            key_shape.len() <= 1,
            "a key must be a scalar or a vector, got shape {key_shape:?}"
        );
        check_growth(byte_size(value_dtype, &value_shape)?)?;
        Ok(Layout { key_dtype, value_dtype, key_shape: key_shape.into(), value_shape })
    }

    pub fn key_width(&self) -> usize {
        self.key_shape.iter().product()
    }

    pub fn value_width(&self) -> usize {
        self.value_shape.iter().product()
    }

    /// The number of keys in `keys`, and the shape of their values.
    pub fn check_keys(&self, keys: &Tensor) -> Result<(usize, Shape)> {
        let Layout { key_dtype, key_shape, .. } = self;
        let Some(batch) =
            keys.shape().strip_suffix(&key_shape[..]).filter(|_| keys.dtype() == *key_dtype)
        else {
            bail!(InvalidArgument, "expected keys of type {key_dtype}{key_shape:?}, got {keys:?}");
        };
        let shape = Shape::from_iter(batch.iter().chain(&self.value_shape).copied());
        byte_size(self.value_dtype, &shape)?;
        Ok((batch.iter().product(), shape))
    }

    /// As [`Layout::check_keys`], with a value for each key, or perhaps one that is `shared`.
    pub fn check_pairs(
        &self,
        keys: &Tensor,
        values: &Tensor,
        shared: bool,
    ) -> Result<(usize, Shape)> {
        let (count, shape) = self.check_keys(keys)?;
        let fits =
            values.shape() == &shape[..] || shared && values.shape() == &self.value_shape[..];
        let dtype = self.value_dtype;
        ensure!(
            fits && values.dtype() == dtype,
            "expected values of type {dtype}{shape:?}, got {values:?}"
        );
        Ok((count, shape))
    }
}

/// The elements of the key or value number `index`.
pub(super) fn row(
    tensor: &Tensor,
    width: usize,
    index: usize,
) -> impl Iterator<Item = &[u8]> + Clone {
    (index * width..(index + 1) * width).map(|at| element(tensor, at))
}

/// The elements of a stored value, or else of the default number `index`.
pub(super) fn found_or<'a>(
    found: Option<&'a Strings>,
    default: &'a Tensor,
    width: usize,
    index: usize,
) -> impl Iterator<Item = &'a [u8]> {
    (0..width).map(move |at| {
        found.map_or_else(|| element(default, index * width + at), |value| &value[at])
    })
}

/// The bytes of a number or of a string.
#[inline]
pub(super) fn element(tensor: &Tensor, index: usize) -> &[u8] {
    let size = tensor.dtype().size();
    match tensor.dtype() {
        DType::String => tensor.strings().map_or(&[], |strings| &strings[index]),
        _ => &tensor.bytes()[index * size..][..size],
    }
}

pub(super) fn assemble<'a>(
    dtype: DType,
    shape: &[usize],
    elements: impl Iterator<Item = &'a [u8]>,
) -> Result<Tensor> {
    if dtype == DType::String {
        return Tensor::from_strings(shape, elements.collect());
    }
    let mut tensor = Tensor::for_overwrite(dtype, shape)?;
    for (target, source) in tensor.bytes_mut()?.chunks_exact_mut(dtype.size()).zip(elements) {
        // Constant sizes turn the copies into plain moves.
        match target.len() {
            4 => target[..4].copy_from_slice(&source[..4]),
            8 => target[..8].copy_from_slice(&source[..8]),
            _ => target.copy_from_slice(source),
        }
    }
    Ok(tensor)
}
