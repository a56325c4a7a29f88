//! Handing freed memory back to the system.

/// glibc keeps what is freed in the middle of its heaps, and each thread has a heap of its own.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn release_free_pages() {
    // SAFETY: it takes no pointer, locks each heap as `free` does, and drops only free pages.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn release_free_pages() {}
