//! The files of the cache's folder, and which of them go to keep it within its limit.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tench_codec::Digest;

const EXTENSION: &str = ".tench";
const DRAFT: &str = "draft";

/// Every write lists the folder, so very many small files would make writes slow.
const MOST_FILES: usize = 2048;

/// A draft is locked just after it is made, so a young one may be in use without a lock.
const DRAFT_GRACE: Duration = Duration::from_secs(2);

/// What the cache's files amount to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub files: usize,
    pub bytes: u64,
}

pub fn entry_name(kind: &str, key: Digest) -> String {
    format!("{kind}-{key}{EXTENSION}")
}

pub fn draft_name(unique: Digest) -> String {
    entry_name(DRAFT, unique)
}

/// Whether this or any other version made it. The folder may hold the user's own files too.
fn is_ours(name: &str) -> bool {
    let key = name.strip_suffix(EXTENSION).and_then(|stem| Some(stem.split_once('-')?.1));
    key.is_some_and(|key| key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

struct Listed {
    name: String,
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Listed {
    fn is_draft(&self) -> bool {
        self.name.starts_with(DRAFT)
    }

    /// A draft whose writer has died.
    fn is_abandoned(&self) -> bool {
        self.is_draft()
            && self.used.elapsed().is_ok_and(|age| age > DRAFT_GRACE)
            && File::open(&self.path).is_ok_and(|file| file.try_lock_shared().is_ok())
    }

    /// Another process may have been first.
    fn remove(&self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }
}

fn list(folder: &Path) -> io::Result<Vec<Listed>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other?,
    };
    let listed = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| is_ours(name))?;
        let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
        let used = metadata.accessed().unwrap_or(UNIX_EPOCH);
        Some(Listed { name, path: entry.path(), bytes: metadata.len(), used })
    };
    Ok(entries.flatten().filter_map(listed).collect())
}

fn total<'a>(files: impl IntoIterator<Item = &'a Listed>) -> Usage {
    let add = |sum: Usage, file: &Listed| Usage {
        files: sum.files + 1,
        bytes: sum.bytes.saturating_add(file.bytes),
    };
    files.into_iter().fold(Usage::default(), add)
}

pub fn usage(folder: &Path) -> io::Result<Usage> {
    Ok(total(&list(folder)?))
}

/// Gives what was removed.
pub fn clear(folder: &Path) -> io::Result<Usage> {
    let files = list(folder)?;
    files.iter().try_for_each(Listed::remove)?;
    Ok(total(&files))
}

/// Evicts the least recently used entries until a file of `bytes` fits in place of those that it
/// `replaces`. Evicts none, and gives false, if that would take one that `is_needed`.
pub fn make_room(
    folder: &Path,
    limit: u64,
    (bytes, replaces): (u64, &[&str]),
    is_needed: &dyn Fn(&str) -> bool,
) -> bool {
    let Ok(mut files) = list(folder) else { return false };
    files.retain(|file| !(file.is_abandoned() && file.remove().is_ok()));
    files.retain(|file| !replaces.contains(&file.name.as_str()));
    let fits = |left: Usage| left.bytes.saturating_add(bytes) <= limit && left.files < MOST_FILES;
    let mut left = total(&files);
    let (staying, mut evictable): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.is_draft() || is_needed(&file.name));
    if !fits(total(staying)) {
        return false;
    }
    evictable.sort_by_key(|file| file.used);
    for file in evictable {
        if fits(left) {
            break;
        }
        if file.remove().is_ok() {
            left = Usage { files: left.files - 1, bytes: left.bytes - file.bytes };
        }
    }
    fits(left)
}
