//! The resource manager, and handles.

use std::any::{Any, TypeId};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use tench_tensor::{DType, Result, Tensor, bail};

/// State behind a handle. It starts empty, so making a handle has no visible effect.
pub trait Resource: Any + Send + Sync {
    /// What errors call it, such as `variable`.
    const KIND: &str;

    /// The resource behind a handle.
    fn of(handle: &Tensor) -> Result<&Self>
    where
        Self: Sized,
    {
        let Some(Handle { kind, resource }) = handle.object() else {
            bail!(InvalidArgument, "expected the handle of a {}, got {handle:?}", Self::KIND);
        };
        match resource.downcast_ref() {
            Some(resource) => Ok(resource),
            None => bail!(InvalidArgument, "expected the handle of a {}, got a {kind}", Self::KIND),
        }
    }

    /// As [`Resource::of`], for a tensor that may well be something else.
    fn behind(tensor: &Tensor) -> Option<&Self>
    where
        Self: Sized,
    {
        tensor.object::<Handle>()?.resource.downcast_ref()
    }

    /// A handle that no manager lists. The resource goes with the handle's last clone.
    fn into_handle(self) -> Tensor
    where
        Self: Sized,
    {
        let handle = Handle { kind: Self::KIND, resource: Box::new(self) };
        Tensor::from_object(DType::Resource, Arc::new(handle))
    }
}

struct Handle {
    kind: &'static str,
    resource: Box<dyn Any + Send + Sync>,
}

/// Reads a file that an op names, or refuses to.
pub type FileReader = Box<dyn Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync>;

/// The resources of one model, by container, type and name.
pub struct Resources {
    handles: Mutex<FxHashMap<(String, TypeId, String), Tensor>>,
    pub(super) epoch: Arc<AtomicU64>,
    files: FileReader,
}

impl Resources {
    pub fn new(files: FileReader) -> Resources {
        Resources { handles: Mutex::default(), epoch: Arc::default(), files }
    }

    /// The handle of the resource with this key. Racing callers get one resource.
    pub fn handle<R: Resource>(
        &self,
        container: &str,
        name: &str,
        create: impl FnOnce() -> R,
    ) -> Tensor {
        let container = if container.is_empty() { "localhost" } else { container };
        let key = (container.to_owned(), TypeId::of::<R>(), name.to_owned());
        let mut handles = self.handles.lock().unwrap_or_else(PoisonError::into_inner);
        handles.entry(key).or_insert_with(|| create().into_handle()).clone()
    }

    /// A number that changes whenever any variable does.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub fn read_file(&self, path: &[u8]) -> Result<Vec<u8>> {
        (self.files)(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Empty;

    impl Resource for Empty {
        const KIND: &str = "empty";
    }

    #[test]
    fn racing_callers_create_one_resource() {
        let resources = Resources::new(Box::new(|_| Ok(Vec::new())));
        let (created, start) = (AtomicU64::new(0), std::sync::Barrier::new(16));
        let create = || {
            created.fetch_add(1, Ordering::Relaxed);
            std::thread::yield_now();
            Empty
        };
        let race = || {
            start.wait();
            resources.handle("", "shared", create)
        };
        std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(race))));
        assert_eq!(created.into_inner(), 1);
    }
}
