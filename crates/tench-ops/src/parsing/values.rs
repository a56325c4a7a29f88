//! A growing list of numbers or strings.

use tench_tensor::Strings;

use crate::prelude::*;

pub(super) struct Values {
    dtype: DType,
    numbers: Vec<u8>,
    strings: Strings,
}

impl Values {
    /// `count` is a guess.
    pub fn new(dtype: DType, count: usize) -> Values {
        let strings = if dtype == DType::String { count } else { 0 };
        Values {
            dtype,
            numbers: Vec::with_capacity(count * dtype.size()),
            strings: Strings::with_capacity(strings, 8 * strings),
        }
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.dtype.size() {
            0 => self.strings.len(),
            size => self.numbers.len() >> size.trailing_zeros(),
        }
    }

    /// Appends one string, or the bytes of some numbers.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        match self.dtype {
            DType::String => self.strings.push(bytes),
            _ => self.numbers.extend_from_slice(bytes),
        }
    }

    /// Appends all of a tensor of the same dtype.
    pub fn extend(&mut self, tensor: &Tensor) {
        match self.dtype {
            DType::String => {
                let texts = tensor.strings().into_iter().flat_map(Strings::iter);
                texts.for_each(|text| self.strings.push(text));
            }
            _ => self.numbers.extend_from_slice(tensor.bytes()),
        }
    }

    pub fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        match self.dtype {
            DType::String => Tensor::from_strings(shape, self.strings),
            dtype => Tensor::from_bytes(dtype, shape, &self.numbers),
        }
    }

    pub fn into_vector(self) -> Result<Tensor> {
        let count = self.len();
        self.into_tensor(&[count])
    }
}
