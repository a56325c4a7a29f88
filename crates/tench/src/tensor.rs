//! The inputs and outputs of a call.

use std::fmt;

use crate::{DType, Result};

/// A type that a [`Tensor`] can hold: `bool`, the integers up to 64 bits, [`f16`](crate::f16),
/// [`bf16`](crate::bf16), `f32`, `f64` and the two complex types. Other crates cannot add to them.
pub trait Element: tench_tensor::Element {}

impl<T: tench_tensor::Element> Element for T {}

/// A row-major array. Clones share their elements. Tensors are equal when their bits are.
#[derive(Clone, PartialEq, Eq)]
pub struct Tensor(pub(crate) tench_tensor::Tensor);

impl Tensor {
    /// Copies `values`, which must fill `shape`.
    pub fn new<T: Element>(shape: &[usize], values: &[T]) -> Result<Tensor> {
        tench_tensor::Tensor::from_slice(shape, values).map(Tensor)
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Tensor {
        Tensor(tench_tensor::Tensor::scalar(value))
    }

    /// A string tensor. As in TensorFlow, a string is any bytes.
    pub fn from_strings<S: AsRef<[u8]>>(
        shape: &[usize],
        values: impl IntoIterator<Item = S>,
    ) -> Result<Tensor> {
        tench_tensor::Tensor::from_strings(shape, values.into_iter().collect()).map(Tensor)
    }

    /// Copies little-endian elements, which need no alignment.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        tench_tensor::Tensor::from_bytes(dtype, shape, bytes).map(Tensor)
    }

    /// Shares the little-endian elements that `owner` holds. They are copied only if they are
    /// misaligned or bools.
    ///
    /// A model never writes, keeps or returns this memory: a call drops its clones of the tensor
    /// before it returns, on the calling thread.
    pub fn from_owner(
        dtype: DType,
        shape: &[usize],
        owner: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Tensor> {
        tench_tensor::Tensor::from_foreign(dtype, shape, Box::new(owner)).map(Tensor)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements, or an error if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.0.as_slice()
    }

    /// The elements of a string tensor.
    pub fn strings(&self) -> Result<impl ExactSizeIterator<Item = &[u8]>> {
        Ok(self.0.strings()?.iter())
    }

    /// The elements as little-endian bytes. Empty for a string tensor.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// The bytes, copied first if they are shared. An error for a string tensor.
    ///
    /// Each byte of a bool tensor must stay 0 or 1, or reading it as `bool` panics.
    pub fn as_bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.0.bytes_mut()
    }
}

#[cfg(feature = "ndarray")]
impl Tensor {
    /// Copies an array or a view, in any memory order.
    pub fn from_array<T: Element, D: ndarray::Dimension>(
        array: &ndarray::ArrayRef<T, D>,
    ) -> Result<Tensor> {
        match array.as_slice() {
            Some(values) => Tensor::new(array.shape(), values),
            None => Tensor::new(array.shape(), &Vec::from_iter(array.iter().copied())),
        }
    }

    /// A view of the elements, or an error if they are not of type `T`.
    pub fn as_array<T: Element>(&self) -> Result<ndarray::ArrayViewD<'_, T>> {
        ndarray::ArrayViewD::from_shape(self.shape(), self.as_slice()?)
            .map_err(|cause| tench_tensor::error!(InvalidArgument, "{self:?} as an array: {cause}"))
    }
}

/// Shows the dtype and the shape: `float32[1, 64]`.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[doc(hidden)]
impl From<tench_tensor::Tensor> for Tensor {
    fn from(tensor: tench_tensor::Tensor) -> Tensor {
        Tensor(tensor)
    }
}

#[doc(hidden)]
impl From<Tensor> for tench_tensor::Tensor {
    fn from(tensor: Tensor) -> tench_tensor::Tensor {
        tensor.0
    }
}
