use tench_ir::{BinaryOp, Builder, Dim, Expr, Op, Program, Window, evaluate, verify};
use tench_tensor::{Code, DType, Tensor};

use crate::{ints, sizes, symbolic, zeros};

/// Traces `build` with symbolic inputs of these shapes.
fn trace(shapes: &[&[usize]], build: impl for<'b> Fn(&[Expr<'b>]) -> Expr<'b>) -> Program {
    let b = Builder::new();
    let inputs: Vec<_> = shapes.iter().map(|shape| symbolic(&b, shape)).collect();
    let result = build(&inputs).value();
    let program = b.finish(&[result]).unwrap();
    verify(&program).unwrap();
    program
}

/// The result's shape for inputs of these shapes, if they bind.
fn shape_for(program: &Program, shapes: &[&[usize]]) -> Option<Vec<usize>> {
    let inputs: Vec<_> = shapes.iter().map(|shape| zeros(shape)).collect();
    program.bind(&inputs)?;
    Some(evaluate(program, &inputs, &[]).unwrap()[0].shape().to_vec())
}

#[test]
fn a_trace_of_one_row_serves_any_batch() {
    let program = trace(&[&[1, 4], &[1, 4], &[4, 3]], |x| {
        let sum = x[0] + x[1];
        let centered = sum - sum.reduce_keeping(BinaryOp::Add, &[1]) / sum.dim(1);
        centered.reverse(&[0]).matmul(x[2]).flatten()
    });
    for batch in [0, 1, 8] {
        assert_eq!(
            shape_for(&program, &[&[batch, 5], &[batch, 5], &[5, 2]]),
            Some(vec![batch * 2])
        );
    }
    assert_eq!(shape_for(&program, &[&[8, 4], &[1, 4], &[4, 3]]), None);
    assert_eq!(shape_for(&program, &[&[8, 4], &[8, 4], &[5, 3]]), None);
    assert_eq!(shape_for(&program, &[&[8, 4], &[8, 4], &[4]]), None);
}

#[test]
fn a_stretched_symbol_is_pinned_to_one() {
    let program = trace(&[&[1], &[5]], |x| x[0] * x[1]);
    assert_eq!(shape_for(&program, &[&[1], &[0]]), Some(vec![0]));
    assert_eq!(shape_for(&program, &[&[2], &[5]]), None);
}

#[test]
fn sizes_that_cannot_be_substituted_are_guarded() {
    let program = trace(&[&[2, 6], &[3, 4]], |x| x[0].flatten() + x[1].flatten());
    assert_eq!(shape_for(&program, &[&[1, 10], &[5, 2]]), Some(vec![10]));
    assert_eq!(shape_for(&program, &[&[1, 10], &[5, 3]]), None);
}

#[test]
fn guards_keep_every_access_inside() {
    type Build = for<'b> fn(&[Expr<'b>]) -> Expr<'b>;
    // Each formula, and the least size that it allows.
    let cases: [(Build, usize); 7] = [
        (|x| x[0].slice_axis(0, 2, 2), 4),
        (|x| x[0].slice_axis(0, 3, x[0].dim(0) - 3), 3),
        (|x| x[0].stride_axis(0, x[0].dim(0) - 1, 3.into(), -2), 5),
        (|x| x[0].stride_axis(0, 0.into(), x[0].dim(0).ceil_div(2), 2), 0),
        (|x| x[0].pad(0, &[x[0].dim(0) - 2], &[Dim::ZERO]), 2),
        (|x| x[0].top_k(3, true), 3),
        (|x| x[0].dynamic_slice(&[0], &[x[0].builder().scalar(DType::I32, 9)], &sizes(&[2])), 2),
    ];
    for (build, least) in cases {
        let program = trace(&[&[6]], build);
        for size in 0..9 {
            assert_eq!(
                shape_for(&program, &[&[size]]).is_some(),
                size >= least,
                "{size}\n{program}"
            );
        }
    }
}

#[test]
fn a_long_chain_of_slices_keeps_its_sizes_small() {
    let program = trace(&[&[500]], |x| {
        (0..200).fold(x[0], |x, _| x.slice_axis(0, x.dim(0).min(1), x.dim(0) - x.dim(0).min(1)))
    });
    assert_eq!(shape_for(&program, &[&[321]]), Some(vec![121]));
}

