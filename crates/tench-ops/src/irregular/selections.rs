//! Finding, deduplicating and routing elements.

use super::kit::*;

pub(super) const OPS: &[Op] = &[
    Op::host("Where", find_true),
    Op::host("Unique", |cx| unique(cx, false)),
    Op::host("UniqueV2", |cx| unique(cx, false)),
    Op::host("UniqueWithCounts", |cx| unique(cx, true)),
    Op::host("UniqueWithCountsV2", |cx| unique(cx, true)),
    Op::host("ListDiff", list_difference),
    Op::host("DynamicPartition", partition),
    Op::host("DynamicStitch", stitch),
    Op::host("ParallelDynamicStitch", stitch),
];

fn find_true(cx: &mut Host) -> Result<Tensors> {
    let [x] = cx.inputs()?;
    cx.outputs([true_places(x)?])
}

/// The kernel for `Gather(x, Reshape(Where(mask), [-1]))`, which mostly keeps every row.
pub fn masked_rows(cx: &mut Host) -> Result<Tensors> {
    let [x, mask] = cx.inputs()?;
    let rows = row_count("the data", &x)?;
    if mask.dtype() == DType::Bool && mask.shape() == [rows] && !mask.bytes().contains(&0) {
        return cx.outputs([x]);
    }
    let picks = indices_below("indices", true_places(mask)?.as_slice()?, rows)?;
    cx.outputs([take_rows(&x, &picks)?])
}

fn true_places(x: Tensor) -> Result<Tensor> {
    row_count("the condition", &x)?;
    let flags = match x.dtype() {
        DType::Bool => x,
        dtype => compared(CompareOp::Ne, &x, &Tensor::zeros(dtype, x.shape())?)?,
    };
    let count = flags.bytes().iter().filter(|&&flag| flag != 0).count();
    let mut indices = reserved(count * flags.rank())?;
    for (position, _) in flags.bytes().iter().enumerate().filter(|&(_, &flag)| flag != 0) {
        push_index(&mut indices, position, flags.shape());
    }
    Tensor::from_slice(&[count, flags.rank()], &indices)
}

fn unique(cx: &Host, with_counts: bool) -> Result<Tensors> {
    let (x, axes) = match cx.all_inputs() {
        [x] => (x, Default::default()),
        [x, axis] => (x, int_vector("the axis", axis)?),
        other => bail!(InvalidArgument, "expected 1 or 2 inputs, got {}", other.len()),
    };
    let axis = match *axes {
        [] => sizes::<1>("the input", x).map(|_| 0)?,
        [axis] => axis_index(axis, x.rank())?,
        _ => bail!(InvalidArgument, "there may be only one axis, got {axes:?}"),
    };
    let elements = Classes::of_elements(x)?;
    let (values, Classes { of, firsts }) = match x.rank() {
        1 => (take_elements(x, &elements.firsts)?, elements),
        _ => unique_slices(x, axis, &elements.of)?,
    };
    let dtype = cx.attr_or("out_idx", DType::I32)?;
    let mut outputs = cx.outputs([values, index_vector(dtype, &of)?])?;
    if with_counts {
        let mut counts = vec![0; firsts.len()];
        of.iter().for_each(|&class| counts[class] += 1);
        outputs.push(index_vector(dtype, &counts)?);
    }
    Ok(outputs)
}

fn unique_slices(x: &Tensor, axis: usize, classes: &[usize]) -> Result<(Tensor, Classes)> {
    let (count, inner): (_, usize) = (x.shape()[axis], x.shape()[axis + 1..].iter().product());
    let outer = if x.is_empty() { 0 } else { x.shape()[..axis].iter().product() };
    let mut keys = Vec::with_capacity(classes.len());
    // An empty tensor may have any number of slices, and each gets an entry in a table.
    reserved::<[usize; 8]>(count)?;
    for row in (0..count).flat_map(|slice| (0..outer).map(move |block| block * count + slice)) {
        keys.extend_from_slice(&classes[row * inner..][..inner]);
    }
    let length = outer * inner;
    let slices = Classes::by_key((0..count).map(|slice| Some(&keys[slice * length..][..length])));
    let rows = |block| slices.firsts.iter().map(move |slice| block * count + slice);
    let mut shape = Shape::from_slice(x.shape());
    shape[axis] = slices.firsts.len();
    Ok((take(x, inner, &Vec::from_iter((0..outer).flat_map(rows)), &shape)?, slices))
}

fn list_difference(cx: &mut Host) -> Result<Tensors> {
    let [x, y] = cx.inputs()?;
    let ([count], [unwanted]) = (sizes("x", &x)?, sizes("y", &y)?);
    let Classes { of, firsts } = Classes::of_elements(&joined([&y, &x])?)?;
    let kept = Vec::from_iter((0..count).filter(|item| firsts[of[unwanted + item]] >= unwanted));
    let dtype = cx.attr_or("out_idx", DType::I32)?;
    cx.outputs([take_elements(&x, &kept)?, index_vector(dtype, &kept)?])
}

/// The axes of `data` after those of `indices`, with which it must start.
fn trailing_shape<'a>(data: &'a Tensor, indices: &Tensor) -> Result<&'a [usize]> {
    data.shape().strip_prefix(indices.shape()).ok_or_else(|| {
        error!(
            InvalidArgument,
            "the shape of the data {data:?} must start with that of {indices:?}"
        )
    })
}

fn partition(cx: &mut Host) -> Result<Tensors> {
    let ([data, partitions], count) = (cx.inputs()?, output_count(cx, "num_partitions")?);
    let trailing = trailing_shape(&data, &partitions)?;
    let groups = indices_below("partitions", &ints("partitions", &partitions)?, count)?;
    let (starts, order) = order_by_group(&groups, count)?;
    let part = |bounds: &[usize]| {
        let picks = &order[bounds[0]..bounds[1]];
        take(&data, trailing.iter().product(), picks, &[&[picks.len()], trailing].concat())
    };
    starts.windows(2).map(part).collect()
}

/// The last row that is sent to a place wins, and a place that gets none holds zeros.
fn stitch(cx: &mut Host) -> Result<Tensors> {
    let [indices, data] = input_lists(cx)?;
    let trailing = trailing_shape(&data[0], &indices[0])?;
    for (data, indices) in data.iter().zip(indices) {
        let other = trailing_shape(data, indices)?;
        ensure!(other == trailing, "the rows have unequal shapes {trailing:?} and {other:?}");
    }
    let places = joined(indices)?;
    let places = ints("indices", &places)?;
    let count = places.iter().fold(0, |count, place| place.saturating_add(1).max(count)) as usize;
    let mut picks = repeated(NONE, count)?;
    for (row, &place) in places.iter().enumerate() {
        picks[index("indices", row, place, count)?] = row;
    }
    let shape = [&[count], trailing].concat();
    cx.outputs([take(&joined(data)?, trailing.iter().product(), &picks, &shape)?])
}
