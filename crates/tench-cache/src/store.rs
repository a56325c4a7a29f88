//! Finding and adding entries.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use tench_codec::{Digest, Stored};

use crate::mapping::Mapping;
use crate::{Blob, Draft, Kind, Part, Reading, Usage, binary, entry, folder, system};

/// Noting a use can wait for the file system's journal. A cache this large evicts too seldom for
/// minutes to matter, so there an entry's time of use may lag.
const ROOMY: u64 = 1 << 30;
const MOST_LAG: Duration = Duration::from_secs(600);

/// One model's use of a cache folder.
pub struct Store {
    pub(crate) folder: PathBuf,
    pub(crate) limit: u64,
    is_read_only: bool,
    /// By name. The model's own writes spare these, or one too large for the limit would replace
    /// half of its entries with the other half at every start.
    mapped: Mutex<Vec<(String, Weak<Mapping>)>>,
    hits: AtomicUsize,
    pub(crate) writes: AtomicUsize,
}

impl Store {
    /// Touches nothing: the folder is made by the first write.
    pub fn new(folder: &Path, limit: u64, is_read_only: bool) -> Store {
        // The current folder may change.
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        let (mapped, hits, writes) = Default::default();
        Store { folder, limit, is_read_only, mapped, hits, writes }
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// How many entries were found.
    pub fn hits(&self) -> usize {
        self.hits.load(Relaxed)
    }

    /// How many entries were written.
    pub fn writes(&self) -> usize {
        self.writes.load(Relaxed)
    }

    pub fn usage(&self) -> io::Result<Usage> {
        folder::usage(&self.folder)
    }

    /// Removes every entry, and tells how much that was.
    pub fn clear(&self) -> io::Result<Usage> {
        folder::clear(&self.folder)
    }

    pub fn read<T: Stored>(&self, kind: Kind, key: Digest) -> Option<T> {
        let (key, name) = locate(kind, key)?;
        let (file, metadata) = system::open_trusted(&self.folder.join(name))?;
        let (_, value) = entry::read(&file, metadata.len(), key)?;
        self.note_use(&file, &metadata);
        Some(value)
    }

    pub fn write(&self, kind: Kind, key: Digest, value: &impl Stored) {
        if let Some(draft) = self.draft(0) {
            draft.commit_value(kind, key, value);
        }
    }

    /// An entry's value, and its parts where they lie.
    pub fn map<T: Stored>(
        &self,
        kind: Kind,
        key: Digest,
        reading: Reading,
    ) -> Option<(T, Vec<Blob>)> {
        let (key, name) = locate(kind, key)?;
        let (file, metadata) = system::open_trusted(&self.folder.join(&name))?;
        let (parts, value) = entry::read(&file, metadata.len(), key)?;
        let (mapping, blobs) = self.map_parts(&file, &metadata, parts, reading)?;
        self.note_mapping(name, &mapping);
        self.note_use(&file, &metadata);
        Some((value, blobs))
    }

    fn map_parts(
        &self,
        file: &File,
        metadata: &Metadata,
        parts: Vec<Part>,
        reading: Reading,
    ) -> Option<(Arc<Mapping>, Vec<Blob>)> {
        let mapping = Mapping::new(file, reading)?;
        let blobs = mapping.blobs(parts)?;
        if !entry::is_sealed(metadata) {
            if !blobs.iter().all(|blob| blob.is_intact(reading)) {
                return None;
            }
            if reading == Reading::Scattered {
                mapping.release_all();
            }
            if !self.is_read_only {
                let _ = entry::seal(file);
            }
        }
        Some((mapping, blobs))
    }

    /// Starts an entry whose parts will take at least `bytes`, and makes room for those.
    pub fn draft(&self, bytes: usize) -> Option<Draft<'_>> {
        if self.is_read_only || bytes as u64 >= self.limit {
            return None;
        }
        Draft::new(self, bytes)
    }

    pub(crate) fn make_room(&self, bytes: usize, replaces: &[&str]) -> bool {
        let mut mapped = self.mapped();
        mapped.retain(|(_, mapping)| mapping.strong_count() > 0);
        let is_needed = |name: &str| mapped.iter().any(|(needed, _)| needed == name);
        folder::make_room(&self.folder, self.limit, (bytes as u64, replaces), &is_needed)
    }

    pub(crate) fn note_mapping(&self, name: String, mapping: &Arc<Mapping>) {
        self.mapped().push((name, Arc::downgrade(mapping)));
    }

    fn note_use(&self, file: &File, metadata: &Metadata) {
        self.hits.fetch_add(1, Relaxed);
        let is_recent = metadata.accessed().is_ok_and(|used| used > SystemTime::now() - MOST_LAG);
        let may_lag = is_recent && self.limit >= ROOMY;
        if !(self.is_read_only || may_lag) {
            let _ = entry::mark_used(file);
        }
    }

    fn mapped(&self) -> MutexGuard<'_, Vec<(String, Weak<Mapping>)>> {
        self.mapped.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The key that the file's header holds, and the file's name.
pub(crate) fn locate(kind: Kind, key: Digest) -> Option<(Digest, String)> {
    let build = if kind.depends_on_build() { binary::identity()? } else { Digest::default() };
    let key = Digest::of_bytes(&[kind.name().as_bytes(), &build.0, &key.0].concat());
    Some((key, folder::entry_name(kind.name(), key)))
}
