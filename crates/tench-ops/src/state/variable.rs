//! Variables.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak};

use tench_graph::PartialShape;
use tench_tensor::{DType, Result, Tensor, ensure, error};

use crate::{Resource, Resources};

/// A tensor that calls can replace. A value that was read never changes.
pub struct Variable {
    pub name: String,
    pub dtype: DType,
    /// A hint: an assignment may give it another shape.
    pub shape: PartialShape,
    contents: Mutex<Contents>,
    version: AtomicU64,
    epoch: Arc<AtomicU64>,
    caches: Mutex<Vec<Weak<dyn ValueCache>>>,
}

/// With both, they are equal.
#[derive(Default)]
struct Contents {
    value: Option<Tensor>,
    remote: Option<Box<dyn Remote>>,
}

/// A value in a device's memory.
pub trait Remote: Any + Send + Sync {
    fn fetch(&self) -> Result<Tensor>;
}

/// Something that keeps a variable's value only until the next assignment.
pub trait ValueCache: Send + Sync {
    /// Whoever is filling it may be waiting for the variable, so this must never wait.
    fn clear(&self);
}

impl<T: Send + Sync> ValueCache for RwLock<Option<T>> {
    fn clear(&self) {
        if let Ok(mut contents) = self.try_write() {
            *contents = None;
        }
    }
}

impl Resource for Variable {
    const KIND: &str = "variable";

    fn is_vacant(&self) -> bool {
        let lock = self.lock_where_it_is();
        lock.get().is_none() && lock.remote().is_none()
    }

    fn vacate(&self) -> bool {
        self.lock_where_it_is().replace(None);
        true
    }
}

impl Variable {
    /// A variable with no value.
    pub fn new(resources: &Resources, name: &str, dtype: DType, shape: PartialShape) -> Variable {
        let (name, epoch) = (name.to_owned(), resources.epoch.clone());
        let (contents, version, caches) = Default::default();
        Variable { name, dtype, shape, contents, version, epoch, caches }
    }

    /// Whether its assignments move that manager's epoch, as a plan's weights need.
    pub fn is_from(&self, resources: &Resources) -> bool {
        Arc::ptr_eq(&self.epoch, &resources.epoch)
    }

    pub fn require_dtype(&self, given: DType) -> Result<()> {
        let Variable { name, dtype, .. } = self;
        ensure!(given == *dtype, "variable '{name}' holds {dtype}, not {given}");
        Ok(())
    }

    /// Whoever locks several variables must do so in the order of their [`Variable::id`].
    ///
    /// A value that only a device has is fetched. If that fails, [`LockedVariable::value`] says why.
    pub fn lock(&self) -> LockedVariable<'_> {
        let mut lock = self.lock_where_it_is();
        if lock.contents.remote.is_some() {
            _ = lock.fetch();
        }
        lock
    }

    /// As [`Variable::lock`], but fetches nothing.
    pub fn lock_where_it_is(&self) -> LockedVariable<'_> {
        let contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        LockedVariable { variable: self, contents }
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

    /// Has `cache` emptied when it stands in the way of an update in place.
    pub fn note_cache(&self, cache: &Arc<impl ValueCache + 'static>) {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        if caches.len() == caches.capacity() {
            caches.retain(|cache| cache.strong_count() > 0);
        }
        caches.push(Arc::downgrade(cache) as Weak<dyn ValueCache>);
    }
}

pub struct LockedVariable<'a> {
    variable: &'a Variable,
    contents: MutexGuard<'a, Contents>,
}

impl LockedVariable<'_> {
    pub fn value(&self) -> Result<&Tensor> {
        self.get().ok_or_else(|| {
            let name = &self.variable.name;
            if let Some(Err(error)) = self.remote().map(Remote::fetch) {
                return error.context(format_args!("variable '{name}' is on a device"));
            }
            error!(FailedPrecondition, "variable '{name}' was never initialised, or was destroyed")
        })
    }

    pub fn get(&self) -> Option<&Tensor> {
        self.contents.value.as_ref()
    }

    pub fn remote(&self) -> Option<&dyn Remote> {
        self.contents.remote.as_deref()
    }

    /// Notes where else the current value is. That is no assignment.
    pub fn set_remote(&mut self, remote: Option<Box<dyn Remote>>) {
        self.contents.remote = remote;
    }

    /// Brings the value to the host, if only a device has it.
    pub fn fetch(&mut self) -> Result<()> {
        if let (None, Some(remote)) = (self.get(), self.remote()) {
            let place = format_args!("variable '{}' is on a device", self.variable.name);
            self.contents.value = Some(remote.fetch().map_err(|error| error.context(place))?);
        }
        Ok(())
    }

    /// Lets go of the value, so that `read`, which is a clone of it, can change in place unless some
    /// other reader has it too. A value must be stored again before the lock ends.
    pub fn give_up(&mut self, read: &mut Tensor) {
        self.replace(None);
        if read.unique_bytes_mut().is_none() {
            let caches = self.variable.caches.lock().unwrap_or_else(PoisonError::into_inner);
            caches.iter().filter_map(Weak::upgrade).for_each(|cache| cache.clear());
        }
    }

    /// Stores a value, which must not be foreign memory, or none. Gives the old one.
    pub fn replace(&mut self, value: Option<Tensor>) -> Option<Tensor> {
        // In this order, whoever sees the new epoch sees the new version too.
        self.variable.version.fetch_add(1, Ordering::Release);
        self.variable.epoch.fetch_add(1, Ordering::Release);
        self.contents.remote = None;
        std::mem::replace(&mut self.contents.value, value)
    }
}
