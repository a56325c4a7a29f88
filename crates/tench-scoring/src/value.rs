//! The values in a row, as every format gives and takes them.

use std::ops::Range;

use chrono::{DateTime, NaiveTime};
use tench_tensor::{DType, Result, Shape, Tensor, bail, ensure, error};
use tench_values::files::literal;
use tench_values::{MAX_NESTING, Scalar};

/// One element. `T` holds the bytes of those that have some.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<T> {
    Null,
    Bool(bool),
    Int(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
    Moment(i64, Clock),
    /// Digits as they were written, so that a key keeps them all.
    Number(T),
    Text(T),
    /// A CSV cell, which is text or a number as its use demands.
    Word(T),
}

pub type Element<'a> = Item<&'a [u8]>;

/// What a date or a time counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Date,
    /// In units with this many decimal places of a second.
    Time {
        places: u8,
    },
    Timestamp {
        places: u8,
        is_utc: bool,
    },
}

/// The type of a column's elements, in a format that declares one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Int { bits: i8, is_signed: bool },
    Single,
    Double,
    Decimal { precision: i32, scale: i32 },
    Moment(Clock),
    Text,
    Binary,
}

impl<T> Item<T> {
    #[inline(always)]
    fn map<U>(self, convert: impl FnOnce(T) -> U) -> Item<U> {
        match self {
            Item::Null => Item::Null,
            Item::Bool(value) => Item::Bool(value),
            Item::Int(value) => Item::Int(value),
            Item::Unsigned(value) => Item::Unsigned(value),
            Item::Single(value) => Item::Single(value),
            Item::Double(value) => Item::Double(value),
            Item::Moment(count, clock) => Item::Moment(count, clock),
            Item::Number(bytes) => Item::Number(convert(bytes)),
            Item::Text(bytes) => Item::Text(convert(bytes)),
            Item::Word(bytes) => Item::Word(convert(bytes)),
        }
    }
}

impl<'a> Element<'a> {
    /// As it is offered to an input of this dtype, which may still refuse it.
    #[inline]
    pub fn scalar(self, dtype: DType) -> Result<Scalar<'a>> {
        Ok(match self {
            Item::Null => bail!(InvalidArgument, "null is not a value"),
            Item::Bool(value) => Scalar::Bool(value),
            Item::Int(value) => Scalar::Int(value.into()),
            Item::Unsigned(value) => Scalar::Int(value.into()),
            Item::Single(value) => Scalar::Float(value.into()),
            Item::Double(value) => Scalar::Float(value),
            Item::Moment(count, clock) => {
                bail!(
                    InvalidArgument,
                    "expected {dtype}, got the date or time {}",
                    clock.show(count)
                )
            }
            Item::Text(word @ (b"NaN" | b"Infinity" | b"-Infinity")) if dtype.is_float() => {
                number(word)?
            }
            Item::Text(text) => Scalar::Text(text),
            Item::Word(text) if dtype == DType::String => {
                let text = (Scalar::Text(text), str::from_utf8(text).is_ok());
                ensure!(text.1, "{} is not UTF-8; save the file as UTF-8", text.0);
                text.0
            }
            Item::Number(word) | Item::Word(word) => number(word.trim_ascii())?,
        })
    }
}

#[inline]
pub fn number(word: &[u8]) -> Result<Scalar<'static>> {
    str::from_utf8(word).ok().and_then(literal).ok_or_else(|| {
        error!(InvalidArgument, "{} is not a plain number such as -1234.5", Scalar::Text(word))
    })
}

impl Clock {
    /// ISO 8601, or the bare count for one that no calendar reaches.
    pub fn show(self, count: i64) -> String {
        let split = |places: u8| {
            let unit = 10i64.pow(places.into());
            (count.div_euclid(unit), (count.rem_euclid(unit) * (1_000_000_000 / unit)) as u32)
        };
        let shown = match self {
            Clock::Date => DateTime::from_timestamp(count.saturating_mul(86_400), 0)
                .map(|midnight| midnight.date_naive().to_string()),
            Clock::Time { places } => {
                let (seconds, nanos) = split(places);
                let time = |seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos);
                u32::try_from(seconds).ok().and_then(time).map(|time| time.to_string())
            }
            Clock::Timestamp { places, is_utc } => {
                let ((seconds, nanos), zone) = (split(places), if is_utc { "Z" } else { "" });
                DateTime::from_timestamp(seconds, nanos)
                    .map(|moment| format!("{:?}{zone}", moment.naive_utc()))
            }
        };
        shown.unwrap_or_else(|| count.to_string())
    }
}

/// One element or nested lists of them, from a file's row or from a model's output.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub shape: &'a [usize],
    store: Store<'a>,
}

#[derive(Clone, Copy)]
enum Store<'a> {
    Items(&'a [Item<Span>], &'a [u8]),
    /// From this element on.
    Tensor(&'a Tensor, usize),
}

/// A start and an end in a [`Cells`]' text, which the limits on a row and a batch keep short.
type Span = (u32, u32);

impl<'a> Value<'a> {
    pub const NULL: Value<'static> = Value { shape: &[], store: Store::Items(&[Item::Null], &[]) };

