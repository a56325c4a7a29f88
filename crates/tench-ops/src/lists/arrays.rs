//! TF1's TensorArrays. Each lives as long as its handle, which only one call has.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tench_graph::PartialShape;
use tench_ir::BinaryOp;
use tench_tensor::{Shape, element_count};

use super::list::{List, merge, part, partial_shape, rows};
use crate::Resource;
use crate::host::{integer, integers};
use crate::prelude::*;
use crate::rows::combined;

/// Each op in all three versions, which differ only in the type of the handle.
macro_rules! ops {
    ($($name:literal $kernel:ident),+) => {
        &[
            $(
                Op::host(concat!("TensorArray", $name), $kernel).writes_scratch(),
                Op::host(concat!("TensorArray", $name, "V2"), $kernel).writes_scratch(),
                Op::host(concat!("TensorArray", $name, "V3"), $kernel).writes_scratch(),
            )+
            Op::host("TensorArrayGradWithShape", gradient).writes_scratch(),
            Op::host("TensorArrayPack", pack).writes_scratch(),
            Op::host("TensorArrayUnpack", unpack).writes_scratch(),
        ]
    };
}

pub(super) const OPS: &[Op] = ops!(
    "" create, "Grad" gradient, "Read" read, "Write" write, "Gather" gather, "Scatter" scatter,
    "Concat" concat, "Split" split, "Size" size, "Close" close
);

struct TensorArray(Mutex<Option<Array>>);

impl Resource for TensorArray {
    const KIND: &str = "TensorArray";
}

struct Array {
    list: List,
    /// One for each of the list's items.
    histories: Vec<History>,
    can_grow: bool,
    clears_after_read: bool,
    has_one_shape: bool,
    /// A gradient array adds up the writes to one element.
    is_gradient: bool,
    has_added: bool,
    /// The handles of its gradient arrays, by source.
    gradients: Vec<(String, Tensor)>,
}

#[derive(Clone, Default)]
struct History {
    /// Known from a write to this element, or to its twin in the forward array.
    shape: Option<Shape>,
    was_read: bool,
}

impl Array {
    fn new(list: List) -> Array {
        Array {
            list,
            histories: Vec::new(),
            can_grow: false,
            clears_after_read: true,
            has_one_shape: false,
            is_gradient: false,
            has_added: false,
            gradients: Vec::new(),
        }
    }

    fn into_handle(self) -> Tensor {
        TensorArray(Mutex::new(Some(self))).into_handle()
    }

    fn len(&self) -> usize {
        self.histories.len()
    }

    fn resize(&mut self, length: i64) -> Result<()> {
        self.list.resize(length)?;
        self.histories.resize(self.list.items.len(), History::default());
        Ok(())
    }

    fn write(&mut self, index: i64, value: Tensor) -> Result<()> {
        if self.can_grow && index >= self.len() as i64 {
            self.resize(index.saturating_add(1))?;
        }
        let (position, shape) = (self.list.position(index)?, Shape::from_slice(value.shape()));
        let mut value = self.list.admit(value)?;
        if self.has_one_shape && self.list.shape.to_shape().is_none() {
            self.list.shape = PartialShape::known(&shape);
        }
        let (history, item) = (&mut self.histories[position], &mut self.list.items[position]);
        ensure!(!history.was_read, "element {index} cannot be written, as it has been read");
        if let Some(old) = &history.shape {
            ensure!(self.is_gradient, "element {index} has already been written");
            ensure!(*old == shape, "element {index} has shape {old:?}, not {shape:?}");
            if let (Some(old), Some(new)) = (&*item, &value) {
                value = Some(combined(BinaryOp::Add, old, new)?);
            }
            self.has_added = true;
        }
        (history.shape, *item) = (Some(shape), value);
        Ok(())
    }

    fn read(&mut self, index: i64) -> Result<Tensor> {
        let position = self.list.position(index)?;
        let (history, item) = (&mut self.histories[position], &mut self.list.items[position]);
        let was_read = std::mem::replace(&mut history.was_read, true);
        ensure!(
            !(was_read && self.clears_after_read),
            "element {index} was cleared by an earlier read, as clear_after_read is set"
        );
        if let Some(value) = if self.clears_after_read { item.take() } else { item.clone() } {
            return Ok(value);
        }
        let declared = &self.list.shape;
        let Some(shape) = history.shape.clone().or_else(|| declared.to_shape()) else {
            bail!(InvalidArgument, "element {index} is not set, and shape {declared} is not known");
        };
        let is_readable = self.list.dtype.is_plain() || shape.contains(&0);
        ensure!(is_readable, "element {index} is not set, and {} has no zero", self.list.dtype);
        self.list.zeros(&shape)
    }

