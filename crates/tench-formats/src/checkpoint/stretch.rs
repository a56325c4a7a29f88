//! Tensors that lie in a shard just as they would in memory, and so can be copied piece by piece.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use crc32c::crc32c_append;
use tench_tensor::{DType, Shape, byte_size};

use super::{Checkpoint, Slice, slice};
use crate::proto::BundleEntryProto;
use crate::{DataType, Files, checksum};

/// All that the index says of such a tensor.
#[derive(Clone, Debug, Hash)]
pub struct Stretch {
    pub dtype: DType,
    pub shape: Shape,
    pub len: usize,
    pub shard: i32,
    offset: u64,
    crc: u32,
}

impl Checkpoint {
    /// `None` if the tensor needs any work, or has any fault. [`Checkpoint::read`] handles both.
    pub fn stretch(&self, key: &str, dtype: DType, slice: Option<&Slice>) -> Option<Stretch> {
        let shape_of = |entry: &BundleEntryProto| entry.shape.as_ref()?.to_shape().ok();
        let mut entry = self.entry(key.as_bytes()).ok()?;
        let mut shape = shape_of(&entry)?;
        let has_dtype = |entry: &BundleEntryProto| DataType(entry.dtype) == dtype.into();
        if let Some(wanted) = slice.filter(|_| has_dtype(&entry)) {
            let is_wanted = |part: &_| Slice::from_proto(&shape, part).as_ref() == Some(wanted);
            let part = entry.slices.iter().find(|part| is_wanted(part))?;
            entry = self.entry(&slice::part_key(key, part)).ok()?;
            shape = shape_of(&entry).filter(|shape| shape[..] == wanted.shape()[..])?;
        }
        let len = byte_size(dtype, &shape).ok()?;
        let is_verbatim = matches!(self.files, Files::Disk)
            && dtype.is_plain()
            && dtype != DType::Bool
            && has_dtype(&entry)
            && entry.slices.is_empty()
            && usize::try_from(entry.size) == Ok(len);
        let (shard, offset, crc) = (entry.shard_id, entry.offset.try_into().ok()?, entry.crc32c);
        is_verbatim.then_some(Stretch { dtype, shape, len, shard, offset, crc })
    }

    pub fn path_of_shard(&self, shard: i32) -> PathBuf {
        self.shard_path(&BundleEntryProto { shard_id: shard, ..BundleEntryProto::default() })
    }

    /// Hands `sink` the bytes in pieces of this size. They are good only if it then gives `Some`.
    pub fn stream(
        &self,
        stretch: &Stretch,
        piece_bytes: usize,
        sink: &mut dyn FnMut(&[u8]) -> Option<()>,
    ) -> Option<()> {
        let (mut source, _) = self.files.open(&self.path_of_shard(stretch.shard)).ok()?;
        source.seek(SeekFrom::Start(stretch.offset)).ok()?;
        let (mut buffer, mut crc) = (vec![0; piece_bytes.min(stretch.len)], 0);
        for start in (0..stretch.len).step_by(piece_bytes) {
            let piece = &mut buffer[..piece_bytes.min(stretch.len - start)];
            source.read_exact(piece).ok()?;
            crc = crc32c_append(crc, piece);
            sink(piece)?;
        }
        (checksum::mask(crc) == stretch.crc).then_some(())
    }
}
