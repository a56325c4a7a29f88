//! Writing a folder so that it is either whole or untouched.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tench_tensor::Result;

use crate::io_error;

/// Has `fill` write a new folder, which then takes the place of `path`. Of the old folder's entries,
/// those whose names `is_replaced` accepts are deleted, and the others move into the new one.
pub fn replace_folder(
    path: &Path,
    is_replaced: fn(&str) -> bool,
    fill: &dyn Fn(&Path) -> Result<()>,
) -> Result<()> {
    let io = |cause| io_error(path, &cause);
    // A symbolic link stays one: its target is what gets replaced.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(io)?;
    let staged = create_beside(&target).map_err(io)?;
    let old = fill(&staged).and_then(|()| put_in_place(&staged, &target).map_err(io));
    let old = old.inspect_err(|_| _ = fs::remove_dir_all(&staged))?;
    let Some(old) = old else { return Ok(()) };
    keep_others(&old, &target, is_replaced).map_err(|cause| io_error(&old, &cause))
}

fn create_beside(path: &Path) -> io::Result<PathBuf> {
    let parent = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    let mut count = 0_u64;
    loop {
        let folder = parent.join(format!(".tench-{}-folder-{count}", std::process::id()));
        match fs::create_dir(&folder) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => count += 1,
            other => return other.map(|()| folder),
        }
    }
}

/// Gives where the old folder now lies, if there was one.
fn put_in_place(staged: &Path, target: &Path) -> io::Result<Option<PathBuf>> {
    // Not every system can sync a folder.
    let _ = File::open(staged).and_then(|folder| folder.sync_all());
    let Ok(existing) = fs::metadata(target) else {
        return fs::rename(staged, target).map(|()| None);
    };
    fs::set_permissions(staged, existing.permissions())?;
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, target, RenameFlags::EXCHANGE).is_ok() {
            return Ok(Some(staged.to_owned()));
        }
    }
    // Without an exchange the path is briefly missing, but never holds a mixture.
    let old = staged.with_added_extension("old");
    fs::rename(target, &old)?;
    fs::rename(staged, target).inspect_err(|_| _ = fs::rename(&old, target))?;
    Ok(Some(old))
}

fn keep_others(old: &Path, new: &Path, is_replaced: fn(&str) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(old)?.collect::<io::Result<Vec<_>>>()? {
        if !entry.file_name().to_str().is_some_and(is_replaced) {
            fs::rename(entry.path(), new.join(entry.file_name()))?;
        }
    }
    fs::remove_dir_all(old)
}
