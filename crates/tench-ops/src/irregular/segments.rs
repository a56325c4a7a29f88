//! Reductions over sorted runs of rows, such as embedding bags, and their gradients.

use super::kit::*;

pub(super) const OPS: &[Op] = &[
    Op::host("SegmentSum", |cx| segments(cx, BinaryOp::Add, Divisor::One)),
    Op::host("SegmentMean", |cx| segments(cx, BinaryOp::Add, Divisor::Count)),
    Op::host("SegmentProd", |cx| segments(cx, BinaryOp::Mul, Divisor::One)),
    Op::host("SegmentMax", |cx| segments(cx, BinaryOp::Max, Divisor::One)),
    Op::host("SegmentMin", |cx| segments(cx, BinaryOp::Min, Divisor::One)),
    Op::host("SparseSegmentSum", |cx| bags(cx, Divisor::One)),
    Op::host("SparseSegmentMean", |cx| bags(cx, Divisor::Count)),
    Op::host("SparseSegmentSqrtN", |cx| bags(cx, Divisor::Root)),
    Op::host("SparseSegmentSumWithNumSegments", |cx| bags(cx, Divisor::One)),
    Op::host("SparseSegmentMeanWithNumSegments", |cx| bags(cx, Divisor::Count)),
    Op::host("SparseSegmentSqrtNWithNumSegments", |cx| bags(cx, Divisor::Root)),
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

fn bags(cx: &mut Host, divisor: Divisor) -> Result<Tensors> {
    let [data, indices, ids, asked @ ..] = cx.all_inputs() else {
        bail!(InvalidArgument, "expected at least 3 inputs, got {}", cx.all_inputs().len());
    };
    let (rows, indices) = (row_count("the data", data)?, int_vector("indices", indices)?);
    expect_shape("segment_ids", ids, &[indices.len()])?;
    let ids = ints("segment_ids", ids)?;
    let needed = segment_count(&ids)?;
    let count = asked.first().map_or(Ok(needed), |count| size("num_segments", count))?;
    ensure!(needed <= count, "segment id {} is not below num_segments = {count}", needed - 1);
    let mut moves = Vec::with_capacity(ids.len());
    for (item, (&row, &id)) in indices.iter().zip(ids.iter()).enumerate() {
        moves.push(Move { from: index("indices", item, row, rows)?, to: id as usize });
    }
    cx.outputs([reduced(BinaryOp::Add, divisor, data, &moves, count)?])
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
