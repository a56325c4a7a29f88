//! The target's folder, and the files that seeds come from.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub fn path(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("TENCH_FUZZ_WORK").expect("fuzz/run sets it")).join(name)
}

/// Makes the folders, and writes the seeds unless an earlier run did.
pub fn prepare(seeds: fn() -> Vec<Vec<u8>>) {
    for folder in ["corpus", "findings", "scratch", "seeds"] {
        fs::create_dir_all(path(folder)).unwrap();
    }
    if fs::read_dir(path("seeds")).unwrap().next().is_none() {
        for (number, seed) in seeds().iter().enumerate() {
            fs::write(path(&format!("seeds/{number}")), seed).unwrap();
        }
    }
}

pub fn random_seed() -> Option<Vec<u8>> {
    static SEEDS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| files_under(&path("seeds")));
    fs::read(fastrand::choice(&*SEEDS)?).ok()
}

/// A file with these bytes, for a reader that takes a path.
pub fn scratch_file(name: &str, bytes: &[u8]) -> PathBuf {
    let file = path("scratch").join(name);
    // Truncating a file makes some file systems flush it.
    let _ = fs::remove_file(&file);
    fs::write(&file, bytes).unwrap();
    file
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The tests' files with this extension.
pub fn fixtures(extension: &str) -> Vec<PathBuf> {
    let all = ["crates", "examples"].iter().flat_map(|top| files_under(&in_repository(top)));
    all.filter(|file| file.extension().is_some_and(|own| own == extension)).collect()
}

/// Sorted, at any depth.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => files.extend(files_under(&entry.path())),
            false => files.push(entry.path()),
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files
}
