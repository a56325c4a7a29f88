//! Finding the versions under a base path, and telling when one's files change.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tench_codec::Digest;
use tench_formats::{ModelFile, io_error};
use tench_tensor::{Result, bail};

/// What a version's folder may hold its graph in. The last is a bare `GraphDef`.
const GRAPH_NAMES: [&str; 3] = ["saved_model.pb", "saved_model.pbtxt", "graph.pb"];

/// Where each version is, with links followed, so that a load is not disturbed when one is moved.
///
/// There is at least one. A base path that is itself a model is version 1.
pub fn list_versions(base: &Path) -> Result<BTreeMap<i64, PathBuf>> {
    let real = fs::canonicalize(base).map_err(|cause| io_error(base, &cause))?;
    if !real.is_dir() {
        // The folder of a file that is a link counts, not that of its target.
        let is_saved = GRAPH_NAMES[..2].iter().any(|name| base.ends_with(name));
        let folder = base.parent().filter(|_| is_saved).and_then(|it| fs::canonicalize(it).ok());
        return Ok([(1, folder.unwrap_or(real))].into());
    }
    // A listing that fails half way must not pass for a deletion.
    let names =
        fs::read_dir(&real).and_then(|listing| listing.map(|it| Ok(it?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(|cause| io_error(base, &cause))?;
    // Of `7` and `007` the same one must win each time.
    names.sort();
    let mut versions = BTreeMap::new();
    for name in names {
        if let Some(number) = name.to_str().and_then(version_number)
            && let Ok(folder) = fs::canonicalize(real.join(&name))
            && folder.is_dir()
        {
            versions.insert(number, folder);
        }
    }
    if versions.is_empty() {
        if graph_file(&real).is_none() {
            let (base, hint) = (base.display(), hint(base));
            bail!(
                Unavailable,
                "{base}: the folder has no numbered version and no saved_model.pb{hint}"
            );
        }
        versions.insert(1, real);
    }
    Ok(versions)
}

fn version_number(name: &str) -> Option<i64> {
    name.bytes().all(|byte| byte.is_ascii_digit()).then(|| name.parse().ok())?
}

/// What `tench run` would suggest for this folder.
fn hint(folder: &Path) -> String {
    let Err(error) = ModelFile::locate(folder) else { return String::new() };
    error.message().split_once("; ").map(|(_, hint)| format!("; {hint}")).unwrap_or_default()
}

/// The file to load for a version.
pub fn graph_file(version: &Path) -> Option<PathBuf> {
    let named = GRAPH_NAMES.iter().map(|name| version.join(name));
    named.chain([version.to_owned()]).find(|path| path.is_file())
}

/// What the file system says of a version's files. It changes when one comes, goes or is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    digest: Digest,
    pub last_write: Option<SystemTime>,
}

impl Stamp {
    /// Files that are no part of a model, such as a log beside it, do not count.
    pub fn of(version: &Path) -> Stamp {
        let folders = ["variables", "assets", "assets.extra"].map(|name| version.join(name));
        let files = files_under(graph_file(version).into_iter().chain(folders));
        let facts =
            files.iter().map(|(path, it)| (path, it.len(), it.modified().ok(), changed(it)));
        Stamp {
            digest: Digest::of(&(version, Vec::from_iter(facts))),
            last_write: files.values().filter_map(|it| it.modified().ok()).max(),
        }
    }
}

/// This also moves when a file's mode is mended, and when a copy keeps the original's times.
#[cfg(unix)]
fn changed(metadata: &Metadata) -> (i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn changed(_: &Metadata) -> (i64, i64) {
    (0, 0)
}

pub fn has_assets(version: &Path) -> bool {
    !files_under([version.join("assets")]).is_empty()
}

/// Stands for all that decides a version's answers. The checkpoint's index has a checksum of each
/// variable, so the shards need not be read.
pub fn contents(version: &Path) -> Result<Digest> {
    let others = ["variables/variables.index", "assets"].map(|name| version.join(name));
    let (mut digest, mut piece) = (Digest::of(version), Vec::new());
    for path in files_under(graph_file(version).into_iter().chain(others)).keys() {
        let unreadable = |cause| io_error(path, &cause);
        let file = File::open(path).map_err(unreadable)?;
        digest = Digest::of(&(digest, path));
        while (&file).take(1 << 20).read_to_end(&mut piece).map_err(unreadable)? > 0 {
            digest = Digest::of(&(digest, Digest::of_bytes(&piece)));
            piece.clear();
        }
    }
    Ok(digest)
}

/// The regular files at and below these paths.
fn files_under(roots: impl IntoIterator<Item = PathBuf>) -> BTreeMap<PathBuf, Metadata> {
    let mut pending = Vec::from_iter(roots);
    let (mut files, mut visited) = (BTreeMap::new(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => _ = files.insert(path, metadata),
            // Links may form a circle.
            Ok(_) if fs::canonicalize(&path).is_ok_and(|real| visited.insert(real)) => {
                let listing = fs::read_dir(&path).into_iter().flatten().flatten();
                pending.extend(listing.map(|entry| entry.path()));
            }
            _ => {}
        }
    }
    files
}
