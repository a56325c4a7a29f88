//! Lowers one node with no runtime around it.

use std::cell::RefCell;

use tench_ir::Value;
use tench_tensor::Tensor;

use crate::{Lowered, Trace, Traced};

/// A node whose inputs are given as values. A variable is given as the value that it holds.
pub struct LoneNode {
    inputs: Vec<Value>,
    assigned: RefCell<Vec<Value>>,
}

impl LoneNode {
    pub fn new(inputs: Vec<Value>) -> LoneNode {
        LoneNode { inputs, assigned: RefCell::default() }
    }

    /// What the lowering assigned to variables, in order.
    pub fn into_assigned(self) -> Vec<Value> {
        self.assigned.into_inner()
    }
}

impl Trace for LoneNode {
    fn input(&self, index: usize) -> Lowered<Traced> {
        Ok(Traced::Tensor(self.inputs[index]))
    }

    fn constant(&self, _: usize) -> Option<&Tensor> {
        None
    }

    fn exposed(&self, _: usize) -> Option<Value> {
        None
    }

    fn read(&self, index: usize) -> Lowered<Value> {
        Ok(self.inputs[index])
    }

    fn assign(&self, _: usize, value: Value) -> Lowered<()> {
        self.assigned.borrow_mut().push(value);
        Ok(())
    }
}
