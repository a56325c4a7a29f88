//! A TensorList on the host, and the shapes of its elements.

use std::sync::Arc;

use tench_graph::PartialShape;
use tench_tensor::{Charge, Shape, Strings, byte_size};

use crate::host::integers;
use crate::prelude::*;

/// Far above any real sequence, and low enough to refuse a corrupt length at once.
const MAX_LENGTH: usize = 1 << 26;

#[derive(Clone)]
pub(super) struct List {
    pub dtype: DType,
    /// As declared. Elements may differ where it is unknown.
    pub shape: PartialShape,
    /// One that is not set reads as zeros.
    pub items: Vec<Option<Tensor>>,
    pub capacity: Option<usize>,
    charge: Charge,
}

impl List {
    pub fn new(dtype: DType, shape: PartialShape) -> List {
        List { dtype, shape, items: Vec::new(), capacity: None, charge: Charge::default() }
    }

    pub fn of(handle: &Tensor) -> Result<&List> {
        let wrong = || error!(InvalidArgument, "expected a TensorList, got {handle:?}");
        handle.object().ok_or_else(wrong)
    }

    /// The list, copied first if something else still needs it.
    pub fn of_mut(handle: &mut Tensor) -> Result<&mut List> {
        if handle.unique_object_mut::<List>().is_none() {
            *handle = List::of(handle)?.clone().into_tensor();
        }
        Ok(handle.unique_object_mut().expect("a fresh copy has one owner"))
    }

    pub fn into_tensor(self) -> Tensor {
        Tensor::from_object(DType::Variant, Arc::new(self))
    }

    pub fn resize(&mut self, length: i64) -> Result<()> {
        ensure!(length >= 0, "a list cannot have {length} elements");
        let length = length as usize;
        if length > MAX_LENGTH {
            bail!(ResourceExhausted, "no room for a list of {length}; the limit is {MAX_LENGTH}");
        }
        self.charge.resize(size_of::<List>() + length * size_of::<Option<Tensor>>())?;
        if self.items.try_reserve(length.saturating_sub(self.items.len())).is_err() {
            bail!(ResourceExhausted, "cannot allocate a list of {length}");
        }
        self.items.resize(length, None);
        Ok(())
    }

    pub fn push(&mut self, item: Tensor) -> Result<()> {
        let length = self.items.len();
        ensure!(self.capacity.is_none_or(|most| length < most), "the list is full at {length}");
        self.resize(length as i64 + 1)?;
        self.items[length] = self.admit(item)?;
        Ok(())
    }

    pub fn position(&self, index: i64) -> Result<usize> {
        let length = self.items.len();
        ensure!((0..length as i64).contains(&index), "index = {index} is not in [0, {length})");
        Ok(index as usize)
    }

