//! Where a SavedModel came from, and writing it again with other values.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tench_tensor::{Result, bail, ensure};

use crate::atomic_folder::replace_folder;
use crate::model_file::SAVED_MODEL_NAMES;
use crate::proto::{self, Described, Message};
use crate::{AtomicFile, Checkpoint, Files, MAX_MESSAGE_BYTES, Update};
use crate::{io_error, recognise, text, write_atomically};

const VARIABLES: &str = "variables";

/// It holds a hash of the checkpoint, so it is stale after a save. TensorFlow does not need it.
const FINGERPRINT: &str = "fingerprint.pb";

/// What a save copies as it is.
const COPIED: [&str; 3] = ["assets", "assets.extra", "keras_metadata.pb"];

/// Ends a cycle of symbolic links.
const MAX_FOLDER_DEPTH: usize = 32;

/// A model's protobuf as it was loaded, and the folder that has the rest.
#[derive(Clone)]
pub struct Origin {
    files: Files,
    /// Absolute if it is on disk, since the current folder may change.
    folder: PathBuf,
    path: PathBuf,
    bytes: Bytes,
}

impl Origin {
    pub fn new(files: &Files, path: &Path, bytes: Bytes) -> Origin {
        let absolute = std::path::absolute(path).ok().filter(|_| matches!(files, Files::Disk));
        let path = absolute.unwrap_or_else(|| path.to_owned());
        let folder = path.parent().unwrap_or(&path).to_owned();
        Origin { files: files.clone(), folder, path, bytes }
    }

    /// The checkpoint that the folder holds now, which may have been saved over.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let prefix = self.folder.join(VARIABLES).join(VARIABLES);
        match Checkpoint::open(&self.files, &prefix)? {
            Some(checkpoint) => Ok(checkpoint),
            None => bail!(FailedPrecondition, "{}.index is gone since loading", prefix.display()),
        }
    }

    /// Writes the model to `target`, with `updates` applied to the checkpoint that was `loaded`.
    pub fn save(
        &self,
        target: &Path,
        loaded: Option<&Checkpoint>,
        updates: &[Update],
    ) -> Result<()> {
        let is_on_disk = matches!(self.files, Files::Disk);
        if is_on_disk && self.files.read(&self.path).ok().as_ref() != Some(&self.bytes) {
            let path = self.path.display();
            bail!(FailedPrecondition, "{path} is gone or has changed since loading");
        }
        let write_variables = |folder: &Path| match loaded {
            Some(loaded) => loaded.rewrite(&self.checkpoint()?, updates, &folder.join(VARIABLES)),
            None => Ok(()),
        };
        let real = |path: &Path| fs::canonicalize(path).ok();
        if is_on_disk && real(target).is_some() && real(target) == real(&self.folder) {
            if loaded.is_some() {
                replace_folder(&target.join(VARIABLES), is_checkpoint_file, &write_variables)?;
                let _ = fs::remove_file(target.join(FINGERPRINT));
            }
            return Ok(());
        }

        require_replaceable(target)?;
        let copied = self.copied_files()?;
        replace_folder(target, is_model_entry, &|folder| {
            let name = SAVED_MODEL_NAMES[usize::from(self.is_text())];
            write_atomically(&folder.join(name), &self.bytes)?;
            create_folder(&folder.join(VARIABLES))?;
            write_variables(&folder.join(VARIABLES))?;
            copied.iter().try_for_each(|name| self.copy(name, &folder.join(name)))
        })
    }

    /// The protobuf that was loaded, once more.
    pub fn decode<M: Message + Default + Described>(&self) -> Result<M> {
        if self.is_text() { text::parse(&self.bytes) } else { proto::decode(&self.bytes) }
    }

    /// Writes the model to another folder, with another protobuf and no variables.
    pub fn save_without_checkpoint(&self, target: &Path, protobuf: &[u8]) -> Result<()> {
        let real = |path: &Path| fs::canonicalize(path).ok();
        let is_source = real(target).is_some_and(|target| Some(target) == real(&self.folder));
        ensure!(!is_source, "{} is the model itself; name another folder", target.display());
        if protobuf.len() as u64 >= MAX_MESSAGE_BYTES {
            bail!(ResourceExhausted, "{} bytes are over protobuf's limit of 2 GiB", protobuf.len());
        }
        require_replaceable(target).map_err(|error| error.context(target.display()))?;
        let copied = self.copied_files()?;
        replace_folder(target, is_model_entry, &|folder| {
            write_atomically(&folder.join(SAVED_MODEL_NAMES[0]), protobuf)?;
            copied.iter().try_for_each(|name| self.copy(name, &folder.join(name)))
        })
    }

    fn is_text(&self) -> bool {
        let [binary, text] = SAVED_MODEL_NAMES.map(|name| self.path.ends_with(name));
        text || !binary && recognise::is_text(&self.bytes)
    }

    /// By their paths within the folder.
    fn copied_files(&self) -> Result<Vec<PathBuf>> {
        if let Files::Memory(files) = &self.files {
            let is_copied = |path: &&PathBuf| {
                COPIED.iter().any(|name| path.starts_with(name)) && path.iter().all(|p| p != "..")
            };
            return Ok(files.keys().filter(is_copied).cloned().collect());
        }
        let mut pending = COPIED.map(PathBuf::from).to_vec();
        let mut found = Vec::new();
        while let Some(name) = pending.pop() {
            let path = self.folder.join(&name);
            if name.iter().count() > MAX_FOLDER_DEPTH {
                let path = path.display();
                bail!(ResourceExhausted, "{path} lies over {MAX_FOLDER_DEPTH} folders deep");
            } else if path.is_dir() {
                let io = |cause| io_error(&path, &cause);
                for entry in fs::read_dir(&path).map_err(io)? {
                    pending.push(name.join(entry.map_err(io)?.file_name()));
                }
            } else if self.files.contains(&path) {
                found.push(name);
            }
        }
        Ok(found)
    }

    fn copy(&self, name: &Path, target: &Path) -> Result<()> {
        let (mut source, _) = self.files.open(&self.folder.join(name))?;
        target.parent().map(create_folder).transpose()?;
        let mut file = AtomicFile::create(target)?;
        io::copy(&mut source, &mut file).map_err(|cause| io_error(name, &cause))?;
        file.commit()
    }
}

fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| io_error(path, &cause))
}

fn require_replaceable(target: &Path) -> Result<()> {
    let is_model = SAVED_MODEL_NAMES.iter().any(|name| target.join(name).is_file());
    let is_empty = fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none());
    if target.exists() && !is_model && !is_empty {
        bail!(AlreadyExists, "it exists, and is neither a SavedModel nor an empty folder");
    }
    Ok(())
}

fn is_checkpoint_file(name: &str) -> bool {
    name == "variables.index" || name.starts_with("variables.data-")
}

fn is_model_entry(name: &str) -> bool {
    SAVED_MODEL_NAMES.contains(&name)
        || COPIED.contains(&name)
        || [VARIABLES, FINGERPRINT].contains(&name)
}
