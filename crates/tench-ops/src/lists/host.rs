//! The TensorList ops on the host. A list that nothing else needs is changed in place.

use tench_graph::PartialShape;
use tench_tensor::{Shape, element_count};

use super::list::{List, merge, part, partial_shape, rows};
use crate::host::{integer, integers, sizes_as};
use crate::prelude::*;

/// The list, which must hold the node's `element_dtype`.
fn typed<'a>(cx: &Host, handle: &'a Tensor) -> Result<&'a List> {
    let list = List::of(handle)?;
    list.require_dtype(cx.attr("element_dtype")?)?;
    Ok(list)
}

pub(super) fn empty(cx: &mut Host) -> Result<Tensors> {
    let [shape, capacity] = cx.inputs()?;
    let mut list = List::new(cx.attr("element_dtype")?, partial_shape(&shape)?);
    list.capacity = usize::try_from(integer("max_num_elements", &capacity)?).ok();
    cx.outputs([list.into_tensor()])
}

pub(super) fn reserve(cx: &mut Host) -> Result<Tensors> {
    let [shape, length] = cx.inputs()?;
    let mut list = List::new(cx.attr("element_dtype")?, partial_shape(&shape)?);
    list.resize(integer("num_elements", &length)?)?;
    cx.outputs([list.into_tensor()])
}

pub(super) fn from_tensor(cx: &mut Host) -> Result<Tensors> {
    let [tensor, shape] = cx.inputs()?;
    cx.outputs([unstack(&tensor, partial_shape(&shape)?)?])
}

/// A list of the rows of `tensor`.
pub(super) fn unstack(tensor: &Tensor, shape: PartialShape) -> Result<Tensor> {
    let mut list = List::new(tensor.dtype(), shape);
    let rows = rows(tensor)?;
    merge(&list.shape, &PartialShape::known(&tensor.shape()[1..]))?;
    list.resize(rows.len() as i64)?;
    for (item, row) in list.items.iter_mut().zip(rows) {
        *item = Some(row?);
    }
    Ok(list.into_tensor())
}

pub(super) fn length(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    cx.outputs([Tensor::scalar(List::of(&handle)?.items.len() as i32)])
}

pub(super) fn element_shape(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let dims = List::of(&handle)?.shape.dims();
    let shape: Shape = dims.iter().map(|dims| dims.len()).collect();
    let sizes = dims.unwrap_or(&[None]).iter().map(|size| size.map_or(-1, |size| size as i64));
    cx.outputs([sizes_as(cx.attr("shape_type")?, &shape, sizes)?])
}

pub(super) fn get_item(cx: &mut Host) -> Result<Tensors> {
    let [handle, index, shape] = cx.inputs()?;
    let list = typed(cx, &handle)?;
    cx.outputs([match &list.items[list.position(integer("index", &index)?)?] {
        Some(item) => item.clone(),
        None => {
            // Looking at every element here would make a loop of such reads quadratic.
            let example = list.items.iter().find(|item| item.is_some());
            let declared = list.common_shape(&shape, std::iter::empty());
            list.zeros(&declared.or_else(|_| list.common_shape(&shape, example.into_iter()))?)?
        }
    }])
}

pub(super) fn set_item(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, index, item] = cx.inputs()?;
    let (list, index) = (List::of_mut(&mut handle)?, integer("index", &index)?);
    if index >= list.items.len() as i64 && cx.attr_or("resize_if_index_out_of_bounds", false)? {
        list.resize(index.saturating_add(1))?;
    }
    let position = list.position(index)?;
    list.items[position] = list.admit(item)?;
    cx.outputs([handle])
}

pub(super) fn push_back(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, item] = cx.inputs()?;
    List::of_mut(&mut handle)?.push(item)?;
    cx.outputs([handle])
}

/// Appends each row of a tensor to its own list.
pub(super) fn push_back_batch(cx: &mut Host) -> Result<Tensors> {
    let [handles, tensor] = cx.inputs()?;
    let (lists, items) = (rows(&handles)?, rows(&tensor)?);
    let count = items.len();
    ensure!(handles.shape() == [count], "expected a vector of {count} lists, got {handles:?}");
    let mut pushed = Vec::new();
    for (handle, item) in lists.zip(items) {
        let mut handle = handle?;
        List::of_mut(&mut handle)?.push(item?)?;
        pushed.extend_from_slice(handle.objects());
    }
    cx.outputs([Tensor::from_variants(&[count], pushed)?])
}

