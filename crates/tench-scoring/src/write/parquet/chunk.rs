//! Turns one column of a row group into levels and values. No value changes on the way.

use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use tench_tensor::{DType, Error, Result, ensure, error};
use tench_values::Scalar;

use super::fault;
use crate::batch::Scored;
use crate::value::{Element, Item, Kind, Value};
use crate::write::{Column, spell};

/// How many elements are handed to the encoder at once.
const STRETCH: usize = 1 << 13;

pub struct Chunk<'a> {
    pub column: &'a Column,
    pub at: usize,
    pub group: &'a [Scored],
}

impl Chunk<'_> {
    pub fn write(&self, writer: &mut ColumnWriter) -> Result<()> {
        use ColumnWriter::*;
        let kind = self.column.kind.expect("the first row group settled it");
        match writer {
            BoolColumnWriter(writer) => self.encode(writer, |element| match element {
                Item::Bool(value) => Some(value),
                _ => None,
            }),
            Int32ColumnWriter(writer) => self.encode(writer, |x| Some(integer(x, kind)? as i32)),
            Int64ColumnWriter(writer) => self.encode(writer, |x| Some(integer(x, kind)? as i64)),
            FloatColumnWriter(writer) => self.encode(writer, |element| {
                let wide = double(element)?;
                (f64::from(wide as f32) == wide || wide.is_nan()).then_some(wide as f32)
            }),
            DoubleColumnWriter(writer) => self.encode(writer, double),
            ByteArrayColumnWriter(writer) => self.encode(writer, |element| {
                let mut bytes = Vec::new();
                spell(&mut bytes, element);
                (kind == Kind::Binary || str::from_utf8(&bytes).is_ok()).then(|| bytes.into())
            }),
            FixedLenByteArrayColumnWriter(writer) => self.encode(writer, |element| {
                Some(ByteArray::from(decimal(element, kind)?.to_be_bytes().to_vec()).into())
            }),
            Int96ColumnWriter(_) => unreachable!("no column is declared so"),
        }
    }

    fn encode<T: DataType>(
        &self,
        writer: &mut ColumnWriterImpl<T>,
        convert: impl Fn(Element) -> Option<T::T>,
    ) -> Result<()> {
        let (mut levels, mut values) = (Levels::default(), Vec::new());
        let mut flush = |Levels { definitions, repetitions }: &mut Levels, values: &mut Vec<_>| {
            let written = writer.write_batch(values, Some(definitions), Some(repetitions));
            definitions.clear();
            repetitions.clear();
            values.clear();
            written.map(drop).map_err(fault)
        };
        for rows in self.group {
            for row in 0..rows.count() {
                let value = rows.value(row, self.at);
                let locate = |error| self.column.locate(error, rows, row);
                levels.add(value, self.column.rank).map_err(locate)?;
                for element in value.elements().filter(|&element| element != Item::Null) {
                    values.push(convert(element).ok_or_else(|| locate(misfit(element)))?);
                }
                if levels.definitions.len() >= STRETCH {
                    flush(&mut levels, &mut values)?;
                }
            }
        }
        flush(&mut levels, &mut values)
    }
}

fn misfit(element: Element) -> Error {
    let mut text = Vec::new();
    spell(&mut text, element);
    error!(InvalidArgument, "{} does not fit the type of the first rows", Scalar::Text(&text))
}

fn integer(element: Element, kind: Kind) -> Option<i128> {
    match (element, kind) {
        (Item::Moment(count, clock), _) => (kind == Kind::Moment(clock)).then_some(count.into()),
        (Item::Int(_) | Item::Unsigned(_) | Item::Number(_), Kind::Int { bits, is_signed }) => {
            let Ok(Scalar::Int(value)) = element.scalar(DType::I64) else { return None };
            let least = if is_signed { -1 << (bits - 1) } else { 0 };
            (least..least + (1 << bits)).contains(&value).then_some(value)
        }
        _ => None,
    }
}

fn double(element: Element) -> Option<f64> {
    match element.scalar(DType::F64).ok()? {
        Scalar::Float(value) => Some(value),
        Scalar::Int(value) => (value as f64 as i128 == value).then_some(value as f64),
        _ => None,
    }
}

/// The digits without their point, if they have the column's scale.
fn decimal(element: Element, kind: Kind) -> Option<i128> {
    let (Item::Number(text), Kind::Decimal { scale, .. }) = (element, kind) else { return None };
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    [whole, fraction].concat().parse().ok().filter(|_| fraction.len() == scale as usize)
}

/// Each list adds two definition levels: that it exists, and that it has an item.
#[derive(Default)]
struct Levels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Levels {
    fn add(&mut self, value: Value, rank: usize) -> Result<()> {
        if value.is_null() {
            self.push(0, 0);
        } else if value.shape.is_empty() {
            // A tf.Example cannot tell one value from a list of one.
            self.push(2 * rank as i16 + 1, 0);
        } else {
            let depth = value.shape.len();
            let fits = depth == rank || (depth < rank && value.count() == 0);
            ensure!(fits, "its lists are {depth} deep, and those of the first rows {rank}");
            self.add_axes(value.shape, 0, 0, &mut value.elements());
        }
        Ok(())
    }

    fn add_axes<'a>(
        &mut self,
        shape: &[usize],
        depth: i16,
        repetition: i16,
        elements: &mut impl Iterator<Item = Element<'a>>,
    ) {
        match shape.split_first() {
            None => {
                self.push(2 * depth + i16::from(elements.next() != Some(Item::Null)), repetition)
            }
            Some((0, _)) => self.push(2 * depth + 1, repetition),
            Some((&length, inner)) => (0..length).for_each(|at| {
                self.add_axes(
                    inner,
                    depth + 1,
                    if at == 0 { repetition } else { depth + 1 },
                    elements,
                );
            }),
        }
    }

    fn push(&mut self, definition: i16, repetition: i16) {
        self.definitions.push(definition);
        self.repetitions.push(repetition);
    }
}
