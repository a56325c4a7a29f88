//! The framing of TFRecord files. Unlike a log's reader, it goes on after a record that is bad
//! in itself, since the record's length still tells where the next one starts.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use tench_formats::Bytes;
use tench_tensor::{Error, Result, bail, error};

use super::stream::{BUFFER_BYTES, Stream, read_error};
use super::{MAX_ROW_BYTES, too_large};

pub struct Frames {
    source: BufReader<Stream>,
    path: PathBuf,
    count: u64,
}

pub struct Frame {
    /// Empty if it is too large.
    pub record: Bytes,
    pub fault: Option<Error>,
}

/// Whether a length comes first, and then its checksum.
pub fn starts_as_records(start: &[u8]) -> bool {
    start.split_at_checked(8).is_some_and(|(length, rest)| rest.starts_with(&checksum(length)))
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

impl Frames {
    pub fn new(stream: Stream, path: &Path) -> Result<Frames> {
        if !starts_as_records(stream.start()) {
            bail!(DataLoss, "{}: not a TFRecord file, or its start is damaged", path.display());
        }
        let source = BufReader::with_capacity(BUFFER_BYTES, stream);
        Ok(Frames { source, path: path.to_owned(), count: 0 })
    }

    /// An error ends the file.
    pub fn read(&mut self) -> Result<Option<Frame>> {
        self.count += 1;
        self.read_frame().map_err(|cause| {
            let (path, count) = (self.path.display(), self.count);
            match cause.kind() {
                ErrorKind::UnexpectedEof => error!(DataLoss, "{path}: row {count} is cut short"),
                ErrorKind::InvalidData => error!(DataLoss, "{path}: row {count}: {cause}"),
                _ => read_error(&self.path, &cause),
            }
        })
    }

    fn read_frame(&mut self) -> io::Result<Option<Frame>> {
        if self.source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (length, mut stored) = (self.read_array()?, self.read_array()?);
        if checksum(&length) != stored {
            return Err(io::Error::new(ErrorKind::InvalidData, "its length is corrupt"));
        }
        let length = u64::from_le_bytes(length);
        let fits = length <= MAX_ROW_BYTES as u64;
        let mut record = vec![0; if fits { length as usize } else { 0 }];
        match fits {
            true => self.source.read_exact(&mut record)?,
            false => _ = io::copy(&mut self.source.by_ref().take(length), &mut io::sink())?,
        }
        stored = self.read_array()?;
        let damaged = || error!(DataLoss, "the record does not match its checksum");
        let fault =
            if fits { (checksum(&record) != stored).then(damaged) } else { Some(too_large()) };
        Ok(Some(Frame { record: record.into(), fault }))
    }

    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }
}
