//! The tensors of a `:predict` request, in row or column form, with or without names.

use tench::{DType, Error, Result, Signature, Tensor, TensorSpec};
use tench_formats::DataType;
use tench_tensor::{Shape, bail, ensure, error};

use super::Form;
use crate::Interface;
use crate::json::{Elements, Reader};
use crate::predict::{input_index, names, unknown_input};
use crate::wire::MAX_FIELDS;

/// Reads the value of `instances` or `inputs`. An input that it leaves out is `None`.
pub(super) fn read(
    interface: &Interface,
    signature: &Signature,
    form: Form,
    reader: &mut Reader,
) -> Result<Vec<Option<Tensor>>> {
    let mut inputs = Inputs { interface, signature, tensors: vec![None; signature.inputs().len()] };
    let mut first = *reader;
    if signature.inputs().is_empty() && (first.eat_word("null") || is_empty_list(*reader)) {
        reader.skip_value()?;
        return Ok(Vec::new());
    }
    if form == Form::Rows {
        if !first.eat(b'[') {
            return Err(reader.refuse("is not a list, which 'instances' must be"));
        }
        ensure!(first.peek() != Some(b']'), "'instances' is empty; for no rows, use 'inputs'");
    }
    match (has_names(first, Some(signature)), form) {
        (false, _) => inputs.read_whole(inputs.only_input()?, reader)?,
        (true, Form::Rows) => inputs.read_rows(reader)?,
        (true, Form::Columns) => inputs.read_columns(reader)?,
    }
    Ok(inputs.tensors)
}

/// Passes the value of `instances` or `inputs`, and returns the names in it if it has any.
pub(super) fn skip_for_names(form: Form, reader: &mut Reader) -> Result<Option<Vec<String>>> {
    let mut first = *reader;
    if form == Form::Rows && !first.eat(b'[') || !has_names(first, None) {
        return reader.skip_value().map(|()| None);
    }
    let mut names = Vec::new();
    first.eat(b'{');
    first.members(|reader, key| {
        ensure!(names.len() < MAX_FIELDS, "the request has more than {MAX_FIELDS} inputs");
        names.push(String::from_utf8_lossy(key).into_owned());
        reader.skip_value()
    })?;
    match form {
        Form::Rows => reader.skip_value()?,
        Form::Columns => *reader = first,
    }
    Ok(Some(names))
}

fn is_empty_list(mut reader: Reader) -> bool {
    reader.eat(b'[') && reader.eat(b']')
}

/// Whether an object comes next that holds inputs, rather than being one binary or complex value.
fn has_names(mut reader: Reader, signature: Option<&Signature>) -> bool {
    if !reader.eat(b'{') {
        return false;
    }
    let Some(key) = (reader.peek() == Some(b'"')).then(|| reader.key().ok()).flatten() else {
        return true;
    };
    let inputs = signature.map_or(&[][..], Signature::inputs);
    let is_input = || inputs.iter().any(|input| input.name().as_bytes() == &*key);
    match &*key {
        b"b64" => reader.peek() != Some(b'"') || inputs.len() > 1 && is_input(),
        b"real" | b"imag" => {
            is_input() || !inputs.iter().any(|input| input.dtype().is_some_and(DType::is_complex))
        }
        _ => true,
    }
}

struct Inputs<'a> {
    interface: &'a Interface,
    signature: &'a Signature,
    tensors: Vec<Option<Tensor>>,
}

/// What the instances so far have given one input.
struct Column {
    elements: Elements,
    /// Of one instance.
    shape: Shape,
    rows: usize,
}

