//! The resource manager, and handles.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tench_formats::FileAccess;
use tench_tensor::{DType, Result, Tensor, bail, ensure};

/// State behind a handle.
///
/// To a graph a handle is only a name, but plans look names up once and keep the handles. So a
/// resource that graphs name stays listed while a handle is held, and is *vacant* while it does
/// not exist.
pub trait Resource: Any + Send + Sync {
    /// What errors call it, such as `variable`.
    const KIND: &str;

    fn is_vacant(&self) -> bool {
        false
    }

    /// Called on deletion. One that empties itself says so, and any other is unlinked instead.
    fn vacate(&self) -> bool {
        false
    }

    /// The resource behind a handle.
    fn of(handle: &Tensor) -> Result<&Self>
    where
        Self: Sized,
    {
        let Some(Handle { kind, .. }) = handle.object() else {
            bail!(InvalidArgument, "expected the handle of a {}, got {handle:?}", Self::KIND);
        };
        match Self::behind(handle) {
            Some(resource) => Ok(resource),
            None => bail!(InvalidArgument, "expected the handle of a {}, got a {kind}", Self::KIND),
        }
    }

    /// As [`Resource::of`], for a tensor that may well be something else.
    fn behind(tensor: &Tensor) -> Option<&Self>
    where
        Self: Sized,
    {
        (&*tensor.object::<Handle>()?.resource as &dyn Any).downcast_ref()
    }

    /// A handle that no manager lists. The resource goes with the handle's last clone.
    fn into_handle(self) -> Tensor
    where
        Self: Sized,
    {
        Handle { kind: Self::KIND, listing: None, resource: Box::new(self) }.into_tensor()
    }
}

/// What a manager needs of a resource of any type.
trait Managed: Any + Send + Sync {
    fn exists(&self) -> bool;
    fn stays_listed_once_emptied(&self) -> bool;
}

impl<R: Resource> Managed for R {
    fn exists(&self) -> bool {
        !self.is_vacant()
    }

    fn stays_listed_once_emptied(&self) -> bool {
        self.vacate()
    }
}

struct Handle {
    kind: &'static str,
    /// The place of the manager that listed it, and its key there.
    listing: Option<(Place, Key)>,
    resource: Box<dyn Managed>,
}

impl Handle {
    fn into_tensor(self) -> Tensor {
        Tensor::from_object(DType::Resource, Arc::new(self))
    }

    fn resource(tensor: &Tensor) -> &dyn Managed {
        &*tensor.object::<Handle>().expect("a manager lists only handles").resource
    }

    /// Whether a listed handle is held by nobody else, and names nothing.
    fn is_forgotten(tensor: &Tensor) -> bool {
        let holders = Arc::strong_count(&tensor.objects()[0]);
        // The count is read relaxed, and the last other holder may have just created the resource.
        fence(Ordering::Acquire);
        holders == 1 && !Handle::resource(tensor).exists()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    container: String,
    ty: (TypeId, &'static str),
    name: String,
}

impl Key {
    fn new<R: Resource>(container: &str, name: &str) -> Key {
        let ty = (TypeId::of::<R>(), R::KIND);
        Key { container: or_default(container).to_owned(), ty, name: name.to_owned() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} '{}' in container '{}'", self.ty.1, self.name, self.container)
    }
}

fn or_default(container: &str) -> &str {
    if container.is_empty() { "localhost" } else { container }
}

type Handles = FxHashMap<Key, Tensor>;

/// Where a manager's ops run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Shared by the devices of one eager context, and by no others.
    pub context: u64,
    pub cpu: usize,
}

impl Place {
    /// The first CPU of a new context.
    pub fn first() -> Place {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Place { context: COUNT.fetch_add(1, Ordering::Relaxed), cpu: 0 }
    }
}

/// The resources of one model's device, by container, type and name.
pub struct Resources {
    pub place: Place,
    handles: Mutex<Handles>,
    pub(super) epoch: Arc<AtomicU64>,
    pub(crate) files: FileAccess,
}

/// One whose ops can reach no file.
impl Default for Resources {
    fn default() -> Resources {
        Resources::new(FileAccess::default())
    }
}

impl Resources {
    pub fn new(files: FileAccess) -> Resources {
        Resources { place: Place::first(), handles: Mutex::default(), epoch: Arc::default(), files }
    }

