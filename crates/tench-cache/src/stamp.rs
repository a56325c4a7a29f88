//! Telling that a file has not changed, without reading it.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::system;

/// Equal stamps mean equal contents, if the first one was settled before the file was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    file: (u64, u64),
    len: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Stamp> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        let system::Identity { file, changed } = system::identity(&metadata)?;
        Some(Stamp { file, len: metadata.len(), modified: metadata.modified().ok()?, changed })
    }

    pub fn bytes(&self) -> u64 {
        self.len
    }

    /// Whether a write from now on would change it. A file system's clock moves in ticks, and a
    /// second write in the tick of the first leaves no trace.
    pub fn is_settled(&self) -> bool {
        let (seconds, nanos) = self.changed;
        let tick = Duration::from_millis(if nanos == 0 { 2_100 } else { 25 });
        let changed = Duration::new(seconds.max(0) as u64, nanos as u32);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        now.saturating_sub(changed) > tick
    }
}
