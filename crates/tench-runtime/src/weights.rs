//! The weights of a variant, and their prepared form.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::{ArcSwapOption, Guard};
use tench_compiler::{Executable, Prepared};
use tench_ops::{Resource, ValueCache, Variable};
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
    latest: Arc<Latest>,
}

#[derive(Default)]
struct Latest {
    /// Calls read it with no write that other cores would see.
    ready: ArcSwapOption<Ready>,
    preparing: Mutex<()>,
}

impl ValueCache for Latest {
    fn clear(&self) {
        if self.ready.load().is_some() {
            self.ready.store(None);
        }
    }
}

/// A call's hold on the weights.
pub(crate) struct Borrowed(Guard<Option<Arc<Ready>>>);

impl Borrowed {
    /// For longer than a call.
    pub fn keep(self) -> Borrowed {
        Borrowed(Guard::from_inner(Guard::into_inner(self.0)))
    }
}

impl Deref for Borrowed {
    type Target = Ready;

    fn deref(&self) -> &Ready {
        self.0.as_ref().expect("only weights that are there are lent")
    }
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
        let all = Weights { weights, latest: Arc::default() };
        all.variables().for_each(|(_, variable)| variable.note_cache(&all.latest));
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
    pub fn ready(&self, engine: &Engine, code: Option<&Executable>) -> Result<Option<Borrowed>> {
        let (epoch, Latest { ready, preparing }) = (engine.resources.epoch(), &*self.latest);
        let current = || {
            let found = ready.load();
            let is_current = found.as_ref().is_some_and(|found| self.is_current(found, epoch));
            is_current.then(|| Borrowed(found))
        };
        if let Some(found) = current() {
            return Ok(Some(found));
        }
        let _preparing = preparing.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = current() {
            return Ok(Some(found));
        }
        // The old weights go first, so that memory never holds both.
        self.latest.clear();
        let Some((values, versions)) = self.snapshot() else { return Ok(None) };
        let constants = self.sources().filter(|source| source.dtype().is_plain());
        constants.for_each(|constant| engine.backend.identify_by_content(constant));
        let prepared = engine.timed(|| code.map(|code| code.prepare(&values)).transpose())?;
        let made = Some(Arc::new(Ready { values, prepared, versions, epoch: epoch.into() }));
        ready.store(made.clone());
        Ok(Some(Borrowed(Guard::from_inner(made))))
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
