//! The bytes of an input, decompressed.

use std::io::{self, Chain, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use tench_formats::io_error;
use tench_tensor::{Error, Result, bail, error};

use super::frames::starts_as_records;

/// Enough to tell the formats apart.
const START_BYTES: u64 = 24;
pub const BUFFER_BYTES: usize = 64 << 10;

pub type Source = Box<dyn Read + Send>;

/// Adds up the bytes that are read through it.
pub struct Counted(pub Source, pub Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
    }
}

/// A source whose first bytes can be seen before they are read.
pub struct Stream {
    bytes: Chain<Cursor<Vec<u8>>, Source>,
    pub was_packed: bool,
}

impl Stream {
    pub fn unpacked(source: Source, path: &Path) -> Result<Stream> {
        let stream = Stream::new(source, path, false)?;
        let unpacker: Source = match stream.start() {
            // A record's length can spell any magic number.
            start if starts_as_records(start) => return Ok(stream),
            [0x1F, 0x8B, ..] => Box::new(MultiGzDecoder::new(stream)),
            // What `TFRecordWriter` writes with the ZLIB option.
            [0x78, 0x01 | 0x9C | 0xDA, ..] => Box::new(ZlibDecoder::new(stream)),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0xFD, b'7', b'z', b'X', b'Z', ..] => bail!(
                Unimplemented,
                "{}: zstd and xz files are not unpacked; pipe this one in through zstdcat or xzcat",
                path.display()
            ),
            _ => return Ok(stream),
        };
        Stream::new(unpacker, path, true)
    }

    fn new(mut source: Source, path: &Path, was_packed: bool) -> Result<Stream> {
        let mut start = Vec::new();
        let read = source.by_ref().take(START_BYTES).read_to_end(&mut start);
        read.map_err(|cause| read_error(path, &cause))?;
        Ok(Stream { bytes: Cursor::new(start).chain(source), was_packed })
    }

    pub fn start(&self) -> &[u8] {
        self.bytes.get_ref().0.get_ref()
    }

    /// Drops some of the bytes of [`Stream::start`].
    pub fn after(mut self, count: u64) -> Stream {
        self.bytes.get_mut().0.set_position(count);
        self
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

pub fn read_error(path: &Path, cause: &io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => io_error(path, cause),
        None => error!(DataLoss, "{}: the file is damaged or cut short: {cause}", path.display()),
    }
}
