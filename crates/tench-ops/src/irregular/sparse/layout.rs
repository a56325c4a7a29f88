//! Moving a sparse tensor's entries.

use super::{Indices, Sparse, assembled, position};
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("SparseToDense", to_dense),
    Op::host("SparseReorder", reorder),
    Op::host("SparseReshape", reshape),
    Op::host("SparseConcat", concat),
    Op::host("SparseSplit", split),
    Op::host("SparseSlice", slice),
    Op::host("SparseSliceGrad", slice_gradient),
];

fn to_dense(cx: &mut Host) -> Result<Tensors> {
    let [indices, shape, mut values, default] = cx.inputs()?;
    ensure!(indices.rank() <= 2, "the indices must have rank 2 or less, got {indices:?}");
    let [count, rank] = [0, 1].map(|axis| indices.shape().get(axis).copied().unwrap_or(1));
    let indices = indices.reshaped(&[count, rank])?;
    if values.rank() == 0 {
        values = take_elements(&values, &repeated(0, count)?)?;
    }
    expect_shape("default_value", &default, &[])?;
    let x = Sparse::new(&indices, &values, &shape)?;
    let x = if cx.attr_or("validate_indices", true)? { x.ordered() } else { x.inside() }?;
    let shape = x.dense_shape()?;
    let mut picks = repeated(NONE, element_count(&shape)?)?;
    x.all().enumerate().for_each(|(entry, index)| picks[position(index, &shape)] = entry);
    cx.outputs([take_or(&values, &default, picks, &shape)?])
}

fn in_order(indices: &Tensor, values: &Tensor) -> Result<[Tensor; 2]> {
    let order = Indices::new(indices)?.order();
    if order.is_sorted() {
        return Ok([indices.clone(), values.clone()]);
    }
    Ok([take_rows(indices, &order)?, take_rows(values, &order)?])
}

fn reorder(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape] = cx.inputs()?;
    Sparse::new(&indices, &values, &shape)?;
    cx.outputs(in_order(&indices, &values)?)
}

fn reshape(cx: &mut Host) -> Result<Tensors> {
    let [indices, old, asked] = cx.inputs()?;
    let entries = Indices::new(&indices)?;
    expect_shape("the dense shape", &old, &[entries.rank])?;
    let (is_same, old) =
        (old == asked, shape_of("the dense shape", &ints("the dense shape", &old)?)?);
    if is_same && asked.dtype() == DType::I64 {
        return cx.outputs([indices.clone(), asked]);
    }
    let (total, asked) = (element_count(&old)?, int_vector("the new shape", &asked)?);
    let mut sizes = asked.to_vec();
    if let Some(unknown) = sizes.iter().position(|&size| size == -1) {
        sizes[unknown] = 1;
        let others = element_count(&shape_of("the rest of the new shape", &sizes)?)?;
        ensure!(others > 0, "cannot infer the missing size in {asked:?}");
        sizes[unknown] = (total / others) as i64;
    }
    let new = shape_of("the new shape", &sizes)?;
    ensure!(element_count(&new)? == total, "cannot reshape shape {old:?} to {asked:?}");
    if new == old {
        return cx.outputs([indices.clone(), vector(&sizes)?]);
    }
    ensure!(entries.count == 0 || total > 0, "shape {old:?} cannot hold any entry");
    let mut strides = vec![1; sizes.len()];
    for axis in (1..sizes.len()).rev() {
        strides[axis - 1] = strides[axis] * sizes[axis];
    }
    let mut moved = reserved(entries.count.saturating_mul(sizes.len()))?;
    // As in TensorFlow, an index that is out of bounds gives another such index.
    for index in entries.all() {
        let step = |sum: i64, (&at, &size)| sum.wrapping_mul(size as i64).wrapping_add(at);
        let mut rest = index.iter().zip(&old).fold(0, step);
        for &stride in &strides {
            let at = if stride == 1 { rest } else { rest / stride };
            moved.push(at);
            rest -= at * stride;
        }
    }
    cx.outputs([Tensor::from_slice(&[entries.count, sizes.len()], &moved)?, vector(&sizes)?])
}

