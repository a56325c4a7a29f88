//! Takes the value of one input or feature from a row.

use tench_tensor::{DType, Error, Result, Shape, ensure, error};
use tench_values::{Elements, Scalar, position};

use crate::read::{WHOLE_ROW, json};
use crate::value::{Cells, Element, Item, Value};

/// Where the elements of a field go.
pub trait Sink {
    fn push(&mut self, value: Scalar) -> Result<()>;

    /// Only for a float32 field.
    fn extend(&mut self, values: &[f32]);
}

impl Sink for Elements {
    fn push(&mut self, value: Scalar) -> Result<()> {
        Elements::push(self, value)
    }

    fn extend(&mut self, values: &[f32]) {
        self.extend_singles(values);
    }
}

/// Buffers that are reused from row to row.
#[derive(Default)]
pub struct Scratch {
    cells: Cells,
    singles: Vec<f32>,
}

pub struct Field {
    /// `input 'x'` or `feature 'age'`.
    pub title: String,
    pub name: String,
    pub dtype: DType,
    /// Whether a row may give it more than one element.
    pub takes_list: bool,
    pub is_required: bool,
    /// Each with its number in a row. Several make a vector.
    pub columns: Vec<(String, usize)>,
    /// What stands for a missing value.
    pub fill: Option<String>,
}

impl Field {
    /// Gives each element to `sink`, and returns their shape, or `None` for the model's default.
    pub fn read(
        &self,
        row: &Cells,
        scratch: &mut Scratch,
        sink: &mut dyn Sink,
    ) -> Result<Option<Shape>> {
        if let Some(shape) = self.read_singles(row, &mut scratch.singles) {
            sink.extend(&scratch.singles);
            return Ok(Some(shape));
        }
        let (column, value) = match &self.columns[..] {
            [] => (None, None),
            [(name, number)] => (Some(&**name), row.get(*number)),
            several => return self.read_vector(several, row, sink).map(Some),
        };
        let locate = |error| self.locate(error, column);
        let is_missing = |value: &Value| value.shape.is_empty() && self.is_missing(value.get(0));
        let single = match (value.filter(|value| !is_missing(value)), self.fill()) {
            (Some(list), _) if !list.shape.is_empty() => {
                return self.read_value(list, sink).map(Some).map_err(locate);
            }
            (Some(value), _) => value.get(0),
            (None, Some(fill)) => fill,
            (None, None) if self.is_required => return Err(locate(self.missing(value.is_some()))),
            (None, None) => return Ok(None),
        };
        self.read_single(single, scratch, sink).map(Some).map_err(locate)
    }

    /// The common case. `None` leaves the work, or the naming of a fault, to the general code.
    fn read_singles(&self, row: &Cells, out: &mut Vec<f32>) -> Option<Shape> {
        out.clear();
        match &self.columns[..] {
            _ if self.dtype != DType::F32 => None,
            [] => None,
            [(_, number)] => {
                let value = row.get(*number)?;
                value.append_singles(out).then(|| value.shape.into())
            }
            several => {
                let mut append = |x: Value| x.shape.is_empty() && x.append_singles(out);
                let are_plain = several.iter().all(|(_, at)| row.get(*at).is_some_and(&mut append));
                are_plain.then(|| Shape::from_slice(&[several.len()]))
            }
        }
    }

    /// One element, or a CSV cell that holds JSON.
    pub fn read_single(
        &self,
        element: Element,
        scratch: &mut Scratch,
        sink: &mut dyn Sink,
    ) -> Result<Shape> {
        let holds_json = |text: &[u8]| match text.trim_ascii() {
            [b'[', .., b']'] => self.takes_list || self.dtype != DType::String,
            text => text.starts_with(br#"{"b64":"#),
        };
        match element {
            Item::Word(text) if holds_json(text) => {
                json::parse(text, &mut scratch.cells).map_err(|error| error.context("as JSON"))?;
                self.read_value(scratch.cells.get(0).expect("it was parsed"), sink)
            }
            _ => self.push(element, sink).map(|()| Shape::new()),
        }
    }

    fn read_value(&self, value: Value, sink: &mut dyn Sink) -> Result<Shape> {
        for (index, element) in value.elements().enumerate() {
            self.push(element, sink).map_err(|error| {
                error.context(format_args!("at {:?}", position(value.shape, index)))
            })?;
        }
        Ok(value.shape.into())
    }

    fn read_vector(
        &self,
        columns: &[(String, usize)],
        row: &Cells,
        sink: &mut dyn Sink,
    ) -> Result<Shape> {
        for (name, number) in columns {
            let mut read = || {
                let element = match row.get(*number) {
                    Some(value) => {
                        ensure!(value.shape.is_empty(), "expected one value, got a list");
                        value.get(0)
                    }
                    None => self.fill().ok_or_else(|| self.missing(false))?,
                };
                self.push(element, sink)
            };
            read().map_err(|error| self.locate(error, Some(name)))?;
        }
        Ok(Shape::from_slice(&[columns.len()]))
    }

    #[inline]
    fn push(&self, element: Element, sink: &mut dyn Sink) -> Result<()> {
        let element = match self.is_missing(element) {
            true => self.fill().ok_or_else(|| self.missing(true))?,
            false => element,
        };
        sink.push(element.scalar(self.dtype)?)
    }

    /// In CSV, `""` is an empty string, and no number.
    #[inline]
    fn is_missing(&self, element: Element) -> bool {
        match element {
            Item::Word(text) => self.dtype != DType::String && text.trim_ascii().is_empty(),
            other => matches!(other, Item::Null),
        }
    }

    pub fn fill(&self) -> Option<Element<'_>> {
        self.fill.as_ref().map(|fill| Item::Word(fill.as_bytes()))
    }

    #[cold]
    fn missing(&self, has_column: bool) -> Error {
        let how =
            if has_column { "the value is null or empty" } else { "the row has no such column" };
        error!(InvalidArgument, "{how}; --fill {}=VALUE would stand in for it", self.name)
    }

    #[cold]
    fn locate(&self, error: Error, column: Option<&str>) -> Error {
        match column.filter(|&column| column != self.name && column != WHOLE_ROW) {
            Some(column) => error.context(format_args!("{}, column '{column}'", self.title)),
            None => error.context(&self.title),
        }
    }
}
