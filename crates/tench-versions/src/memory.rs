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

/// Call it before a server starts its threads. By default glibc makes eight heaps for each core,
/// and never trims their ends, so memory would creep up as each in turn took part in a load.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn limit_heaps() {
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        // One for each network thread, after those of the main thread and the log.
        let heaps = tench_threads::available_threads() + 2;
        // SAFETY: it takes no pointer, and the setting only steers which heap a new thread gets.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, heaps.try_into().unwrap_or(0)) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn limit_heaps() {}
