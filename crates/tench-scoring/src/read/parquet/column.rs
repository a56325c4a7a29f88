//! Turns a column chunk's levels and values into the nested lists of each row.

use std::ops::Range;

use parquet::basic::LogicalType;
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescPtr;
use tench_tensor::{Result, bail, ensure, f16};

use super::fault;
use super::schema::Leaf;
use crate::value::{Cells, Item, Kind};

pub struct Column {
    reader: ColumnReader,
    descriptor: ColumnDescPtr,
    leaf: Leaf,
    /// For each entry, how much of its path exists. Empty if all of it must.
    definitions: Vec<i16>,
    /// For each entry, the depth of the list that it continues. Empty if there are no lists.
    repetitions: Vec<i16>,
    values: Values,
    /// The next entry and the next value.
    next: (usize, usize),
}

/// Only the one of the column's physical type is used.
#[derive(Default)]
struct Values {
    bools: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    instants: Vec<Int96>,
    singles: Vec<f32>,
    doubles: Vec<f64>,
    arrays: Vec<ByteArray>,
    fixed_arrays: Vec<FixedLenByteArray>,
}

/// One row's part of the decoded entries and values.
pub struct Entries {
    entries: Range<usize>,
    values: Range<usize>,
}

impl Column {
    pub fn new(descriptor: ColumnDescPtr, leaf: Leaf, pages: Box<dyn PageReader>) -> Column {
        let reader = get_column_reader(descriptor.clone(), pages);
        let (definitions, repetitions, values, next) = Default::default();
        Column { reader, descriptor, leaf, definitions, repetitions, values, next }
    }

    /// Replaces the decoded rows by the next ones, and says how much memory they take.
    pub fn decode(&mut self, rows: usize) -> Result<usize> {
        let (read, values, entries) = self.read(rows)?;
        let starts = self.repetitions.iter().filter(|&&depth| depth == 0).count();
        let is_framed = self.repetitions.first().is_none_or(|&first| first == 0 && starts == rows);
        if read != rows || !is_framed {
            bail!(DataLoss, "column {} lacks rows", self.descriptor.path());
        }
        Ok(self.bytes_of(&Entries { entries: 0..entries, values: 0..values }))
    }

    /// At the end of a row group.
    pub fn check_end(&mut self) -> Result<()> {
        if self.read(1)? != (0, 0, 0) {
            bail!(DataLoss, "column {} has more rows than its group", self.descriptor.path());
        }
        Ok(())
    }

    fn read(&mut self, rows: usize) -> Result<(usize, usize, usize)> {
        self.definitions.clear();
        self.repetitions.clear();
        self.next = (0, 0);
        macro_rules! read {
            ($($variant:ident $field:ident)+) => {
                match &mut self.reader {
                    $(ColumnReader::$variant(reader) => {
                        let (outer, inner) = (&mut self.definitions, &mut self.repetitions);
                        self.values.$field.clear();
                        reader.read_records(rows, Some(outer), Some(inner), &mut self.values.$field)
                    })+
                }
            };
        }
        let counts = read!(
            BoolColumnReader bools Int32ColumnReader ints Int64ColumnReader longs
            Int96ColumnReader instants FloatColumnReader singles DoubleColumnReader doubles
            ByteArrayColumnReader arrays FixedLenByteArrayColumnReader fixed_arrays
        );
        counts.map_err(fault)
    }

    /// Passes the next decoded row.
    #[inline]
    pub fn next_row(&mut self) -> Entries {
        let (entry, value) = self.next;
        let further = self.repetitions.get(entry + 1..).unwrap_or_default();
        let end = entry + 1 + further.iter().take_while(|&&depth| depth != 0).count();
        let present = self.descriptor.max_def_level();
        let count = match self.definitions.get(entry..end) {
            Some(levels) => levels.iter().filter(|&&level| level == present).count(),
            None => 1,
        };
        self.next = (end, value + count);
        Entries { entries: entry..end, values: value..value + count }
    }

    /// As four for each entry, and the length of each string.
    #[inline]
    pub fn bytes_of(&self, row: &Entries) -> usize {
        let Values { arrays, fixed_arrays, .. } = &self.values;
        let arrays = arrays.get(row.values.clone()).unwrap_or_default().iter();
        let fixed = fixed_arrays.get(row.values.clone()).unwrap_or_default().iter();
        let lengths = arrays.map(|array| array.len()).chain(fixed.map(|array| array.len()));
        4 * row.entries.len() + lengths.sum::<usize>()
    }

