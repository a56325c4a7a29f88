//! Writing a file so that it is either whole or untouched.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tench_tensor::Result;

use crate::io_error;

/// A buffered writer whose bytes replace the file at `commit`. Dropping it discards them.
pub struct AtomicFile {
    writer: BufWriter<File>,
    path: PathBuf,
    /// `None` when writing straight to a device or pipe, which a rename would destroy.
    temporary: Option<PathBuf>,
}

impl AtomicFile {
    pub fn create(path: &Path) -> Result<AtomicFile> {
        AtomicFile::open(path).map_err(|cause| io_error(path, &cause))
    }

    fn open(path: &Path) -> io::Result<AtomicFile> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            let writer = BufWriter::new(File::options().write(true).open(path)?);
            return Ok(AtomicFile { writer, path: path.to_owned(), temporary: None });
        }
        // A symbolic link stays one: its target is what gets replaced.
        let path = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
        loop {
            let count = NEXT.fetch_add(1, Ordering::Relaxed);
            let temporary = path.with_file_name(format!(".tench-{}-{count}", std::process::id()));
            let file = match File::create_new(&temporary) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => continue,
                other => other?,
            };
            let this =
                AtomicFile { writer: BufWriter::new(file), path, temporary: Some(temporary) };
            if let Some(metadata) = existing {
                this.writer.get_ref().set_permissions(metadata.permissions())?;
            }
            return Ok(this);
        }
    }

    pub fn commit(mut self) -> Result<()> {
        self.finish().map_err(|cause| io_error(&self.path, &cause))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        if let Some(temporary) = &self.temporary {
            self.writer.get_ref().sync_all()?;
            fs::rename(temporary, &self.path)?;
            self.temporary = None;
        }
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.writer.seek(position)
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(|cause| io_error(path, &cause))?;
    file.commit()
}
