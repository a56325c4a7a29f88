//! Writing a checkpoint again, with some of its tensors replaced.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crc32c::crc32c_append;
use prost::encoding::encode_varint;
use tench_tensor::{DType, Result, Tensor, bail};

use super::create::Writer;
use super::{Checkpoint, Slice, slice};
use crate::proto::{BundleEntryProto, TensorShapeProto};
use crate::{DataType, checksum, io_error};

/// The new value of a saved tensor, or of one part of it.
pub struct Update<'a> {
    pub key: &'a str,
    pub slice: Option<&'a Slice>,
    pub value: Tensor,
}

impl Checkpoint {
    /// Whether both keys hold the same tensor, going by their checksums.
    pub fn holds_copies(&self, first: &str, second: &str) -> bool {
        let [first, second] = [first, second].map(|key| self.content(key.as_bytes()));
        first == second && first.is_some_and(|entry| entry.slices.is_empty())
    }

    /// Fails unless `current` has what this checkpoint has under `key`, and in that part of it.
    pub fn require_same(
        &self,
        current: &Checkpoint,
        key: &str,
        slice: Option<&Slice>,
    ) -> Result<()> {
        let entry = self.entry(key.as_bytes())?;
        self.require_same_entry(current, key.as_bytes())?;
        match slice.and_then(|slice| part_key(key, &entry, slice)) {
            Some(part) => self.require_same_entry(current, &part),
            None => (entry.slices.iter())
                .try_for_each(|part| self.require_same_entry(current, &slice::part_key(key, part))),
        }
    }

    fn require_same_entry(&self, current: &Checkpoint, key: &[u8]) -> Result<()> {
        if self.content(key) != current.content(key) {
            let (key, prefix) = (key.escape_ascii(), current.prefix.display());
            bail!(FailedPrecondition, "'{key}' has changed in {prefix} since loading");
        }
        Ok(())
    }

    /// An entry without its place in the files.
    fn content(&self, key: &[u8]) -> Option<BundleEntryProto> {
        Some(BundleEntryProto { shard_id: 0, offset: 0, ..self.entry(key).ok()? })
    }

    /// Writes all of its keys as one shard. What is not updated is copied from `current`.
    pub(crate) fn rewrite(
        &self,
        current: &Checkpoint,
        updates: &[Update],
        prefix: &Path,
    ) -> Result<()> {
        let mut values = BTreeMap::new();
        for &Update { key, slice, ref value } in updates {
            let stored_key = match slice {
                Some(slice) => part_key(key, &self.entry(key.as_bytes())?, slice),
                None => Some(key.as_bytes().to_vec()),
            };
            let Some(stored_key) = stored_key else {
                bail!(Unimplemented, "'{key}' is saved in other parts than the graph has");
            };
            values.insert(stored_key, value);
        }

        let mut writer = Writer::new(prefix)?;
        for key in self.entries.keys() {
            let entry = match values.get(key) {
                Some(value) => write_tensor(value, &mut writer.shard, &writer.shard_path)?,
                None => {
                    self.require_same_entry(current, key)?;
                    current.copy(key, &mut writer.shard)?
                }
            };
            writer.add(key, entry)?;
        }
        writer.commit()
    }

    /// Copies the bytes with their checksum, so that any dtype survives.
    pub(super) fn copy(&self, key: &[u8], out: &mut dyn Write) -> Result<BundleEntryProto> {
        let entry = self.entry(key)?;
        if entry.slices.is_empty() {
            let path = self.shard_path(&entry);
            let io = |cause| io_error(&path, &cause);
            let (mut source, _) = self.files.open(&path)?;
            source.seek(SeekFrom::Start(entry.offset as u64)).map_err(io)?;
            let size = entry.size as u64;
            if io::copy(&mut source.take(size), out).map_err(io)? != size {
                bail!(OutOfRange, "{}: truncated within '{}'", path.display(), key.escape_ascii());
            }
        }
        Ok(entry)
    }
}

/// The index key of the saved part that is exactly `wanted`.
fn part_key(key: &str, entry: &BundleEntryProto, wanted: &Slice) -> Option<Vec<u8>> {
    if entry.slices.is_empty() && *wanted == Slice::whole(&wanted.full_shape) {
        return Some(key.as_bytes().to_vec());
    }
    let mut parts = entry.slices.iter();
    let part = parts.find(|p| Slice::from_proto(&wanted.full_shape, p).as_ref() == Some(wanted))?;
    Some(slice::part_key(key, part))
}

pub(super) fn write_tensor(
    tensor: &Tensor,
    out: &mut dyn Write,
    path: &Path,
) -> Result<BundleEntryProto> {
    let (mut packed, mut crc) = (Vec::new(), 0);
    let bytes = match tensor.dtype() {
        DType::String => {
            for string in tensor.strings()?.iter() {
                encode_varint(string.len() as u64, &mut packed);
                crc = match u32::try_from(string.len()) {
                    Ok(short) => crc32c_append(crc, &short.to_le_bytes()),
                    Err(_) => crc32c_append(crc, &(string.len() as u64).to_le_bytes()),
                };
            }
            let after_lengths = packed.len();
            packed.extend(checksum::mask(crc).to_le_bytes());
            tensor.strings()?.iter().for_each(|string| packed.extend_from_slice(string));
            crc = crc32c_append(crc, &packed[after_lengths..]);
            &packed[..]
        }
        dtype if dtype.is_plain() => {
            crc = crc32c::crc32c(tensor.bytes());
            tensor.bytes()
        }
        dtype => bail!(Unimplemented, "a {dtype} tensor cannot be written to a checkpoint"),
    };
    out.write_all(bytes).map_err(|cause| io_error(path, &cause))?;
    Ok(BundleEntryProto {
        dtype: DataType::from(tensor.dtype()).0,
        shape: Some(TensorShapeProto::from_sizes(tensor.shape())),
        size: bytes.len() as i64,
        crc32c: checksum::mask(crc),
        ..BundleEntryProto::default()
    })
}
