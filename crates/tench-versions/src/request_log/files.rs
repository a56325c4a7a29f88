//! The numbered files of one version's request log.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tench_formats::write_record;
use tracing::{info, warn};

const EXTENSION: &str = ".tfrecord";

/// A record's length and its two checksums.
const FRAME_BYTES: u64 = 16;

/// One write takes records until it has this much.
const WRITE_BYTES: usize = 256 << 10;

/// After a failure, records are dropped unseen for this long.
const REST: Duration = Duration::from_secs(1);

pub struct LogFiles {
    /// Each file's path up to its number.
    start: PathBuf,
    file_bytes: u64,
    current: Option<Current>,
    failed_at: Option<Instant>,
}

struct Current {
    file: File,
    path: PathBuf,
    len: u64,
}

impl LogFiles {
    /// A file holds one version's requests, so that it can be replayed on that version.
    pub fn new(prefix: &Path, name: &str, version: i64, file_bytes: u64) -> LogFiles {
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
        let mut start = OsString::from(prefix);
        let dash = if start.as_encoded_bytes().ends_with(b"/") { "" } else { "-" };
        start.push(format!("{dash}{name}-{version}-"));
        LogFiles { start: start.into(), file_bytes, current: None, failed_at: None }
    }

    /// Gives how many of them, from the first, reached a file.
    pub fn append(&mut self, records: &[&[u8]]) -> usize {
        let mut written = 0;
        while written < records.len() && self.failed_at.is_none_or(|at| at.elapsed() >= REST) {
            match self.append_some(&records[written..]) {
                Ok(count) => {
                    written += count;
                    if self.failed_at.take().is_some() {
                        info!(path = %self.start.display(), "the request log works again");
                    }
                }
                Err(error) => {
                    if self.failed_at.replace(Instant::now()).is_none() {
                        warn!(path = %self.start.display(), %error, "cannot write the request log");
                    }
                }
            }
        }
        written
    }

    /// One write of whole records, so that a reader or a kill between writes finds a whole file.
    fn append_some(&mut self, records: &[&[u8]]) -> io::Result<usize> {
        let limit = self.file_bytes;
        let fits = |len: u64, record: &[u8]| len + record.len() as u64 + FRAME_BYTES <= limit;
        // A file that was moved away or deleted is left alone.
        let goes_on = |it: &Current| fits(it.len, records[0]) && it.path.exists();
        let mut current = self.current.take().filter(goes_on).map_or_else(|| self.create(), Ok)?;

        let (mut bytes, mut count) = (Vec::new(), 0);
        for record in records {
            let is_full =
                bytes.len() >= WRITE_BYTES || !fits(current.len + bytes.len() as u64, record);
            if count > 0 && is_full {
                break;
            }
            write_record(&mut bytes, record)?;
            count += 1;
        }
        if let Err(error) = current.file.write_all(&bytes) {
            self.current = current.without_torn_end();
            return Err(error);
        }
        current.len += bytes.len() as u64;
        self.current = Some(current);
        Ok(count)
    }

    fn create(&self) -> io::Result<Current> {
        let folder = self.start.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let stem = self.start.file_name().unwrap_or_default().to_string_lossy();
        let number_of = |name: OsString| -> Option<u32> {
            name.to_str()?.strip_prefix(&*stem)?.strip_suffix(EXTENSION)?.parse().ok()
        };
        let earlier = fs::read_dir(folder)?.flatten().filter_map(|it| number_of(it.file_name()));
        let mut number = u64::from(earlier.max().unwrap_or(0));

        let mut options = OpenOptions::new();
        options.append(true).create_new(true);
        // Requests are other people's data.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
        loop {
            number += 1;
            let path = folder.join(format!("{stem}{number:06}{EXTENSION}"));
            match options.open(&path) {
                // Another server has the same prefix.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                opened => return Ok(Current { file: opened?, path, len: 0 }),
            }
        }
    }
}

impl Current {
    /// Undoes a write that failed half way. `None` if the file is of no more use.
    fn without_torn_end(self) -> Option<Current> {
        if self.len == 0 {
            _ = fs::remove_file(&self.path);
            return None;
        }
        self.file.set_len(self.len).is_ok().then_some(self)
    }
}
