//! Rows from files.

mod csv;
mod files;
mod frames;
pub mod json;
mod lines;
mod parquet;
mod records;
mod stream;

use tench_tensor::{Error, Result, error};

pub use self::files::{InputFile, Opened, is_standard_stream};
use crate::value::{Cells, Kind};

/// The most bytes in a line, a record or a Parquet row.
pub const MAX_ROW_BYTES: usize = 64 << 20;

/// The column that holds a whole TFRecord record, or a JSON line that is no object.
pub const WHOLE_ROW: &str = "";

/// A format without a header has the columns of this many rows at its start, within these bytes.
const SAMPLE: (usize, usize) = (100, 1 << 20);

pub enum Next {
    Row,
    /// The rows after it can still be read.
    Bad(Error),
    End,
}

pub trait Reader: Send {
    /// The columns, in the file's order.
    fn names(&self) -> &[String];

    /// The type and the depth of lists of a column, where the file declares them.
    fn declared(&self, _name: &str) -> Option<(Kind, usize)> {
        None
    }

    /// Chooses the columns to read. Each then has its position here as its number in a row.
    fn select(&mut self, names: &[String]) -> Result<()>;

    /// Fills an empty `row`. An error ends the file.
    fn read(&mut self, row: &mut Cells) -> Result<Next>;

    /// Where the last row starts, in a text file.
    fn line(&self) -> Option<u64> {
        None
    }

    /// Appends the last row as the file has it.
    fn text(&self, row: &Cells, out: &mut Vec<u8>);

    /// The share of the rows that were read, if the file counts them.
    fn share_read(&self) -> Option<f64> {
        None
    }
}

/// `'a', 'b' and 7 more`, for a message.
pub fn listed(names: &[String]) -> String {
    const SHOWN: usize = 12;
    let quote = |name: &String| format!("'{}'", String::from_iter(name.chars().take(60)));
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(quote)).join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}

/// Where `name` is in a header. Warehouses export names in capitals, so failing that, case is ignored.
fn position(names: &[String], name: &str) -> Result<usize> {
    let is_exact = names.iter().any(|known| known == name);
    let is_it =
        |known: &str| if is_exact { known == name } else { known.eq_ignore_ascii_case(name) };
    let mut found = (0..names.len()).filter(|&at| is_it(&names[at]));
    match (found.next(), found.next()) {
        (Some(at), None) => Ok(at),
        (Some(_), Some(_)) => Err(error!(InvalidArgument, "two columns are named '{name}'")),
        (None, _) => Err(no_column(names, name)),
    }
}

pub fn no_column(names: &[String], name: &str) -> Error {
    error!(InvalidArgument, "there is no column '{name}'; the columns are {}", listed(names))
}

fn too_large() -> Error {
    error!(ResourceExhausted, "the row is over the limit of {} MiB", MAX_ROW_BYTES >> 20)
}

/// The numbers of chosen columns, by name.
type Numbers = rustc_hash::FxHashMap<Vec<u8>, usize>;

fn numbers(names: &[String]) -> Numbers {
    names.iter().enumerate().map(|(number, name)| (name.clone().into_bytes(), number)).collect()
}

/// Each name once, where it first appears.
fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    names.retain(|name| seen.insert(name.clone()));
    names
}
