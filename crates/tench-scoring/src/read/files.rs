//! Finds the input files, and opens each with the reader for its format.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tench_formats::io_error;
use tench_tensor::{Result, bail, ensure, error};

use super::csv::CsvReader;
use super::frames::starts_as_records;
use super::json::JsonReader;
use super::lines::Lines;
use super::parquet::ParquetReader;
use super::records::ExampleReader;
use super::stream::{Counted, Stream};
use super::{Reader, WHOLE_ROW};
use crate::Format;

/// Deeper folders are taken for a loop of symbolic links.
const MAX_FOLDER_DEPTH: usize = 32;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub struct InputFile {
    pub path: PathBuf,
    /// `None` for a pipe.
    pub size: Option<u64>,
}

pub struct Opened {
    /// What messages call it.
    pub name: Arc<str>,
    pub format: Format,
    pub reader: Box<dyn Reader>,
    size: Option<u64>,
    bytes_read: Arc<AtomicU64>,
}

impl InputFile {
    /// The files that `paths` name, with each folder's files in its place.
    pub fn list(paths: &[PathBuf]) -> Result<Vec<InputFile>> {
        let mut files = Vec::new();
        for path in paths {
            let before = files.len();
            match is_standard_stream(path) {
                true => files.push(InputFile { path: path.clone(), size: None }),
                false => add(path, 0, &mut files)?,
            }
            if files.len() == before {
                bail!(NotFound, "{}: the folder has no files to read", path.display());
            }
        }
        Ok(files)
    }

    /// `None` for a file with nothing in it.
    pub fn open(&self, format: Option<Format>) -> Result<Option<Opened>> {
        let is_piped = is_standard_stream(&self.path);
        let path = if is_piped { Path::new("standard input") } else { &self.path };
        let failed = |cause| io_error(path, &cause);
        let source: Box<dyn Read + Send> = if is_piped {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(failed)?)
        };
        let bytes_read = Arc::new(AtomicU64::new(0));
        let stream = Stream::unpacked(Box::new(Counted(source, bytes_read.clone())), path)?;
        let named = format.or_else(|| Format::of(path));
        if stream.start().is_empty() && named != Some(Format::Parquet) {
            return Ok(None);
        }
        let format = named.or_else(|| recognise(stream.start())).ok_or_else(|| {
            error!(InvalidArgument, "{}: name its format with --input-format", path.display())
        })?;
        let reader: Box<dyn Reader> = match format {
            Format::JsonLines => Box::new(JsonReader::new(Lines::new(stream, path)?)?),
            Format::Csv | Format::Tsv => {
                match CsvReader::new(Lines::new(stream, path)?, format == Format::Tsv)? {
                    Some(reader) => Box::new(reader),
                    None => return Ok(None),
                }
            }
            Format::TfRecord => Box::new(ExampleReader::new(stream, path)?),
            Format::Parquet => {
                let is_seekable = self.size.is_some() && !stream.was_packed;
                let file = if is_seekable { File::open(path) } else { spool(stream) };
                Box::new(ParquetReader::new(file.map_err(failed)?, path)?)
            }
        };
        let name = path.display().to_string().into();
        Ok(Some(Opened { name, format, reader, size: self.size, bytes_read }))
    }
}

impl Opened {
    /// How far into the file the reader is, for the progress bar.
    pub fn bytes_read(&self) -> u64 {
        match self.reader.share_read() {
            Some(share) => (share * self.size.unwrap_or(0) as f64) as u64,
            None => self.bytes_read.load(Relaxed),
        }
    }

    /// Whether a row may have this column. A file whose first rows all are bad tells nothing.
    pub fn may_have(&self, name: &str) -> bool {
        let is_record = name == WHOLE_ROW && self.format == Format::TfRecord;
        self.reader.names().is_empty() || is_record || self.find(name).is_some()
    }

    /// The file's own name for the column that `name` selects.
    pub fn find(&self, name: &str) -> Option<&String> {
        let names = self.reader.names();
        let other_case = || names.iter().find(|known| known.eq_ignore_ascii_case(name));
        let exact = names.iter().find(|&known| known == name);
        exact.or_else(|| other_case().filter(|_| self.format.has_header()))
    }
}

fn add(path: &Path, depth: usize, files: &mut Vec<InputFile>) -> Result<()> {
    let failed = |cause| io_error(path, &cause);
    let about = fs::metadata(path).map_err(failed)?;
    if !about.is_dir() {
        files.push(InputFile {
            path: path.to_owned(),
            size: about.is_file().then_some(about.len()),
        });
        return Ok(());
    }
    ensure!(depth < MAX_FOLDER_DEPTH, "{}: folders are nested too deeply", path.display());
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut names = Vec::from_iter(entries.map_err(failed)?.iter().map(|entry| entry.file_name()));
    // Spark and its kin keep `_SUCCESS` and `.crc` files beside the shards.
    names.retain(|name| !matches!(name.as_encoded_bytes(), [b'.' | b'_', ..]));
    names.sort_by_cached_key(|name| (natural_order(name.as_encoded_bytes()), name.clone()));
    names.iter().try_for_each(|name| add(&path.join(name), depth + 1, files))
}

/// A key by which `part-2` comes before `part-10`.
fn natural_order(name: &[u8]) -> Vec<u8> {
    const DIGITS: usize = 20;
    let mut key = Vec::new();
    for run in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.resize(key.len() + DIGITS.saturating_sub(run.len()), b'0');
        }
        key.extend(run);
    }
    key
}

fn recognise(start: &[u8]) -> Option<Format> {
    match start.trim_ascii_start() {
        _ if starts_as_records(start) => Some(Format::TfRecord),
        [b'P', b'A', b'R', b'1', ..] => Some(Format::Parquet),
        [b'{' | b'[', ..] => Some(Format::JsonLines),
        _ => None,
    }
}

/// Parquet is read from its end, so one from a pipe waits in a file that has no name.
fn spool(mut stream: Stream) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream, &mut file)?;
    Ok(file)
}
