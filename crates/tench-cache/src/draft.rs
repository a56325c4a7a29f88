//! An entry while it is being written.

use std::fs::{self, File};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use memmap2::MmapMut;
use tench_codec::{ContentHasher, Digest, Stored};

use crate::entry::{self, HEADER_BYTES};
use crate::mapping::{HUGE_PAGE, Mapping};
use crate::store::locate;
use crate::{Blob, Kind, Part, Reading, Store, folder, system};

/// Parts start on pairs of cache lines, which are fetched together.
const ALIGNMENT: usize = 128;

/// Dropping it removes its file.
pub struct Draft<'s> {
    store: &'s Store,
    file: File,
    name: String,
    /// The most that the file may hold.
    room: u64,
}

impl<'s> Draft<'s> {
    pub(crate) fn new(store: &'s Store, bytes: usize) -> Option<Draft<'s>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let unique = (std::process::id(), NEXT.fetch_add(1, Relaxed), SystemTime::now());
        let name = folder::draft_name(Digest::of(&unique));
        let path = store.folder.join(&name);
        let in_new_folder = |_| system::create_folder(&store.folder).and(system::create(&path));
        let file = system::create(&path).or_else(in_new_folder).ok()?;
        // Tells a draft in progress from one whose writer has died.
        let _ = file.try_lock();
        let draft = Draft { store, room: system::room_for(&file).min(store.limit), file, name };
        if bytes > 0 {
            if bytes as u64 > draft.room || !store.make_room(bytes, &[&draft.name]) {
                return None;
            }
            system::allocate(&draft.file, bytes as u64);
        }
        Some(draft)
    }

    /// Where parts of these sizes start, and then where they end.
    pub fn lay_out(sizes: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut offsets = vec![ALIGNMENT];
        for size in sizes {
            // Large parts start on a piece, so that their pieces are whole pages of the file.
            let unit = if size >= 4 * ContentHasher::PIECE { ContentHasher::PIECE } else { 1 };
            let start = offsets.last_mut().expect("it starts with one");
            *start = start.next_multiple_of(unit);
            let end = (*start + size).next_multiple_of(ALIGNMENT);
            offsets.push(end);
        }
        offsets
    }

    /// For parts that will be read [`Reading::Scattered`]. The kernel holds a file in units as large
    /// as the writes that made it, and a touch maps a whole unit.
    pub fn write_scattered(&self, offset: usize, bytes: &[u8]) -> Option<()> {
        let mut pieces =
            bytes.chunks(ContentHasher::PIECE).zip((offset..).step_by(ContentHasher::PIECE));
        pieces.try_for_each(|(piece, offset)| self.write(offset, piece))
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Option<()> {
        let fits = (offset + bytes.len()) as u64 <= self.room;
        fits.then(|| system::write_at(&self.file, bytes, offset as u64).ok())?
    }

    /// Names the entry, and gives its parts. They are good even if the folder had no room for it.
    pub fn commit(
        self,
        (kind, key): (Kind, Digest),
        value: &impl Stored,
        parts: Vec<Part>,
        reading: Reading,
    ) -> Option<Vec<Blob>> {
        let name = self.finish(kind, key, value, &parts);
        let mapping = Mapping::new(&self.file, reading)?;
        if let Some(name) = name {
            self.store.note_mapping(name, &mapping);
        }
        mapping.blobs(parts)
    }

    pub(crate) fn commit_value(self, kind: Kind, key: Digest, value: &impl Stored) {
        self.finish(kind, key, value, &[]);
    }

    fn finish(
        &self,
        kind: Kind,
        key: Digest,
        value: &impl Stored,
        parts: &[Part],
    ) -> Option<String> {
        let (key, name) = locate(kind, key)?;
        let end = parts.iter().map(|part| part.offset + part.len).max().unwrap_or(HEADER_BYTES);
        let (header, table) = entry::frame(key, parts, value, end);
        let len = end + table.len();
        (len as u64 <= self.room && self.store.make_room(len, &[&self.name, &name]))
            .then_some(())?;
        self.write(0, &header)?;
        self.write(end, &table)?;
        self.file.set_len(len as u64).ok()?;
        // Without a seal it is only checked at its next use.
        let _ = entry::seal(&self.file);
        fs::rename(self.store.folder.join(&self.name), self.store.folder.join(&name)).ok()?;
        self.store.writes.fetch_add(1, Relaxed);
        Some(name)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.store.folder.join(&self.name));
    }
}

/// Writes parts that will be read [`Reading::Whole`], from any thread and in any order. It writes
/// whole huge pages, which is what lets the kernel map them as such.
pub struct Appender<'s> {
    draft: Draft<'s>,
    /// `None` once a write has failed.
    tail: Mutex<Option<Tail>>,
}

struct Tail {
    /// The bytes of the file's last huge page, which is not written yet.
    page: MmapMut,
    end: usize,
}

impl<'s> Appender<'s> {
    pub fn new(draft: Draft<'s>) -> Option<Appender<'s>> {
        let page = MmapMut::map_anon(HUGE_PAGE).ok()?;
        #[cfg(target_os = "linux")]
        let _ = page.advise(memmap2::Advice::HugePage);
        Some(Appender { draft, tail: Some(Tail { page, end: HEADER_BYTES }).into() })
    }

    pub fn append(&self, bytes: &[u8]) -> Option<Part> {
        let digest = Digest::of_bytes(bytes);
        let mut slot = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tail = slot.take()?;
        let padding = tail.end.next_multiple_of(ALIGNMENT) - tail.end;
        self.extend(&mut tail, &[0; ALIGNMENT][..padding])?;
        let part = Part { offset: tail.end, len: bytes.len(), digest };
        self.extend(&mut tail, bytes)?;
        *slot = Some(tail);
        Some(part)
    }

    fn extend(&self, tail: &mut Tail, mut bytes: &[u8]) -> Option<()> {
        while !bytes.is_empty() {
            let filled = tail.end % HUGE_PAGE;
            let taken = bytes.split_off(..bytes.len().min(HUGE_PAGE - filled))?;
            if taken.len() == HUGE_PAGE {
                self.draft.write(tail.end, taken)?;
            } else {
                tail.page[filled..][..taken.len()].copy_from_slice(taken);
                if filled + taken.len() == HUGE_PAGE {
                    self.draft.write(tail.end - filled, &tail.page)?;
                }
            }
            tail.end += taken.len();
        }
        Some(())
    }

    /// As [`Draft::commit`].
    pub fn commit(
        self,
        name: (Kind, Digest),
        value: &impl Stored,
        parts: Vec<Part>,
    ) -> Option<Vec<Blob>> {
        let tail = self.tail.into_inner().ok()??;
        let filled = tail.end % HUGE_PAGE;
        self.draft.write(tail.end - filled, &tail.page[..filled])?;
        self.draft.commit(name, value, parts, Reading::Whole)
    }
}
