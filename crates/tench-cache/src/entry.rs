//! The format of one file: a header, any large parts, and a table that lists them.
//!
//! The table also holds the entry's own value, and is checked on every read. The parts are checked
//! only if the file has lost its seal, since checking them would read what no call may need.

use std::fs::{File, FileTimes, Metadata};
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tench_codec::{Digest, Stored, stored};

use crate::system;

/// The format's version, then its name.
const MAGIC: [u8; 8] = *b"\x01tenchkv";
pub const HEADER_BYTES: usize = 64;

/// The first word of a file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Optimised IR, with its machine code.
    Program,
    /// A program's weights, folded and packed.
    Weights,
    /// A verified copy of a checkpoint's variables.
    Variables,
    /// Which `Variables` some checkpoint files were found to hold.
    Checkpoint,
    /// What a model's protobuf declares.
    Outline,
    /// How a signature's inputs, weights and outputs meet its one program.
    Call,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Program => "program",
            Kind::Weights => "weights",
            Kind::Variables => "variables",
            Kind::Checkpoint => "checkpoint",
            Kind::Outline => "outline",
            Kind::Call => "call",
        }
    }

    /// Copies of variables mean the same to every build that has this format.
    pub(crate) fn depends_on_build(self) -> bool {
        !matches!(self, Kind::Variables | Kind::Checkpoint)
    }
}

/// A stretch of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: usize,
    pub len: usize,
    pub digest: Digest,
}

stored!(struct Part { offset, len, digest });

/// The header and the table of a file whose parts end at `end`.
pub fn frame(key: Digest, parts: &[Part], value: &impl Stored, end: usize) -> (Vec<u8>, Vec<u8>) {
    let mut table = parts.to_vec().to_bytes();
    value.put(&mut table);
    let [start, len] = [end, table.len()].map(|number| (number as u64).to_le_bytes());
    let mut header = [&MAGIC[..], &key.0, &start, &len, &Digest::of_bytes(&table).0].concat();
    header.resize(HEADER_BYTES, 0);
    (header, table)
}

/// The parts and the value of a whole file with this key.
pub fn read<T: Stored>(file: &File, len: u64, key: Digest) -> Option<(Vec<Part>, T)> {
    let mut header = [0; HEADER_BYTES];
    system::read_at(file, &mut header, 0).ok()?;
    let mut rest = header.strip_prefix(&MAGIC)?.strip_prefix(&key.0)?;
    let mut number = || Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
    let (start, table_len) = (number()?, number()?);
    if start.checked_add(table_len) != Some(len) {
        return None;
    }
    let mut table = Vec::new();
    table.try_reserve_exact(table_len.try_into().ok()?).ok()?;
    table.resize(table_len as usize, 0);
    system::read_at(file, &mut table, start).ok()?;
    if Digest::take(&mut rest)? != Digest::of_bytes(&table) {
        return None;
    }
    let (parts, value) = <(Vec<Part>, T)>::from_stored(&table)?;
    let fits = |part: &Part| part.offset.saturating_add(part.len) as u64 <= start;
    parts.iter().all(fits).then_some((parts, value))
}

/// A sealed file's time of modification, in this second. Its nanoseconds are a digest of the file's
/// identity and of this boot, so a write, a copy or a restart of the machine breaks the seal. The
/// last of these is why no write has to wait for the disk.
fn sealed_time(metadata: &Metadata, time: SystemTime) -> Option<SystemTime> {
    let seconds = time.duration_since(UNIX_EPOCH).ok()?.as_secs();
    let identity = (system::boot()?, system::identity(metadata)?.file, metadata.len(), seconds);
    let digest = Digest::of_bytes(&(identity.0, identity.1, (identity.2, identity.3)).to_bytes());
    // Never zero, which is what a file system with whole seconds gives back.
    let nanos = 1 + u128::from_le_bytes(digest.0) % 999_999_999;
    Some(UNIX_EPOCH + Duration::new(seconds, nanos as u32))
}

pub fn is_sealed(metadata: &Metadata) -> bool {
    metadata.modified().is_ok_and(|time| sealed_time(metadata, time) == Some(time))
}

/// Vouches for the file's parts, and marks it as used.
pub fn seal(file: &File) -> io::Result<()> {
    let (now, metadata) = (SystemTime::now(), file.metadata()?);
    let modified = sealed_time(&metadata, now - Duration::from_secs(1)).unwrap_or(now);
    file.set_times(FileTimes::new().set_accessed(time_of_use()).set_modified(modified))
}

pub fn mark_used(file: &File) -> io::Result<()> {
    file.set_times(FileTimes::new().set_accessed(time_of_use()))
}

/// A little ahead, or the kernel would find it older than the inode's change and set it on each read.
fn time_of_use() -> SystemTime {
    SystemTime::now() + Duration::from_secs(1)
}
