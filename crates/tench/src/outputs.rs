//! What a call returns.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tench_tensor::bail;

use crate::{Result, Tensor, TensorSpec, quoted};

type Tensors = SmallVec<[Tensor; 4]>;

/// Named tensors, in the order of [`Signature::outputs`](crate::Signature::outputs).
#[derive(Clone)]
pub struct Outputs {
    pub(crate) specs: Arc<[TensorSpec]>,
    pub(crate) tensors: Tensors,
}

impl Outputs {
    /// The output of this name. The error lists the right names.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        let Some((_, tensor)) = self.iter().find(|&(found, _)| found == name) else {
            let names = quoted(self.specs.iter().map(TensorSpec::name));
            bail!(NotFound, "there is no output '{name}'; the outputs are {names}");
        };
        Ok(tensor)
    }

    /// Each output with its name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.specs.iter().map(TensorSpec::name).zip(&self.tensors)
    }
}

impl std::ops::Index<usize> for Outputs {
    type Output = Tensor;

    fn index(&self, position: usize) -> &Tensor {
        &self.tensors[position]
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl IntoIterator for Outputs {
    type Item = Tensor;
    type IntoIter = OutputsIntoIter;

    fn into_iter(self) -> OutputsIntoIter {
        OutputsIntoIter(self.tensors.into_iter())
    }
}

/// The tensors of an [`Outputs`], by value.
#[derive(Debug)]
pub struct OutputsIntoIter(<Tensors as IntoIterator>::IntoIter);

impl Iterator for OutputsIntoIter {
    type Item = Tensor;

    fn next(&mut self) -> Option<Tensor> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for OutputsIntoIter {}
