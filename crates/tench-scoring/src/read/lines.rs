//! The lines of a text file, in the encodings and with the line ends that programs save.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};

use tench_tensor::{Error, Result, error};

use super::MAX_ROW_BYTES;
use super::frames::starts_as_records;
use super::stream::{BUFFER_BYTES, Source, Stream, read_error};

pub struct Lines {
    source: BufReader<Source>,
    path: PathBuf,
    /// Of the last line, from 1.
    pub number: u64,
    /// The bytes that ended the last line.
    pub ending: &'static [u8],
}

impl Lines {
    pub fn new(stream: Stream, path: &Path) -> Result<Lines> {
        let utf16 = |source, unit| -> Source {
            let source = BufReader::with_capacity(BUFFER_BYTES, source);
            Box::new(Utf16 { source, unit, decoded: Cursor::default() })
        };
        let refuse = |what| error!(InvalidArgument, "{}: this is {what}", path.display());
        let source = match stream.start() {
            start if starts_as_records(start) => return Err(refuse("a TFRecord file, not text")),
            [b'P', b'A', b'R', b'1', 0x15, ..] => return Err(refuse("a Parquet file, not text")),
            [b'P', b'K', 3, 4, ..] => return Err(refuse("a workbook or a zip archive, not text")),
            [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
                return Err(refuse("UTF-32; save it as UTF-8"));
            }
            start if start.starts_with(b"version https://git-lfs") => {
                return Err(refuse("a Git LFS pointer; run `git lfs pull` to get the data"));
            }
            [0xEF, 0xBB, 0xBF, ..] => Box::new(stream.after(3)),
            [0xFF, 0xFE, ..] => utf16(stream.after(2), u16::from_le_bytes),
            [0xFE, 0xFF, ..] => utf16(stream.after(2), u16::from_be_bytes),
            [1..=0x7F, 0, ..] => utf16(stream, u16::from_le_bytes),
            [0, 1..=0x7F, ..] => utf16(stream, u16::from_be_bytes),
            _ => Box::new(stream),
        };
        let source = BufReader::with_capacity(BUFFER_BYTES, source);
        Ok(Lines { source, path: path.to_owned(), number: 0, ending: b"" })
    }

    /// Appends the next line without its end, and says whether there was one. Once `out` is over
    /// the limit of a row, the rest of the line is passed over.
    pub fn read(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let mut has_started = false;
        self.ending = b"";
        while self.ending.is_empty() {
            let buffer = self.fill()?;
            if buffer.is_empty() {
                break;
            }
            has_started = true;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            if out.len() <= MAX_ROW_BYTES {
                out.extend_from_slice(&buffer[..length]);
            }
            self.ending = match end.map(|end| buffer[end]) {
                Some(b'\n') => b"\n",
                Some(_) => b"\r",
                None => b"",
            };
            self.source.consume(length + self.ending.len());
        }
        if self.ending == b"\r" && self.fill()?.starts_with(b"\n") {
            self.source.consume(1);
            self.ending = b"\r\n";
        }
        self.number += u64::from(has_started);
        Ok(has_started)
    }

    fn fill(&mut self) -> Result<&[u8]> {
        loop {
            match self.source.fill_buf() {
                Ok(_) => return Ok(self.source.buffer()),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(read_error(&self.path, &cause)),
            }
        }
    }

    pub fn locate(&self, error: Error) -> Error {
        error.context(self.path.display())
    }
}

struct Utf16 {
    source: BufReader<Stream>,
    unit: fn([u8; 2]) -> u16,
    decoded: Cursor<Vec<u8>>,
}

impl Read for Utf16 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut bytes = Vec::new();
            self.source.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut bytes)?;
            let last = bytes.last_chunk().map(|&pair| (self.unit)(pair));
            if last.is_some_and(|unit| (0xD800..0xDC00).contains(&unit)) {
                // The other half of a surrogate pair.
                self.source.by_ref().take(2).read_to_end(&mut bytes)?;
            }
            let (pairs, rest) = bytes.as_chunks();
            let text = char::decode_utf16(pairs.iter().copied().map(self.unit));
            let text = text.collect::<Result<String, _>>().ok().filter(|_| rest.is_empty());
            let text = text.ok_or_else(|| io::Error::other("it is not valid UTF-16"))?;
            self.decoded = Cursor::new(text.into_bytes());
        }
        self.decoded.read(buffer)
    }
}
