//! Factorisations and solvers, for batches of matrices.

use tench_numerics::linalg::Routine;

use crate::formula::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("Cholesky", |cx| factor(cx, Routine::Cholesky)),
    Op::host("CholeskyGrad", |cx| solve(cx, Routine::CholeskyGradient)),
    Op::host("MatrixDeterminant", |cx| factor(cx, Routine::Determinant)),
    Op::host("LogMatrixDeterminant", |cx| factor(cx, Routine::LogDeterminant)),
    Op::host("MatrixInverse", inverse),
    Op::host("Lu", |cx| {
        factor(cx, Routine::Lu { index_dtype: cx.attr_or("output_idx_type", DType::I32)? })
    }),
    Op::host("Qr", |cx| factor(cx, Routine::Qr { full: cx.attr_or("full_matrices", false)? })),
    Op::host("Svd", svd),
    Op::host("SelfAdjointEigV2", hermitian_eigen),
    Op::host("Eig", |cx| {
        let vectors = cx.attr_or("compute_v", true)?;
        with_placeholders(factor(cx, Routine::Eigen { vectors })?, 2)
    }),
    Op::host("MatrixSquareRoot", |cx| factor(cx, Routine::SquareRoot)),
    Op::host("MatrixLogarithm", |cx| factor(cx, Routine::Logarithm)),
    Op::host("MatrixExponential", |cx| factor(cx, Routine::Exponential)),
    Op::host("MatrixSolve", general_solve),
    Op::host("MatrixTriangularSolve", triangular_solve),
    Op::host("BandedTriangularSolve", |cx| {
        let (lower, adjoint) = (cx.attr_or("lower", true)?, cx.attr_or("adjoint", false)?);
        solve(cx, Routine::BandedSolve { lower, adjoint })
    }),
    Op::host("MatrixSolveLs", least_squares),
    Op::host("TridiagonalSolve", tridiagonal_solve),
    Op::lowered("TridiagonalMatMul", tridiagonal_product),
    // The names from before every op took batches.
    Op::host("BatchCholesky", |cx| factor(cx, Routine::Cholesky)),
    Op::host("BatchCholeskyGrad", |cx| solve(cx, Routine::CholeskyGradient)),
    Op::host("BatchMatrixDeterminant", |cx| factor(cx, Routine::Determinant)),
    Op::host("BatchMatrixInverse", inverse),
    Op::host("BatchMatrixSolve", general_solve),
    Op::host("BatchMatrixSolveLs", least_squares),
    Op::host("BatchMatrixTriangularSolve", triangular_solve),
    Op::host("BatchSelfAdjointEigV2", hermitian_eigen),
    Op::host("BatchSvd", svd),
];

fn factor(cx: &mut Host, routine: Routine) -> Result<Tensors> {
    let [a] = cx.inputs()?;
    cx.outputs(routine.run(&[&a])?)
}

fn solve(cx: &mut Host, routine: Routine) -> Result<Tensors> {
    let [a, rhs] = cx.inputs()?;
    cx.outputs(routine.run(&[&a, &rhs])?)
}

/// TensorFlow gives a scalar for each output that was not asked for.
fn with_placeholders(mut outputs: Tensors, count: usize) -> Result<Tensors> {
    outputs.resize(count, Tensor::zeros(outputs[0].dtype(), &[])?);
    Ok(outputs)
}

fn inverse(cx: &mut Host) -> Result<Tensors> {
    factor(cx, Routine::Inverse { adjoint: cx.attr_or("adjoint", false)? })
}

fn svd(cx: &mut Host) -> Result<Tensors> {
    let (vectors, full) = (cx.attr_or("compute_uv", true)?, cx.attr_or("full_matrices", false)?);
    with_placeholders(factor(cx, Routine::Svd { vectors, full })?, 3)
}

fn hermitian_eigen(cx: &mut Host) -> Result<Tensors> {
    let vectors = cx.attr_or("compute_v", true)?;
    with_placeholders(factor(cx, Routine::HermitianEigen { vectors })?, 2)
}

fn general_solve(cx: &mut Host) -> Result<Tensors> {
    solve(cx, Routine::Solve { adjoint: cx.attr_or("adjoint", false)? })
}

fn triangular_solve(cx: &mut Host) -> Result<Tensors> {
    let (lower, adjoint) = (cx.attr_or("lower", true)?, cx.attr_or("adjoint", false)?);
    solve(cx, Routine::TriangularSolve { lower, adjoint })
}

fn least_squares(cx: &mut Host) -> Result<Tensors> {
    let [a, rhs, ridge] = cx.inputs()?;
    ensure!(ridge.rank() == 0, "l2_regularizer must be a scalar, got {ridge:?}");
    let ridge = ridge.as_slice::<f64>()?[0];
    ensure!(ridge >= 0.0, "l2_regularizer must not be negative, got {ridge}");
    let ridge = cx.attr_or("fast", true)?.then_some(ridge);
    cx.outputs(Routine::LeastSquares { ridge }.run(&[&a, &rhs])?)
}

fn tridiagonal_solve(cx: &mut Host) -> Result<Tensors> {
    let pivoting = cx.attr_or("partial_pivoting", true)?;
    let perturb = cx.attr_or("perturb_singular", false)?;
    ensure!(pivoting || !perturb, "perturb_singular needs partial_pivoting");
    solve(cx, Routine::TridiagonalSolve { pivoting, perturb })
}

fn tridiagonal_product(cx: &Lowering) -> Lowered<Outputs> {
    let [above, main, below, rhs] = cx.inputs()?;
    expect_min_rank("rhs", rhs, 2)?;
    let axis = rhs.rank() - 2;
    let rows = rhs.dim(axis);
    let row_shape = [&rhs.dims()[..axis], &[Dim::ONE, rows.clone()]].concat();
    for (name, diagonal) in [("superdiag", above), ("maindiag", main), ("subdiag", below)] {
        expect_shape(name, diagonal, &row_shape)?;
    }
    let [above, main, below] = [above, main, below].map(|x| x.move_axis(axis, axis + 1));
    let (zero, row) = (rhs.like(0), rhs.positions(DType::I64, axis));
    let earlier = rhs.shifted(axis, 1, zero);
    let later = rhs.reverse(&[axis]).shifted(axis, 1, zero).reverse(&[axis]);
    // The corners of the outer diagonals are padding, and may hold anything.
    let outer =
        (below * earlier).only_where(row.gt(0)) + (above * later).only_where(row.lt(rows - 1));
    cx.outputs([main * rhs + outer])
}
