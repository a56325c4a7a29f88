//! Ragged tensors packed in variants, which is how loops map over their rows.

use std::sync::Arc;

use tench_tensor::Object;

use super::{Ragged, checked_splits, splits_of, uniform_levels};
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("RaggedTensorToVariant", pack),
    Op::host("RaggedTensorFromVariant", unpack),
    Op::host("RaggedTensorToVariantGradient", gradient),
];

fn pack(cx: &mut Host) -> Result<Tensors> {
    let mut x = Ragged::new(cx.all_inputs(), checked_splits)?;
    if !cx.attr("batched_input")? {
        x.values = x.values.detached()?;
        return cx.outputs([Tensor::from_object(DType::Variant, Arc::new(x))]);
    }
    let count = x.row_count()?;
    let mut rows = reserved::<Object>(count)?;
    for row in 0..count {
        rows.push(Arc::new(match x.levels.first() {
            Some(splits) => x.take(1, Vec::from_iter(splits[row]..splits[row + 1]))?,
            None => {
                let values = take(&x.values, row_width(&x.values), &[row], &x.values.shape()[1..])?;
                Ragged { levels: Vec::new(), values }
            }
        }));
    }
    cx.outputs([Tensor::from_variants(&[count], rows)?])
}

/// Stacks the packed tensors. The variants' own axes become the outer ones.
fn unpack(cx: &mut Host) -> Result<Tensors> {
    let [packed] = cx.inputs()?;
    let (dtype, output_rank) =
        (cx.attr::<DType>("Tvalues")?, cx.attr::<usize>("output_ragged_rank")?);
    let input_rank = match cx.attr::<i64>("input_ragged_rank")? {
        -1 if output_rank == 0 => 0,
        -1 => output_rank as i64 - packed.rank() as i64,
        rank => rank,
    };
    ensure!(
        (0..=tench_tensor::MAX_RANK as i64).contains(&input_rank)
            && (input_rank as usize + packed.rank() == output_rank
                || (input_rank, packed.rank(), output_rank) == (0, 1, 0)),
        "{packed:?} of ragged rank {input_rank} cannot give ragged rank {output_rank}"
    );
    let mut parts = Vec::new();
    for object in packed.objects() {
        let suits = |x: &&Ragged| x.levels.len() as i64 == input_rank && x.values.dtype() == dtype;
        let Some(part) = object.downcast_ref().filter(suits) else {
            bail!(InvalidArgument, "each variant must hold {dtype} of ragged rank {input_rank}");
        };
        parts.push(part);
    }
    ensure!(parts.len() == packed.len(), "expected variants, got {packed:?}");
    let whole = match parts[..] {
        [x] if packed.rank() == 0 => Ragged { levels: x.levels.clone(), values: x.values.clone() },
        _ if output_rank == 0 => Ragged { levels: Vec::new(), values: stacked(&parts, dtype, 0)? },
        _ => {
            let mut levels = uniform_levels(packed.shape())?;
            let counts = parts.iter().map(|part| part.row_count()).collect::<Result<Vec<_>>>()?;
            levels.push(splits_of(counts.into_iter()));
            for depth in 0..input_rank as usize {
                let rows = parts.iter().flat_map(|part| part.levels[depth].windows(2));
                levels.push(splits_of(rows.map(|row| row[1] - row[0])));
            }
            Ragged { levels, values: stacked(&parts, dtype, 1)? }
        }
    };
    whole.into_tensors(cx.attr_or("Tsplits", DType::I64)?)
}

/// The values of the packed gradients, end to end. A variant that holds none stands for zeros.
fn gradient(cx: &mut Host) -> Result<Tensors> {
    let ([packed, splits, shape], dtype) = (cx.inputs()?, cx.attr::<DType>("Tvalues")?);
    ensure!(packed.dtype() == DType::Variant, "expected variants, got {packed:?}");
    let shape = shape_of("dense_values_shape", &int_vector("dense_values_shape", &shape)?)?;
    let (splits, mut parts) = (ints("row_splits", &splits)?, Vec::new());
    for (row, object) in packed.objects().iter().enumerate() {
        if let Some(Ragged { values, .. }) = object.downcast_ref() {
            ensure!(values.dtype() == dtype, "expected {dtype} gradients, got {values:?}");
            parts.push(values.clone());
            continue;
        }
        let mut own = shape.clone();
        if let (Some(&[start, end]), Some(rows)) = (splits.get(row..row + 2), own.first_mut()) {
            ensure!(start <= end, "the row splits must be sorted");
            *rows = end.abs_diff(start) as usize;
        }
        parts.push(Tensor::zeros(dtype, &own)?);
    }
    cx.outputs([match &parts[..] {
        [] => Tensor::zeros(dtype, &shape)?,
        [only] => only.clone(),
        _ => joined(&parts)?.reshaped(&shape)?,
    }])
}

/// The values end to end along their first `merged` axes, or along a new one if that is 0.
fn stacked(parts: &[&Ragged], dtype: DType, merged: usize) -> Result<Tensor> {
    let Some(first) = parts.first() else { return Tensor::zeros(dtype, &[0]) };
    let (inner, mut rows) = (&first.values.shape()[merged..], 0usize);
    for Ragged { values, .. } in parts {
        let (leading, own) = values.shape().split_at(merged);
        ensure!(own == inner, "the values {:?} and {values:?} do not stack", first.values);
        rows = rows.saturating_add(leading.iter().product());
    }
    joined(parts.iter().map(|part| &part.values))?.reshaped(&[&[rows], inner].concat())
}
