//! Products whose weights are stored in fewer bits.

use tench_ir::{BinaryOp, Expr, Program, evaluate};
use tench_passes::{Precision, optimize, screen, store_weights};
use tench_tensor::DType::{BF16, F32, I8, I32};
use tench_tensor::Tensor;

use crate::harness::{BACKENDS, Case, SUMS, check, run};

#[test]
fn converted_weights_are_widened_in_the_kernel() {
    for seed in 0..40 {
        check(seed, SUMS, |case| {
            let (batch, rows) = (case.pick(&[&[][..], &[], &[2]]), case.pick(&[1, 2, 6, 13]));
            let (depth, columns) = (case.pick(&[1, 4, 31]), case.pick(&[1, 8, 17, 70, 130]));
            let weights = case.weight(case.pick(&[BF16, I8]), &[batch, &[depth, columns]].concat());
            let x = case.given(case.random(F32, &[batch, &[rows, depth]].concat()), |_| false);
            vec![x.matmul(weights.convert(F32)) + case.weight(F32, &[columns])]
        });
    }
    for (seed, dtype) in (0..).zip([BF16, I8]) {
        check(seed, SUMS, |case| {
            vec![case.input(F32, &[7, 2100]).matmul(case.weight(dtype, &[2100, 17]).convert(F32))]
        });
    }
}

fn optimized(program: &Program) -> Program {
    optimize(program.clone(), &mut |_, _| {}).unwrap()
}

/// `[depth, columns]`, stored either way round.
fn matrix(case: &Case, [depth, columns]: [usize; 2], is_turned: bool) -> Expr<'_> {
    match is_turned {
        true => case.weight(F32, &[columns, depth]).transpose(&[1, 0]),
        false => case.weight(F32, &[depth, columns]),
    }
}

#[test]
fn a_lower_precision_costs_what_its_bits_say() {
    for (precision, bound) in [(Precision::Bfloat16, 0.025), (Precision::Int8, 0.05)] {
        for is_turned in [false, true] {
            let (program, inputs, weights) = Case::build(1, |case| {
                let x = case.input(F32, &[3, 64]);
                [70, 7].map(|columns| x.matmul(matrix(case, [64, columns], is_turned))).to_vec()
            });
            let wanted = evaluate(&program, &inputs, &weights).unwrap();
            let lowered = store_weights(optimized(&program), precision).unwrap();
            for [backend, _] in BACKENDS.iter() {
                let got = run(backend, &lowered, &inputs, &weights).unwrap();
                let [large, small] = [0, 1].map(|result| {
                    let [got, wanted] =
                        [&got, &wanted].map(|all| all[result].as_slice::<f32>().unwrap());
                    got.iter().zip(wanted).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
                });
                assert!((1e-3..bound).contains(&large), "{precision:?} is off by {large}");
                assert!(small < 1e-5, "a small matrix was narrowed");
            }
        }
    }
}

/// As TensorFlow's `ArgMax` is lowered.
fn argmax(scores: Expr<'_>) -> Expr<'_> {
    let (b, last) = (scores.builder(), scores.rank() - 1);
    let numbers = scores.ne(scores).select(scores.like(f64::NEG_INFINITY), scores);
    let positions = b.iota(I32, &[scores.dim(last)], 0).broadcast_to(&scores.dims());
    let wins = numbers.eq(numbers.reduce_keeping(BinaryOp::Max, &[last]));
    wins.select(positions, b.dim(I32, scores.dim(last))).reduce(BinaryOp::Min, &[last])
}

const SHAPE: [usize; 2] = [6, 1030];

fn is_screened(program: &Program) -> bool {
    screen(optimized(program), 0).unwrap().to_string().contains("top_k")
}

#[test]
fn a_screened_argmax_is_that_of_the_plain_product() {
    type Change = fn(usize, f32) -> f32;
    let unchanged: Change = |_, value| value;
    let changes: [[Change; 2]; 9] = [
        [unchanged, unchanged],
        // Columns closer than eight bits can tell, and then equal ones.
        [unchanged, |_, weight| 1.0 + weight * 1e-3],
        [unchanged, |_, weight| weight.signum()],
        [|_, _| 0.0, unchanged],
        [|at, x| if at == 1 { f32::NAN } else { x }, unchanged],
        [|at, x| if at == 2 { f32::INFINITY } else { x }, unchanged],
        [unchanged, |at, weight| if at == 700 { f32::NAN } else { weight }],
        [|_, x| x * 3e38, unchanged],
        [|_, x| x * 1e-37, unchanged],
    ];
    for (seed, [of_input, of_weights]) in (0..).zip(changes.repeat(2)) {
        let (program, mut inputs, mut weights) = Case::build(seed, |case| {
            let is_symbolic = case.pick(&[false, true]);
            let x = case.random(F32, &[case.pick(&[1, 3]), SHAPE[0]]);
            let scores = case.given(x, |axis| is_symbolic && axis == 0);
            let scores = scores.matmul(matrix(case, SHAPE, seed % 2 == 0));
            let scores =
                if seed % 4 == 3 { scores + case.weight(F32, &SHAPE[1..]) } else { scores };
            vec![argmax(if case.pick(&[false, true]) { scores.expand(1) } else { scores })]
        });
        for (tensor, change) in [(&mut inputs[0], of_input), (&mut weights[0], of_weights)] {
            let values = tensor.as_mut_slice::<f32>().unwrap().iter_mut();
            values.enumerate().for_each(|(at, value)| *value = change(at, *value));
        }
        assert!(is_screened(&program), "seed {seed}:\n{}", optimized(&program));
        let screened = screen(optimized(&program), 0).unwrap();
        let many = [Tensor::from_bytes(F32, &[9, SHAPE[0]], &weights[0].bytes()[..216]).unwrap()];
        for inputs in
            [&inputs[..], &many].into_iter().filter(|inputs| program.bind(inputs).is_some())
        {
            for [_, backend] in BACKENDS.iter() {
                let [plain, screened] =
                    [&program, &screened].map(|program| run(backend, program, inputs, &weights));
                assert_eq!(screened.unwrap(), plain.unwrap(), "seed {seed}, {:?}", backend.isa());
            }
        }
    }
}

#[test]
fn scores_that_are_read_or_changed_are_not_screened() {
    let uses: [fn(Expr<'_>) -> Vec<Expr<'_>>; 2] =
        [|scores| vec![argmax(scores), scores], |scores| vec![argmax(scores.abs())]];
    for results in uses {
        let (program, ..) = Case::build(0, |case| {
            results(case.input(F32, &[1, SHAPE[0]]).matmul(matrix(case, SHAPE, true)))
        });
        assert!(!is_screened(&program));
    }
}
