//! Finding a model's protobuf from a path, bytes or files in memory, and decoding its top level.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tench_tensor::{Error, Limit, Result, bail, check_limit, ensure, error};

use crate::proto::{self, Described, GraphDef, Message, SavedModel};
use crate::{Files, Origin, io_error, recognise, text};

pub const SAVED_MODEL_NAMES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// TensorFlow's parser reads this far ahead, so it reports any shorter junk as ending too soon.
const READ_AHEAD: usize = 16;

pub enum ModelProto {
    Saved(SavedModel),
    Graph(GraphDef),
}

pub struct ModelFile {
    pub proto: ModelProto,
    /// The protobuf's file, unless the model came as bare bytes. Variables and assets lie beside it.
    pub path: Option<PathBuf>,
    pub files: Files,
    pub origin: Origin,
    /// A choice that was made for the user, who should be told.
    pub notice: Option<String>,
}

impl ModelFile {
    /// Opens a SavedModel folder or its protobuf, a `GraphDef` file, or a folder of numbered
    /// versions, of which it takes the newest.
    pub fn open(path: &Path) -> Result<ModelFile> {
        let (path, notice) = ModelFile::locate(path)?;
        Ok(ModelFile { notice, ..ModelFile::read(Files::Disk, path)? })
    }

    /// The protobuf that [`ModelFile::open`] would read, and its notice.
    pub fn locate(path: &Path) -> Result<(PathBuf, Option<String>)> {
        if path.is_dir() { find_in(path) } else { Ok((path.to_owned(), None)) }
    }

    /// A `GraphDef`, or the `saved_model.pb` of a model without variables and assets.
    pub fn from_bytes(bytes: Bytes) -> Result<ModelFile> {
        check_limit(Limit::MessageSize, bytes.len() as u64, "the model")?;
        let proto = decode(&bytes, Path::new("")).map_err(|e| e.context("the model's bytes"))?;
        let files = Files::Memory(Arc::default());
        let origin = Origin::new(&files, Path::new(""), bytes);
        Ok(ModelFile { proto, path: None, files, origin, notice: None })
    }

    /// A SavedModel's files by their paths within its folder.
    pub fn from_files(files: BTreeMap<String, Bytes>) -> Result<ModelFile> {
        let tidy = |name: &str| -> PathBuf {
            Path::new(name).components().filter(|part| *part != Component::CurDir).collect()
        };
        let by_path = files.iter().map(|(name, bytes)| (tidy(name), bytes.clone())).collect();
        let memory = Files::Memory(Arc::new(by_path));
        match saved_model_in(&memory, Path::new("")) {
            Some(path) => ModelFile::read(memory, path),
            None => {
                let names: Vec<_> = files.keys().take(10).collect();
                bail!(NotFound, "no saved_model.pb among the files {names:?}")
            }
        }
    }

    fn read(files: Files, path: PathBuf) -> Result<ModelFile> {
        let bytes = files.read(&path)?;
        ModelFile::of(files, path, bytes)
    }

    /// Decodes what was read from `path`.
    pub fn of(files: Files, path: PathBuf, bytes: Bytes) -> Result<ModelFile> {
        let proto = decode(&bytes, &path).map_err(|error| error.context(path.display()))?;
        let origin = Origin::new(&files, &path, bytes);
        Ok(ModelFile { proto, path: Some(path), files, origin, notice: None })
    }
}

fn saved_model_in(files: &Files, folder: &Path) -> Option<PathBuf> {
    SAVED_MODEL_NAMES.iter().map(|name| folder.join(name)).find(|path| files.contains(path))
}

