//! Ops that read, write and find files. Every path goes through the model's `FileAccess`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use glob::Pattern;
use tench_formats::{Checkpoint, FileAccess, Slice, Update, io_error, write_atomically};
use tench_tensor::{Strings, check_room};

use crate::host::integer;
use crate::prelude::*;
use crate::strings::{scalar_text, text_scalar, text_vector};

pub(crate) const OPS: &[Op] = &[
    Op::host("ReadFile", read_file).reads(),
    Op::host("WriteFile", write_file).writes_scratch(),
    Op::host("MatchingFiles", matching_files).reads(),
    Op::host("SaveV2", save).writes_scratch(),
    Op::host("RestoreV2", restore).reads(),
    Op::host("MergeV2Checkpoints", merge_checkpoints).writes_scratch(),
    Op::host("ShardedFilename", sharded_filename),
    Op::host("ShardedFilespec", sharded_filespec),
];

/// Links to folders can make a short pattern match in exponentially many ways.
const MAX_MATCHES: usize = 1 << 22;

/// The path that a string names, which may be a `file://` address.
pub(crate) fn path_in(name: &[u8]) -> Result<&Path> {
    let Ok(name) = str::from_utf8(name) else {
        bail!(InvalidArgument, "the path \"{}\" is not UTF-8", name.escape_ascii());
    };
    let is_scheme = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
    match name.split_once("://") {
        Some(("file", path)) => Ok(Path::new(path)),
        Some((scheme, _)) if is_scheme(scheme) => {
            bail!(Unimplemented, "'{name}': only local files are supported, not {scheme}://")
        }
        _ if name.is_empty() => bail!(NotFound, "the path is empty"),
        _ => Ok(Path::new(name)),
    }
}

fn scalar_path<'a>(name: &str, tensor: &'a Tensor) -> Result<&'a Path> {
    path_in(scalar_text(name, tensor)?)
}

fn read_file(cx: &mut Host) -> Result<Tensors> {
    let [name] = cx.inputs()?;
    cx.outputs([text_scalar(&cx.resources.files.read(scalar_path("filename", &name)?)?)?])
}

fn write_file(cx: &mut Host) -> Result<Tensors> {
    let [name, contents] = cx.inputs()?;
    let (path, contents) = (scalar_path("filename", &name)?, scalar_text("contents", &contents)?);
    write_atomically(&cx.resources.files.prepare_write(path)?, contents)?;
    cx.outputs([])
}

pub(crate) fn append(files: &FileAccess, name: &str, bytes: &[u8]) -> Result<()> {
    let path = files.prepare_write(path_in(name.as_bytes())?)?;
    let file = fs::File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(bytes)).map_err(|cause| io_error(&path, &cause))
}

fn matching_files(cx: &mut Host) -> Result<Tensors> {
    let [patterns] = cx.inputs()?;
    ensure!(patterns.rank() <= 1, "pattern must be a scalar or a vector, got {patterns:?}");
    let mut found = Vec::new();
    for pattern in patterns.strings()?.iter().filter(|pattern| !pattern.is_empty()) {
        found.extend(matches(&cx.resources.files, &path_in(pattern)?.to_string_lossy())?);
        check_room(found.len() * size_of::<String>())?;
    }
    found.sort_unstable();
    cx.outputs([text_vector(Strings::from_iter(found))?])
}

/// The folder before the first wildcard must be permitted. Below it, what is not is left out.
fn matches(files: &FileAccess, pattern: &str) -> Result<Vec<String>> {
    let is_wild = |c| matches!(c, '*' | '?' | '[');
    let Some(first) = pattern.find(is_wild) else {
        let exists = files.permit(Path::new(pattern))?.exists();
        return Ok(Vec::from_iter(exists.then(|| pattern.to_owned())));
    };
    let (start, rest) = pattern.split_at(pattern[..first].rfind('/').map_or(0, |at| at + 1));
    let on_disk = |path: &str| Path::new(".").join(path);
    files.permit(&on_disk(start))?;
    let mut found = vec![start.to_owned()];
    for part in rest.split('/').filter(|part| !part.is_empty()) {
        let (wanted, mut next) = (name_pattern(part)?, Vec::new());
        for folder in &found {
            let slash = if folder.is_empty() || folder.ends_with('/') { "" } else { "/" };
            let entries = fs::read_dir(on_disk(folder)).into_iter().flatten().flatten();
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            let paths =
                names.filter(|name| wanted.matches(name)).map(|n| [folder, slash, &n].concat());
            next.extend(paths.filter(|path| files.permit(Path::new(path)).is_ok()));
            if next.len() > MAX_MATCHES {
                bail!(ResourceExhausted, "'{pattern}' matches over {MAX_MATCHES} paths");
            }
        }
        found = next;
    }
    Ok(found)
}

/// In TensorFlow's patterns, `**` is no more than `*`.
fn name_pattern(text: &str) -> Result<Pattern> {
    let mut chars = Vec::from_iter(text.chars());
    chars.dedup_by(|a, b| [*a, *b] == ['*'; 2]);
    Pattern::new(&String::from_iter(chars).replace("[^", "[!"))
        .map_err(|cause| error!(InvalidArgument, "'{text}' is not a valid pattern: {}", cause.msg))
}

