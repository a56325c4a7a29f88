//! Reductions over the entries that a sparse tensor holds. The implied zeros take no part.

use super::{Indices, Sparse, assembled, position};
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("SparseReduceSum", |cx| to_dense(cx, BinaryOp::Add)),
    Op::host("SparseReduceMax", |cx| to_dense(cx, BinaryOp::Max)),
    Op::host("SparseReduceSumSparse", |cx| to_sparse(cx, BinaryOp::Add)),
    Op::host("SparseReduceMaxSparse", |cx| to_sparse(cx, BinaryOp::Max)),
    Op::host("SparseSoftmax", softmax),
];

/// The node's input, with each index and the shape as they are in the result.
fn projected(cx: &mut Host) -> Result<[Tensor; 3]> {
    let [indices, values, shape, axes] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?;
    x.dense_shape()?;
    ensure!(axes.rank() <= 1, "reduction_axes must be a scalar or a vector, got {axes:?}");
    let mut is_reduced = vec![false; x.rank];
    for &axis in ints("reduction_axes", &axes)?.iter() {
        is_reduced[axis_index(axis, x.rank)?] = true;
    }
    let stays = cx.attr_or("keep_dims", false)?;
    let project = |target: &mut Vec<i64>, whole: &[i64], stand_in: i64| {
        let entry = |(&at, &gone)| if gone { stays.then_some(stand_in) } else { Some(at) };
        target.extend(whole.iter().zip(&is_reduced).filter_map(entry));
    };
    let (mut indices, mut shape) = (Vec::new(), Vec::new());
    x.all().for_each(|index| project(&mut indices, index, 0));
    project(&mut shape, &x.shape, 1);
    assembled(&indices, values.clone(), &shape)
}

fn reduced(op: BinaryOp, values: &Tensor, moves: &[Move], shape: &[usize]) -> Result<Tensor> {
    converted(&reduce_rows(op, &widened(values)?, 1, moves, shape)?, values.dtype())
}

fn to_dense(cx: &mut Host, op: BinaryOp) -> Result<Tensors> {
    let [indices, values, shape] = projected(cx)?;
    let x = Sparse::new(&indices, &values, &shape)?.inside()?;
    let shape = x.dense_shape()?;
    let moves = moves_to(x.all().map(|index| position(index, &shape)));
    cx.outputs([reduced(op, &values, &moves, &shape)?])
}

/// In row-major order, each entry with its run of those that share `depth` coordinates; and then
/// the first entry of each run.
fn runs(x: &Indices, depth: usize) -> (Vec<Move>, Vec<usize>) {
    let (mut moves, mut firsts) = (Vec::with_capacity(x.count), Vec::new());
    for run in x.order().chunk_by(|&a, &b| x.index(a)[..depth] == x.index(b)[..depth]) {
        moves.extend(run.iter().map(|&from| Move { from, to: firsts.len() }));
        firsts.push(run[0]);
    }
    (moves, firsts)
}

fn to_sparse(cx: &mut Host, op: BinaryOp) -> Result<Tensors> {
    let [indices, values, shape] = projected(cx)?;
    let (moves, firsts) = runs(&Indices::new(&indices)?, shape.len());
    cx.outputs([
        take_rows(&indices, &firsts)?,
        reduced(op, &values, &moves, &[firsts.len()])?,
        shape,
    ])
}

/// The values come out in row-major order, whatever order the indices have.
fn softmax(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(2)?;
    x.dense_shape()?;
    let (moves, wide) = (runs(&x, x.rank - 1).0, converted(&values, DType::F64)?);
    let (logits, mut shares) = (wide.as_slice::<f64>()?, Vec::with_capacity(x.count));
    for run in moves.chunk_by(|a, b| a.to == b.to) {
        let (row, start) = (run.iter().map(|step| logits[step.from]), shares.len());
        let most = row.clone().fold(f64::NEG_INFINITY, f64::max);
        shares.extend(row.map(|logit| (logit - most).exp()));
        let total: f64 = shares[start..].iter().sum();
        shares[start..].iter_mut().for_each(|share| *share /= total);
    }
    cx.outputs([converted(&vector(&shares)?, values.dtype())?])
}
