//! Scored rows as files.

mod csv;
mod destination;
pub mod json;
mod parquet;
mod records;

use rustc_hash::FxHashSet;
use tench::TensorSpec;
use tench_tensor::{DType, Error, Result, ensure};

pub use self::destination::Destination;
use crate::Format;
use crate::batch::Scored;
use crate::value::{Element, Item, Kind};

/// Both methods append to `out`.
pub trait Writer {
    fn write(&mut self, rows: Scored, out: &mut Vec<u8>) -> Result<()>;

    fn finish(&mut self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

pub fn writer(format: Format, columns: Vec<Column>) -> Box<dyn Writer> {
    match format {
        Format::JsonLines => Box::new(json::JsonWriter(columns)),
        Format::Csv => Box::new(csv::CsvWriter::new(columns, b',')),
        Format::Tsv => Box::new(csv::CsvWriter::new(columns, b'\t')),
        Format::Parquet => Box::new(parquet::ParquetWriter::new(columns)),
        Format::TfRecord => Box::new(records::RecordWriter::new(columns)),
    }
}

/// A key or an output, as far as it is known before the first row.
pub struct Column {
    pub name: String,
    kind: Option<Kind>,
    /// How deep its lists are, for a file without rows.
    rank: usize,
    /// An output's declared shape, with its batch axis if it has one.
    dims: Option<Vec<Option<usize>>>,
}

impl Column {
    pub fn key(name: &str, declared: Option<(Kind, usize)>) -> Column {
        let (kind, rank) = declared.unzip();
        Column { name: name.to_owned(), kind, rank: rank.unwrap_or(0), dims: None }
    }

    pub fn output(spec: &TensorSpec) -> Column {
        let kind = spec.dtype().and_then(|dtype| match dtype {
            DType::String => None,
            DType::Bool => Some(Kind::Bool),
            DType::F64 => Some(Kind::Double),
            _ if dtype.is_float() => Some(Kind::Single),
            _ => Some(Kind::Int {
                bits: 8 * dtype.size() as i8,
                is_signed: dtype.is_signed_integer(),
            }),
        });
        let rank = match spec.shape().unwrap_or_default() {
            [None | Some(1), row @ ..] => row.len(),
            whole => whole.len(),
        };
        Column { name: spec.name().to_owned(), kind, rank, dims: spec.shape().map(<[_]>::to_vec) }
    }

    /// For a value that the format cannot hold.
    fn locate(&self, error: Error, rows: &Scored, row: usize) -> Error {
        error.context(format_args!("{}: cannot write '{}'", rows.place(row), self.name))
    }
}

pub fn check_distinct<'a>(names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = FxHashSet::default();
    for name in names {
        ensure!(seen.insert(name), "the output would have two columns named '{name}'");
    }
    Ok(())
}

/// Appends an element as plain text. A float gets the fewest digits that give it back.
#[inline]
fn spell(out: &mut Vec<u8>, element: Element) {
    let mut put = |text: &str| out.extend_from_slice(text.as_bytes());
    match element {
        Item::Null => {}
        Item::Bool(value) => put(if value { "true" } else { "false" }),
        Item::Int(value) => put(itoa::Buffer::new().format(value)),
        Item::Unsigned(value) => put(itoa::Buffer::new().format(value)),
        Item::Single(value) if value.is_finite() => put(zmij::Buffer::new().format_finite(value)),
        Item::Double(value) if value.is_finite() => put(zmij::Buffer::new().format_finite(value)),
        Item::Single(value) => put(non_finite(value.into())),
        Item::Double(value) => put(non_finite(value)),
        Item::Moment(count, clock) => put(&clock.show(count)),
        Item::Number(text) | Item::Text(text) | Item::Word(text) => out.extend_from_slice(text),
    }
}

fn non_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