pub(super) fn pop_back(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, shape] = cx.inputs()?;
    typed(cx, &handle)?;
    let list = List::of_mut(&mut handle)?;
    let item = match list.items.pop() {
        None => bail!(InvalidArgument, "cannot pop from an empty list"),
        Some(Some(item)) => item,
        Some(None) => list.zeros(&list.common_shape(&shape, std::iter::empty())?)?,
    };
    cx.outputs([handle, item])
}

pub(super) fn resize(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, size] = cx.inputs()?;
    List::of_mut(&mut handle)?.resize(integer("size", &size)?)?;
    cx.outputs([handle])
}

pub(super) fn stack(cx: &mut Host) -> Result<Tensors> {
    let [handle, shape] = cx.inputs()?;
    let list = typed(cx, &handle)?;
    let (expected, length) = (cx.attr_or("num_elements", -1i64)?, list.items.len() as i64);
    ensure!(expected == -1 || expected == length, "expected {expected} elements, got {length}");
    cx.outputs([stacked(list, &shape, &Vec::from_iter(&list.items))?])
}

pub(super) fn gather(cx: &mut Host) -> Result<Tensors> {
    let [handle, indices, shape] = cx.inputs()?;
    let list = typed(cx, &handle)?;
    let items = integers("indices", &indices)?.map(|index| Ok(&list.items[list.position(index)?]));
    cx.outputs([stacked(list, &shape, &items.collect::<Result<Vec<_>>>()?)?])
}

fn stacked(list: &List, hint: &Tensor, items: &[&Option<Tensor>]) -> Result<Tensor> {
    let mut shape = list.common_shape(hint, items.iter().copied())?;
    let count = element_count(&shape)?;
    shape.insert(0, items.len());
    list.join(&shape, items.iter().map(|&item| (item, count)))
}

/// `TensorListScatter`, and `TensorListScatterV2`, which also takes a length.
pub(super) fn scatter(cx: &mut Host) -> Result<Tensors> {
    let (tensor, indices, shape, length) = match cx.all_inputs() {
        [tensor, indices, shape] => (tensor, indices, shape, -1),
        [tensor, indices, shape, length] => {
            (tensor, indices, shape, integer("num_elements", length)?)
        }
        inputs => bail!(InvalidArgument, "expected 3 or 4 inputs, got {}", inputs.len()),
    };
    let mut list = List::new(tensor.dtype(), partial_shape(shape)?);
    if length != -1 {
        list.resize(length)?;
        integers("indices", indices)?.try_for_each(|index| list.position(index).map(drop))?;
    }
    scatter_rows(&mut list, tensor, indices)?;
    cx.outputs([list.into_tensor()])
}

pub(super) fn scatter_into(cx: &mut Host) -> Result<Tensors> {
    let [mut handle, tensor, indices] = cx.inputs()?;
    scatter_rows(List::of_mut(&mut handle)?, &tensor, &indices)?;
    cx.outputs([handle])
}

/// Stores each row at its index, and lengthens the list as needed.
fn scatter_rows(list: &mut List, tensor: &Tensor, indices: &Tensor) -> Result<()> {
    let rows = rows(tensor)?;
    let count = rows.len();
    ensure!(indices.shape() == [count], "expected {count} indices, got {indices:?}");
    for (index, row) in integers("indices", indices)?.zip(rows) {
        list.resize(index.saturating_add(1).max(list.items.len() as i64))?;
        let position = list.position(index)?;
        list.items[position] = list.admit(row?)?;
    }
    Ok(())
}

pub(super) fn split(cx: &mut Host) -> Result<Tensors> {
    let [tensor, declared, lengths] = cx.inputs()?;
    let total = rows(&tensor)?.len();
    ensure!(lengths.rank() == 1, "lengths must be a vector, got {lengths:?}");
    let declared = any_length(&partial_shape(&declared)?)?;
    let mut shape = Shape::from_slice(tensor.shape());
    merge(&declared, &PartialShape::known(&shape))?;
    let row_size: usize = shape[1..].iter().product();
    let (mut list, mut used) = (List::new(tensor.dtype(), declared), 0);
    for length in integers("lengths", &lengths)? {
        let left = (total - used) as i64;
        ensure!((0..=left).contains(&length), "cannot take {length} of the {left} rows left");
        shape[0] = length as usize;
        list.items.push(Some(part(&tensor, used * row_size, &shape)?));
        used += shape[0];
    }
    ensure!(used == total, "the lengths add up to {used}, but the tensor has {total} rows");
    cx.outputs([list.into_tensor()])
}

