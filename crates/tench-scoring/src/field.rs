//! Takes the value of one input or feature from a row.

use tench_tensor::{DType, Error, Result, Shape, ensure, error};
use tench_values::{Scalar, position};

use crate::read::{WHOLE_ROW, json};
use crate::value::{Cells, Element, Item, Value};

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
    /// Gives each element to `push`, and returns their shape, or `None` for the model's default.
    pub fn read(
        &self,
        row: &Cells,
        scratch: &mut Cells,
        push: &mut impl FnMut(Scalar) -> Result<()>,
    ) -> Result<Option<Shape>> {
        let (column, value) = match &self.columns[..] {
            [] => (None, None),
            [(name, number)] => (Some(&**name), row.get(*number)),
            several => return self.read_vector(several, row, push).map(Some),
        };
        let locate = |error| self.locate(error, column);
        let is_missing = |value: &Value| value.shape.is_empty() && self.is_missing(value.get(0));
        let single = match (value.filter(|value| !is_missing(value)), self.fill()) {
            (Some(list), _) if !list.shape.is_empty() => {
                return self.read_value(list, push).map(Some).map_err(locate);
            }
            (Some(value), _) => value.get(0),
            (None, Some(fill)) => fill,
            (None, None) if self.is_required => return Err(locate(self.missing(value.is_some()))),
            (None, None) => return Ok(None),
        };
        self.read_single(single, scratch, push).map(Some).map_err(locate)
    }

    /// One element, or a CSV cell that holds JSON.
    pub fn read_single(
        &self,
        element: Element,
        scratch: &mut Cells,
        push: &mut impl FnMut(Scalar) -> Result<()>,
    ) -> Result<Shape> {
        let holds_json = |text: &[u8]| match text.trim_ascii() {
            [b'[', .., b']'] => self.takes_list || self.dtype != DType::String,
            text => text.starts_with(br#"{"b64":"#),
        };
        match element {
            Item::Word(text) if holds_json(text) => {
                json::parse(text, scratch).map_err(|error| error.context("as JSON"))?;
                self.read_value(scratch.get(0).expect("it was parsed"), push)
            }
            _ => self.push(element, push).map(|()| Shape::new()),
        }
    }

    fn read_value(
        &self,
        value: Value,
        push: &mut impl FnMut(Scalar) -> Result<()>,
    ) -> Result<Shape> {
        for (index, element) in value.elements().enumerate() {
            self.push(element, push).map_err(|error| {
                error.context(format_args!("at {:?}", position(value.shape, index)))
            })?;
        }
        Ok(value.shape.into())
    }

    fn read_vector(
        &self,
        columns: &[(String, usize)],
        row: &Cells,
        push: &mut impl FnMut(Scalar) -> Result<()>,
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
                self.push(element, push)
            };
            read().map_err(|error| self.locate(error, Some(name)))?;
        }
        Ok(Shape::from_slice(&[columns.len()]))
    }

    #[inline]
    fn push(&self, element: Element, push: &mut impl FnMut(Scalar) -> Result<()>) -> Result<()> {
        let element = match self.is_missing(element) {
            true => self.fill().ok_or_else(|| self.missing(true))?,
            false => element,
        };
        push(element.scalar(self.dtype)?)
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