/// The name of each of `count` saved tensors, and its slice.
fn keys<'a>(
    names: &'a Tensor,
    slices: &Tensor,
    count: usize,
) -> Result<Vec<(&'a str, Option<Slice>)>> {
    ensure!(
        names.shape() == [count] && slices.shape() == [count],
        "expected {count} tensor_names and shape_and_slices, got {names:?} and {slices:?}"
    );
    let key = |(name, slice)| {
        let name = str::from_utf8(name).map_err(|_| error!(InvalidArgument, "a name is not text"));
        Ok((name?, Slice::parse(&String::from_utf8_lossy(slice))?))
    };
    names.strings()?.iter().zip(slices.strings()?.iter()).map(key).collect()
}

/// TensorFlow takes any tensor of one element here.
fn prefix_in(tensor: &Tensor) -> Result<&Path> {
    ensure!(tensor.len() == 1, "the prefix must be one string, got {tensor:?}");
    path_in(&tensor.strings()?[0])
}

fn save(cx: &mut Host) -> Result<Tensors> {
    let [prefix, names, slices, values @ ..] = cx.all_inputs() else {
        bail!(InvalidArgument, "expected at least 3 inputs, got {}", cx.all_inputs().len());
    };
    let (prefix, keys) = (prefix_in(prefix)?, keys(names, slices, values.len())?);
    let tensors = Vec::from_iter(keys.iter().zip(values).map(|((key, slice), value)| Update {
        key,
        slice: slice.as_ref(),
        value: value.clone(),
    }));
    cx.resources.files.prepare_checkpoint(prefix)?;
    Checkpoint::create(prefix, &tensors)?;
    cx.outputs([])
}

fn restore(cx: &mut Host) -> Result<Tensors> {
    let ([prefix, names, slices], dtypes) = (cx.inputs()?, cx.attr::<Vec<DType>>("dtypes")?);
    let (prefix, keys) = (prefix_in(&prefix)?, keys(&names, &slices, dtypes.len())?);
    let Some(checkpoint) = cx.resources.files.checkpoint(prefix)? else {
        bail!(NotFound, "there is no checkpoint {}.index", prefix.display());
    };
    let read = |((key, slice), dtype): (&(&str, Option<Slice>), _)| {
        checkpoint.read(key, dtype, slice.as_ref())
    };
    keys.iter().zip(dtypes).map(read).collect()
}

/// As in TensorFlow, the sources are gone afterwards.
fn merge_checkpoints(cx: &mut Host) -> Result<Tensors> {
    let ([prefixes, destination], files) = (cx.inputs()?, &cx.resources.files);
    ensure!(prefixes.rank() == 1, "checkpoint_prefixes must be a vector, got {prefixes:?}");
    let destination = scalar_path("destination_prefix", &destination)?;
    let (mut sources, mut spent) = (Vec::new(), Vec::<PathBuf>::new());
    for prefix in prefixes.strings()?.iter().map(path_in) {
        let prefix = prefix?;
        let Some(source) = files.checkpoint(prefix)? else {
            let may_be_missing = cx.attr_or("allow_missing_files", false)?;
            ensure!(may_be_missing, "there is no checkpoint {}.index", prefix.display());
            continue;
        };
        for path in source.shard_paths()?.into_iter().chain(Checkpoint::created_paths(prefix)) {
            spent.push(files.permit(&path)?);
        }
        sources.push(source);
    }
    ensure!(!sources.is_empty(), "none of the checkpoints to merge exists");
    files.prepare_checkpoint(destination)?;
    Checkpoint::merge(destination, &sources)?;

    let merged = Checkpoint::created_paths(destination).map(|path| files.permit(&path));
    spent.retain(|path| !merged.iter().flatten().any(|kept| kept == path));
    spent.iter().for_each(|path| _ = fs::remove_file(path));
    if cx.attr_or("delete_old_dirs", true)? {
        let folders = spent.iter().filter_map(|path| files.permit(path.parent()?).ok());
        // Only an empty folder goes.
        folders.for_each(|folder| _ = fs::remove_dir(folder));
    }
    cx.outputs([])
}

fn sharded_filename(cx: &mut Host) -> Result<Tensors> {
    let [base, shard, count] = cx.inputs()?;
    let suffix =
        format!("-{:05}-of-{:05}", integer("shard", &shard)?, integer("num_shards", &count)?);
    cx.outputs([text_scalar(&[scalar_text("basename", &base)?, suffix.as_bytes()].concat())?])
}

fn sharded_filespec(cx: &mut Host) -> Result<Tensors> {
    let [base, count] = cx.inputs()?;
    let suffix = format!("-?????-of-{:05}", integer("num_shards", &count)?);
    cx.outputs([text_scalar(&[scalar_text("basename", &base)?, suffix.as_bytes()].concat())?])
}
