//! Aligned memory for tensors and arenas.

use std::sync::Mutex;

use memmap2::MmapMut;

use crate::{Charge, Result, error, recycling};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// About what alignment and book-keeping add to a buffer. It is most of a scalar's cost.
const OVERHEAD: usize = 2 * CACHE_LINE;

/// From this size on, `malloc` would hand pages back to the kernel and fault them in on each call.
const MAP_FROM: usize = 128 << 10;

/// Freed mappings wait here for the next call, which usually wants the same sizes.
static SPARE: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());
const SPARE_COUNT: usize = 16;
const SPARE_BYTES: usize = 32 << 20;

/// Memory that another library owns, such as a NumPy array's. It is never written.
pub type ForeignBytes = Box<dyn AsRef<[u8]> + Send + Sync>;

enum Memory {
    Heap(Vec<u8>),
    Mapped(MmapMut),
    Foreign(ForeignBytes),
}

/// Bytes that start on a cache line, unless they are foreign.
pub struct Buffer {
    memory: Memory,
    start: usize,
    len: usize,
    _charge: Charge,
}

impl Buffer {
    pub fn zeroed(len: usize) -> Result<Buffer> {
        let out_of_memory = || error!(ResourceExhausted, "cannot allocate {len} bytes");
        let _charge = Charge::new(len.saturating_add(OVERHEAD))?;
        if len < MAP_FROM {
            let mut buffer = Buffer::on_heap(len, _charge);
            buffer.bytes_mut().expect("the buffer is our own").fill(0);
            return Ok(buffer);
        }
        let size = mapping_size(len).ok_or_else(out_of_memory)?;
        let mapping = MmapMut::map_anon(size).map_err(|_| out_of_memory())?;
        let start = start_in(&mapping, len);
        // Only a hint: without huge pages the same memory just misses the TLB more often.
        #[cfg(target_os = "linux")]
        if len >= HUGE_PAGE {
            let _ = mapping.advise_range(memmap2::Advice::HugePage, start, len);
        }
        Ok(Buffer { memory: Memory::Mapped(mapping), start, len, _charge })
    }

    /// A copy of one element, which no limit refuses.
    pub(crate) fn small(bytes: &[u8]) -> Buffer {
        let mut buffer = Buffer::on_heap(bytes.len(), Charge::forced(OVERHEAD));
        buffer.bytes_mut().expect("the buffer is our own").copy_from_slice(bytes);
        buffer
    }

    /// Its contents are arbitrary.
    #[inline]
    fn on_heap(len: usize, _charge: Charge) -> Buffer {
        let heap = recycling::take(len + CACHE_LINE - 1);
        let start = heap.as_ptr().align_offset(CACHE_LINE);
        Buffer { memory: Memory::Heap(heap), start, len, _charge }
    }

    /// A buffer whose contents are arbitrary, for a caller that writes all of it.
    pub fn for_overwrite(len: usize) -> Result<Buffer> {
        if len < MAP_FROM {
            return Ok(Buffer::on_heap(len, Charge::new(len + OVERHEAD)?));
        }
        // Never waiting for the lock keeps this safe in a forked child.
        if let Ok(mut spare) = SPARE.try_lock()
            && let Some(at) = spare.iter().rposition(|m| Some(m.len()) == mapping_size(len))
        {
            let _charge = Charge::new(len + OVERHEAD)?;
            let mapping = spare.remove(at);
            let start = start_in(&mapping, len);
            return Ok(Buffer { memory: Memory::Mapped(mapping), start, len, _charge });
        }
        Buffer::zeroed(len)
    }

    pub fn foreign(bytes: ForeignBytes) -> Buffer {
        let len = (*bytes).as_ref().len();
        Buffer { memory: Memory::Foreign(bytes), start: 0, len, _charge: Charge::default() }
    }

    #[inline]
    pub fn is_foreign(&self) -> bool {
        matches!(self.memory, Memory::Foreign(_))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let all = match &self.memory {
            Memory::Heap(heap) => heap,
            Memory::Mapped(mapping) => &mapping[..],
            Memory::Foreign(foreign) => (**foreign).as_ref(),
        };
        &all[self.start..][..self.len]
    }

    /// The bytes, unless they are foreign.
    #[inline]
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let all = match &mut self.memory {
            Memory::Heap(heap) => heap,
            Memory::Mapped(mapping) => &mut mapping[..],
            Memory::Foreign(_) => return None,
        };
        Some(&mut all[self.start..][..self.len])
    }
}

/// Sizes are rounded so that near ones share a spare mapping. Untouched pages cost nothing.
fn mapping_size(len: usize) -> Option<usize> {
    let slack = if len >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    len.checked_next_multiple_of(MAP_FROM / 2)?.checked_add(slack)
}

fn start_in(mapping: &MmapMut, len: usize) -> usize {
    if len >= HUGE_PAGE { mapping.as_ptr().align_offset(HUGE_PAGE) } else { 0 }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.memory, Memory::Heap(vec![])) {
            Memory::Heap(block) => recycling::give_back(block),
            Memory::Mapped(mapping) if mapping.len() <= SPARE_BYTES => keep_spare(mapping),
            _ => {}
        }
    }
}

fn keep_spare(mapping: MmapMut) {
    let Ok(mut spare) = SPARE.try_lock() else { return };
    spare.push(mapping);
    while spare.len() > SPARE_COUNT
        || spare.iter().map(|kept| kept.len()).sum::<usize>() > SPARE_BYTES
    {
        spare.remove(0);
    }
}