impl Inputs<'_> {
    /// The input that a value without a name is for.
    fn only_input(&self) -> Result<usize> {
        let specs = self.signature.inputs();
        let mut needed =
            (0..specs.len()).filter(|&at| specs.len() == 1 || !specs[at].has_default());
        match (needed.next(), needed.next()) {
            (Some(index), None) => Ok(index),
            _ if specs.is_empty() => {
                bail!(InvalidArgument, r#"there are no inputs; send {{"inputs": {{}}}}"#)
            }
            _ => {
                let names = names(self.signature);
                bail!(
                    InvalidArgument,
                    "expected objects with the keys {names}, got values without names"
                )
            }
        }
    }

    fn read_whole(&mut self, index: usize, reader: &mut Reader) -> Result<()> {
        let spec = &self.signature.inputs()[index];
        ensure!(self.tensors[index].is_none(), "input '{}' is given twice", spec.name());
        let tensor = self.elements_for(spec, *reader).and_then(|mut elements| {
            let shape = elements.read(reader)?;
            tensor(elements, shape, spec)
        });
        self.tensors[index] = Some(tensor.map_err(|error| about(spec, error))?);
        Ok(())
    }

    fn read_columns(&mut self, reader: &mut Reader) -> Result<()> {
        let mut unknown = None;
        reader.eat(b'{');
        reader.members(|reader, key| match input_index(self.signature, key) {
            Some(index) => self.read_whole(index, reader),
            None => {
                unknown.get_or_insert_with(|| unknown_input(self.signature, key));
                reader.skip_value()
            }
        })?;
        // TF Serving ignores other keys here. But one may be a misspelling of an input that is
        // left out, and that must not quietly become its default.
        unknown.filter(|_| self.tensors.contains(&None)).map_or(Ok(()), Err)
    }

    fn read_rows(&mut self, reader: &mut Reader) -> Result<()> {
        let specs = self.signature.inputs();
        let mut columns = Vec::from_iter(specs.iter().map(|_| None));
        let mut row = 0;
        reader.eat(b'[');
        reader.items(|reader| {
            let read = self.read_row(row, &mut columns, reader);
            read.map_err(|error| error.context(format_args!("instance {row}")))?;
            row += 1;
            Ok(())
        })?;
        for ((column, spec), slot) in columns.into_iter().zip(specs).zip(&mut self.tensors) {
            if let Some(Column { elements, mut shape, rows }) = column {
                shape.insert(0, rows);
                *slot = Some(tensor(elements, shape, spec).map_err(|error| about(spec, error))?);
            }
        }
        Ok(())
    }

    fn read_row(
        &self,
        row: usize,
        columns: &mut [Option<Column>],
        reader: &mut Reader,
    ) -> Result<()> {
        if !reader.eat(b'{') {
            return Err(reader.refuse("is not an object, as the first instance is"));
        }
        let specs = self.signature.inputs();
        reader.members(|reader, key| {
            let index = input_index(self.signature, key);
            let index = index.ok_or_else(|| unknown_input(self.signature, key))?;
            let added = self.add_to(&mut columns[index], &specs[index], row, reader);
            added.map_err(|error| about(&specs[index], error))
        })?;
        let is_missing = |(column, spec): (&Option<Column>, &TensorSpec)| match column {
            Some(column) => column.rows == row,
            None => !spec.has_default(),
        };
        match columns.iter().zip(specs).position(is_missing) {
            Some(index) => Err(about(&specs[index], error!(InvalidArgument, "it is missing"))),
            None => Ok(()),
        }
    }

    fn add_to(
        &self,
        column: &mut Option<Column>,
        spec: &TensorSpec,
        row: usize,
        reader: &mut Reader,
    ) -> Result<()> {
        let Some(Column { elements, shape: first, rows }) = column else {
            ensure!(row == 0, "the instances before this one lack it");
            let mut elements = self.elements_for(spec, *reader)?;
            *column = Some(Column { shape: elements.read(reader)?, elements, rows: 1 });
            return Ok(());
        };
        ensure!(*rows == row, "it is given twice");
        let shape = elements.read(reader)?;
        ensure!(shape == *first, "it has the shape {shape:?}, and in the first instance {first:?}");
        *rows += 1;
        Ok(())
    }

    fn elements_for(&self, spec: &TensorSpec, value: Reader) -> Result<Elements> {
        match spec.dtype() {
            Some(dtype) => Elements::new(dtype),
            None => Elements::new(self.undeclared_dtype(spec, value)?),
        }
    }

    /// A bare graph may be fed at any node. Failing what that says, the first value decides.
    #[cold]
    fn undeclared_dtype(&self, spec: &TensorSpec, mut value: Reader) -> Result<DType> {
        let source = self.interface.model().source();
        let declared = match source.signatures.get(self.signature.name()) {
            Some(signature) => signature.inputs.get(spec.name()).map(|info| info.dtype),
            None => {
                let tensor = source.graph.find_tensor(spec.name())?;
                let node = source.graph.node(tensor.node);
                let types = node.definition().and_then(|op| op.output_types(&node.attrs).ok());
                types.and_then(|types| types.get(tensor.index as usize).copied())
            }
        };
        if let Some(dtype) = declared.filter(|&dtype| dtype != DataType(0)) {
            return dtype.dtype();
        }
        while value.eat(b'[') {}
        Ok(match value.peek() {
            Some(b'"' | b'{') => DType::String,
            Some(b't' | b'f') => DType::Bool,
            _ => DType::F32,
        })
    }
}

/// An empty list cannot show the axes inside it, so those come from the declaration.
fn tensor(elements: Elements, mut shape: Shape, spec: &TensorSpec) -> Result<Tensor> {
    if shape.last() == Some(&0)
        && let Some(inner) = spec.shape().and_then(|declared| declared.get(shape.len()..))
    {
        shape.extend(inner.iter().map(|size| size.unwrap_or(0)));
    }
    elements.into_tensor(&shape).map(Tensor::from)
}

#[cold]
fn about(spec: &TensorSpec, error: Error) -> Error {
    error.context(format_args!("input '{}'", spec.name()))
}