    /// Moves a new manager to a place that no other has.
    pub fn at(self, place: Place) -> Resources {
        Resources { place, ..self }
    }

    fn handles(&self) -> MutexGuard<'_, Handles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listed<R: Resource>(&self, key: &Key, resource: R) -> Tensor {
        let listing = Some((self.place, key.clone()));
        Handle { kind: R::KIND, listing, resource: Box::new(resource) }.into_tensor()
    }

    /// The handle of the resource with this key, made if need be. Racing callers get one resource.
    pub fn handle<R: Resource>(
        &self,
        container: &str,
        name: &str,
        make: impl FnOnce() -> R,
    ) -> Tensor {
        let (key, mut handles) = (Key::new::<R>(container, name), self.handles());
        // Otherwise names that never come back would pile up.
        if handles.len() == handles.capacity() {
            handles.retain(|_, handle| !Handle::is_forgotten(handle));
            let kept = handles.len();
            handles.reserve(kept);
        }
        if handles.get(&key).is_some_and(Handle::is_forgotten) {
            handles.remove(&key);
        }
        handles.entry(key).or_insert_with_key(|key| self.listed(key, make())).clone()
    }

    /// As [`Resources::handle`], but the key must be free. `fill` sees a new or a vacant resource.
    pub fn create<R: Resource>(
        &self,
        container: &str,
        name: &str,
        make: impl FnOnce() -> R,
        fill: impl FnOnce(&R),
    ) -> Result<Tensor> {
        let (key, mut handles) = (Key::new::<R>(container, name), self.handles());
        if existing(&handles, &key).is_ok() {
            bail!(AlreadyExists, "{key} exists already");
        }
        let handle = handles.entry(key).or_insert_with_key(|key| self.listed(key, make()));
        fill(R::of(handle)?);
        Ok(handle.clone())
    }

    pub fn lookup<R: Resource>(&self, container: &str, name: &str) -> Result<Tensor> {
        existing(&self.handles(), &Key::new::<R>(container, name)).cloned()
    }

    /// Deletes what a handle names. An anonymous resource has no name, and so stays.
    pub fn delete(&self, handle: &Tensor) -> Result<()> {
        self.require_own(handle)?;
        let Some(Handle { listing, .. }) = handle.object() else {
            bail!(InvalidArgument, "expected the handle of a resource, got {handle:?}");
        };
        let Some((_, key)) = listing else { return Ok(()) };
        let mut handles = self.handles();
        if !Handle::resource(existing(&handles, key)?).stays_listed_once_emptied() {
            handles.remove(key);
        }
        Ok(())
    }

    /// Deletes all that a container holds, if there is such a container.
    pub fn clean_up(&self, container: &str) {
        self.handles().retain(|key, handle| {
            key.container != or_default(container)
                || Handle::resource(handle).stays_listed_once_emptied()
        });
    }

    /// Fails if `tensor` is a handle that another manager made.
    pub fn require_own(&self, tensor: &Tensor) -> Result<()> {
        if let Some(Handle { listing: Some((place, key)), .. }) = tensor.object() {
            ensure!(*place == self.place, "{key} belongs to another model or device");
        }
        Ok(())
    }

    /// A number that changes whenever any variable does.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }
}

fn existing<'a>(handles: &'a Handles, key: &Key) -> Result<&'a Tensor> {
    match handles.get(key).filter(|handle| Handle::resource(handle).exists()) {
        Some(handle) => Ok(handle),
        None => bail!(NotFound, "{key} does not exist"),
    }
}
