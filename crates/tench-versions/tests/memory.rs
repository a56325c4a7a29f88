//! Alone in its process, since it looks at the whole of it.
#![cfg(target_os = "linux")]

#[allow(dead_code)]
#[path = "it/support.rs"]
mod support;

use std::fs;

use support::*;
use tench::DiskCache;
use tench_protocol::messages::State;
use tench_versions::{Choice, Settings};

const VARIABLE_BYTES: usize = 2 << 20;

fn resident_bytes() -> usize {
    let pages = fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let line = pages.lines().find(|line| line.starts_with("Rss:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

fn count(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn unloaded_versions_leave_no_memory_thread_file_or_mapping_behind() {
    for uses_cache in [false, true] {
        let site = Site::with(&[1]);
        let cache = uses_cache.then(|| DiskCache::new(site.path("cache")).limit(16 << 20));
        let load = settings().load.disk_cache(cache);
        let registry = site.start("", Settings { load, ..settings() });
        registry.wait_until_loaded().unwrap();
        let swap_to = |version: i64| {
            let len = VARIABLE_BYTES / size_of::<f32>();
            site.add_with(version, |folder| write_model(folder, "Mul", version as f32, len));
            wait_for_state(&registry, version - 1, State::End);
            site.remove(version - 1);
            assert_eq!(answer(&registry, Choice::Latest), Ok(version as f32));
        };
        (2..6).for_each(swap_to);
        let (bytes, threads, files) =
            (resident_bytes(), count("/proc/self/task"), count("/proc/self/fd"));
        (6..26).for_each(swap_to);

        let grown = resident_bytes().saturating_sub(bytes);
        assert!(grown < 5 * VARIABLE_BYTES, "20 swaps took {grown} bytes");
        wait_for(|| count("/proc/self/task") <= threads && count("/proc/self/fd") <= files);
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let cached = maps.matches(site.path("cache").to_str().unwrap()).count();
        assert!(cached <= 2 && (cached > 0) == uses_cache, "{maps}");
    }
}