    pub fn require_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(self.dtype == dtype, "the list holds {}, not {dtype}", self.dtype);
        Ok(())
    }

    /// Checks a new element, and makes it fit to keep.
    pub fn admit(&self, item: Tensor) -> Result<Option<Tensor>> {
        self.require_dtype(item.dtype())?;
        let (declared, actual) = (&self.shape, item.shape());
        ensure!(declared.accepts(actual), "the list's elements are {declared}, not {actual:?}");
        item.detached().map(Some)
    }

    /// The one shape that the declaration, `hint` and all of `items` agree on.
    pub fn common_shape<'a>(
        &self,
        hint: &Tensor,
        items: impl Iterator<Item = &'a Option<Tensor>>,
    ) -> Result<Shape> {
        let declared = merge(&self.shape, &partial_shape(hint)?)?;
        let mut shapes = items.flatten().map(Tensor::shape);
        let Some(first) = shapes.next() else {
            return declared.to_shape().ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "no element is set, and their shape {declared} is not known"
                )
            });
        };
        ensure!(declared.accepts(first), "expected elements of shape {declared}, got {first:?}");
        if let Some(other) = shapes.find(|&shape| shape != first) {
            bail!(InvalidArgument, "the elements have unequal shapes {first:?} and {other:?}");
        }
        Ok(Shape::from_slice(first))
    }

    pub fn zeros(&self, shape: &[usize]) -> Result<Tensor> {
        if !(self.dtype.is_plain() || self.dtype == DType::String) {
            bail!(Unimplemented, "reading an unset element of a list of {}", self.dtype);
        }
        Tensor::zeros(self.dtype, shape)
    }

    /// Joins elements, each given with its number of values, into a tensor of this shape.
    pub fn join<'a>(
        &self,
        shape: &[usize],
        parts: impl Iterator<Item = (&'a Option<Tensor>, usize)>,
    ) -> Result<Tensor> {
        byte_size(self.dtype, shape)?;
        if self.dtype == DType::String {
            let mut strings = Strings::default();
            for (item, count) in parts {
                match item {
                    Some(item) => item.strings()?.iter().for_each(|text| strings.push(text)),
                    None => (0..count).for_each(|_| strings.push(b"")),
                }
            }
            return Tensor::from_strings(shape, strings);
        }
        if self.dtype == DType::Variant {
            let mut objects = Vec::new();
            for (item, _) in parts {
                let Some(item) = item else {
                    bail!(Unimplemented, "reading an unset element of a list of variants");
                };
                objects.extend_from_slice(item.objects());
            }
            return Tensor::from_variants(shape, objects);
        }
        let mut joined = self.zeros(shape)?;
        let (bytes, mut start) = (joined.bytes_mut()?, 0);
        for (item, count) in parts {
            let end = start + count * self.dtype.size();
            if let Some(item) = item {
                bytes[start..end].copy_from_slice(item.bytes());
            }
            start = end;
        }
        Ok(joined)
    }
}

/// The values of `tensor` from the row-major position `start`, as many as fill `shape`.
pub(super) fn part(tensor: &Tensor, start: usize, shape: &[usize]) -> Result<Tensor> {
    let (dtype, count) = (tensor.dtype(), shape.iter().product::<usize>());
    if dtype == DType::String {
        let strings = tensor.strings()?;
        return Tensor::from_strings(shape, (start..start + count).map(|i| &strings[i]).collect());
    }
    if dtype == DType::Variant {
        return Tensor::from_variants(shape, tensor.objects()[start..][..count].to_vec());
    }
    let bytes = &tensor.bytes()[start * dtype.size()..][..count * dtype.size()];
    Tensor::from_bytes(dtype, shape, bytes)
}

/// The slices of a tensor along its first axis.
pub(super) fn rows(tensor: &Tensor) -> Result<impl ExactSizeIterator<Item = Result<Tensor>>> {
    let Some((&count, shape)) = tensor.shape().split_first() else {
        bail!(InvalidArgument, "the tensor must be at least a vector, got a scalar");
    };
    let size: usize = shape.iter().product();
    Ok((0..count).map(move |row| part(tensor, row * size, shape)))
}

/// Reads an `element_shape` input, in which -1 stands for an unknown size or rank.
pub(super) fn partial_shape(tensor: &Tensor) -> Result<PartialShape> {
    let sizes = integers("element_shape", tensor)?;
    ensure!(tensor.rank() <= 1, "element_shape must be a scalar or a vector, got {tensor:?}");
    if tensor.rank() == 0 {
        ensure!(sizes.eq([-1]), "a scalar element_shape must be -1");
        return Ok(PartialShape::UNKNOWN);
    }
    ensure!(sizes.clone().all(|size| size >= -1), "element_shape holds a size below -1");
    Ok(PartialShape(Some(sizes.map(|size| usize::try_from(size).ok()).collect())))
}

pub(super) fn merge(a: &PartialShape, b: &PartialShape) -> Result<PartialShape> {
    let (Some(left), Some(right)) = (a.dims(), b.dims()) else {
        return Ok(PartialShape(a.dims().or(b.dims()).map(<[_]>::to_vec)));
    };
    let sizes = left.iter().zip(right);
    let agree = sizes.clone().all(|(a, b)| a.is_none() || b.is_none() || a == b);
    ensure!(agree && left.len() == right.len(), "element shapes {a} and {b} do not agree");
    Ok(PartialShape(Some(sizes.map(|(a, b)| a.or(*b)).collect())))
}