    /// Makes the row's value the one of this number in `cells`.
    pub fn tell(&self, row: Entries, cells: &mut Cells, number: usize) -> Result<()> {
        let (lists, present) = (&self.leaf.lists, self.descriptor.max_def_level());
        let mut values = row.values;
        for entry in row.entries {
            let level = self.definitions.get(entry).copied().unwrap_or(present);
            let continued = self.repetitions.get(entry).map_or(0, |&depth| depth as usize);
            ensure!(continued <= cells.depth(), "an item belongs to a list that does not exist");
            while cells.depth() > continued {
                cells.close()?;
            }
            loop {
                match lists.get(cells.depth()) {
                    Some(&filled) if level >= filled => cells.open()?,
                    Some(&filled) if level == filled - 1 => {
                        cells.open()?;
                        break cells.close()?;
                    }
                    None if level == present => {
                        break self.push(values.next().expect("it was counted"), cells)?;
                    }
                    _ => break cells.push(Item::Null)?,
                }
            }
        }
        while cells.depth() > 0 {
            cells.close()?;
        }
        cells.finish(number);
        Ok(())
    }

    #[inline]
    fn push(&self, at: usize, cells: &mut Cells) -> Result<()> {
        let values = &self.values;
        match &self.reader {
            ColumnReader::BoolColumnReader(_) => cells.push(Item::Bool(values.bools[at])),
            ColumnReader::FloatColumnReader(_) => cells.push(Item::Single(values.singles[at])),
            ColumnReader::DoubleColumnReader(_) => cells.push(Item::Double(values.doubles[at])),
            ColumnReader::Int32ColumnReader(_) => self.push_integer(values.ints[at].into(), cells),
            ColumnReader::Int64ColumnReader(_) => self.push_integer(values.longs[at], cells),
            ColumnReader::Int96ColumnReader(_) => {
                let (nanos, seconds) =
                    (values.instants[at].to_nanos(), values.instants[at].to_seconds());
                let fits = nanos.div_euclid(1_000_000_000) == seconds;
                ensure!(fits, "an INT96 timestamp is outside the years 1677 to 2262");
                self.push_integer(nanos, cells)
            }
            ColumnReader::ByteArrayColumnReader(_) => {
                self.push_bytes(values.arrays[at].data(), cells)
            }
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                self.push_bytes(values.fixed_arrays[at].data(), cells)
            }
        }
    }

    fn push_integer(&self, value: i64, cells: &mut Cells) -> Result<()> {
        match self.leaf.kind {
            Some(Kind::Int { bits: 64, is_signed: false }) => {
                cells.push(Item::Unsigned(value as u64))
            }
            Some(Kind::Int { is_signed: false, .. }) => {
                cells.push(Item::Int((value as u32).into()))
            }
            Some(Kind::Decimal { scale, .. }) => push_decimal(value.into(), scale, cells),
            Some(Kind::Moment(clock)) => cells.push(Item::Moment(value, clock)),
            _ => cells.push(Item::Int(value)),
        }
    }

    fn push_bytes(&self, bytes: &[u8], cells: &mut Cells) -> Result<()> {
        match (self.leaf.kind, bytes) {
            (Some(Kind::Single), &[low, high]) => {
                cells.push(Item::Single(f16::from_le_bytes([low, high]).into()))
            }
            (Some(Kind::Decimal { scale, .. }), _) => {
                let sign = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
                let shift = |value: i128, &byte| Some(value.checked_mul(256)? | i128::from(byte));
                let Some(digits) = bytes.iter().try_fold(sign, shift) else {
                    bail!(InvalidArgument, "a decimal has more digits than its column");
                };
                push_decimal(digits, scale, cells)
            }
            _ if self.descriptor.logical_type_ref() == Some(&LogicalType::Uuid) => {
                let mut text = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
                [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at.min(text.len()), '-'));
                cells.push(Item::Text(text.as_bytes()))
            }
            _ => cells.push(Item::Text(bytes)),
        }
    }
}

fn push_decimal(digits: i128, scale: i32, cells: &mut Cells) -> Result<()> {
    let (sign, places) = (if digits < 0 { "-" } else { "" }, scale as usize);
    let mut text = format!("{sign}{:01$}", digits.unsigned_abs(), places + 1);
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    cells.push(Item::Number(text.as_bytes()))
}
