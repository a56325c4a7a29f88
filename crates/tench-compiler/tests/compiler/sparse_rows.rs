use tench_tensor::DType::F32;
use tench_tensor::Tensor;

use crate::harness::{BACKENDS, Case, SUMS, check, run};

#[test]
fn a_rectified_row_gives_the_whole_product() {
    for seed in 0..30 {
        check(seed, SUMS, |case| {
            let (rows, depth) = (case.pick(&[1, 1, 1, 3]), case.pick(&[48, 77, 600]));
            let columns = case.pick(&[2, 16, 70, 128, 700]);
            // The row may have no zero, or nothing else.
            let x = (case.input(F32, &[rows, depth]) + case.pick(&[0.0, 0.0, -2.0, 2.0])).max(0);
            let bias = case.weight(F32, &[columns]);
            let layer = |x| tench_ir::Expr::matmul(x, case.weight(F32, &[depth, columns])) + bias;
            vec![layer(x), layer(x.min(0.5)).max(0)]
        });
    }
}

#[test]
fn zero_times_an_infinite_weight_is_still_nan() {
    let (program, _, mut weights) = Case::build(0, |case| {
        vec![case.input(F32, &[1, 64]).max(0).matmul(case.weight(F32, &[64, 2]))]
    });
    let row = [Tensor::from_slice(&[1, 64], &[-1f32; 64]).unwrap()];
    weights[0].as_mut_slice().unwrap()[41] = f32::INFINITY;
    for [backend, _] in BACKENDS.iter() {
        let results = run(backend, &program, &row, &weights).unwrap();
        let y = results[0].as_slice::<f32>().unwrap();
        assert!(y[0] == 0.0 && y[1].is_nan(), "{:?}: {y:?}", backend.isa());
    }
}