    /// A slice of a tensor of real numbers, bools or strings along its first axis.
    pub fn row_of(tensor: &'a Tensor, row: usize) -> Value<'a> {
        let shape = &tensor.shape()[1..];
        Value { shape, store: Store::Tensor(tensor, row * shape.iter().product::<usize>()) }
    }

    pub fn count(self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_null(self) -> bool {
        self.shape.is_empty() && self.get(0) == Item::Null
    }

    #[inline]
    pub fn get(self, index: usize) -> Element<'a> {
        match self.store {
            Store::Items(items, text) => {
                items[index].map(|(start, end)| &text[start as usize..end as usize])
            }
            Store::Tensor(tensor, start) => match Scalar::at(tensor, start + index) {
                Scalar::Bool(value) => Item::Bool(value),
                Scalar::Int(value) if tensor.dtype() == DType::U64 => Item::Unsigned(value as u64),
                Scalar::Int(value) => Item::Int(value as i64),
                Scalar::Float(value) if tensor.dtype() == DType::F64 => Item::Double(value),
                Scalar::Float(value) => Item::Single(value as f32),
                Scalar::Text(text) => Item::Text(text),
                Scalar::Complex(_) => unreachable!("complex outputs are refused"),
            },
        }
    }

    /// Appends the elements as float32, if all are plain finite numbers that it can hold.
    /// Most values are, and this is several times as fast as converting each with its checks.
    #[inline]
    pub fn append_singles(self, out: &mut Vec<f32>) -> bool {
        let Store::Items(items, text) = self.store else { return false };
        let start = out.len();
        out.extend(items.iter().map(|item| match *item {
            Item::Single(value) => value,
            Item::Double(value) => value as f32,
            Item::Int(value) => value as f64 as f32,
            Item::Number((start, end)) | Item::Word((start, end)) => {
                fast_float2::parse(&text[start as usize..end as usize]).unwrap_or(f64::NAN) as f32
            }
            _ => f32::NAN,
        }));
        out[start..].iter().fold(true, |all, value| all & value.is_finite())
    }

    pub fn elements(self) -> impl Iterator<Item = Element<'a>> {
        (0..self.count()).map(move |index| self.get(index))
    }
}

/// Numbered values in a few buffers, which are reused from row to row.
///
/// A value is told in reading order, with `open`, `push` and `close`, and then given its number.
#[derive(Default)]
pub struct Cells {
    cells: Vec<Option<Cell>>,
    sizes: Vec<usize>,
    items: Vec<Item<Span>>,
    text: Vec<u8>,
    /// Where the items of the value that is being told start.
    first_item: usize,
    /// How many items each of its open lists has so far.
    open: Shape,
    /// For each depth that has lists, the length of the first one that closed.
    lengths: Vec<Option<usize>>,
}

#[derive(Clone)]
struct Cell {
    sizes: Range<usize>,
    items: Range<usize>,
}

impl Cells {
    pub fn clear(&mut self) {
        self.cells.clear();
        self.sizes.clear();
        self.items.clear();
        self.text.clear();
        self.open.clear();
        self.lengths.clear();
        self.first_item = 0;
    }

    /// `None` for a column that the row lacks.
    #[inline(always)]
    pub fn get(&self, number: usize) -> Option<Value<'_>> {
        let Cell { sizes, items } = self.cells.get(number)?.clone()?;
        Some(Value {
            shape: &self.sizes[sizes],
            store: Store::Items(&self.items[items], &self.text),
        })
    }

    /// About the memory that the values take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.cells[..]) + self.text.len()
    }

    /// How many lists are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn open(&mut self) -> Result<()> {
        ensure!(self.depth() < MAX_NESTING, "lists are nested more than {MAX_NESTING} deep");
        if self.depth() == self.lengths.len() {
            ensure!(self.items.len() == self.first_item, "a list follows an item that is none");
            self.lengths.push(None);
        }
        self.open.push(0);
        Ok(())
    }

    pub fn close(&mut self) -> Result<()> {
        let length = self.open.pop().expect("a list is open");
        let expected = *self.lengths[self.open.len()].get_or_insert(length);
        ensure!(length == expected, "the lists are ragged, with lengths {expected} and {length}");
        self.advance();
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, element: Element) -> Result<()> {
        ensure!(self.depth() == self.lengths.len(), "a list is followed by an item that is none");
        self.store(element);
        self.advance();
        Ok(())
    }

    /// Gives the value that was just told its number.
    #[inline]
    pub fn finish(&mut self, number: usize) {
        let first_size = self.sizes.len();
        self.sizes.extend(self.lengths.drain(..).flatten());
        self.assign(number, first_size);
    }

    #[inline(always)]
    pub fn set_element(&mut self, number: usize, element: Element) {
        self.store(element);
        self.assign(number, self.sizes.len());
    }

    pub fn append(&mut self, value: Value) {
        value.elements().for_each(|element| self.store(element));
        self.sizes.extend(value.shape);
        self.assign(self.cells.len(), self.sizes.len() - value.shape.len());
    }

    #[inline(always)]
    fn store(&mut self, element: Element) {
        self.items.push(element.map(|bytes| {
            self.text.extend_from_slice(bytes);
            ((self.text.len() - bytes.len()) as u32, self.text.len() as u32)
        }));
    }

    #[inline]
    fn advance(&mut self) {
        if let Some(count) = self.open.last_mut() {
            *count += 1;
        }
    }

    #[inline(always)]
    fn assign(&mut self, number: usize, first_size: usize) {
        if self.cells.len() <= number {
            self.cells.resize(number + 1, None);
        }
        let (sizes, items) = (first_size..self.sizes.len(), self.first_item..self.items.len());
        self.cells[number] = Some(Cell { sizes, items });
        self.first_item = self.items.len();
    }
}
