//! Entries in memory, without a copy.

use std::fs::File;
use std::sync::Arc;

use memmap2::Mmap;
use tench_codec::{ContentHasher, Digest};

use crate::Part;

pub const HUGE_PAGE: usize = 2 << 20;

/// How calls will read an entry's parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// All of each, on every call, which huge pages make cheaper.
    Whole,
    /// A row here and there, or nothing, so that small pages keep memory low.
    Scattered,
}

pub struct Mapping(Mmap);

impl Mapping {
    pub fn new(file: &File, _reading: Reading) -> Option<Arc<Mapping>> {
        // SAFETY: an entry is never written once it is whole, and its mode lets nobody open it for
        // writing. Replacing or evicting it only unlinks it. As with a shared library, whoever
        // overrides that mode must not do so under a running process.
        let pages = unsafe { Mmap::map(file) }.ok()?;
        #[cfg(target_os = "linux")]
        if _reading == Reading::Whole {
            let _ = pages.advise(memmap2::Advice::HugePage);
        }
        Some(Arc::new(Mapping(pages)))
    }

    /// `None` if a part lies outside the file.
    pub fn blobs(self: &Arc<Mapping>, parts: Vec<Part>) -> Option<Vec<Blob>> {
        let blob = |part: Part| {
            self.0.get(part.offset..)?.get(..part.len)?;
            Some(Blob { mapping: self.clone(), part })
        };
        parts.into_iter().map(blob).collect()
    }

    fn release(&self, _offset: usize, _len: usize) {
        #[cfg(unix)]
        // SAFETY: the mapping is of a file and read-only, so the same bytes come back when touched.
        let _ = unsafe {
            self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, _offset, _len)
        };
    }

    pub fn release_all(&self) {
        self.release(0, self.0.len());
    }
}

/// One part of a mapped entry. Its pages cost memory only once they are touched.
#[derive(Clone)]
pub struct Blob {
    mapping: Arc<Mapping>,
    part: Part,
}

impl Blob {
    pub fn digest(&self) -> Digest {
        self.part.digest
    }

    /// Gives back the pages that reading it brought in.
    pub fn release(&self) {
        // A fault brings its neighbours along.
        let start = self.part.offset - self.part.offset % ContentHasher::PIECE;
        let end = (self.part.offset + self.part.len).next_multiple_of(ContentHasher::PIECE);
        self.mapping.release(start, end.min(self.mapping.0.len()) - start);
    }

    pub(crate) fn is_intact(&self, reading: Reading) -> bool {
        let mut hasher = ContentHasher::default();
        for (number, stretch) in self.as_ref().chunks(HUGE_PAGE).enumerate() {
            hasher.update(stretch);
            if reading == Reading::Scattered {
                self.mapping.release(self.part.offset + number * HUGE_PAGE, stretch.len());
            }
        }
        hasher.finish() == self.part.digest
    }
}

impl AsRef<[u8]> for Blob {
    fn as_ref(&self) -> &[u8] {
        &self.mapping.0[self.part.offset..][..self.part.len]
    }
}
