//! The disk cache: where it is, and what it holds.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tench_cache::{Kind, Mount, Store};
use tench_codec::{Digest, Raw};
use tench_graph::{Outlines, io_error};
use tench_tensor::{Limit, bail, error, parse_limit};

use crate::{Model, Result};

const DEFAULT_LIMIT: u64 = 4 << 30;

/// A folder that keeps compiled programs and packed weights for later processes, which map them.
///
/// Answers never depend on it: a damaged entry is made again, and a full or read-only disk only
/// costs speed. Any number of processes may share one.
///
/// ```no_run
/// use tench::{DiskCache, LoadOptions};
/// let cache = DiskCache::new("/var/cache/ranker").limit(1 << 30);
/// let model = LoadOptions::new().disk_cache(cache).load("models/ranker")?;
/// # Ok::<(), tench::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DiskCache {
    folder: PathBuf,
    limit: u64,
    is_read_only: bool,
}

/// What a [`DiskCache`] holds, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskCacheStatus {
    /// Its folder, which need not exist yet.
    pub folder: PathBuf,
    /// Whether models leave it as it is.
    pub is_read_only: bool,
    /// The number of its files.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
    /// The most that they may take.
    pub limit: u64,
    /// Where its file system is mounted, if the mount table tells.
    pub mount_point: Option<PathBuf>,
    /// The device behind that file system.
    pub device: Option<String>,
}

/// What a model has taken from its [`DiskCache`] so far, and what it had to make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskCacheUse {
    /// The entries that it found.
    pub hits: usize,
    /// The entries that it wrote.
    pub writes: usize,
    /// The kernels for which it generated machine code.
    pub kernels_generated: usize,
}

impl DiskCache {
    /// A cache of up to 4 GiB in this folder, which is made when first needed.
    pub fn new(folder: impl Into<PathBuf>) -> DiskCache {
        DiskCache { folder: folder.into(), limit: DEFAULT_LIMIT, is_read_only: false }
    }

    /// The one that models use by default: `tench` in the user's cache folder, unless
    /// `TENCH_CACHE` (`on`, `off` or `read-only`), `TENCH_CACHE_DIR` or `TENCH_CACHE_LIMIT` say
    /// otherwise. `None` if it is off, or if the user has no such folder.
    pub fn from_env() -> Result<Option<DiskCache>> {
        DiskCache::from_settings(None, None, None)
    }

    /// As [`DiskCache::from_env`], with values that outrank those three variables. For front ends.
    #[doc(hidden)]
    pub fn from_settings(
        mode: Option<&str>,
        folder: Option<&Path>,
        limit: Option<u64>,
    ) -> Result<Option<DiskCache>> {
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        let (source, mode) = match mode {
            Some(mode) => ("the cache's mode", Some(mode.to_owned())),
            None => ("TENCH_CACHE", text("TENCH_CACHE")),
        };
        let is_read_only = match mode.as_deref() {
            // A folder that the caller names is a wish for a cache.
            Some("off") if source == "TENCH_CACHE" && folder.is_some() => false,
            Some("off") => return Ok(None),
            Some("read-only") => true,
            Some("on") | None => false,
            Some(other) => {
                bail!(InvalidArgument, "{source} must be on, off or read-only, got '{other}'")
            }
        };
        let limit = match (limit, text("TENCH_CACHE_LIMIT")) {
            (Some(limit), _) => limit,
            (None, Some(text)) => parse_limit(Limit::Memory, &text).map_err(|_| {
                error!(InvalidArgument, "TENCH_CACHE_LIMIT must be a size such as 4G, got '{text}'")
            })?,
            (None, None) => DEFAULT_LIMIT,
        };
        let folder = folder.map(Path::to_owned).or_else(default_folder);
        Ok(folder.map(|folder| DiskCache { folder, limit, is_read_only }))
    }

    /// The most bytes that its files may take. The least recently used make room.
    pub fn limit(self, bytes: u64) -> DiskCache {
        DiskCache { limit: bytes, ..self }
    }

    /// Whether models only read it.
    pub fn read_only(self, is_read_only: bool) -> DiskCache {
        DiskCache { is_read_only, ..self }
    }

    /// Lists its folder.
    pub fn status(&self) -> Result<DiskCacheStatus> {
        let usage = self.store().usage().map_err(|cause| io_error(&self.folder, &cause))?;
        let (mount_point, device) = Mount::of(&self.folder).map(|m| (m.point, m.device)).unzip();
        let DiskCache { folder, limit, is_read_only } = self.clone();
        let (entries, bytes) = (usage.files, usage.bytes);
        Ok(DiskCacheStatus { folder, is_read_only, entries, bytes, limit, mount_point, device })
    }

    /// Removes its entries and nothing else, and gives their size. Running models are not affected.
    pub fn clear(&self) -> Result<u64> {
        if self.is_read_only {
            bail!(FailedPrecondition, "the cache in {} is read-only", self.folder.display());
        }
        Ok(self.store().clear().map_err(|cause| io_error(&self.folder, &cause))?.bytes)
    }

    pub(crate) fn store(&self) -> Store {
        Store::new(&self.folder, self.limit, self.is_read_only)
    }
}

impl Model {
    /// How it has fared with its [`DiskCache`].
    pub fn disk_cache_use(&self) -> DiskCacheUse {
        let engine = &self.0.loaded.engine;
        let (hits, writes) = engine.store().map_or((0, 0), |store| (store.hits(), store.writes()));
        DiskCacheUse { hits, writes, kernels_generated: engine.kernels_generated() }
    }
}

pub(crate) struct StoredOutlines<'s>(pub &'s Store);

impl Outlines for StoredOutlines<'_> {
    fn find(&self, key: Digest) -> Option<Raw> {
        self.0.read(Kind::Outline, key)
    }

    fn keep(&self, key: Digest, outline: &Raw) {
        self.0.write(Kind::Outline, key, outline);
    }
}

/// An empty one counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn default_folder() -> Option<PathBuf> {
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    // A service's home is often a path that is meant never to exist.
    let in_home = || Some(absolute("HOME").filter(|home| home.is_dir())?.join(caches));
    let usual = || Some(absolute("XDG_CACHE_HOME").or_else(in_home)?.join("tench"));
    variable("TENCH_CACHE_DIR").map(PathBuf::from).or_else(usual)
}