#[test]
fn mistakes_are_sticky_and_show_example_shapes() {
    type Build = for<'b> fn(Expr<'b>, Expr<'b>) -> Expr<'b>;
    fn window() -> Window {
        Window { size: 2, stride: 0, dilation: 1, pad_before: Dim::ZERO }
    }
    let cases: [(Build, &str); 14] = [
        (|x, y| x + y, "incompatible shapes: [2, 3] vs. [4, 5]"),
        (|x, y| x.matmul(y), "matrix size-incompatible: [2, 3] x [4, 5]"),
        (|x, _| x.reshape(&sizes(&[7])), "with 6 values and shape [2, 3] to shape [7]"),
        (|x, _| x.reshape(&sizes(&[-2, -3])), "shape [-2, -3] has a negative size"),
        (|x, y| x.builder().concat(&[x, y], 0), "shapes [2, 3] and [4, 5] along axis 0"),
        (|x, _| x.slice_axis(1, 2, 2), "is outside shape [2, 3]"),
        (|x, _| x.transpose(&[0, 0]), "[0, 0] is not a permutation"),
        (|x, _| x.squeeze(&[1]), "cannot squeeze axis 1 of shape [2, 3]"),
        (|x, _| x.sum(&[2]), "out of range for rank 2"),
        (|x, _| x & x, "and is not defined for float32"),
        (|x, _| x + x.convert(DType::I32), "got float32 and int32"),
        (|x, y| x.gather(y, 0, 0), "indices must be integers"),
        (|x, y| y.broadcast_to(&x.dims()), "cannot broadcast shape [4, 5] to [2, 3]"),
        (|x, _| x.expand(2).pool(BinaryOp::Max, &[window()], &[Dim::ONE]), "stride 0"),
    ];
    for (build, message) in cases {
        let b = Builder::new();
        let wrong = build(symbolic(&b, &[2, 3]), symbolic(&b, &[4, 5]));
        let later = wrong.matmul(wrong).transpose(&[3]).slice_axis(7, 1, 9).convert(DType::I32);
        assert_eq!(later.as_dims(), None);
        let error = b.take_error().unwrap_err();
        assert_eq!(error.code(), Code::InvalidArgument);
        assert!(error.message().contains(message), "{error}");
        b.take_error().unwrap();
    }
}

#[test]
fn absurd_sizes_are_refused() {
    let b = Builder::new();
    b.zeros(DType::F32, &sizes(&[1 << 40, 1 << 40]));
    assert_eq!(b.take_error().unwrap_err().code(), Code::ResourceExhausted);
}

#[test]
fn small_constants_fold_and_equal_nodes_are_shared() {
    let b = Builder::new();
    let folded = (b.constant(ints(&[1, 2, 3])) * 2 + b.iota(DType::I32, &sizes(&[3]), 0)).node();
    assert_eq!(folded.op, Op::Const(ints(&[2, 5, 8])));
    let large = b.full(DType::F32, &sizes(&[1000, 1000]), 1.0) + 1.0;
    assert_eq!(large.node().op, Op::Binary(BinaryOp::Add));
    assert_eq!(b.constant(ints(&[7, 7])).as_splat(), Some(Tensor::scalar(7i32)));
    let x = symbolic(&b, &[3]);
    assert_eq!((x * 2.0).exp(), (x * 2.0).exp());
}

#[test]
fn rollback_undoes_guards_and_substitutions() {
    let b = Builder::new();
    let (x, y) = (symbolic(&b, &[3]), symbolic(&b, &[3]));
    let checkpoint = b.checkpoint();
    assert_eq!((x + y + symbolic(&b, &[3])).dims(), x.dims());
    assert_eq!((b.pin(x.dim(0)), y.dims()), (3, sizes(&[3])));
    b.begin_loop(&[x.reshape(&[])]);
    b.rollback(&checkpoint);
    let joined = b.concat(&[x, y], 0).value();
    let program = b.finish(&[joined]).unwrap();
    assert_eq!(program.symbols.guards, []);
    assert_eq!(shape_for(&program, &[&[1], &[5]]), Some(vec![6]));
}
