//! Sets glibc's allocator up for a process that runs for long, on many threads.

/// By default each thread gets a heap of its own, and large blocks soon stay in those heaps once freed.
/// With 100,000 releases, that is a quarter of the registry's memory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "`mallopt` has no safe wrapper")]
pub fn limit_heaps() {
    let heaps = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    // SAFETY: these calls take plain numbers, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, heaps as i32);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn limit_heaps() {}