/// The protobuf that a folder stands for, with a notice if it is one of several versions.
fn find_in(folder: &Path) -> Result<(PathBuf, Option<String>)> {
    if let Some(path) = saved_model_in(&Files::Disk, folder) {
        return Ok((path, None));
    }
    let listing = fs::read_dir(folder).map_err(|cause| io_error(folder, &cause))?;
    let mut entries: Vec<PathBuf> = listing.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    let version = |entry: &PathBuf| {
        let number: u64 = entry.file_name()?.to_str()?.parse().ok()?;
        Some((number, saved_model_in(&Files::Disk, entry.is_dir().then_some(entry)?)?))
    };
    match entries.iter().filter_map(version).max() {
        Some((number, path)) => {
            let notice = format!("loading version {number}, the newest in {}", folder.display());
            Ok((path, Some(notice)))
        }
        None => Err(no_model_in(folder, &entries)),
    }
}

fn no_model_in(folder: &Path, entries: &[PathBuf]) -> Error {
    let is_model = |entry: &&PathBuf| {
        entry.extension().is_some_and(|extension| extension == "pb" || extension == "pbtxt")
            && !entry.ends_with("fingerprint.pb")
            && !entry.ends_with("keras_metadata.pb")
            || entry.is_dir() && saved_model_in(&Files::Disk, entry).is_some()
    };
    let nearby = entries.iter().find(is_model).map(|m| format!("; did you mean {}?", m.display()));
    let advice = |entry: &PathBuf| {
        Some(format!("; {} is {}", entry.display(), recognise::advice_by_name(entry)?))
    };
    let hint = nearby.or_else(|| entries.iter().find_map(advice)).unwrap_or_default();
    error!(
        NotFound,
        "{}: the folder has no saved_model.pb or saved_model.pbtxt{hint}",
        folder.display()
    )
}

fn decode(bytes: &Bytes, path: &Path) -> Result<ModelProto> {
    recognise::refuse_lfs_pointer(bytes)?;
    if let Some(advice) = recognise::advice_by_content(bytes) {
        bail!(InvalidArgument, "this is {advice}");
    }
    // A model still loads under a misleading name, so the name only explains a failure.
    decode_model(bytes, path).map_err(|error| match recognise::advice_by_name(path) {
        Some(advice) => error!(InvalidArgument, "by its name, this is {advice}"),
        None => error,
    })
}

fn decode_model(bytes: &Bytes, path: &Path) -> Result<ModelProto> {
    let [named_binary, named_text] = SAVED_MODEL_NAMES.map(|name| path.ends_with(name));
    let is_text = named_text || !named_binary && recognise::is_text(bytes);
    let looks_saved = match is_text {
        true => matches!(text::first_field(bytes), "saved_model_schema_version" | "meta_graphs"),
        false => recognise::starts_with_version(bytes),
    };
    if named_binary && bytes.first() == Some(&b'\n') && decode_graph(bytes, false).is_ok() {
        bail!(InvalidArgument, "this is a bare GraphDef, not a SavedModel; give it another name");
    }
    if named_binary || named_text || looks_saved {
        return decode_either(bytes, is_text).map(ModelProto::Saved);
    }
    decode_graph(bytes, is_text).map(ModelProto::Graph)
}

fn decode_graph(bytes: &Bytes, is_text: bool) -> Result<GraphDef> {
    ensure!(!bytes.is_empty(), "the file is empty");
    let graph: GraphDef = decode_either(bytes, is_text)?;
    let first = graph.node.first().map(proto::decode::<proto::NodeDef>).transpose()?;
    let has_node = first.is_some_and(|node| !node.op.is_empty());
    ensure!(has_node, "this is neither a SavedModel nor a GraphDef with nodes");
    Ok(graph)
}

fn decode_either<M: Message + Default + Described>(bytes: &Bytes, is_text: bool) -> Result<M> {
    if is_text {
        return text::parse(bytes);
    }
    proto::decode(bytes).map_err(|error| {
        if bytes.len() < READ_AHEAD || recognise::outline(bytes).truncated {
            let size = bytes.len();
            return error!(OutOfRange, "truncated or not a model: it ends early, at {size} bytes");
        }
        error
    })
}
