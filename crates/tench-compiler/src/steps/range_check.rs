//! Checks that indices are in range. A model may have one for each of hundreds of features.

use std::fmt;
use std::sync::Arc;

use tench_ir::Dim;
use tench_tensor::{DType, Error, Result, Shape, error};

use super::{Binder, Place, Step, Task};
use crate::frame::Frame;
use crate::memory::View;

pub struct RangeCheck {
    pub name: Arc<str>,
    /// Contiguous.
    pub indices: View,
    pub limit: Dim,
}

struct RangeCheckTask {
    indices: Place,
    count: usize,
    limit: i64,
    name: Arc<str>,
    shape: Shape,
}

impl Step for RangeCheck {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let shape = binder.shape(&self.indices.layout.dims)?;
        if shape.contains(&0) {
            return Ok(None);
        }
        Ok(Some(Box::new(RangeCheckTask {
            indices: binder.place(&self.indices),
            count: shape.iter().product(),
            limit: self.limit.eval(binder.bindings),
            name: self.name.clone(),
            shape,
        })))
    }
}

impl Task for RangeCheckTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        let start = self.indices.start(frame).cast_const();
        // SAFETY: the view is contiguous and not empty, and nothing writes it during this step.
        unsafe {
            match self.indices.dtype {
                DType::I32 => {
                    self.check(std::slice::from_raw_parts(start.cast::<i32>(), self.count))
                }
                _ => self.check(std::slice::from_raw_parts(start.cast::<i64>(), self.count)),
            }
        }
    }
}

impl RangeCheckTask {
    #[inline]
    fn check<I: Copy + Into<i64>>(&self, indices: &[I]) -> Result<()> {
        // Negative just for an index that is outside. With no branch, the loop is vectorised.
        let last = self.limit.max(0) - 1;
        let sign = |&index: &I| index.into() | last.wrapping_sub(index.into());
        if indices.iter().map(sign).fold(0, |all, next| all | next) >= 0 {
            return Ok(());
        }
        let flat = indices.iter().position(|index| sign(index) < 0).unwrap_or(0);
        Err(self.failure(flat, indices[flat].into()))
    }

    #[cold]
    fn failure(&self, mut flat: usize, value: i64) -> Error {
        let RangeCheckTask { name, limit, shape, .. } = self;
        let mut position = vec![0; shape.len()];
        for (at, size) in position.iter_mut().zip(shape).rev() {
            (*at, flat) = (flat % size, flat / size);
        }
        let position = if shape.is_empty() { String::new() } else { format!("{position:?}") };
        error!(InvalidArgument, "{name}{position} = {value} is not in [0, {limit})")
    }
}

impl fmt::Display for RangeCheck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "check {} in [0, {})", self.indices, self.limit)
    }
}
