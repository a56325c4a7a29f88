//! Which file system a path lies on.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub point: PathBuf,
    pub device: String,
}

impl Mount {
    /// From the mount table, if there is one. The path need not exist yet.
    pub fn of(path: &Path) -> Option<Mount> {
        let path = std::path::absolute(path).ok()?;
        let real = path.ancestors().find_map(|folder| folder.canonicalize().ok())?;
        let table =
            ["/proc/self/mounts", "/etc/mtab"].iter().find_map(|t| std::fs::read(t).ok())?;
        Mount::find(&String::from_utf8_lossy(&table), &real)
    }

    /// Of two mounts on one point, the later hides the earlier.
    pub fn find(table: &str, path: &Path) -> Option<Mount> {
        let mount = |line: &str| {
            let mut fields = line.split(' ').map(unescaped);
            let (device, point) = (fields.next()?, PathBuf::from(fields.next()?));
            (point.is_absolute() && path.starts_with(&point)).then_some(Mount { point, device })
        };
        table.lines().filter_map(mount).max_by_key(|mount| mount.point.components().count())
    }
}

fn unescaped(field: &str) -> String {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    escapes.iter().fold(field.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}
