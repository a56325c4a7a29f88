//! A model's files, on disk or in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tench_tensor::{Code, Error, Limit, Result, bail, check_limit, check_room, error};

/// Protobuf's own limit on a message, past which TensorFlow reads none.
pub const MAX_MESSAGE_BYTES: u64 = 2 << 30;

/// Where paths lead. No file stays open or mapped between reads.
#[derive(Clone, Debug)]
pub enum Files {
    Disk,
    /// By path within the model, such as `variables/variables.index`.
    Memory(Arc<BTreeMap<PathBuf, Bytes>>),
}

pub(crate) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

impl Files {
    pub fn contains(&self, path: &Path) -> bool {
        match self {
            // A file that exists but cannot be read must fail, not count as absent.
            Files::Disk => path.try_exists().unwrap_or(true),
            Files::Memory(files) => files.contains_key(path),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Bytes> {
        if let Files::Memory(files) = self {
            let bytes = files.get(path).ok_or_else(|| missing(path))?;
            check_limit(Limit::MessageSize, bytes.len() as u64, path.display())?;
            return Ok(bytes.clone());
        }
        let (source, len) = self.open(path)?;
        check_limit(Limit::MessageSize, len, path.display())?;
        check_room(len as usize).map_err(|error| error.context(path.display()))?;
        let mut bytes = Vec::with_capacity(len as usize);
        source.take(len).read_to_end(&mut bytes).map_err(|cause| io_error(path, &cause))?;
        Ok(bytes.into())
    }

    /// A reader of the file, and its length.
    pub(crate) fn open(&self, path: &Path) -> Result<(Box<dyn Source>, u64)> {
        if let Files::Memory(files) = self {
            let bytes = files.get(path).ok_or_else(|| missing(path))?;
            return Ok((Box::new(Cursor::new(bytes.clone())), bytes.len() as u64));
        }
        // Asked before opening, which would wait for ever on a named pipe.
        let metadata = fs::metadata(path).map_err(|cause| io_error(path, &cause))?;
        if !metadata.is_file() {
            bail!(FailedPrecondition, "{}: not a regular file", path.display());
        }
        let file = File::open(path).map_err(|cause| io_error(path, &cause))?;
        Ok((Box::new(file), metadata.len()))
    }
}

fn missing(path: &Path) -> Error {
    error!(NotFound, "{}: no such file or folder", path.display())
}

/// Names the file, with the code that TensorFlow gives this failure.
pub fn io_error(path: &Path, cause: &io::Error) -> Error {
    let code = match cause.kind() {
        ErrorKind::NotFound => return missing(path),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Code::PermissionDenied,
        ErrorKind::AlreadyExists => Code::AlreadyExists,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory => Code::FailedPrecondition,
        ErrorKind::InvalidInput | ErrorKind::InvalidFilename => Code::InvalidArgument,
        ErrorKind::UnexpectedEof => Code::OutOfRange,
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::OutOfMemory => {
            Code::ResourceExhausted
        }
        _ => Code::Unknown,
    };
    Error::new(code, format!("{}: {cause}", path.display()))
}
