//! Joins strings: element by element, along axes, by segment and into n-grams.

use tench_tensor::{Shape, Strings, byte_size};

use super::{check_growth, row_splits, text_vector};
use crate::Kernel;
use crate::host::{integer, integers, sizes_as};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("StringJoin", string_join),
    Op::host("ReduceJoin", reduce_join),
    Op::host("UnsortedSegmentJoin", segment_join),
    Op::built("StringNGrams", ngrams),
];

pub(super) fn push_joined<'a>(
    out: &mut Strings,
    parts: impl Iterator<Item = &'a [u8]>,
    separator: &[u8],
) -> Result<()> {
    for (index, part) in parts.enumerate() {
        check_growth(out.bytes().len())?;
        if index > 0 {
            out.extend_open(separator);
        }
        out.extend_open(part);
    }
    out.close();
    Ok(())
}

fn separator<'a>(cx: &'a Setup) -> Result<&'a [u8]> {
    cx.attr_or("separator", &[][..])
}

fn string_join(cx: &mut Host) -> Result<Tensors> {
    let mut shapes = cx.all_inputs().iter().map(Tensor::shape).filter(|shape| !shape.is_empty());
    let shape = shapes.next().unwrap_or_default();
    if let Some(other) = shapes.find(|&other| other != shape) {
        bail!(
            InvalidArgument,
            "inputs must be scalars or of one shape, got {shape:?} and {other:?}"
        );
    }
    let inputs = cx.all_inputs().iter().map(Tensor::strings).collect::<Result<Vec<_>>>()?;
    let (mut out, separator) = (Strings::default(), separator(cx)?);
    for index in 0..shape.iter().product() {
        let parts = inputs.iter().map(|texts| &texts[index.min(texts.len() - 1)]);
        push_joined(&mut out, parts, separator)?;
    }
    cx.outputs([Tensor::from_strings(shape, out)?])
}

/// The axis that is listed first varies fastest.
fn reduce_join(cx: &mut Host) -> Result<Tensors> {
    let [input, axes] = cx.inputs()?;
    let (texts, shape, rank) = (input.strings()?, input.shape(), input.rank() as i64);
    let mut reduced = Vec::new();
    for axis in integers("reduction_indices", &axes)? {
        if !(-rank..rank).contains(&axis) {
            bail!(OutOfRange, "axis {axis} is out of range for {input:?}");
        }
        let axis = axis.rem_euclid(rank) as usize;
        ensure!(!reduced.contains(&axis), "axis {axis} is listed twice");
        reduced.push(axis);
    }
    let kept = Vec::from_iter((0..shape.len()).rev().filter(|axis| !reduced.contains(axis)));
    let keep_dims = cx.attr_or("keep_dims", false)?;
    let size = |axis| if kept.contains(&axis) { Some(shape[axis]) } else { keep_dims.then_some(1) };
    let result: Shape = (0..shape.len()).filter_map(size).collect();
    check_growth(byte_size(DType::String, &result)?)?;
    let offsets = |axes: &[usize]| {
        axes.iter().fold(vec![0], |inner: Vec<usize>, &axis| {
            let stride: usize = shape[axis + 1..].iter().product();
            (0..shape[axis]).flat_map(|i| inner.iter().map(move |at| i * stride + at)).collect()
        })
    };
    if input.is_empty() {
        return cx.outputs([Tensor::zeros(DType::String, &result)?]);
    }
    let (mut out, within, separator) = (Strings::default(), offsets(&reduced), separator(cx)?);
    for start in offsets(&kept) {
        push_joined(&mut out, within.iter().map(|at| &texts[start + at]), separator)?;
    }
    cx.outputs([Tensor::from_strings(&result, out)?])
}

fn segment_join(cx: &mut Host) -> Result<Tensors> {
    let [input, ids, count] = cx.inputs()?;
    let (texts, count) = (input.strings()?, integer("num_segments", &count)?);
    ensure!(count >= 0, "num_segments must not be negative, got {count}");
    ensure!(ids.rank() > 0, "segment_ids must have at least one axis");
    let Some(inner) = input.shape().strip_prefix(ids.shape()) else {
        bail!(InvalidArgument, "the shape of {input:?} must start with that of {ids:?}");
    };
    let shape = [&[count as usize], inner].concat();
    check_growth(byte_size(DType::String, &shape)?)?;
    let mut rows = Vec::from_iter(integers("segment_ids", &ids)?.zip(0usize..));
    if let Some((id, _)) = rows.iter().find(|(id, _)| !(0..count).contains(id)) {
        bail!(InvalidArgument, "segment id {id} is not in [0, {count})");
    }
    rows.sort_unstable();
    let (width, separator) = (inner.iter().product(), separator(cx)?);
    let (mut out, mut rest) = (Strings::default(), &rows[..]);
    for segment in (0..count).take_while(|_| width > 0) {
        let members;
        (members, rest) = rest.split_at(rest.partition_point(|&(id, _)| id == segment));
        for column in 0..width {
            let parts = members.iter().map(|(_, row)| &texts[row * width + column]);
            // TensorFlow writes no separator while the result is still empty.
            push_joined(&mut out, parts.skip_while(|part| part.is_empty()), separator)?;
        }
    }
    cx.outputs([Tensor::from_strings(&shape, out)?])
}

fn ngrams(cx: &Setup) -> Result<Kernel> {
    let text = |name| cx.attr::<&[u8]>(name).map(<[u8]>::to_vec);
    let (separator, left, right) = (text("separator")?, text("left_pad")?, text("right_pad")?);
    let widths: Vec<i32> = cx.attr("ngram_widths")?;
    ensure!(widths.iter().all(|&width| width > 0), "ngram_widths must be positive, got {widths:?}");
    let pad_width = usize::try_from(cx.attr::<i32>("pad_width")?).ok();
    let keep_short: bool = cx.attr("preserve_short_sequences")?;
    Ok(Box::new(move |cx| {
        let [data, splits] = cx.inputs()?;
        let tokens = data.strings()?;
        ensure!(data.rank() == 1, "data must be a vector, got {data:?}");
        if splits.is_empty() {
            let empty = Tensor::zeros(DType::String, data.shape())?;
            return cx.outputs([empty, Tensor::zeros(splits.dtype(), splits.shape())?]);
        }
        let (mut out, mut ends) = (Strings::default(), vec![0]);
        for &[start, end] in row_splits(&splits, tokens.len())?.array_windows() {
            let length = end - start;
            let windows = |out: &mut Strings, width: usize, pad: usize| {
                let token = |at: usize| match at.checked_sub(pad) {
                    None => &left[..],
                    Some(at) if at < length => &tokens[start + at],
                    Some(_) => &right[..],
                };
                let count = (length + 2 * pad + 1).saturating_sub(width);
                check_growth(count.saturating_mul(width).saturating_add(8 * out.len()))?;
                (0..count)
                    .try_for_each(|at| push_joined(out, (at..at + width).map(token), &separator))
            };
            let before = out.len();
            for width in widths.iter().map(|&width| width as usize).filter(|_| !tokens.is_empty()) {
                windows(&mut out, width, pad_width.unwrap_or(width).min(width - 1))?;
            }
            if keep_short && length > 0 && out.len() == before {
                let Some(pad) = pad_width else {
                    bail!(
                        InvalidArgument,
                        "keeping a short sequence needs a pad_width of 0 or more"
                    );
                };
                windows(&mut out, length + 2 * pad, pad)?;
            }
            ends.push(out.len() as i64);
        }
        cx.outputs([text_vector(out)?, sizes_as(splits.dtype(), splits.shape(), ends.into_iter())?])
    }))
}
