//! The weights of a variant, and their prepared form.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

use tench_compiler::{Executable, Prepared};
use tench_ops::{Resource, Variable};
use tench_tensor::{DType, Result, Shape, Tensor};

use crate::Engine;

pub(crate) struct Weight {
    /// A constant, or the handle of a variable.
    pub source: Tensor,
    pub dtype: DType,
    pub shape: Shape,
}

impl Weight {
    fn fits(&self, value: &Tensor) -> bool {
        value.dtype() == self.dtype && value.shape() == &self.shape[..]
    }
}

pub(crate) struct Weights {
    weights: Vec<Weight>,
    ready: Arc<RwLock<Option<Arc<Ready>>>>,
}

/// The weights at one moment.
pub(crate) struct Ready {
    pub values: Vec<Tensor>,
    pub prepared: Option<Prepared>,
    versions: Vec<u64>,
    /// The last epoch at which `versions` were found current.
    epoch: AtomicU64,
}

impl Weights {
    /// No variable may appear twice.
    pub fn new(weights: Vec<Weight>) -> Weights {
        let all = Weights { weights, ready: Arc::default() };
        all.variables().for_each(|(_, variable)| variable.note_cache(&all.ready));
        all
    }

    pub fn sources(&self) -> impl Iterator<Item = &Tensor> {
        self.weights.iter().map(|weight| &weight.source)
    }

    fn variables(&self) -> impl Iterator<Item = (usize, &Variable)> {
        let weights = self.weights.iter().enumerate();
        weights.filter_map(|(number, weight)| Some((number, Variable::behind(&weight.source)?)))
    }

    pub fn have_changed_type(&self) -> bool {
        self.variables().any(|(number, variable)| {
            variable.read().is_ok_and(|value| !self.weights[number].fits(&value))
        })
    }

    /// `None` if a variable has no value, or one of another type than was compiled for.
    /// The caller must hold no variable's lock.
    pub fn ready(&self, engine: &Engine, code: Option<&Executable>) -> Result<Option<Arc<Ready>>> {
        let epoch = engine.resources.epoch();
        let current = |ready: &Option<Arc<Ready>>| {
            ready.as_ref().filter(|ready| self.is_current(ready, epoch)).cloned()
        };
        if let Some(ready) = current(&self.ready.read().unwrap_or_else(PoisonError::into_inner)) {
            return Ok(Some(ready));
        }
        let mut ready = self.ready.write().unwrap_or_else(PoisonError::into_inner);
        if current(&ready).is_none() {
            // The old weights go first, so that memory never holds both.
            *ready = None;
            if let Some((values, versions)) = self.snapshot() {
                let constants = self.sources().filter(|source| source.dtype().is_plain());
                constants.for_each(|constant| engine.backend.identify_by_content(constant));
                let prepared =
                    engine.timed(|| code.map(|code| code.prepare(&values)).transpose())?;
                *ready = Some(Arc::new(Ready { values, prepared, versions, epoch: epoch.into() }));
            }
        }
        Ok(ready.clone())
    }

    fn is_current(&self, ready: &Ready, epoch: u64) -> bool {
        if ready.epoch.load(Relaxed) == epoch {
            return true;
        }
        let current =
            self.variables().all(|(at, variable)| variable.version() == ready.versions[at]);
        if current {
            ready.epoch.store(epoch, Relaxed);
        }
        current
    }

    /// Holds all locks at once, so as never to see half of a training step.
    fn snapshot(&self) -> Option<(Vec<Tensor>, Vec<u64>)> {
        let mut values = Vec::from_iter(self.weights.iter().map(|weight| weight.source.clone()));
        let mut versions = vec![0; values.len()];
        let mut variables = Vec::from_iter(self.variables());
        variables.sort_by_key(|(_, variable)| variable.id());
        let locks = Vec::from_iter(variables.iter().map(|(_, variable)| variable.lock()));
        for (&(number, variable), lock) in variables.iter().zip(&locks) {
            values[number] = lock.get().filter(|value| self.weights[number].fits(value))?.clone();
            versions[number] = variable.version();
        }
        Some((values, versions))
    }
}
