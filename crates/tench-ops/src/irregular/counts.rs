//! Counting values in bins.

use super::kit::*;
use super::ragged::checked_splits;
use super::sparse::{Sparse, assembled};

pub(super) const OPS: &[Op] = &[
    Op::host("Bincount", flat_bincount),
    Op::host("DenseBincount", dense_bincount),
    Op::host("SparseBincount", sparse_bincount),
    Op::host("RaggedBincount", ragged_bincount),
    Op::host("DenseCountSparseOutput", dense_tally),
    Op::host("SparseCountSparseOutput", sparse_tally),
    Op::host("RaggedCountSparseOutput", ragged_tally),
    Op::host("HistogramFixedWidth", histogram),
    Op::host("BoostedTreesBucketize", quantile_buckets),
];

/// Counts each value in its own row of the output, unless it is past the last bin.
fn bincount(
    cx: &Host,
    [values, bins, weights]: [&Tensor; 3],
    rows: Option<usize>,
    row_of: &dyn Fn(usize) -> usize,
) -> Result<Tensors> {
    let bins = size("size", bins)?;
    let shape = Shape::from_iter(rows.into_iter().chain([bins]));
    element_count(&shape)?;

    ensure!(
        weights.is_empty() || weights.len() == values.len(),
        "the weights must be empty or match the values {values:?}, got {weights:?}"
    );
    let mut moves = Vec::with_capacity(values.len());
    for (item, &value) in ints("the values", values)?.iter().enumerate() {
        ensure!(value >= 0, "the values must not be negative, got {value}");
        if (value as usize) < bins {
            moves.push(Move { from: item, to: row_of(item) * bins + value as usize });
        }
    }
    cx.outputs([totals(cx, weights, moves, &shape)?])
}

/// Adds up each item's weight, or 1 if there are no weights. A binary output holds just 0 and 1.
fn totals(cx: &Host, weights: &Tensor, mut moves: Vec<Move>, shape: &[usize]) -> Result<Tensor> {
    let is_binary = cx.attr_or("binary_output", false)?;
    if !weights.is_empty() && !is_binary {
        return reduce_rows(BinaryOp::Add, weights, 1, &moves, shape);
    }
    moves.iter_mut().for_each(|step| step.from = 0);
    let op = if is_binary { BinaryOp::Max } else { BinaryOp::Add };
    reduce_rows(op, &converted(&Tensor::scalar(1), weights.dtype())?, 1, &moves, shape)
}

fn flat_bincount(cx: &mut Host) -> Result<Tensors> {
    let [values, bins, weights] = cx.inputs()?;
    bincount(cx, [&values, &bins, &weights], None, &|_| 0)
}

fn dense_bincount(cx: &mut Host) -> Result<Tensors> {
    let [values, bins, weights] = cx.inputs()?;
    if !weights.is_empty() {
        expect_shape("the weights", &weights, values.shape())?;
    }
    let inputs = [&values, &bins, &weights];
    match *values.shape() {
        [] | [_] => bincount(cx, inputs, None, &|_| 0),
        [rows, columns] => bincount(cx, inputs, Some(rows), &|item| item / columns),
        _ => bail!(InvalidArgument, "the input must have rank 2 or less, got {values:?}"),
    }
}

fn sparse_bincount(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape, bins, weights] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(1)?.inside()?;
    let inputs = [&values, &bins, &weights];
    match x.rank {
        1 => bincount(cx, inputs, None, &|_| 0),
        _ => bincount(cx, inputs, Some(x.dense_shape()?[0]), &|item| x.index(item)[0] as usize),
    }
}

fn ragged_bincount(cx: &mut Host) -> Result<Tensors> {
    let [splits, values, bins, weights] = cx.inputs()?;
    let splits = checked_splits(&splits, values.len())?;
    let row_of = |item| splits.partition_point(|&split| split <= item) - 1;
    bincount(cx, [&values, &bins, &weights], Some(splits.len() - 1), &row_of)
}

