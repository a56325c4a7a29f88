//! TFRecord files: each record is a length and the data, both followed by a checksum.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tench_tensor::{Error, Limit, Result, check_limit, error};

use crate::{checksum, io_error, recognise};

/// Yields a file's records one at a time. It ends after the first error.
pub struct RecordReader {
    source: Box<dyn Read + Send>,
    path: PathBuf,
    count: usize,
    failed: bool,
}

impl RecordReader {
    pub fn open(path: &Path) -> Result<RecordReader> {
        let file = File::open(path).map_err(|cause| io_error(path, &cause))?;
        Ok(RecordReader::new(Box::new(BufReader::new(file)), path))
    }

    /// Reads from any stream, which errors call `path`.
    pub fn new(source: Box<dyn Read + Send>, path: &Path) -> RecordReader {
        RecordReader { source, path: path.to_owned(), count: 0, failed: false }
    }

    fn read_record(&mut self) -> Result<Option<Bytes>> {
        let header = self.read_up_to(12)?;
        if header.is_empty() {
            return Ok(None);
        }
        self.count += 1;
        let length = match header.split_first_chunk::<8>() {
            Some((length, crc)) if crc == checksum::stored(length) => u64::from_le_bytes(*length),
            _ if self.count == 1 => return Err(self.not_records(header)),
            _ if header.len() < 12 => return Err(self.damaged("is cut short")),
            _ => return Err(self.damaged("has a corrupt length")),
        };
        let what = format_args!("{}: record {}", self.path.display(), self.count);
        check_limit(Limit::MessageSize, length, what)?;
        let record = self.read_up_to(length)?;
        let crc = self.read_up_to(4)?;
        if crc.len() < 4 {
            return Err(self.damaged("is cut short"));
        }
        if crc != checksum::stored(&record) {
            return Err(self.damaged("does not match its checksum"));
        }
        Ok(Some(record.into()))
    }

    /// Memory grows with the bytes that arrive, not with the length that a header claims.
    fn read_up_to(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
        let read = self.source.by_ref().take(length).read_to_end(&mut bytes);
        read.map_err(|cause| io_error(&self.path, &cause))?;
        Ok(bytes)
    }

    fn damaged(&self, how: &str) -> Error {
        error!(DataLoss, "{}: record {} {how}", self.path.display(), self.count)
    }

    fn not_records(&mut self, mut start: Vec<u8>) -> Error {
        start.extend(self.read_up_to(64).unwrap_or_default());
        let error = match recognise::refuse_lfs_pointer(&start) {
            Err(error) => error,
            Ok(()) if start.starts_with(recognise::GZIP) => {
                error!(DataLoss, "the file is compressed; unpack it with `gunzip` first")
            }
            Ok(()) => error!(DataLoss, "not a TFRecord file, or its first record is damaged"),
        };
        error.context(self.path.display())
    }
}

impl Iterator for RecordReader {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Result<Bytes>> {
        if self.failed {
            return None;
        }
        let record = self.read_record();
        self.failed = record.is_err();
        record.transpose()
    }
}

pub fn write_record(out: &mut dyn Write, record: &[u8]) -> io::Result<()> {
    for part in [&(record.len() as u64).to_le_bytes(), record] {
        out.write_all(part)?;
        out.write_all(&checksum::stored(part))?;
    }
    Ok(())
}
