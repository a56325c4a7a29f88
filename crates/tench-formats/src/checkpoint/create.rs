//! Writing a new checkpoint, from tensors or from other checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tench_tensor::{Result, ensure};

use super::write::write_tensor;
use super::{Checkpoint, Slice, Update, VERSION, slice, table};
use crate::proto::{self, BundleEntryProto, BundleHeaderProto, TensorShapeProto, VersionDef};
use crate::{AtomicFile, DataType, write_atomically};

impl Checkpoint {
    /// The index and the one shard that a new checkpoint has.
    pub fn created_paths(prefix: &Path) -> [PathBuf; 2] {
        ["index", "data-00000-of-00001"].map(|extension| prefix.with_added_extension(extension))
    }

    /// The shards that hold its tensors.
    pub fn shard_paths(&self) -> Result<BTreeSet<PathBuf>> {
        let entries = self.entries.keys().map(|key| self.entry(key));
        let stored = entries.filter(|entry| !entry.as_ref().is_ok_and(|e| !e.slices.is_empty()));
        stored.map(|entry| Ok(self.shard_path(&entry?))).collect()
    }

    pub fn create(prefix: &Path, tensors: &[Update]) -> Result<()> {
        let mut writer = Writer::new(prefix)?;
        for &Update { key, slice, ref value } in tensors {
            ensure!(!key.is_empty(), "a saved tensor's name cannot be empty");
            let mut stored_key = key.as_bytes().to_vec();
            if let Some(slice) = slice {
                let (wanted, given) = (slice.shape(), value.shape());
                ensure!(*wanted == *given, "'{key}' has shape {given:?}, but its slice {wanted:?}");
            }
            if let Some(slice) = slice.filter(|slice| **slice != Slice::whole(&slice.full_shape)) {
                let part = slice.to_proto();
                stored_key = slice::part_key(key, &part);
                let whole = BundleEntryProto {
                    dtype: DataType::from(value.dtype()).0,
                    shape: Some(TensorShapeProto::from_sizes(&slice.full_shape)),
                    slices: vec![part],
                    ..BundleEntryProto::default()
                };
                writer.add(key.as_bytes(), whole)?;
            }
            let entry = write_tensor(value, &mut writer.shard, &writer.shard_path)?;
            writer.add(&stored_key, entry)?;
        }
        writer.commit()
    }

    /// Writes one checkpoint with the keys of all `sources`.
    pub fn merge(prefix: &Path, sources: &[Checkpoint]) -> Result<()> {
        let mut writer = Writer::new(prefix)?;
        for source in sources {
            for key in source.entries.keys() {
                let entry = source.copy(key, &mut writer.shard)?;
                writer.add(key, entry)?;
            }
        }
        writer.commit()
    }
}

/// A checkpoint of one shard. Nothing is replaced before `commit`.
pub(super) struct Writer {
    pub shard: AtomicFile,
    pub shard_path: PathBuf,
    index_path: PathBuf,
    entries: BTreeMap<Vec<u8>, BundleEntryProto>,
    offset: i64,
}

impl Writer {
    pub fn new(prefix: &Path) -> Result<Writer> {
        let [index_path, shard_path] = Checkpoint::created_paths(prefix);
        let shard = AtomicFile::create(&shard_path)?;
        Ok(Writer { shard, shard_path, index_path, entries: BTreeMap::new(), offset: 0 })
    }

    /// Lists the bytes that were written last, or further parts of a tensor.
    pub fn add(&mut self, key: &[u8], mut entry: BundleEntryProto) -> Result<()> {
        if let Some(known) = self.entries.get_mut(key) {
            let are_parts = !known.slices.is_empty() && !entry.slices.is_empty();
            let key = key.escape_ascii();
            ensure!(are_parts, "key '{key}' is saved twice");
            let agree = (known.dtype, &known.shape) == (entry.dtype, &entry.shape);
            ensure!(agree, "the parts of '{key}' differ in dtype or in their whole shape");
            known.slices.append(&mut entry.slices);
            return Ok(());
        }
        if entry.slices.is_empty() {
            (entry.shard_id, entry.offset) = (0, self.offset);
            self.offset += entry.size;
        }
        self.entries.insert(key.to_vec(), entry);
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        let version = Some(VersionDef { producer: VERSION, min_consumer: 0 });
        let header = BundleHeaderProto { num_shards: 1, endianness: 0, version };
        let mut index = vec![(&[][..], proto::encode(&header))];
        index.extend(self.entries.iter().map(|(key, entry)| (&key[..], proto::encode(entry))));
        self.shard.commit()?;
        write_atomically(&self.index_path, &table::write(&index))
    }
}
