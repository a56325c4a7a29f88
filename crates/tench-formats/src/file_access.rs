//! Which files a model's ops may touch. A model is data from outside, and so are the paths in it.

use std::fs;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use tench_tensor::{Error, Result, ensure, error};

use crate::model_file::SAVED_MODEL_NAMES;
use crate::{Checkpoint, Files, io_error};

/// A SavedModel's folder, and the paths that the caller allowed. The default permits nothing.
///
/// A path counts by where it leads once every symbolic link is followed. No op makes a link, so a
/// model cannot change that between the check and the use.
#[derive(Clone, Debug, Default)]
pub struct FileAccess {
    /// Those of a model that was loaded from memory.
    in_memory: Option<Files>,
    folder: Option<PathBuf>,
    /// Each asset's path, and the file outside the folder that it may still be read from.
    cached_assets: Vec<(PathBuf, PathBuf)>,
    allowed: Vec<PathBuf>,
}

impl FileAccess {
    /// A `folder` counts only if it holds a `saved_model.pb`: a lone file may lie anywhere.
    pub fn new<'a>(
        files: &Files,
        folder: Option<&Path>,
        assets: impl Iterator<Item = &'a Path>,
        allowed: &[PathBuf],
    ) -> Result<FileAccess> {
        let real = |path: &PathBuf| {
            let unusable = || error!(InvalidArgument, "cannot allow '{}'", path.display());
            resolve(path).ok_or_else(unusable)
        };
        let protobuf = |folder: &Path| SAVED_MODEL_NAMES.iter().find_map(|n| real_file(folder, n));
        let protobuf = folder.and_then(protobuf);
        // Hugging Face's cache keeps all of a model's files in `blobs`, behind links.
        let blobs = protobuf.as_deref().and_then(Path::parent).filter(|at| at.ends_with("blobs"));
        let cached = |asset: &Path| {
            let blobs = blobs?;
            Some((asset.to_owned(), resolve(asset).filter(|real| real.parent() == Some(blobs))?))
        };
        Ok(FileAccess {
            in_memory: matches!(files, Files::Memory(_)).then(|| files.clone()),
            folder: folder.filter(|_| protobuf.is_some()).and_then(resolve),
            cached_assets: assets.filter_map(cached).collect(),
            allowed: allowed.iter().map(real).collect::<Result<_>>()?,
        })
    }

    /// Where `path` leads, if an op may read and write there.
    pub fn permit(&self, path: &Path) -> Result<PathBuf> {
        resolve(path).filter(|real| self.covers(real)).ok_or_else(|| refusal(path))
    }

    fn covers(&self, real: &Path) -> bool {
        // A model's folder is often a clone, and what `.git` or `.env` holds is not the model's.
        let is_visible = |rest: &Path| rest.iter().all(|name| name.as_encoded_bytes()[0] != b'.');
        self.folder.as_ref().is_some_and(|folder| real.strip_prefix(folder).is_ok_and(is_visible))
            || self.allowed.iter().any(|allowed| real.starts_with(allowed))
    }

    pub fn read(&self, path: &Path) -> Result<Bytes> {
        if let Some(files) = self.memory_for(path) {
            return files.read(path);
        }
        match self.cached_assets.iter().find(|(asset, _)| asset == path) {
            Some((_, blob)) => Files::Disk.read(blob),
            None => Files::Disk.read(&self.permit(path)?),
        }
    }

    /// The model's files in memory, if `path` is one of them or is missing from them.
    fn memory_for(&self, path: &Path) -> Option<&Files> {
        let is_own = ["assets", "variables"].iter().any(|folder| path.starts_with(folder));
        self.in_memory.as_ref().filter(|files| is_own || files.contains(path))
    }

    /// As [`FileAccess::permit`], and makes the folders on the way.
    pub fn prepare_write(&self, path: &Path) -> Result<PathBuf> {
        let real = self.permit(path)?;
        // Opening a named pipe would wait for ever.
        if fs::metadata(&real).is_ok_and(|about| !about.is_file()) {
            return Err(error!(FailedPrecondition, "{}: not a regular file", path.display()));
        }
        let folder = real.parent().unwrap_or(&real);
        fs::create_dir_all(folder).map_err(|cause| io_error(folder, &cause))?;
        Ok(real)
    }

    /// The checkpoint with this prefix, if all of its files may be read. `None` if it has no index.
    pub fn checkpoint(&self, prefix: &Path) -> Result<Option<Checkpoint>> {
        let index = prefix.with_added_extension("index");
        if let Some(files) = self.memory_for(&index) {
            return Checkpoint::open(files, prefix);
        }
        self.permit(&index)?;
        let Some(checkpoint) = Checkpoint::open(&Files::Disk, prefix)? else { return Ok(None) };
        checkpoint.shard_paths()?.iter().try_for_each(|shard| self.permit(shard).map(drop))?;
        Ok(Some(checkpoint))
    }

    /// Gets ready for [`Checkpoint::create`] to write at this prefix.
    pub fn prepare_checkpoint(&self, prefix: &Path) -> Result<()> {
        ensure!(prefix.file_name().is_some(), "'{}' is no file's prefix", prefix.display());
        Checkpoint::created_paths(prefix).iter().try_for_each(|at| self.prepare_write(at).map(drop))
    }
}

fn real_file(folder: &Path, name: &str) -> Option<PathBuf> {
    fs::canonicalize(folder.join(name)).ok()
}

/// The absolute path without links. Its end need not exist, but then it must be plain names: there
/// is no telling where `..` or a dangling link would lead once the rest exists.
fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let existing = path.ancestors().find(|start| start.symlink_metadata().is_ok())?;
    let mut real = fs::canonicalize(existing).ok()?;
    for part in path.strip_prefix(existing).ok()?.components() {
        let Component::Normal(name) = part else { return None };
        real.push(name);
    }
    Some(real)
}

/// It is the same whether or not the file exists, so a model learns nothing from it.
fn refusal(path: &Path) -> Error {
    error!(
        PermissionDenied,
        "'{}' is hidden or leads outside the model's folder; allow it with --allow-path PATH, \
         tench.load(allow_paths=[PATH]) or LoadOptions::allow_path",
        path.display()
    )
}
