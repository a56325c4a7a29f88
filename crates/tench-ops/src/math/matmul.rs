//! Matrix products.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("MatMul", |cx| matmul(cx, cx.inputs()?)),
    Op::lowered("SparseMatMul", |cx| matmul(cx, cx.inputs()?.map(Expr::widened))),
    Op::lowered("BatchMatMul", equal_batches),
    Op::lowered("BatchMatMulV2", |cx| batch_matmul(cx, cx.inputs()?)),
    Op::lowered("BatchMatMulV3", mixed_dtypes),
];

fn matmul<'a>(cx: &Lowering<'a>, [x, y]: [Expr<'a>; 2]) -> Lowered<Outputs> {
    let oriented = |name, matrix: Expr<'a>, flag| -> Result<Expr<'a>> {
        expect_rank(name, matrix, 2)?;
        Ok(if cx.attr_or(flag, false)? { matrix.transpose(&[1, 0]) } else { matrix })
    };
    cx.outputs([product(oriented("a", x, "transpose_a")?, oriented("b", y, "transpose_b")?)])
}

fn batch_matmul<'a>(cx: &Lowering<'a>, [x, y]: [Expr<'a>; 2]) -> Lowered<Outputs> {
    let oriented = |name, matrices: Expr<'a>, flag| -> Result<Expr<'a>> {
        expect_min_rank(name, matrices, 2)?;
        let last = matrices.rank() - 1;
        let adjoint = cx.attr_or(flag, false)?;
        Ok(if adjoint { matrices.move_axis(last, last - 1).conj() } else { matrices })
    };
    cx.outputs([product(oriented("x", x, "adj_x")?, oriented("y", y, "adj_y")?)])
}

/// The first version does not broadcast.
fn equal_batches<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, y] = cx.inputs()?;
    let batch = |x: Expr| x.dims()[..x.rank().saturating_sub(2)].to_vec();
    ensure!(
        cx.builder().unify_all(&batch(x), &batch(y)),
        "shapes {:?} and {:?} must have the same batch axes",
        x.example_shape(),
        y.example_shape()
    );
    batch_matmul(cx, [x, y])
}

fn mixed_dtypes<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let dtype = cx.attr("Tout")?;
    batch_matmul(cx, cx.inputs()?.map(|x| x.convert(dtype)))
}
