use tench_ir::{BinaryOp, Dim, Expr};
use tench_tensor::DType::{self, F32, F64};

use crate::harness::{BACKENDS, Case, SUMS, check};

fn softmax(x: Expr<'_>) -> Expr<'_> {
    let last = [x.rank() - 1];
    let powers = (x - x.reduce_keeping(BinaryOp::Max, &last)).exp();
    powers / powers.reduce_keeping(BinaryOp::Add, &last)
}

/// The weights of each head, and the heads side by side.
fn attend(case: &Case, dtype: DType, sizes: [usize; 6]) -> [Expr<'_>; 2] {
    let [batch, heads, queries, keys, depth, columns] = sizes;
    let split = |rows, width, order| {
        case.given(case.random(dtype, &[batch, rows, heads, width]), |_| false).transpose(order)
    };
    let scores = split(queries, depth, &[0, 2, 1, 3]).matmul(split(keys, depth, &[0, 2, 3, 1]));
    let mask = case.pick(&[[batch, 1, 1, keys], [1, 1, queries, keys], [1, heads, queries, 1]]);
    let mask = case.given(case.random(dtype, &mask), |_| false);
    let weights = softmax(scores * 0.5 + mask);
    let weights = if case.pick(&[true, false]) { weights * mask } else { weights };
    let mixed = weights.matmul(split(keys, columns, &[0, 2, 1, 3]));
    let mixed = if case.pick(&[true, false, false]) { mixed.tanh() } else { mixed };
    let joined = [Dim::from(batch * queries), (heads * columns).into()];
    [weights, mixed.transpose(&[0, 2, 1, 3]).reshape(&joined)]
}

#[test]
fn attention_of_odd_sizes() {
    for seed in 0..60 {
        check(seed, SUMS, |case| {
            let choices: [&[usize]; 6] =
                [&[1, 2], &[1, 3], &[1, 5, 14], &[0, 1, 7, 70], &[0, 1, 9], &[1, 8, 33]];
            let sizes = choices.map(|sizes| case.pick(sizes));
            let results = attend(case, case.pick(&[F32, F32, F64]), sizes);
            results[case.pick(&[0, 1, 1, 1])..].to_vec()
        });
    }
}

#[test]
fn attention_in_several_blocks() {
    for (seed, sizes) in (0..).zip([[1, 1, 61, 1100, 3, 4], [1, 2, 100, 90, 16, 16]]) {
        check(seed, SUMS, |case| vec![attend(case, F32, sizes)[1]]);
    }
}

#[test]
fn attention_is_one_step_unless_its_weights_are_read() {
    for (first_result, steps) in [(1, 1), (0, 4)] {
        let (program, ..) =
            Case::build(0, |case| attend(case, F32, [2, 3, 5, 7, 4, 8])[first_result..].to_vec());
        for [backend, _] in BACKENDS.iter() {
            let listing = backend.compile(program.clone()).unwrap().to_string();
            assert_eq!(listing.lines().count(), steps, "{listing}");
        }
    }
}

#[test]
fn keys_that_are_overwritten_before_the_second_product() {
    check(0, SUMS, |case| {
        let matrices = |shape: &[usize]| case.given(case.random(F32, shape), |_| false);
        let keys = matrices(&[2, 4, 6]).tanh();
        let weights = softmax(matrices(&[2, 3, 4]).matmul(keys));
        let updated =
            keys.dynamic_update(matrices(&[2, 4, 2]), &[2], &[case.input(DType::I32, &[])]);
        vec![weights.matmul(updated.transpose(&[0, 2, 1]))]
    });
}

#[test]
fn a_bias_that_lies_across_the_rows_is_copied_first() {
    fn build(case: &Case) -> Vec<Expr<'_>> {
        let given = |shape: &[usize]| case.given(case.random(F32, shape), |_| false);
        let scores = given(&[2, 3, 5, 4]).matmul(given(&[2, 3, 4, 7]));
        let weights = softmax(scores + given(&[5, 7, 3]).transpose(&[2, 0, 1]));
        vec![weights.matmul(given(&[2, 3, 7, 4]))]
    }
    check(0, SUMS, build);
    let listing = BACKENDS[0][0].compile(Case::build(0, build).0).unwrap().to_string();
    let kinds = Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').next()));
    assert_eq!(kinds, ["copy", "attention"]);
}
