//! Variables.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tench_graph::PartialShape;
use tench_tensor::{DType, Result, Tensor, ensure, error};

use crate::{Resource, Resources};

/// A tensor that calls can replace. A value that was read never changes.
pub struct Variable {
    pub name: String,
    pub dtype: DType,
    /// A hint: an assignment may give it another shape.
    pub shape: PartialShape,
    /// It lives as long as its handles do, and cannot be destroyed sooner.
    pub is_anonymous: bool,
    value: Mutex<Option<Tensor>>,
    version: AtomicU64,
    epoch: Arc<AtomicU64>,
}

impl Resource for Variable {
    const KIND: &str = "variable";
}

impl Variable {
    /// A variable with no value.
    pub fn new(resources: &Resources, name: &str, dtype: DType, shape: PartialShape) -> Variable {
        let epoch = resources.epoch.clone();
        let (value, version) = Default::default();
        Variable { name: name.to_owned(), dtype, shape, is_anonymous: false, value, version, epoch }
    }

    pub fn anonymous(self) -> Variable {
        Variable { is_anonymous: true, ..self }
    }

    pub fn require_dtype(&self, given: DType) -> Result<()> {
        let Variable { name, dtype, .. } = self;
        ensure!(given == *dtype, "variable '{name}' holds {dtype}, not {given}");
        Ok(())
    }

    /// Whoever locks several variables must do so in the order of their [`Variable::id`].
    pub fn lock(&self) -> LockedVariable<'_> {
        let value = self.value.lock().unwrap_or_else(PoisonError::into_inner);
        LockedVariable { variable: self, value }
    }

    /// Tells it from every other live variable.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// A number that changes with each assignment.
    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    pub fn read(&self) -> Result<Tensor> {
        self.lock().value().cloned()
    }
}

pub struct LockedVariable<'a> {
    variable: &'a Variable,
    value: MutexGuard<'a, Option<Tensor>>,
}

impl LockedVariable<'_> {
    pub fn value(&self) -> Result<&Tensor> {
        self.value.as_ref().ok_or_else(|| {
            let name = &self.variable.name;
            error!(FailedPrecondition, "variable '{name}' was never initialised, or was destroyed")
        })
    }

    pub fn get(&self) -> Option<&Tensor> {
        self.value.as_ref()
    }

    /// Stores a value, which must not be foreign memory, or none. Gives the old one.
    pub fn replace(&mut self, value: Option<Tensor>) -> Option<Tensor> {
        // In this order, whoever sees the new epoch sees the new version too.
        self.variable.version.fetch_add(1, Ordering::Release);
        self.variable.epoch.fetch_add(1, Ordering::Release);
        std::mem::replace(&mut self.value, value)
    }
}
