//! Values on a command line: JSON literals, and JSON, CSV and NumPy files.

mod csv;
pub mod json;
pub mod npy;
pub mod npz;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tench_tensor::{Code, DType, Error, Result, Tensor, bail, ensure};

pub use text::literal;

/// The largest JSON or CSV file.
pub const MAX_TEXT_BYTES: usize = 1 << 30;

/// The largest array in a NumPy file, after decompression.
pub const MAX_ARRAY_BYTES: usize = 16 << 30;

/// What a model declares about the input that a value is for.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub name: &'a str,
    pub dtype: Option<DType>,
    pub shape: Option<&'a [Option<usize>]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    Csv,
    Npy,
    Npz,
}

impl Format {
    fn of(path: &str) -> Option<Format> {
        match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "json" => Some(Format::Json),
            "csv" | "tsv" => Some(Format::Csv),
            "npy" => Some(Format::Npy),
            "npz" => Some(Format::Npz),
            _ => None,
        }
    }
}

/// Reads a JSON literal, `FILE` or `FILE[KEY]` as the target's dtype. Each choice that it had to
/// make, such as skipping a header, is added to `notes`.
pub fn read(value: &str, target: &Target, notes: &mut Vec<String>) -> Result<Tensor> {
    let Some((path, format, key)) = as_file(value) else {
        return json::parse(value, target.dtype).map_err(|error| explain(error, value, target));
    };
    let mut file_notes = Vec::new();
    let tensor = read_file(path, format, key, target, &mut file_notes);
    notes.extend(file_notes.iter().map(|note| format!("{path}: {note}")));
    tensor.map_err(|error| error.context(path))
}

fn as_file(value: &str) -> Option<(&str, Format, Option<&str>)> {
    if let Some(format) = Format::of(value) {
        return Some((value, format, None));
    }
    let keyed = value.strip_suffix(']').filter(|_| !value.starts_with('['))?;
    keyed
        .match_indices('[')
        .find_map(|(at, _)| Some((&keyed[..at], Format::of(&keyed[..at])?, Some(&keyed[at + 1..]))))
}

fn read_file(
    path: &str,
    format: Format,
    key: Option<&str>,
    target: &Target,
    notes: &mut Vec<String>,
) -> Result<Tensor> {
    let has_keys = matches!(format, Format::Csv | Format::Npz);
    ensure!(key.is_none() || has_keys, "only .npz and .csv files take a [key]");
    let file = File::open(path).map_err(io_error)?;
    let array = match format {
        Format::Json => return json::parse(text::utf8(&text::read(file)?)?, target.dtype),
        Format::Csv => return csv::parse(&text::read(file)?, key, target, notes),
        Format::Npy => npy::read(&mut io::BufReader::new(file), target.dtype)?,
        Format::Npz => npz::read(file, key, target)?,
    };
    let dtype = target.dtype.unwrap_or(array.dtype());
    crate::convert(array, dtype)
}

/// Replaces a syntax error where the value was probably not meant as JSON.
fn explain(error: Error, value: &str, target: &Target) -> Error {
    let starts_as_json = value.trim_start().starts_with(['[', '{', '"']);
    if starts_as_json || json::parse(value, None).is_ok() {
        return error;
    }
    let quoted = crate::Scalar::Text(value.as_bytes());
    let message = if Path::new(value).exists() {
        format!("cannot read {quoted}: a file must be .npy, .npz, .json or .csv")
    } else {
        let example = if target.dtype == Some(DType::String) { r#"["text"]"# } else { "[1, 2]" };
        format!(
            "{quoted} is neither JSON nor a .npy, .npz, .json or .csv file; \
             in a shell, write JSON as '{}={example}'",
            target.name
        )
    };
    Error::new(Code::InvalidArgument, message)
}

/// Up to `limit` bytes. Memory grows with what the file holds, not with what it claims to hold.
fn read_up_to(source: &mut dyn Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64).read_to_end(&mut bytes).map_err(io_error)?;
    Ok(bytes)
}

fn check_limit(what: &str, bytes: u64, limit: usize) -> Result<()> {
    if bytes > limit as u64 {
        bail!(ResourceExhausted, "{what} is over the limit of {} GiB", limit >> 30);
    }
    Ok(())
}

fn io_error(error: io::Error) -> Error {
    use io::ErrorKind::*;
    let code = match error.kind() {
        NotFound => return Error::new(Code::NotFound, "no such file"),
        PermissionDenied => Code::PermissionDenied,
        IsADirectory | NotADirectory => Code::InvalidArgument,
        OutOfMemory => Code::ResourceExhausted,
        _ => Code::DataLoss,
    };
    Error::new(code, error.to_string())
}
