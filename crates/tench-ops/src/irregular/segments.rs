//! Reductions over sorted runs of rows, such as embedding bags, and their gradients.

use std::borrow::Cow;

use super::kit::*;
use crate::{Kernel, Resource, Variable};

pub(super) const OPS: &[Op] = &[
    Op::host("SegmentSum", |cx| segments(cx, BinaryOp::Add, Divisor::One)),
    Op::host("SegmentMean", |cx| segments(cx, BinaryOp::Add, Divisor::Count)),
    Op::host("SegmentProd", |cx| segments(cx, BinaryOp::Mul, Divisor::One)),
    Op::host("SegmentMax", |cx| segments(cx, BinaryOp::Max, Divisor::One)),
    Op::host("SegmentMin", |cx| segments(cx, BinaryOp::Min, Divisor::One)),
    Op::host("SparseSegmentSum", |cx| bags(cx, Divisor::One, SegmentIds::Vector)),
    Op::host("SparseSegmentMean", |cx| bags(cx, Divisor::Count, SegmentIds::Vector)),
    Op::host("SparseSegmentSqrtN", |cx| bags(cx, Divisor::Root, SegmentIds::Vector)),
    Op::host("SparseSegmentSumWithNumSegments", |cx| bags(cx, Divisor::One, SegmentIds::Vector)),
    Op::host("SparseSegmentMeanWithNumSegments", |cx| bags(cx, Divisor::Count, SegmentIds::Vector)),
    Op::host("SparseSegmentSqrtNWithNumSegments", |cx| bags(cx, Divisor::Root, SegmentIds::Vector)),
    Op::host("SparseSegmentSumGrad", |cx| dense_gradient(cx, Divisor::One)),
    Op::host("SparseSegmentMeanGrad", |cx| dense_gradient(cx, Divisor::Count)),
    Op::host("SparseSegmentSqrtNGrad", |cx| dense_gradient(cx, Divisor::Root)),
    Op::host("SparseSegmentSumGradV2", |cx| sparse_gradient(cx, Divisor::One)),
    Op::host("SparseSegmentMeanGradV2", |cx| sparse_gradient(cx, Divisor::Count)),
    Op::host("SparseSegmentSqrtNGradV2", |cx| sparse_gradient(cx, Divisor::Root)),
];

/// What a segment's total is divided by.
#[derive(Clone, Copy, PartialEq)]
enum Divisor {
    One,
    Count,
    /// The square root of the count.
    Root,
}

impl Divisor {
    /// Divides each row of `totals`. `ids` has the segment of every member.
    fn apply(self, totals: Tensor, ids: impl Iterator<Item = usize>) -> Result<Tensor> {
        if self == Divisor::One || totals.is_empty() {
            return Ok(totals);
        }
        let mut counts = repeated(0f64, totals.shape()[0])?;
        ids.for_each(|id| counts[id] += 1.0);
        for count in &mut counts {
            *count = if self == Divisor::Root { count.sqrt() } else { *count }.max(1.0);
        }
        scale_rows(BinaryOp::Div, totals, &vector(&counts)?)
    }
}

/// The number of segments that sorted ids need.
fn segment_count(ids: &[i64]) -> Result<usize> {
    ensure!(ids.is_sorted(), "the segment ids must be sorted");
    ensure!(ids.first().is_none_or(|&id| id >= 0), "the segment ids must not be negative");
    Ok(ids.last().map_or(0, |&id| id as usize + 1))
}

fn reduced(
    op: BinaryOp,
    divisor: Divisor,
    data: &Tensor,
    moves: &[Move],
    count: usize,
) -> Result<Tensor> {
    let shape = with_rows(&[count], data);
    let totals = if matches!(data.dtype(), DType::F16 | DType::BF16) {
        // Only the rows in use are widened, as the data may be a whole embedding table.
        let rows = take_rows(data, &Vec::from_iter(moves.iter().map(|step| step.from)))?;
        let moves = moves_to(moves.iter().map(|step| step.to));
        reduce_rows(op, &widened(&rows)?, row_width(data), &moves, &shape)?
    } else {
        reduce_rows(op, data, row_width(data), moves, &shape)?
    };
    converted(&divisor.apply(totals, moves.iter().map(|step| step.to))?, data.dtype())
}

fn segments(cx: &mut Host, op: BinaryOp, divisor: Divisor) -> Result<Tensors> {
    let [data, ids] = cx.inputs()?;
    expect_shape("segment_ids", &ids, &[row_count("the data", &data)?])?;
    let ids = ints("segment_ids", &ids)?;
    let (count, moves) = (segment_count(&ids)?, moves_to(ids.iter().map(|&id| id as usize)));
    cx.outputs([reduced(op, divisor, &data, &moves, count)?])
}

/// How the segment of each member of a bag is given.
#[derive(Clone, Copy)]
pub enum SegmentIds {
    Vector,
    /// As the first column of a matrix, such as a sparse tensor's indices.
    Column,
    /// The same, cast to `int32`.
    NarrowedColumn,
}

impl SegmentIds {
    fn read(self, ids: &Tensor, count: usize) -> Result<Cow<'_, [i64]>> {
        if let SegmentIds::Vector = self {
            expect_shape("segment_ids", ids, &[count])?;
            return ints("segment_ids", ids);
        }
        let [rows, columns] = sizes("the sparse indices", ids)?;
        ensure!(rows == count && columns > 0, "expected {count} sparse indices, got {ids:?}");
        let all = ints("the sparse indices", ids)?;
        let column = all.chunks_exact(columns).map(|index| index[0]);
        Ok(match self {
            SegmentIds::NarrowedColumn => column.map(|id| i64::from(id as i32)).collect(),
            _ => column.collect(),
        })
    }
}

