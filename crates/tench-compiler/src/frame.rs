//! The memory and the threads of one call.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use tench_tensor::{Buffer, Result};
use tench_threads::Pool;

use crate::memory::BufferId;
use crate::profile::Tape;

/// Scratch is never smaller, so that it seldom has to grow.
const LEAST_SCRATCH: usize = 1 << 20;

/// What a call borrows, and the next one reuses.
#[derive(Default)]
pub struct Workspace {
    pub arena: Option<Buffer>,
    pub bases: Vec<AtomicPtr<u8>>,
}

pub struct Frame<'c> {
    /// Where each buffer starts.
    pub bases: &'c [AtomicPtr<u8>],
    pub pool: &'c Pool,
    /// Where the steps' times go, if the call is being profiled.
    pub tape: Option<Tape<'c>>,
}

impl Frame<'_> {
    #[inline]
    pub fn base(&self, buffer: BufferId) -> *mut u8 {
        self.bases[buffer.0].load(Relaxed)
    }

    pub fn set_base(&self, buffer: BufferId, start: *const u8) {
        self.bases[buffer.0].store(start.cast_mut(), Relaxed);
    }

    /// Runs `job` for each task, with scratch memory of its thread's own.
    #[inline]
    pub fn share_out(
        &self,
        tasks: usize,
        scratch_bytes: usize,
        job: impl Fn(usize, *mut u8) + Sync,
    ) -> Result<()> {
        if tasks == 1 {
            return with_scratch(scratch_bytes, |scratch| job(0, scratch));
        }
        let failure = OnceLock::new();
        self.pool.run(tasks, &|task| {
            if let Err(error) = with_scratch(scratch_bytes, |scratch| job(task, scratch)) {
                let _ = failure.set(error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

/// The start of at least `bytes` in `slot`, which is replaced if it is too small.
#[inline]
pub fn reserve(slot: &mut Option<Buffer>, bytes: usize) -> Result<*mut u8> {
    match slot.as_mut().and_then(Buffer::bytes_mut) {
        Some(memory) if memory.len() >= bytes => Ok(memory.as_mut_ptr()),
        _ => replace(slot, bytes),
    }
}

#[cold]
fn replace(slot: &mut Option<Buffer>, bytes: usize) -> Result<*mut u8> {
    *slot = None;
    // Some slack spares a run of slowly growing sizes from starting afresh each time.
    let buffer =
        Buffer::for_overwrite(bytes + bytes / 4).or_else(|_| Buffer::for_overwrite(bytes))?;
    Ok(slot.insert(buffer).bytes_mut().expect("the buffer is our own").as_mut_ptr())
}

#[inline]
pub fn with_scratch<T>(bytes: usize, job: impl FnOnce(*mut u8) -> T) -> Result<T> {
    // Boxed, so that each use moves just a pointer.
    thread_local!(static SCRATCH: Cell<Option<Box<Option<Buffer>>>> = const { Cell::new(None) });
    if bytes == 0 {
        return Ok(job(std::ptr::dangling_mut::<u128>().cast()));
    }
    let mut scratch = SCRATCH.take().unwrap_or_default();
    let result = reserve(&mut scratch, bytes.max(LEAST_SCRATCH)).map(job);
    SCRATCH.set(Some(scratch));
    result
}
