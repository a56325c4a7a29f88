//! Tensors from nested lists.

use tench_tensor::{DType, Error, Result, Tensor, bail, ensure, error};

use crate::Scalar;
use crate::convert::Elements;

/// NumPy's limit on the rank, so no array that users have is deeper.
pub const MAX_NESTING: usize = 64;

/// Builds a tensor from one value or from nested lists, told to it in reading order.
pub struct Nested {
    elements: Elements,
    infers_dtype: bool,
    /// How many items each list that is still open has so far.
    open: Vec<usize>,
    /// For each depth that has lists, the length of the first one that closed.
    lengths: Vec<Option<usize>>,
}

impl Nested {
    /// Without a dtype, the values choose it as in TensorFlow: float32, int32 and so on.
    pub fn new(dtype: Option<DType>) -> Nested {
        let elements = Elements::new(dtype.unwrap_or(DType::F32));
        Nested { elements, infers_dtype: dtype.is_none(), open: vec![], lengths: vec![] }
    }

    /// How many lists are open.
    fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn open(&mut self) -> Result<()> {
        ensure!(self.depth() < MAX_NESTING, "lists are nested more than {MAX_NESTING} deep");
        if self.depth() == self.lengths.len() {
            if !self.elements.is_empty() {
                return Err(self.ragged("is a list, and the items before it are not"));
            }
            self.lengths.push(None);
        }
        self.open.push(0);
        Ok(())
    }

    pub fn close(&mut self) -> Result<()> {
        let Some(length) = self.open.pop() else { bail!(Internal, "no list is open") };
        let expected = *self.lengths[self.open.len()].get_or_insert(length);
        if length != expected {
            let how = format!("has length {length}, and the lists before it have {expected}");
            return Err(self.ragged(&how));
        }
        self.advance();
        Ok(())
    }

    pub fn push(&mut self, value: Scalar) -> Result<()> {
        if self.depth() != self.lengths.len() {
            return Err(self.ragged(&format!("is {value}, and the items before it are lists")));
        }
        if self.infers_dtype {
            self.widen_for(value)?;
        }
        self.elements.push(value).map_err(|error| self.locate(error))?;
        self.advance();
        Ok(())
    }

    /// Adds a whole tensor as the next item.
    pub fn push_tensor(&mut self, tensor: &Tensor) -> Result<()> {
        self.push_axes(tensor.shape(), &mut Scalar::all(tensor))
    }

    fn push_axes(
        &mut self,
        shape: &[usize],
        values: &mut dyn Iterator<Item = Scalar>,
    ) -> Result<()> {
        let Some((&length, inner)) = shape.split_first() else {
            return values.next().map_or(Ok(()), |value| self.push(value));
        };
        self.open()?;
        (0..length).try_for_each(|_| self.push_axes(inner, values))?;
        self.close()
    }

    /// Adds the position of the next item to an error about it.
    pub fn locate(&self, error: Error) -> Error {
        if self.open.is_empty() { error } else { error.context(format!("at {:?}", self.open)) }
    }

    pub fn finish(self) -> Result<Tensor> {
        let shape: Vec<usize> = self.lengths.iter().flatten().copied().collect();
        self.elements.into_tensor(&shape)
    }

    fn advance(&mut self) {
        if let Some(count) = self.open.last_mut() {
            *count += 1;
        }
    }

    fn ragged(&self, how: &str) -> Error {
        error!(InvalidArgument, "the lists are ragged: the item at {:?} {how}", self.open)
    }

    fn widen_for(&mut self, value: Scalar) -> Result<()> {
        let needed = match value {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Int(value) if i32::try_from(value).is_ok() => DType::I32,
            Scalar::Int(_) => DType::I64,
            Scalar::Float(_) => DType::F32,
            Scalar::Complex(_) => DType::C128,
            Scalar::Text(_) => DType::String,
        };
        let count = self.elements.len();
        // Dtypes are ordered from narrow to wide.
        if count == 0 || (needed > self.elements.dtype() && needed != DType::String) {
            let earlier = std::mem::replace(&mut self.elements, Elements::new(needed));
            for value in Scalar::all(&earlier.into_tensor(&[count])?) {
                self.elements.push(value)?;
            }
        }
        Ok(())
    }
}
