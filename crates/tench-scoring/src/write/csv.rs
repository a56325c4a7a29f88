//! CSV and TSV. An output of a fixed size gets a column for each element, and any other list is
//! JSON in one cell.

use tench_tensor::{Result, error};

use super::{Column, Writer, check_distinct, json, spell};
use crate::batch::Scored;
use crate::layout::known_size;
use crate::value::{Element, Item, Value};

/// The most columns that one output is spread over.
const MAX_SPREAD: usize = 1024;

pub struct CsvWriter {
    columns: Vec<Column>,
    separator: u8,
    /// Once the header is written: for each column, the cells that it is spread over.
    spreads: Option<Vec<Option<usize>>>,
    scratch: Vec<u8>,
}

impl CsvWriter {
    pub fn new(columns: Vec<Column>, separator: u8) -> CsvWriter {
        CsvWriter { columns, separator, spreads: None, scratch: Vec::new() }
    }

    /// The first rows tell which of an output's declared axes are a row's.
    fn header(&self, first: Option<&Scored>, out: &mut Vec<u8>) -> Result<Vec<Option<usize>>> {
        let (mut names, mut spreads) = (Vec::new(), Vec::new());
        for (at, Column { name, rank, dims, .. }) in self.columns.iter().enumerate() {
            let value = first.map(|rows| rows.value(0, at));
            let rank = value.map_or(*rank, |value| value.shape.len());
            let row_dims = dims.as_ref().and_then(|dims| dims.get(dims.len().checked_sub(rank)?..));
            let spread = row_dims.and_then(known_size).map(|size| value.map_or(size, Value::count));
            let spread = spread.filter(|count| (1..=MAX_SPREAD).contains(count));
            match spread {
                Some(count @ 2..) => names.extend((0..count).map(|at| format!("{name}_{at}"))),
                _ => names.push(name.clone()),
            }
            spreads.push(spread);
        }
        check_distinct(names.iter())?;
        names.iter().for_each(|name| text_cell(out, name.as_bytes(), self.separator));
        end_row(out);
        Ok(spreads)
    }

    fn cell(&mut self, out: &mut Vec<u8>, element: Element) {
        match element {
            Item::Text(text) | Item::Word(text) if str::from_utf8(text).is_ok() => {
                text_cell(out, text, self.separator);
            }
            Item::Text(bytes) | Item::Word(bytes) => {
                self.json_cell(out, |cell| json::string(cell, bytes))
            }
            _ => {
                spell(out, element);
                out.push(self.separator);
            }
        }
    }

    fn json_cell(&mut self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        self.scratch.clear();
        write(&mut self.scratch);
        text_cell(out, &self.scratch, self.separator);
    }
}

impl Writer for CsvWriter {
    fn write(&mut self, rows: Scored, out: &mut Vec<u8>) -> Result<()> {
        let spreads = self.spreads.take().map_or_else(|| self.header(Some(&rows), out), Ok)?;
        for row in 0..rows.count() {
            for (at, &spread) in spreads.iter().enumerate() {
                let value = rows.value(row, at);
                match (spread, value.shape) {
                    (Some(count), shape) if count != value.count() => {
                        let fault = error!(InvalidArgument, "{count} cells cannot hold {shape:?}");
                        return Err(self.columns[at].locate(fault, &rows, row));
                    }
                    (None, [_, ..]) => self.json_cell(out, |cell| json::value(cell, value)),
                    _ => value.elements().for_each(|element| self.cell(out, element)),
                }
            }
            end_row(out);
        }
        self.spreads = Some(spreads);
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.spreads.is_none() { self.header(None, out).map(drop) } else { Ok(()) }
    }
}

/// With its separator. An empty string gets quotes, to tell it from a null.
fn text_cell(out: &mut Vec<u8>, text: &[u8], separator: u8) {
    let is_special = |&byte: &u8| byte == separator || matches!(byte, b'"' | b'\n' | b'\r');
    if text.trim_ascii().is_empty() || text.iter().any(is_special) {
        out.push(b'"');
        for &byte in text {
            out.extend((byte == b'"').then_some(byte));
            out.push(byte);
        }
        out.push(b'"');
    } else {
        out.extend_from_slice(text);
    }
    out.push(separator);
}

fn end_row(out: &mut [u8]) {
    *out.last_mut().expect("a row ends in a separator") = b'\n';
}
