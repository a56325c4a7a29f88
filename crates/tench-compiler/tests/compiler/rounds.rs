//! Batches whose temporaries are too large for the cache.

use tench_ir::{BinaryOp, Expr};
use tench_tensor::DType::F32;
use tench_tensor::Tensor;

use crate::harness::{BACKENDS, Case, run};

/// Three rounds, the last one shorter, of a hidden layer that takes 16 KiB for each row.
const ROWS: usize = 2401;
const HIDDEN: usize = 4096;

/// On one thread and on several, the outputs for row `r` filled with `r`, through layers that
/// give back their input, and then through `last`.
fn outputs(last: for<'a> fn(Expr<'a>) -> Expr<'a>) -> Vec<Vec<f32>> {
    let (program, inputs, weights) = Case::build(0, |case| {
        let rows = Vec::from_iter((0..2 * ROWS).map(|at| (at / 2) as f32));
        let x = case.given(Tensor::from_slice(&[ROWS, 2], &rows).unwrap(), |axis| axis == 0);
        let hidden = x.matmul(case.weight(F32, &[2, HIDDEN])).max(0);
        vec![last(hidden.matmul(case.weight(F32, &[HIDDEN, 2])))]
    });
    let filled = |(like, value): (&Tensor, f32)| {
        Tensor::from_slice(like.shape(), &vec![value; like.len()]).unwrap()
    };
    let weights = Vec::from_iter(weights.iter().zip([0.5, 1.0 / HIDDEN as f32]).map(filled));
    let answer = |backend| {
        run(backend, &program, &inputs, &weights).unwrap()[0].as_slice().unwrap().to_vec()
    };
    BACKENDS.last().unwrap().iter().map(answer).collect()
}

#[test]
fn every_row_gets_its_own_answer() {
    let wanted = Vec::from_iter((0..2 * ROWS).map(|at| (at / 2) as f32));
    assert_eq!(outputs(|y| y), [wanted.clone(), wanted]);
}

#[test]
fn rows_that_meet_run_whole() {
    let wanted = Vec::from_iter((0..2 * ROWS).map(|at| (at / 2) as f32 - (ROWS - 1) as f32));
    assert_eq!(outputs(|y| y - y.reduce_keeping(BinaryOp::Max, &[0])), [wanted.clone(), wanted]);
}
