//! Sparse tensors: a matrix of indices, a vector of values, and a dense shape.

pub(super) mod arithmetic;
pub(super) mod empty_rows;
pub(super) mod layout;
pub(super) mod reductions;
pub(super) mod serialized;
pub(super) mod stored;

use std::borrow::Cow;

use super::kit::*;

/// The indices of a sparse tensor's entries.
pub(super) struct Indices<'a> {
    flat: Cow<'a, [i64]>,
    pub count: usize,
    pub rank: usize,
}

impl<'a> Indices<'a> {
    pub fn new(indices: &'a Tensor) -> Result<Indices<'a>> {
        let [count, rank] = sizes("the indices", indices)?;
        // With no axes the indices take no memory, but ops still keep a word for each entry.
        if rank == 0 {
            tench_tensor::check_room(count.saturating_mul(size_of::<usize>()))?;
        }
        Ok(Indices { flat: ints("the indices", indices)?, count, rank })
    }

    pub fn index(&self, entry: usize) -> &[i64] {
        &self.flat[entry * self.rank..][..self.rank]
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &[i64]> {
        (0..self.count).map(|entry| self.index(entry))
    }

    /// The entries in row-major order. Equal ones keep their order.
    pub fn order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.count);
        order.sort_by_key(|&entry| self.index(entry));
        order
    }
}

/// Three tensors whose shapes agree. The indices may still be out of bounds or out of order.
pub(super) struct Sparse<'a> {
    indices: Indices<'a>,
    pub values: &'a Tensor,
    pub shape: Cow<'a, [i64]>,
}

impl<'a> std::ops::Deref for Sparse<'a> {
    type Target = Indices<'a>;

    fn deref(&self) -> &Indices<'a> {
        &self.indices
    }
}

impl<'a> Sparse<'a> {
    pub fn new(indices: &'a Tensor, values: &'a Tensor, shape: &'a Tensor) -> Result<Sparse<'a>> {
        let indices = Indices::new(indices)?;
        expect_shape("the values", values, &[indices.count])?;
        expect_shape("the dense shape", shape, &[indices.rank])?;
        Ok(Sparse { indices, values, shape: ints("the dense shape", shape)? })
    }

    pub fn of_rank_from(self, least: usize) -> Result<Self> {
        let shape = &self.shape;
        ensure!(self.rank >= least, "expected rank {least} or more, got dense shape {shape:?}");
        Ok(self)
    }

    pub fn dense_shape(&self) -> Result<Shape> {
        shape_of("the dense shape", &self.shape)
    }

    /// Checks that every index is in bounds.
    pub fn inside(self) -> Result<Self> {
        for (entry, index) in self.all().enumerate() {
            let inside = index.iter().zip(&*self.shape).all(|(at, &size)| (0..size).contains(at));
            ensure!(inside, "indices[{entry}] = {index:?} is outside shape {:?}", self.shape);
        }
        Ok(self)
    }

    /// Checks that the indices are in bounds, in row-major order and distinct.
    pub fn ordered(self) -> Result<Self> {
        for entry in 1..self.count {
            let (previous, index) = (self.index(entry - 1), self.index(entry));
            ensure!(previous != index, "indices[{entry}] = {index:?} is repeated");
            ensure!(previous < index, "indices[{entry}] = {index:?} is out of order");
        }
        self.inside()
    }
}

/// The row-major position of the leading part of an index, which must lie inside `shape`.
pub(super) fn position(index: &[i64], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |position, (&at, size)| position * size + at as usize)
}

/// The three tensors of a sparse result.
pub(super) fn assembled(indices: &[i64], values: Tensor, shape: &[i64]) -> Result<[Tensor; 3]> {
    Ok([Tensor::from_slice(&[values.len(), shape.len()], indices)?, values, vector(shape)?])
}
