//! How much memory this process can have before the kernel kills it.

use std::fs;
use std::path::Path;

/// The least of the machine's memory and its control groups' limits. `None` except on Linux.
pub(crate) fn memory() -> Option<u64> {
    memory_by(|path| fs::read_to_string(path).ok())
}

fn memory_by(read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    let installed = read(Path::new("/proc/meminfo")).and_then(|text| {
        let line = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        line.trim_end_matches("kB").trim().parse::<u64>().ok()?.checked_mul(1024)
    });
    let mut limits = Vec::from_iter(installed);
    for line in read(Path::new("/proc/self/cgroup")).unwrap_or_default().lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => continue,
        };
        // Every group above binds too, and a container may see its own as the root.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let text = read(&Path::new(root).join(group).join(file));
            limits.extend(text.and_then(|text| text.trim().parse::<u64>().ok()));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memory_with(files: &[(&str, &str)]) -> Option<u64> {
        memory_by(|path| Some(files.iter().find(|file| Path::new(file.0) == path)?.1.to_owned()))
    }

    #[test]
    fn the_tightest_bound_counts() {
        let machine = ("/proc/meminfo", "MemTotal:     8 kB\nMemFree: 1 kB\n");
        assert_eq!(memory_with(&[]), None);
        assert_eq!(memory_with(&[machine]), Some(8192));
        let nested = [
            machine,
            ("/proc/self/cgroup", "0::/pod/job\n"),
            ("/sys/fs/cgroup/pod/job/memory.max", "max\n"),
            ("/sys/fs/cgroup/pod/memory.max", "4096\n"),
        ];
        assert_eq!(memory_with(&nested), Some(4096));
        let old_container = [
            machine,
            ("/proc/self/cgroup", "5:cpu:/docker/1\n4:memory:/docker/1\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "2048\n"),
        ];
        assert_eq!(memory_with(&old_container), Some(2048));
    }
}
