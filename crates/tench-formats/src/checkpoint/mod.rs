//! Checkpoints in TensorFlow's tensor bundle format: an index file and data shards.

mod create;
mod shard;
mod slice;
mod stretch;
mod table;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tench_tensor::{DType, Result, Tensor, bail, element_count, ensure, error};

use crate::proto::{self, BundleEntryProto, BundleHeaderProto};
use crate::{DataType, Files, recognise};
pub use slice::Slice;
pub use stretch::Stretch;
pub use write::Update;

/// The only version of the format so far.
const VERSION: i32 = 1;

/// A checkpoint's index. Tensors are read on demand, from any number of threads.
pub struct Checkpoint {
    files: Files,
    prefix: PathBuf,
    shard_count: i32,
    entries: BTreeMap<Vec<u8>, Bytes>,
}

impl Checkpoint {
    /// Reads `<prefix>.index`. `None` if there is no such file.
    pub fn open(files: &Files, prefix: &Path) -> Result<Option<Checkpoint>> {
        let path = prefix.with_added_extension("index");
        if !files.contains(&path) {
            return Ok(None);
        }
        let (entries, shard_count) =
            read_index(&files.read(&path)?).map_err(|error| error.context(path.display()))?;
        let (files, prefix) = (files.clone(), prefix.to_owned());
        Ok(Some(Checkpoint { files, prefix, shard_count, entries }))
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// All that its index says, for a key.
    pub fn index(&self) -> impl std::hash::Hash {
        (self.shard_count, &self.entries)
    }

    pub fn contains(&self, key: &str) -> bool {
        !key.is_empty() && self.entries.contains_key(key.as_bytes())
    }

    /// Fails if a shard is missing, or ends before a tensor that the index places in it.
    pub fn require_whole_shards(&self) -> Result<()> {
        let mut ends = BTreeMap::new();
        for key in self.entries.keys() {
            let entry = self.entry(key)?;
            if entry.slices.is_empty() {
                let end = ends.entry(self.shard_path(&entry)).or_insert(0);
                *end = entry.offset.saturating_add(entry.size).max(*end);
            }
        }
        for (path, end) in ends {
            let (_, size) = self.files.open(&path)?;
            if size < end as u64 {
                let path = path.display();
                bail!(OutOfRange, "{path}: truncated: it has {size} bytes, but needs {end}");
            }
        }
        Ok(())
    }

    /// Reads a tensor, or a slice of it, and verifies its checksum.
    pub fn read(&self, key: &str, dtype: DType, slice: Option<&Slice>) -> Result<Tensor> {
        let tensor = self.read_slice(key, dtype, slice);
        tensor.map_err(|error| error.context(format_args!("checkpoint key '{key}'")))
    }

    fn read_slice(&self, key: &str, dtype: DType, slice: Option<&Slice>) -> Result<Tensor> {
        let entry = self.entry(key.as_bytes())?;
        let stored = DataType(entry.dtype);
        ensure!(stored == dtype.into(), "expected {dtype}, but the checkpoint holds {stored}");
        if slice.is_none() && entry.slices.is_empty() {
            return self.read_entry(&entry);
        }
        let shape = entry.shape.clone().unwrap_or_default().to_shape()?;
        element_count(&shape)?;
        let whole = Slice::whole(&shape);
        let wanted = slice.unwrap_or(&whole);
        let expected = &wanted.full_shape;
        ensure!(
            *expected == shape,
            "expected shape {expected:?}, but the checkpoint has {shape:?}"
        );
        if entry.slices.is_empty() {
            return assemble(dtype, wanted, vec![(whole.clone(), self.read_entry(&entry)?)]);
        }

        let mut parts = Vec::new();
        for proto in &entry.slices {
            let place = Slice::from_proto(&shape, proto)
                .ok_or_else(|| error!(DataLoss, "a saved part lies outside shape {shape:?}"))?;
            if place.overlap(wanted).is_some() {
                let part = self.read_entry(&self.entry(&slice::part_key(key, proto))?)?;
                if part.dtype() != dtype || part.shape() != &place.shape()[..] {
                    bail!(DataLoss, "expected a part {dtype}{:?}, got {part:?}", place.shape());
                }
                if place == *wanted {
                    return Ok(part);
                }
                parts.push((place, part));
            }
        }
        assemble(dtype, wanted, parts)
    }

    fn entry(&self, key: &[u8]) -> Result<BundleEntryProto> {
        let index = || self.prefix.with_added_extension("index");
        match self.entries.get(key) {
            Some(bytes) => proto::decode(bytes).map_err(|error| error.context(index().display())),
            None => bail!(NotFound, "not found in {}", index().display()),
        }
    }

    fn read_entry(&self, entry: &BundleEntryProto) -> Result<Tensor> {
        shard::read_tensor(&self.files, &self.shard_path(entry), entry)
    }

    fn shard_path(&self, entry: &BundleEntryProto) -> PathBuf {
        let extension = format!("data-{:05}-of-{:05}", entry.shard_id, self.shard_count);
        self.prefix.with_added_extension(extension)
    }
}

/// The entries, and the number of shards.
fn read_index(file: &Bytes) -> Result<(BTreeMap<Vec<u8>, Bytes>, i32)> {
    recognise::refuse_lfs_pointer(file)?;
    let mut entries = table::read(file)?;
    let header = entries.remove(&[][..]).ok_or_else(|| error!(DataLoss, "it has no header"))?;
    let header: BundleHeaderProto = proto::decode(&header)?;
    if header.endianness != 0 {
        bail!(Unimplemented, "big-endian checkpoints are not supported");
    }
    let needed = header.version.unwrap_or_default().min_consumer;
    ensure!(
        needed <= VERSION,
        "it needs a reader of format {needed}, and this one reads {VERSION}"
    );
    Ok((entries, header.num_shards))
}

/// Gathers the elements of `wanted` from parts that cover it.
fn assemble(dtype: DType, wanted: &Slice, parts: Vec<(Slice, Tensor)>) -> Result<Tensor> {
    let overlaps = || parts.iter().filter_map(|part| Some((part.0.overlap(wanted)?, part)));
    let covered: usize = overlaps().map(|(overlap, _)| overlap.len()).sum();
    let needed = wanted.len();
    ensure!(covered == needed, "its saved parts hold {covered} of the {needed} elements wanted");

    if dtype == DType::String {
        let mut strings: Vec<&[u8]> = vec![&[]; needed];
        for (overlap, (place, part)) in overlaps() {
            let source = part.strings()?;
            let sources = overlap.rows_in(place).flatten();
            overlap.rows_in(wanted).flatten().zip(sources).for_each(|(to, from)| {
                strings[to] = &source[from];
            });
        }
        return Tensor::from_strings(&wanted.shape(), strings.into_iter().collect());
    }
    let mut tensor = Tensor::zeros(dtype, &wanted.shape())?;
    let (target, size) = (tensor.bytes_mut()?, dtype.size());
    for (overlap, (place, part)) in overlaps() {
        for (to, from) in overlap.rows_in(wanted).zip(overlap.rows_in(place)) {
            let row = &part.bytes()[from.start * size..from.end * size];
            target[to.start * size..to.end * size].copy_from_slice(row);
        }
    }
    Ok(tensor)
}
