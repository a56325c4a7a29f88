//! Reading one tensor from a checkpoint's data file.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crc32c::crc32c_append;
use tench_tensor::{DType, Result, Strings, Tensor, bail, byte_size, element_count, error};

use crate::proto::BundleEntryProto;
use crate::varint::take_varint;
use crate::{DataType, Files, checksum, io_error, recognise};

/// Small enough to be still in cache when its checksum is taken.
const CHUNK_BYTES: usize = 256 << 10;

/// A Git LFS pointer is a few lines of text.
const MAX_POINTER_BYTES: u64 = 1024;

pub fn read_tensor(files: &Files, path: &Path, entry: &BundleEntryProto) -> Result<Tensor> {
    let dtype = DataType(entry.dtype).dtype()?;
    let shape = entry.shape.clone().unwrap_or_default().to_shape()?;
    let expected = byte_size(dtype, &shape)?;
    if !dtype.is_plain() && dtype != DType::String {
        bail!(Unimplemented, "a {dtype} tensor cannot be read from a checkpoint");
    }
    let (Ok(offset), Ok(size)) = (u64::try_from(entry.offset), usize::try_from(entry.size)) else {
        bail!(DataLoss, "the index gives a negative offset or size");
    };
    if dtype.is_plain() && size != expected {
        bail!(DataLoss, "{dtype}{shape:?} needs {expected} bytes, but the index gives {size}");
    }

    let (mut source, file_size) = files.open(path)?;
    if file_size <= MAX_POINTER_BYTES {
        recognise::refuse_lfs_pointer(&files.read(path)?).map_err(|e| e.context(path.display()))?;
    }
    let end = offset + size as u64;
    if end > file_size {
        let path = path.display();
        bail!(OutOfRange, "{path}: truncated: it has {file_size} bytes, but needs at least {end}");
    }
    let io = |cause| io_error(path, &cause);
    let corrupt = || error!(DataLoss, "{}: corrupt: the checksum does not match", path.display());
    source.seek(SeekFrom::Start(offset)).map_err(io)?;

    if dtype == DType::String {
        let mut stored = Tensor::for_overwrite(DType::U8, &[size])?;
        source.read_exact(stored.bytes_mut()?).map_err(io)?;
        let strings = unpack_strings(stored.bytes(), element_count(&shape)?, entry.crc32c);
        return Tensor::from_strings(&shape, strings.ok_or_else(corrupt)?);
    }
    let mut tensor = Tensor::for_overwrite(dtype, &shape)?;
    let mut crc = 0;
    for chunk in tensor.bytes_mut()?.chunks_mut(CHUNK_BYTES) {
        source.read_exact(chunk).map_err(io)?;
        crc = crc32c_append(crc, chunk);
    }
    if checksum::mask(crc) != entry.crc32c {
        return Err(corrupt());
    }
    if dtype == DType::Bool {
        tensor.bytes_mut()?.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(tensor)
}

/// Splits varint lengths, their checksum, and the strings' bytes. `None` if they are corrupt.
fn unpack_strings(mut stored: &[u8], count: usize, expected_crc: u32) -> Option<Strings> {
    let lengths: Vec<u64> = (0..count).map(|_| take_varint(&mut stored)).collect::<Option<_>>()?;
    // The checksum covers each length as a fixed-width integer, not as it is stored.
    let lengths_crc = lengths.iter().fold(0, |crc, &length| match u32::try_from(length) {
        Ok(short) => crc32c_append(crc, &short.to_le_bytes()),
        Err(_) => crc32c_append(crc, &length.to_le_bytes()),
    });
    if checksum::mask(crc32c_append(lengths_crc, stored)) != expected_crc {
        return None;
    }
    let mut content = stored.get(size_of::<u32>()..)?;
    lengths.iter().map(|&length| content.split_off(..usize::try_from(length).ok()?)).collect()
}
