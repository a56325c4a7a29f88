//! A file that appears whole or not at all, or standard output.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tench_formats::{AtomicFile, io_error};
use tench_tensor::Result;

use crate::read::is_standard_stream;

pub struct Destination {
    path: PathBuf,
    /// `None` for standard output.
    file: Option<AtomicFile>,
    /// It packs into memory, so that dropping it cannot give a cut stream its proper end.
    packer: Option<GzEncoder<Vec<u8>>>,
    is_abandoned: bool,
}

impl Destination {
    pub fn create(path: &Path) -> Result<Destination> {
        let file = (!is_standard_stream(path)).then(|| AtomicFile::create(path)).transpose()?;
        let is_packed = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz"));
        let packer = is_packed.then(|| GzEncoder::new(Vec::new(), Compression::new(3)));
        let path = if file.is_some() { path.to_owned() } else { "standard output".into() };
        Ok(Destination { path, file, packer, is_abandoned: false })
    }

    /// Whether it is standard output, and its reader has left.
    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(packer) = &mut self.packer else { return self.put(bytes) };
        packer.write_all(bytes).map_err(|cause| io_error(&self.path, &cause))?;
        let packed = std::mem::take(packer.get_mut());
        self.put(&packed)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.file {
            Some(file) => file.write_all(bytes),
            None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        };
        match written {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe && self.file.is_none() => {
                self.is_abandoned = true;
                Ok(())
            }
            other => other.map_err(|cause| io_error(&self.path, &cause)),
        }
    }

    /// After the last write.
    pub fn flush(&mut self) -> Result<()> {
        if let Some(packer) = self.packer.take() {
            self.put(&packer.finish().map_err(|cause| io_error(&self.path, &cause))?)?;
        }
        let flushed = self.file.as_mut().map_or(Ok(()), Write::flush);
        flushed.map_err(|cause| io_error(&self.path, &cause))
    }

    /// After [`Destination::flush`].
    pub fn commit(self) -> Result<()> {
        self.file.map_or(Ok(()), AtomicFile::commit)
    }
}