    /// Joins values that agree on their shapes from axis `skipped` on, as `count` rows.
    fn joined(&self, values: Vec<Tensor>, skipped: usize, count: usize) -> Result<Tensor> {
        let mut shape = Shape::from_slice(&values[0].shape()[skipped..]);
        if let Some(other) = values.iter().find(|value| value.shape()[skipped..] != shape[..]) {
            let (first, other) = (values[0].shape(), other.shape());
            bail!(InvalidArgument, "the elements have unequal shapes {first:?} and {other:?}");
        }
        shape.insert(0, count);
        let items = Vec::from_iter(values.into_iter().map(Some));
        self.list
            .join(&shape, items.iter().map(|item| (item, item.as_ref().map_or(0, Tensor::len))))
    }

    fn no_rows(&self, row: &PartialShape) -> Result<Tensor> {
        let Some(mut shape) = row.to_shape() else {
            bail!(Unimplemented, "there are no elements, and their shape {row} is not known");
        };
        shape.insert(0, 0);
        self.list.join(&shape, std::iter::empty())
    }
}

fn locked(handle: &Tensor) -> Result<MutexGuard<'_, Option<Array>>> {
    Ok(TensorArray::of(handle)?.0.lock().unwrap_or_else(PoisonError::into_inner))
}

fn with_array<T>(handle: &Tensor, work: impl FnOnce(&mut Array) -> Result<T>) -> Result<T> {
    match &mut *locked(handle)? {
        Some(array) => work(array),
        None => bail!(InvalidArgument, "the TensorArray has been closed"),
    }
}

fn create(cx: &mut Host) -> Result<Tensors> {
    let [size] = cx.inputs()?;
    let list = List::new(cx.attr("dtype")?, cx.attr_or("element_shape", PartialShape::UNKNOWN)?);
    let mut array = Array {
        can_grow: cx.attr_or("dynamic_size", false)?,
        clears_after_read: cx.attr_or("clear_after_read", true)?,
        has_one_shape: cx.attr_or("identical_element_shapes", false)?,
        ..Array::new(list)
    };
    array.resize(integer("size", &size)?)?;
    cx.outputs([array.into_handle(), Tensor::scalar(0f32)])
}

/// `TensorArrayGradWithShape` also takes sizes to put before those of each element.
fn gradient(cx: &mut Host) -> Result<Tensors> {
    let (handle, flow, leading) = match cx.all_inputs() {
        [handle, flow] => (handle, flow, Some(Shape::new())),
        [handle, flow, sizes] => (handle, flow, partial_shape(sizes)?.to_shape()),
        inputs => bail!(InvalidArgument, "expected 2 or 3 inputs, got {}", inputs.len()),
    };
    let Some(leading) = leading else { bail!(InvalidArgument, "shape_to_prepend must be known") };
    let source: &str = cx.attr("source")?;
    let gradient = with_array(handle, |forward| {
        forward.can_grow = false;
        ensure!(!forward.has_added, "an array that has added up writes can have no gradient");
        if let Some((_, known)) = forward.gradients.iter().find(|(name, _)| name == source) {
            return Ok(known.clone());
        }
        let widened = |dims: &[_]| leading.iter().copied().map(Some).chain(dims.to_vec()).collect();
        let list =
            List::new(forward.list.dtype, PartialShape(forward.list.shape.dims().map(widened)));
        let mut array =
            Array { is_gradient: true, has_one_shape: forward.has_one_shape, ..Array::new(list) };
        array.resize(forward.len() as i64)?;
        for (history, twin) in array.histories.iter_mut().zip(&forward.histories) {
            history.shape = twin.shape.as_ref().map(|s| leading.iter().chain(s).copied().collect());
        }
        let handle = array.into_handle();
        forward.gradients.push((source.to_owned(), handle.clone()));
        Ok(handle)
    })?;
    cx.outputs([gradient, flow.clone()])
}

fn read(cx: &mut Host) -> Result<Tensors> {
    let [handle, index, _flow] = cx.inputs()?;
    cx.outputs([with_array(&handle, |array| {
        array.list.require_dtype(cx.attr("dtype")?)?;
        array.read(integer("index", &index)?)
    })?])
}

fn write(cx: &mut Host) -> Result<Tensors> {
    let [handle, index, value, flow] = cx.inputs()?;
    with_array(&handle, |array| array.write(integer("index", &index)?, value))?;
    cx.outputs([flow])
}

fn gather(cx: &mut Host) -> Result<Tensors> {
    let [handle, indices, _flow] = cx.inputs()?;
    ensure!(indices.rank() == 1, "indices must be a vector, got {indices:?}");
    gathered(cx, &handle, integers("indices", &indices)?)
}