/// As [`bincount`], but the result is sparse, and its size follows from the values.
fn tally(
    cx: &Host,
    [values, weights]: [&Tensor; 2],
    rows: Option<usize>,
    row_of: &dyn Fn(usize) -> usize,
) -> Result<Tensors> {
    if !weights.is_empty() {
        expect_shape("the weights", weights, values.shape())?;
    }
    let limit = Some(cx.attr_or("maxlength", -1i64)?).filter(|&limit| limit >= 0);
    let (mut entries, mut bins) = (Vec::new(), cx.attr_or("minlength", -1i64)?.max(1));
    for (item, &value) in ints("the values", values)?.iter().enumerate() {
        ensure!(value >= 0, "the values must not be negative, got {value}");
        if limit.is_none_or(|limit| value < limit) {
            entries.push((row_of(item) as i64, value, item));
            bins = bins.max(value.saturating_add(1));
        }
    }
    entries.sort_unstable();
    let (mut indices, mut moves, mut count) = (Vec::new(), Vec::new(), 0);
    for run in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        indices.extend(rows.map(|_| run[0].0).into_iter().chain([run[0].1]));
        moves.extend(run.iter().map(|&(.., from)| Move { from, to: count }));
        count += 1;
    }
    let shape =
        Vec::from_iter(rows.map(|rows| rows as i64).into_iter().chain(limit.or(Some(bins))));
    cx.outputs(assembled(&indices, totals(cx, weights, moves, &[count])?, &shape)?)
}

fn dense_tally(cx: &mut Host) -> Result<Tensors> {
    let [values, weights] = cx.inputs()?;
    match *values.shape() {
        [_] => tally(cx, [&values, &weights], None, &|_| 0),
        [rows @ (1..), columns] => {
            tally(cx, [&values, &weights], Some(rows), &|item| item / columns)
        }
        _ => bail!(InvalidArgument, "the values must be a vector or have rows, got {values:?}"),
    }
}

fn sparse_tally(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape, weights] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(1)?.inside()?;
    let inputs = [&values, &weights];
    match x.rank {
        1 => tally(cx, inputs, None, &|_| 0),
        _ => tally(cx, inputs, Some(x.dense_shape()?[0]), &|item| x.index(item)[0] as usize),
    }
}

fn ragged_tally(cx: &mut Host) -> Result<Tensors> {
    let [splits, values, weights] = cx.inputs()?;
    let splits = checked_splits(&splits, values.len())?;
    let row_of = |item| splits.partition_point(|&split| split <= item) - 1;
    tally(cx, [&values, &weights], Some(splits.len() - 1), &row_of)
}

fn histogram(cx: &mut Host) -> Result<Tensors> {
    let [values, range, bins] = cx.inputs()?;
    expect_shape("value_range", &range, &[2])?;
    let (range, bins) = (converted(&range, DType::F64)?, size("nbins", &bins)?);
    let (low, high): (f64, f64) = (range.as_slice()?[0], range.as_slice()?[1]);
    ensure!(low < high, "value_range must rise, got {low} and {high}");
    ensure!(bins > 0, "nbins must be positive");
    // Dividing first keeps the widest ranges finite.
    let (step, mut counts) = (high / bins as f64 - low / bins as f64, repeated(0, bins)?);
    for value in converted(&values, DType::F64)?.as_slice::<f64>()? {
        ensure!(!value.is_nan(), "the values must not hold NaN");
        counts[(((value - low) / step) as usize).min(bins - 1)] += 1;
    }
    cx.outputs([index_vector(cx.attr_or("dtype", DType::I32)?, &counts)?])
}

/// For each feature, the first boundary that is not below each value, or else the last one.
fn quantile_buckets(cx: &mut Host) -> Result<Tensors> {
    let [features, boundaries] = input_lists(cx)?;
    let buckets = |(values, boundaries): (&Tensor, &Tensor)| {
        let count = row_count("each feature", values)?;
        ensure!(values.len() == count, "each feature must be a vector, got {values:?}");
        let boundaries = boundaries.as_slice::<f32>()?;
        let inner = &boundaries[..boundaries.len().saturating_sub(1)];
        let bucket = |value: &f32| inner.partition_point(|boundary| boundary < value) as i32;
        vector(&Vec::from_iter(values.as_slice()?.iter().map(bucket)))
    };
    features.iter().zip(boundaries).map(buckets).collect()
}
