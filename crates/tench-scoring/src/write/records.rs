//! TFRecord files of `tf.Example` messages, in which each column is a flat list.

use tench_formats::write_record;
use tench_tensor::{DType, Result};
use tench_values::Scalar;

use super::{Column, Writer};
use crate::batch::Scored;
use crate::example::ExampleWriter;
use crate::value::{Element, Item, Kind, Value};

pub struct RecordWriter {
    columns: Vec<Column>,
    example: ExampleWriter,
}

impl RecordWriter {
    pub fn new(columns: Vec<Column>) -> RecordWriter {
        RecordWriter { columns, example: ExampleWriter::new() }
    }
}

impl Writer for RecordWriter {
    fn write(&mut self, rows: Scored, out: &mut Vec<u8>) -> Result<()> {
        for row in 0..rows.count() {
            self.example.start();
            for (at, column) in self.columns.iter().enumerate() {
                let added = add(&mut self.example, column, rows.value(row, at));
                added.map_err(|error| column.locate(error, &rows, row))?;
            }
            write_record(out, self.example.finish()).expect("memory takes any record");
        }
        Ok(())
    }
}

/// A null is a feature that is left out.
fn add(example: &mut ExampleWriter, column: &Column, value: Value) -> Result<()> {
    if value.is_null() {
        return Ok(());
    }
    let dtype = match column.kind {
        Some(Kind::Bool | Kind::Int { .. }) => DType::I64,
        Some(Kind::Single | Kind::Double) => DType::F32,
        Some(_) => DType::String,
        None => value.elements().map(dtype_for).max().unwrap_or(DType::String),
    };
    let feature = example.feature(dtype);
    for element in value.elements() {
        match element {
            Item::Moment(count, clock) => {
                feature.push(Scalar::Text(clock.show(count).as_bytes()))?
            }
            Item::Number(text) | Item::Word(text) if dtype == DType::String => {
                feature.push(Scalar::Text(text))?;
            }
            _ => feature.push(element.scalar(dtype)?)?,
        }
    }
    example.end_feature(&column.name);
    Ok(())
}

fn dtype_for(element: Element) -> DType {
    match element {
        Item::Null | Item::Bool(_) | Item::Int(_) | Item::Unsigned(_) => DType::I64,
        Item::Number(digits) if digits[1..].iter().all(u8::is_ascii_digit) => DType::I64,
        Item::Number(_) | Item::Single(_) | Item::Double(_) => DType::F32,
        Item::Moment(..) | Item::Text(_) | Item::Word(_) => DType::String,
    }
}
