//! Arithmetic between sparse tensors, and between a sparse and a dense one.

use std::cmp::Ordering;

use super::{Indices, Sparse, position};
use crate::irregular::kit::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("SparseAdd", add),
    Op::host("SparseAddGrad", add_gradient),
    Op::host("SparseSparseMaximum", |cx| extreme(cx, BinaryOp::Max)),
    Op::host("SparseSparseMinimum", |cx| extreme(cx, BinaryOp::Min)),
    Op::host("SparseDenseCwiseAdd", |cx| at_entries(cx, BinaryOp::Add)),
    Op::host("SparseDenseCwiseMul", |cx| at_entries(cx, BinaryOp::Mul)),
    Op::host("SparseDenseCwiseDiv", |cx| at_entries(cx, BinaryOp::Div)),
    Op::host("SparseTensorDenseAdd", add_to_dense),
    Op::host("SparseTensorDenseMatMul", matmul),
];

/// For each index in either of two ordered lists, its entry in each or [`NONE`].
fn merged(a: &Indices, b: &Indices) -> (Vec<usize>, Vec<usize>) {
    let (mut i, mut j, mut picks) = (0, 0, (Vec::new(), Vec::new()));
    loop {
        let order = match (i < a.count, j < b.count) {
            (false, false) => return picks,
            (true, false) => Ordering::Less,
            (false, true) => Ordering::Greater,
            (true, true) => a.index(i).cmp(b.index(j)),
        };
        picks.0.push(if order.is_le() { i } else { NONE });
        picks.1.push(if order.is_ge() { j } else { NONE });
        i += usize::from(order.is_le());
        j += usize::from(order.is_ge());
    }
}

/// `op` at each index that either operand has.
struct Union {
    indices: Tensor,
    values: Tensor,
    is_shared: Vec<bool>,
}

impl Union {
    fn new(op: BinaryOp, a: Sparse, b: Sparse) -> Result<Union> {
        ensure!(a.shape == b.shape, "the dense shapes {:?} and {:?} differ", a.shape, b.shape);
        let (left, right) = merged(&a, &b);
        ensure!(a.rank > 0, "the dense shape must not be empty");
        let pairs = || left.iter().zip(&right);
        let index = |(&i, &j)| if i == NONE { b.index(j) } else { a.index(i) };
        let indices = Vec::from_iter(pairs().flat_map(index).copied());
        let (x, y) = (take_elements(a.values, &left)?, take_elements(b.values, &right)?);
        Ok(Union {
            indices: Tensor::from_slice(&[left.len(), a.rank], &indices)?,
            values: combined(op, &x, &y)?,
            is_shared: pairs().map(|(&i, &j)| i != NONE && j != NONE).collect(),
        })
    }
}

/// A sum of two entries is dropped if it is smaller than the threshold. A lone entry never is.
fn add(cx: &mut Host) -> Result<Tensors> {
    let [ai, av, shape, bi, bv, b_shape, threshold] = cx.inputs()?;
    expect_shape("thresh", &threshold, &[])?;
    let (a, b) = (Sparse::new(&ai, &av, &shape)?, Sparse::new(&bi, &bv, &b_shape)?);
    let Union { indices, values, is_shared } = Union::new(BinaryOp::Add, a, b)?;
    let wide = converted(&values, if av.dtype().is_complex() { av.dtype() } else { DType::F64 })?;
    let magnitudes = converted(&mapped(UnaryOp::Abs, &wide)?, DType::F64)?;
    let magnitudes = magnitudes.as_slice::<f64>()?;
    let least: f64 = converted(&threshold, DType::F64)?.as_slice()?[0];
    let kept =
        Vec::from_iter((0..values.len()).filter(|&i| !is_shared[i] || least <= magnitudes[i]));
    cx.outputs([take_rows(&indices, &kept)?, take_rows(&values, &kept)?, shape])
}

fn add_gradient(cx: &mut Host) -> Result<Tensors> {
    let [gradient, a, b, sum] = cx.inputs()?;
    let sum = Indices::new(&sum)?;
    expect_shape("backprop_val_grad", &gradient, &[sum.count])?;
    let share = |operand| {
        let operand = Indices::new(operand)?;
        ensure!(operand.rank == sum.rank && sum.rank > 0, "the indices must have one rank above 0");
        let (own, in_sum) = merged(&operand, &sum);
        let picks = own.into_iter().zip(in_sum).filter(|&(entry, _)| entry != NONE);
        take_elements(&gradient, &Vec::from_iter(picks.map(|(_, pick)| pick)))
    };
    [&a, &b].into_iter().map(share).collect()
}