fn pack(cx: &mut Host) -> Result<Tensors> {
    let [handle, _flow] = cx.inputs()?;
    gathered(cx, &handle, 0..with_array(&handle, |array| Ok(array.len() as i64))?)
}

fn gathered(cx: &Host, handle: &Tensor, indices: impl Iterator<Item = i64>) -> Result<Tensors> {
    let declared = cx.attr_or("element_shape", PartialShape::UNKNOWN)?;
    cx.outputs([with_array(handle, |array| {
        array.list.require_dtype(cx.attr("dtype")?)?;
        array.list.shape = merge(&array.list.shape, &declared)?;
        let values = indices.map(|index| array.read(index)).collect::<Result<Vec<_>>>()?;
        let Some(first) = values.first() else { return array.no_rows(&declared) };
        merge(&declared, &PartialShape::known(first.shape()))?;
        let count = values.len();
        array.joined(values, 0, count)
    })?])
}

fn scatter(cx: &mut Host) -> Result<Tensors> {
    let [handle, indices, value, flow] = cx.inputs()?;
    let rows = rows(&value)?;
    let count = rows.len();
    ensure!(indices.shape() == [count], "expected {count} indices, got {indices:?}");
    with_array(&handle, |array| {
        array.list.require_dtype(value.dtype())?;
        integers("indices", &indices)?.zip(rows).try_for_each(|(at, row)| array.write(at, row?))
    })?;
    cx.outputs([flow])
}

fn unpack(cx: &mut Host) -> Result<Tensors> {
    let [handle, value, flow] = cx.inputs()?;
    let rows = rows(&value)?;
    with_array(&handle, |array| {
        array.list.require_dtype(value.dtype())?;
        let (size, count) = (array.len(), rows.len());
        let fits = size == count || (array.can_grow && size < count);
        ensure!(fits, "the array has {size} elements, but the tensor has {count} rows");
        (0..).zip(rows).try_for_each(|(at, row)| array.write(at, row?))
    })?;
    cx.outputs([flow])
}

fn concat(cx: &mut Host) -> Result<Tensors> {
    let [handle, _flow] = cx.inputs()?;
    let declared = cx.attr_or("element_shape_except0", PartialShape::UNKNOWN)?;
    cx.outputs(with_array(&handle, |array| {
        array.list.require_dtype(cx.attr("dtype")?)?;
        let (mut values, mut lengths, mut total) = (Vec::new(), Vec::new(), 0usize);
        for index in 0..array.len() {
            let value = array.read(index as i64)?;
            let Some((&length, row)) = value.shape().split_first() else {
                bail!(InvalidArgument, "element {index} must be at least a vector, got a scalar");
            };
            ensure!(declared.accepts(row), "expected rows of shape {declared}, got {row:?}");
            total = total.saturating_add(length);
            lengths.push(length as i64);
            values.push(value);
        }
        let whole = if values.is_empty() {
            array.no_rows(&declared)
        } else {
            array.joined(values, 1, total)
        };
        Ok([whole?, Tensor::from_slice(&[lengths.len()], &lengths)?])
    })?)
}

fn split(cx: &mut Host) -> Result<Tensors> {
    let [handle, value, lengths, flow] = cx.inputs()?;
    ensure!(lengths.rank() == 1, "lengths must be a vector, got {lengths:?}");
    let (total, count) = (rows(&value)?.len(), lengths.len());
    let (mut shape, mut used) = (Shape::from_slice(value.shape()), 0);
    let row_size = element_count(&shape[1..])?;
    with_array(&handle, |array| {
        let size = array.len();
        let fits = size == count || (array.can_grow && size < count);
        ensure!(fits, "the array has {size} elements, but there are {count} lengths");
        for (index, length) in (0..).zip(integers("lengths", &lengths)?) {
            let left = (total - used) as i64;
            ensure!((0..=left).contains(&length), "cannot take {length} of the {left} rows left");
            shape[0] = length as usize;
            array.write(index, part(&value, used * row_size, &shape)?)?;
            used += shape[0];
        }
        Ok(())
    })?;
    ensure!(used == total, "the lengths add up to {used}, but the tensor has {total} rows");
    cx.outputs([flow])
}

fn size(cx: &mut Host) -> Result<Tensors> {
    let [handle, _flow] = cx.inputs()?;
    cx.outputs([Tensor::scalar(with_array(&handle, |array| Ok(array.len() as i32))?)])
}

fn close(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    *locked(&handle)? = None;
    cx.outputs([])
}