fn concat(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shapes] = input_lists(cx)?;
    let mut shape = int_vector("the dense shape", &shapes[0])?.to_vec();
    let axis = axis_index(cx.attr("concat_dim")?, shape.len())?;
    let (mut moved, mut offset) = (Vec::new(), 0i64);
    for ((indices, values), dense) in indices.iter().zip(values).zip(shapes) {
        let part = Sparse::new(indices, values, dense)?;
        part.dense_shape()?;
        let agrees = |other: usize| other == axis || part.shape[other] == shape[other];
        ensure!(
            part.rank == shape.len() && (0..part.rank).all(agrees),
            "shapes {shape:?} and {:?} may differ only along axis {axis}",
            part.shape
        );
        for index in part.all() {
            let at = moved.len() + axis;
            moved.extend_from_slice(index);
            moved[at] = index[axis].wrapping_add(offset);
        }
        let too_long = || error!(InvalidArgument, "the size of axis {axis} overflows");
        offset = offset.checked_add(part.shape[axis]).ok_or_else(too_long)?;
    }
    shape[axis] = offset;
    let [indices, values, shape] = assembled(&moved, joined(values)?, &shape)?;
    cx.outputs(in_order(&indices, &values)?.into_iter().chain([shape]))
}

/// The first parts are one longer where the axis does not divide evenly.
fn split(cx: &mut Host) -> Result<Tensors> {
    let ([axis, indices, values, shape], count) = (cx.inputs()?, output_count(cx, "num_split")?);
    let x = Sparse::new(&indices, &values, &shape)?.inside()?;
    let axis = axis_index(integer("split_dim", &axis)?, x.rank)?;
    let size = x.dense_shape()?[axis];
    ensure!(count <= size, "an axis of size {size} does not split in {count} parts");
    let bound = |part: usize| part * (size / count) + part.min(size % count);
    let bounds = Vec::from_iter((0..=count).map(bound));
    let part_of = |at: &[i64]| bounds.partition_point(|&bound| bound <= at[axis] as usize) - 1;
    let (starts, order) = order_by_group(&Vec::from_iter(x.all().map(part_of)), count)?;
    let mut lists: [Vec<Tensor>; 3] = Default::default();
    let (mut corner, mut shape) = (vec![0; x.rank], x.shape.to_vec());
    for part in 0..count {
        (corner[axis], shape[axis]) = (bound(part) as i64, (bound(part + 1) - bound(part)) as i64);
        let tensors = shifted(&x, &order[starts[part]..starts[part + 1]], &corner, &shape)?;
        lists.iter_mut().zip(tensors).for_each(|(list, tensor)| list.push(tensor));
    }
    cx.outputs(lists.into_iter().flatten())
}

/// These entries, with their indices counted from `corner`.
fn shifted(x: &Sparse, entries: &[usize], corner: &[i64], shape: &[i64]) -> Result<[Tensor; 3]> {
    let coordinates = entries.iter().flat_map(|&entry| x.index(entry).iter().zip(corner));
    let indices = Vec::from_iter(coordinates.map(|(at, &start)| at.wrapping_sub(start)));
    assembled(&indices, take_elements(x.values, entries)?, shape)
}

fn slice(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape, start, size] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?;
    x.dense_shape()?;
    expect_shape("start", &start, &[x.rank])?;
    expect_shape("size", &size, &[x.rank])?;
    let (start, size) = (ints("start", &start)?, ints("size", &size)?);
    let clipped = |axis: usize| size[axis].min(x.shape[axis].saturating_sub(start[axis]).max(0));
    let shape = Vec::from_iter((0..x.rank).map(clipped));
    shape_of("the slice's shape", &shape)?;
    let covers = |(axis, at): (usize, &i64)| {
        (start[axis]..start[axis].saturating_add(size[axis])).contains(at)
    };
    let kept = (0..x.count).filter(|&entry| x.index(entry).iter().enumerate().all(covers));
    cx.outputs(shifted(&x, &Vec::from_iter(kept), &start, &shape)?)
}

fn slice_gradient(cx: &mut Host) -> Result<Tensors> {
    let [gradient, input, start, output] = cx.inputs()?;
    let (input, output) = (Indices::new(&input)?, Indices::new(&output)?);
    ensure!(input.rank == output.rank, "the input and output indices differ in rank");
    expect_shape("backprop_val_grad", &gradient, &[output.count])?;
    expect_shape("input_start", &start, &[input.rank])?;
    let (start, mut next) = (ints("input_start", &start)?, 0);
    let pick = |index: &[i64]| {
        let inside = index.iter().zip(&*start).map(|(at, &start)| at.wrapping_sub(start));
        let is_next = next < output.count && inside.eq(output.index(next).iter().copied());
        next += usize::from(is_next);
        if is_next { next - 1 } else { NONE }
    };
    let picks = Vec::from_iter(input.all().map(pick));
    if next < output.count {
        bail!(Internal, "output index {:?} is not among the input's", output.index(next));
    }
    cx.outputs([take_elements(&gradient, &picks)?])
}
