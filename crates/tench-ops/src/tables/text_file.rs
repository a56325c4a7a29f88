//! Fills a table from a vocabulary file.

use std::str::FromStr;

use tench_tensor::Element;

use super::table::Table;
use crate::files::path_in;
use crate::prelude::*;
use crate::{Kernel, Resource};

/// Where a line's key or value is.
#[derive(Clone, Copy)]
enum Field {
    WholeLine,
    LineNumber { offset: i64 },
    Column { index: usize, delimiter: u8 },
}

pub(super) fn initializer(cx: &Setup) -> Result<Kernel> {
    let &[delimiter] = cx.attr_or::<&[u8]>("delimiter", b"\t")? else {
        bail!(InvalidArgument, "delimiter must be one character");
    };
    let offset = cx.attr_or("offset", 0)?;
    let field = |name| match cx.attr::<i64>(name)? {
        -2 => Ok(Field::WholeLine),
        -1 => Ok(Field::LineNumber { offset }),
        index @ 0.. => Ok(Field::Column { index: index as usize, delimiter }),
        index => Err(error!(InvalidArgument, "{name} must be at least -2, got {index}")),
    };
    let fields = [field("key_index")?, field("value_index")?];
    let vocab_size = usize::try_from(cx.attr_or("vocab_size", -1i64)?).ok();
    Ok(Box::new(move |cx| {
        let [handle, filename] = cx.inputs()?;
        ensure!(filename.rank() == 0, "filename must be a scalar, got {filename:?}");
        let path = &filename.strings()?[0];
        let text = cx.resources.files.read(path_in(path)?)?;
        fill(Table::of(&handle)?, &text, fields, vocab_size)
            .map_err(|error| error.context(String::from_utf8_lossy(path)))?;
        cx.outputs([])
    }))
}

fn fill(
    table: &Table,
    text: &[u8],
    [key, value]: [Field; 2],
    vocab_size: Option<usize>,
) -> Result<()> {
    if text.is_empty() {
        bail!(OutOfRange, "the file is empty");
    }
    let lines: Vec<&[u8]> = (text.strip_suffix(b"\n").unwrap_or(text))
        .split(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .take(vocab_size.unwrap_or(usize::MAX))
        .collect();
    if let Some(blank) = lines.iter().position(|line| line.is_empty()) {
        bail!(InvalidArgument, "line {} is empty", blank + 1);
    }
    if let Some(expected) = vocab_size {
        let count = lines.len();
        ensure!(count == expected, "vocab_size is {expected}, but the file has {count} lines");
    }
    table.initialize(key.read(&lines, table.key_dtype)?, value.read(&lines, table.value_dtype)?)
}

impl Field {
    fn read(self, lines: &[&[u8]], dtype: DType) -> Result<Tensor> {
        match self {
            Field::WholeLine => parse(lines, dtype),
            Field::LineNumber { offset } => {
                ensure!(dtype == DType::I64, "line numbers are int64, but the table wants {dtype}");
                let numbers = (0..lines.len() as i64).map(|line| line.wrapping_add(offset));
                Tensor::from_slice(&[lines.len()], &numbers.collect::<Vec<_>>())
            }
            Field::Column { index, delimiter } => {
                let cells = lines.iter().zip(1..).map(|(line, number): (_, usize)| {
                    let cell = line.split(|&byte| byte == delimiter).nth(index);
                    cell.ok_or_else(|| {
                        error!(InvalidArgument, "line {number} lacks column {index}")
                    })
                });
                parse(&cells.collect::<Result<Vec<_>>>()?, dtype)
            }
        }
    }
}

fn parse(cells: &[&[u8]], dtype: DType) -> Result<Tensor> {
    match dtype {
        DType::String => Tensor::from_strings(&[cells.len()], cells.iter().collect()),
        DType::I32 => numbers::<i32>(cells),
        DType::I64 => numbers::<i64>(cells),
        DType::F32 => numbers::<f32>(cells),
        DType::F64 => numbers::<f64>(cells),
        _ => bail!(InvalidArgument, "a text file cannot fill a table of {dtype}"),
    }
}

fn numbers<T: Element + FromStr>(cells: &[&[u8]]) -> Result<Tensor> {
    let values = cells.iter().zip(1..).map(|(cell, line): (_, usize)| {
        let text = String::from_utf8_lossy(cell);
        let invalid = |_| error!(InvalidArgument, "line {line}: '{text}' is no {}", T::DTYPE);
        text.trim().parse().map_err(invalid)
    });
    Tensor::from_slice(&[cells.len()], &values.collect::<Result<Vec<T>>>()?)
}