/// The kernel of a forward `SparseSegment*` op whose data may also be a variable's handle.
pub fn bag_lookup(op: &str, form: SegmentIds) -> Option<Kernel> {
    let divisor = match op.trim_end_matches("WithNumSegments") {
        "SparseSegmentSum" => Divisor::One,
        "SparseSegmentMean" => Divisor::Count,
        "SparseSegmentSqrtN" => Divisor::Root,
        _ => return None,
    };
    Some(Box::new(move |cx| bags(cx, divisor, form)))
}

fn bags(cx: &mut Host, divisor: Divisor, form: SegmentIds) -> Result<Tensors> {
    let [data, indices, ids, asked @ ..] = cx.all_inputs() else {
        bail!(InvalidArgument, "expected at least 3 inputs, got {}", cx.all_inputs().len());
    };
    let stored = Variable::behind(data).map(Variable::read).transpose()?;
    let data = stored.as_ref().unwrap_or(data);
    let (rows, indices) = (row_count("the data", data)?, int_vector("indices", indices)?);
    let ids = form.read(ids, indices.len())?;
    let needed = segment_count(&ids)?;
    let count = asked.first().map_or(Ok(needed), |count| size("num_segments", count))?;
    ensure!(needed <= count, "segment id {} is not below num_segments = {count}", needed - 1);
    if let Some(item) = indices.iter().position(|&row| row as u64 >= rows as u64) {
        index("indices", item, indices[item], rows)?;
    }
    if data.dtype() == DType::F32 && !data.is_empty() {
        let (table, width) = (data.as_slice()?, row_width(data));
        let add_up = |totals: &mut [f32]| add_bags(totals, table, width, &indices, &ids, divisor);
        return cx.outputs([Tensor::written(&with_rows(&[count], data), add_up)?]);
    }
    let step = |(&from, &to): (&i64, &i64)| Move { from: from as usize, to: to as usize };
    let moves = Vec::from_iter(indices.iter().zip(ids.iter()).map(step));
    cx.outputs([reduced(BinaryOp::Add, divisor, data, &moves, count)?])
}

/// No loop here runs over the members of one bag, since their number cannot be predicted.
fn add_bags(
    totals: &mut [f32],
    table: &[f32],
    width: usize,
    indices: &[i64],
    ids: &[i64],
    divisor: Divisor,
) -> Result<()> {
    totals.fill(0.0);
    let mut counts = repeated(0usize, totals.len() / width)?;
    for (&row, &id) in indices.iter().zip(ids) {
        let (sums, last_sums) = totals[id as usize * width..][..width].as_chunks_mut::<8>();
        let (values, last_values) = table[row as usize * width..][..width].as_chunks::<8>();
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum = std::array::from_fn(|lane| sum[lane] + value[lane]);
        }
        last_sums.iter_mut().zip(last_values).for_each(|(sum, value)| *sum += value);
        counts[id as usize] += 1;
    }
    if divisor != Divisor::One {
        for (total, count) in totals.chunks_exact_mut(width).zip(counts) {
            let count = count.max(1) as f32;
            let by = if divisor == Divisor::Root { count.sqrt() } else { count };
            total.iter_mut().for_each(|sum| *sum /= by);
        }
    }
    Ok(())
}

/// The gradient of each bag, and the rows of the table that it goes back to.
struct Backward {
    gradient: Tensor,
    dtype: DType,
    index_dtype: DType,
    moves: Vec<Move>,
    table_rows: usize,
}

impl Backward {
    fn new(cx: &mut Host, divisor: Divisor) -> Result<Backward> {
        let [gradient, indices, ids, table_rows] = cx.inputs()?;
        let (bags, rows) = (row_count("grad", &gradient)?, int_vector("indices", &indices)?);
        expect_shape("segment_ids", &ids, &[rows.len()])?;
        let (table_rows, mut moves) = (size("output_dim0", &table_rows)?, Vec::new());
        if table_rows > 0 {
            let ids = indices_below("segment_ids", &ints("segment_ids", &ids)?, bags)?;
            let rows = indices_below("indices", &rows, table_rows)?;
            moves.extend(ids.into_iter().zip(rows).map(|(from, to)| Move { from, to }));
        }
        let (dtype, index_dtype) = (gradient.dtype(), indices.dtype());
        let gradient = divisor.apply(widened(&gradient)?, moves.iter().map(|step| step.from))?;
        Ok(Backward { gradient, dtype, index_dtype, moves, table_rows })
    }

    fn summed(&self, rows: usize) -> Result<Tensor> {
        let sums = reduced(BinaryOp::Add, Divisor::One, &self.gradient, &self.moves, rows)?;
        converted(&sums, self.dtype)
    }
}

fn dense_gradient(cx: &mut Host, divisor: Divisor) -> Result<Tensors> {
    let backward = Backward::new(cx, divisor)?;
    cx.outputs([backward.summed(backward.table_rows)?])
}

/// Only the rows that were used, and then their numbers in order.
fn sparse_gradient(cx: &mut Host, divisor: Divisor) -> Result<Tensors> {
    let mut backward = Backward::new(cx, divisor)?;
    let mut used = Vec::from_iter(backward.moves.iter().map(|step| step.to));
    used.sort_unstable();
    used.dedup();
    for step in &mut backward.moves {
        step.to = used.partition_point(|&row| row < step.to);
    }
    cx.outputs([backward.summed(used.len())?, index_vector(backward.index_dtype, &used)?])
}