fn extreme(cx: &mut Host, op: BinaryOp) -> Result<Tensors> {
    let [ai, av, a_shape, bi, bv, b_shape] = cx.inputs()?;
    let (a, b) = (Sparse::new(&ai, &av, &a_shape)?, Sparse::new(&bi, &bv, &b_shape)?);
    let union = Union::new(op, a.inside()?, b.inside()?)?;
    cx.outputs([union.indices, union.values])
}

/// Only the dense operand broadcasts.
fn at_entries(cx: &mut Host, op: BinaryOp) -> Result<Tensors> {
    let [indices, values, shape, dense] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(dense.rank().max(1))?.inside()?;
    let skipped = x.rank - dense.rank();
    let fits = |(&size, &whole): (&usize, &i64)| size == 1 || size as i64 == whole;
    let broadcasts = dense.shape().iter().zip(&x.shape[skipped..]).all(fits);
    ensure!(broadcasts, "{dense:?} does not broadcast to the dense shape {:?}", x.shape);
    let pick = |index: &[i64]| {
        let step = |sum, (&at, &size)| if size == 1 { sum } else { sum * size + at as usize };
        index[skipped..].iter().zip(dense.shape()).fold(0, step)
    };
    let operands = take_elements(&dense, &Vec::from_iter(x.all().map(pick)))?;
    if op == BinaryOp::Div && operands.dtype().is_integer() {
        ensure!(!ints("dense", &operands)?.contains(&0), "integer division by zero");
    }
    cx.outputs([combined(op, &values, &operands)?])
}

fn add_to_dense(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape, dense] = cx.inputs()?;
    let x = Sparse::new(&indices, &values, &shape)?.of_rank_from(1)?.inside()?;
    expect_shape("b", &dense, &x.dense_shape()?)?;
    let moves = moves_to(x.all().map(|index| position(index, dense.shape())));
    let spread = reduce_rows(BinaryOp::Add, &values, 1, &moves, dense.shape())?;
    cx.outputs([combined(BinaryOp::Add, &dense, &spread)?])
}

fn conjugate(x: &Tensor) -> Result<Tensor> {
    if !x.dtype().is_complex() {
        return Ok(x.clone());
    }
    let imaginary = mapped(UnaryOp::Neg, &mapped(UnaryOp::Imag, x)?)?;
    combined(BinaryOp::Complex, &mapped(UnaryOp::Real, x)?, &imaginary)
}

fn matmul(cx: &mut Host) -> Result<Tensors> {
    let [indices, values, shape, mut b] = cx.inputs()?;
    let a = Sparse::new(&indices, &values, &shape)?;
    ensure!(a.rank == 2, "the sparse operand must be a matrix, got shape {:?}", a.shape);
    let [mut inner, mut width] = sizes("b", &b)?;
    if cx.attr_or("adjoint_b", false)? {
        let picks = Vec::from_iter((0..b.len()).map(|at| at % inner * width + at / inner));
        (inner, width) = (width, inner);
        b = conjugate(&take(&b, 1, &picks, &[inner, width])?)?;
    }
    let is_adjoint = cx.attr_or("adjoint_a", false)?;
    let (row, column) = if is_adjoint { (1, 0) } else { (0, 1) };
    ensure!(a.shape[column] == inner as i64, "cannot multiply shape {:?} by {b:?}", a.shape);
    let shape = shape_of("the product's shape", &[a.shape[row], width as i64])?;
    if shape.contains(&0) || b.is_empty() {
        return cx.outputs([Tensor::zeros(b.dtype(), &shape)?]);
    }
    let a = a.inside()?;
    let factors = widened(&if is_adjoint { conjugate(&values)? } else { values.clone() })?;
    let (rows, columns) =
        (a.all().map(|at| at[row] as usize), a.all().map(|at| at[column] as usize));
    if b.dtype() == DType::F32 {
        let mut product = Tensor::zeros(DType::F32, &shape)?;
        let (sums, table) = (product.as_mut_slice::<f32>()?, b.as_slice::<f32>()?);
        for ((row, column), factor) in rows.zip(columns).zip(factors.as_slice::<f32>()?) {
            let pairs = sums[row * width..][..width].iter_mut().zip(&table[column * width..]);
            pairs.for_each(|(sum, value)| *sum += factor * value);
        }
        return cx.outputs([product]);
    }
    let terms = widened(&take_rows(&b, &Vec::from_iter(columns))?)?;
    let terms = scale_rows(BinaryOp::Mul, terms, &factors)?;
    let product = reduce_rows(BinaryOp::Add, &terms, width, &moves_to(rows), &shape)?;
    cx.outputs([converted(&product, b.dtype())?])
}