/// The shape with its first size left open.
fn any_length(shape: &PartialShape) -> Result<PartialShape> {
    let mut shape = shape.clone();
    if let Some(dims) = &mut shape.0 {
        ensure!(!dims.is_empty(), "the elements must be at least vectors, got scalars");
        dims[0] = None;
    }
    Ok(shape)
}

/// `TensorListConcat`, and `TensorListConcatV2`, which also takes the lengths of unset elements.
pub(super) fn concat(cx: &mut Host) -> Result<Tensors> {
    let (handle, hint, given_lengths) = match cx.all_inputs() {
        [handle] => (handle, cx.attr_or("element_shape", PartialShape::UNKNOWN)?, None),
        [handle, shape, lengths] => (handle, partial_shape(shape)?, Some(lengths)),
        inputs => bail!(InvalidArgument, "expected 1 or 3 inputs, got {}", inputs.len()),
    };
    let list = typed(cx, handle)?;
    let mut open = merge(&any_length(&list.shape)?, &any_length(&hint)?)?;
    for item in list.items.iter().flatten() {
        open = merge(&open, &any_length(&PartialShape::known(item.shape()))?)?;
    }
    let row: Option<Shape> = open.dims().and_then(|dims| dims[1..].iter().copied().collect());
    let Some(mut shape) = row else {
        bail!(InvalidArgument, "no element is set, and their shape {open} is not known");
    };

    let declared = [&list.shape, &hint].into_iter().find_map(|shape| shape.dims()?[0]);
    let mut set_lengths = list.items.iter().flatten().map(|item| item.shape()[0]);
    let usual = set_lengths.next().filter(|&first| set_lengths.all(|length| length == first));
    let lengths = list.items.iter().enumerate().map(|(index, item)| {
        let given = || usize::try_from(given_lengths?.integer_at(index)?).ok();
        let length = item.as_ref().map(|item| item.shape()[0]).or(declared).or_else(given);
        let unknown = || error!(InvalidArgument, "element {index} is not set and has no length");
        length.or(usual).ok_or_else(unknown)
    });
    let lengths = lengths.collect::<Result<Vec<usize>>>()?;

    let row_size = element_count(&shape)?;
    shape.insert(0, lengths.iter().fold(0, |sum, &length| length.saturating_add(sum)));
    let counts = lengths.iter().map(|length| length * row_size);
    let joined = list.join(&shape, list.items.iter().zip(counts))?;
    let lengths = Vec::from_iter(lengths.iter().map(|&length| length as i64));
    cx.outputs([joined, Tensor::from_slice(&[lengths.len()], &lengths)?])
}

/// Joins two lists, or each pair from two tensors of lists.
pub(super) fn concat_lists(cx: &mut Host) -> Result<Tensors> {
    let [first, second] = cx.inputs()?;
    let fits = first.shape() == second.shape() && first.dtype() == second.dtype();
    ensure!(fits, "expected lists in tensors of one shape, got {first:?} and {second:?}");
    if first.rank() == 0 {
        return cx.outputs([appended(cx, first, &second)?]);
    }
    let mut joined = Vec::new();
    for at in 0..first.len() {
        let list = appended(cx, part(&first, at, &[])?, &part(&second, at, &[])?)?;
        joined.extend_from_slice(list.objects());
    }
    cx.outputs([Tensor::from_variants(first.shape(), joined)?])
}

fn appended(cx: &Host, mut first: Tensor, second: &Tensor) -> Result<Tensor> {
    typed(cx, &first)?;
    let (list, tail) = (List::of_mut(&mut first)?, typed(cx, second)?);
    let (a, b, length) = (&list.shape, &tail.shape, list.items.len());
    ensure!(a == b, "the lists have different element shapes {a} and {b}");
    list.resize((length + tail.items.len()) as i64)?;
    list.items[length..].clone_from_slice(&tail.items);
    Ok(first)
}
