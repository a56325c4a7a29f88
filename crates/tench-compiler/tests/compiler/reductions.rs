use tench_ir::BinaryOp::{Add, And, Max, Min, Mul, Or};
use tench_tensor::{DType, Tensor};

use crate::harness::{EXACT, SUMS, Tolerance, check};

#[test]
fn every_reduction_over_any_axes() {
    for seed in 0..150 {
        check(seed, SUMS, |case| {
            let dtype =
                case.pick(&[DType::F32, DType::F32, DType::F64, DType::I32, DType::I64, DType::I8]);
            let shape: Vec<usize> =
                (0..3).map(|_| case.pick(&[0, 1, 2, 3, 7, 8, 17, 37])).collect();
            let x = case.given(case.random(dtype, &shape), |axis| (seed >> axis) & 1 == 1);
            let axes = case.pick(&[&[0][..], &[1], &[2], &[0, 1], &[1, 2], &[0, 1, 2]]);
            let signs = x.lt(0).select(x.full_like(-1), 1);
            let any = x.gt(0).reduce(case.pick(&[And, Or]), axes);
            vec![
                (x * x).reduce(Add, axes),
                x.reduce(case.pick(&[Max, Min]), axes),
                signs.reduce(Mul, axes),
                any,
            ]
        });
    }
}

#[test]
fn a_nan_anywhere_in_a_row_is_its_maximum() {
    let values: Vec<f32> =
        (0..45 * 45).map(|at| if at % 46 == 0 && at > 0 { f32::NAN } else { at as f32 }).collect();
    check(0, EXACT, |case| {
        let x = case.given(Tensor::from_slice(&[45, 45], &values).unwrap(), |_| true);
        vec![x.reduce(Max, &[1]), x.reduce(Min, &[1]), x.reduce(Max, &[0])]
    });
}

#[test]
fn softmax_and_layer_norm_fuse_into_rows() {
    for (seed, columns) in (0..).zip([1, 3, 8, 24, 37, 300, 1000]) {
        check(seed, SUMS, |case| {
            let dtype = case.pick(&[DType::F32, DType::F32, DType::F64]);
            let x = case.given(case.random(dtype, &[3, 11, columns]), |axis| axis < 2);
            let scores = x + case.input(dtype, &[3, 1, columns]);
            let exps = (scores - scores.reduce_keeping(Max, &[2])).exp();
            let mean = x.reduce_keeping(Add, &[2]) / columns as f64;
            let variance = (x - mean).square().reduce_keeping(Add, &[2]) / columns as f64;
            let scale = (variance + case.input(dtype, &[3, 11, 1]).abs()).rsqrt()
                * case.weight(dtype, &[columns]);
            vec![exps / exps.reduce_keeping(Add, &[2]), x * scale - mean * scale, variance]
        });
    }
}

#[test]
fn large_reductions_are_shared_between_threads() {
    check(0, SUMS, |case| {
        let x = case.input(DType::F32, &[2, 600, 70]);
        vec![
            x.sum(&[1]),
            x.sum(&[0, 1]),
            x.sum(&[2]),
            (x * case.weight(DType::F32, &[600, 1])).sum(&[0]),
        ]
    });
}

/// Summed one by one, these would be off by a thousandth.
#[test]
fn long_sums_stay_accurate() {
    let tenths = Tensor::from_slice(&[150_001, 4], &vec![0.1f32; 600_004]).unwrap();
    check(0, Tolerance { relative: 1e-5, overall: 0.0 }, |case| {
        let x = case.given(tenths, |axis| axis == 0);
        let centred = x - x.reduce_keeping(Max, &[0, 1]) * 2.0;
        vec![
            x.sum(&[0]),
            x.sum(&[0, 1]),
            (centred / centred.reduce_keeping(Add, &[0, 1])).sum(&[0, 1]),
        ]
    });
}

#[test]
fn the_top_of_a_long_row_with_ties_and_nans() {
    for seed in 0..24 {
        check(seed, EXACT, |case| {
            let mut values = case.random(DType::F32, &[2, case.pick(&[5, 70, 700])]);
            for (at, value) in values.as_mut_slice::<f32>().unwrap().iter_mut().enumerate() {
                let choices = [*value, (*value * 3.0).round(), at as f32, f32::NAN];
                *value = choices[if at % 97 == 50 { seed as usize % 4 } else { seed as usize % 3 }];
            }
            let x = case.given(values, |_| false).convert(case.pick(&[DType::F32, DType::F64]));
            [true, false].map(|largest| x.top_k(case.pick(&[1usize, 2, 5]), largest)).to_vec()
        });
    }
}
