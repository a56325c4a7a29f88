//! What passes from thread to thread.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use tench_tensor::{Error, Result, Shape, Strings, Tensor};

use crate::value::{Cells, Value};

/// Each stage hands on what is not its own, so everything reaches the end in the rows' order.
pub enum Piece<T> {
    Rows(T),
    Bad(BadRow),
    Note(String),
    /// Nothing follows. A stage that goes without sending this has failed.
    End(Result<()>),
}

/// Where a row is.
#[derive(Clone)]
pub struct Place {
    pub file: Arc<str>,
    /// From 1 in each file, without the header.
    pub row: u64,
    pub line: Option<u64>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: row {}", self.file, self.row)?;
        self.line
            .filter(|&line| line != self.row)
            .map_or(Ok(()), |line| write!(f, " (line {line})"))
    }
}

pub struct BadRow {
    pub place: Place,
    pub cause: Error,
    pub text: Vec<u8>,
}

/// All that is kept of some consecutive rows of a file, beside the model's inputs.
#[derive(Default)]
pub struct Rows {
    pub file: Arc<str>,
    pub first: u64,
    pub count: usize,
    /// Empty unless the file is text.
    pub lines: Vec<u64>,
    /// Empty unless bad rows are set aside.
    pub texts: Strings,
    /// Row by row.
    pub keys: Cells,
    pub key_count: usize,
    /// How far into all the input the last of them is.
    pub bytes_read: u64,
}

impl Rows {
    pub fn place(&self, row: usize) -> Place {
        Place {
            file: self.file.clone(),
            row: self.first + row as u64,
            line: self.lines.get(row).copied(),
        }
    }

    pub fn bad(&self, row: usize, cause: Error) -> BadRow {
        let text = if self.texts.is_empty() { Vec::new() } else { self.texts[row].to_vec() };
        BadRow { place: self.place(row), cause, text }
    }

    pub fn bytes(&self) -> usize {
        self.texts.bytes().len() + self.keys.bytes() + size_of_val(&self.lines[..])
    }
}

/// Rows whose values have equal shapes.
pub struct Batch {
    pub rows: Arc<Rows>,
    /// `None` for an input's default.
    pub inputs: Vec<Option<Input>>,
}

pub struct Input {
    pub tensor: Tensor,
    /// Its first axis is the rows. Otherwise there is one row.
    pub has_rows: bool,
}

/// Some rows of a batch, with their answers.
pub struct Scored {
    pub rows: Arc<Rows>,
    pub range: Range<usize>,
    /// The first axis of each is the rows of `range`.
    pub outputs: Vec<Tensor>,
}

impl Scored {
    pub fn count(&self) -> usize {
        self.range.len()
    }

    /// The keys are the first columns, and the outputs follow.
    pub fn value(&self, row: usize, column: usize) -> Value<'_> {
        let keys = self.rows.key_count;
        match column.checked_sub(keys) {
            Some(output) => Value::row_of(&self.outputs[output], row),
            None => self.rows.keys.get((self.range.start + row) * keys + column).expect("a key"),
        }
    }

    pub fn place(&self, row: usize) -> Place {
        self.rows.place(self.range.start + row)
    }

    /// About the memory that it keeps alive.
    pub fn bytes(&self) -> usize {
        const OVERHEAD: usize = 512;
        let size = |output: &Tensor| {
            let strings =
                output.strings().map_or(0, |strings| strings.bytes().len() + 8 * strings.len());
            OVERHEAD + output.bytes().len() + strings
        };
        self.outputs.iter().map(size).sum::<usize>()
            + self.rows.bytes() * self.count() / self.rows.count
    }
}

/// These slices along the first axis, with the last repeated until there are `count`.
pub fn take_rows(tensor: &Tensor, rows: Range<usize>, count: usize) -> Result<Tensor> {
    if rows.len() == count && count == tensor.shape()[0] {
        return Ok(tensor.clone());
    }
    let mut shape = Shape::from_slice(tensor.shape());
    let width = tensor.len() / std::mem::replace(&mut shape[0], count);
    let picked = (rows.start..).map(|row| row.min(rows.end - 1)).take(count);
    if let Ok(strings) = tensor.strings() {
        let elements = picked.flat_map(|row| row * width..(row + 1) * width);
        return Tensor::from_strings(&shape, elements.map(|at| &strings[at]).collect());
    }
    let size = width * tensor.dtype().size();
    let mut taken = Tensor::for_overwrite(tensor.dtype(), &shape)?;
    for (to, row) in taken.bytes_mut()?.chunks_exact_mut(size.max(1)).zip(picked) {
        to.copy_from_slice(&tensor.bytes()[row * size..][..size]);
    }
    Ok(taken)
}
