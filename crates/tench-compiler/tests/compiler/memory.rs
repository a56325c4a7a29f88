use tench_ir::{BinaryOp, Expr};
use tench_tensor::DType::{F32, I32, I64};
use tench_tensor::{Code, Tensor};

use crate::harness::{BACKENDS, Case, EXACT, check, dims, run};

/// Runs `body` on the state for trips 0 to `trips`.
fn repeat<'c>(
    case: &'c Case,
    trips: i32,
    initial: &[Expr<'c>],
    body: impl Fn(Expr<'c>, &[Expr<'c>]) -> Vec<Expr<'c>>,
) -> Vec<Expr<'c>> {
    let (b, limit) = (&case.b, case.given(Tensor::scalar(trips), |_| false));
    let mut open = b.begin_loop(&[&[b.scalar(I32, 0)], initial].concat());
    let state: Vec<_> = open.state().iter().map(|&part| b.expr(part)).collect();
    b.begin_body(&mut open, state[0].lt(limit));
    let next = [vec![state[0] + 1], body(state[0], &state[1..])].concat();
    b.end_loop(open, &next)
}

#[test]
fn state_may_swap_or_read_itself_out_of_order() {
    for trips in [0, 1, 4] {
        check(0, EXACT, |case| {
            let initial = [(); 3].map(|()| case.given(case.random(F32, &[5, 5]), |_| false));
            let scale = case.input(F32, &[5]).abs();
            repeat(case, trips, &initial, |_, s| vec![s[1], s[0] * scale, s[2].transpose(&[1, 0])])
        });
    }
}

#[test]
fn an_update_in_place_never_changes_what_is_still_read() {
    check(0, EXACT, |case| {
        let (list, sum) =
            (case.input(F32, &[6, 9]), case.given(case.random(F32, &[1, 9]), |_| false));
        let mut results = repeat(case, 8, &[list, sum, list], |i, s| {
            let row = |list, at| Expr::dynamic_slice(list, &[0], &[at], &dims(&[1]));
            let (old, updated) = (row(s[0], i), s[0].dynamic_update(s[1], &[0], &[i]));
            vec![
                updated,
                s[1] + old + row(updated, i),
                s[2].dynamic_update(row(s[2], i), &[0], &[i + 1]),
            ]
        });
        let doubled = list * 2.0;
        results.extend([doubled.dynamic_update(sum, &[0], &[results[0]]), doubled, list]);
        results
    });
}

#[test]
fn independent_loops_run_side_by_side() {
    check(0, EXACT, |case| {
        let x = case.input(F32, &[40, 9]);
        let halving = |start, trips| {
            repeat(case, trips, &[start], |_, s| vec![(s[0] + x).reverse(&[0]) * 0.5])[1]
        };
        let first = halving(x.abs(), 300);
        let (after_first, second) = (first.reverse(&[1]) + 1.0, halving(-x, 200));
        vec![halving(after_first * second, 3), first]
    });
}

#[test]
fn routines_follow_their_indices() {
    for seed in 0..20 {
        check(seed, EXACT, |case| {
            let (dtype, width) = (case.pick(&[I32, I64]), case.pick(&[1, 2, 5]));
            let (table, indices) = (case.input(I32, &[4, 6, width]), case.input(dtype, &[4, 3]));
            let updates = case.input(I32, &[12, 6, width]);
            vec![
                table.gather(indices, 1, case.pick(&[0, 1])),
                table.scatter(indices.flatten(), updates, case.pick(&[None, Some(BinaryOp::Add)])),
                table.scan(BinaryOp::Add, case.pick(&[0, 2])),
                table
                    .transpose(&[0, 2, 1])
                    .top_k(case.pick(&[1usize, 4]), case.pick(&[true, false])),
                table + case.b.iota(I32, &table.dims(), case.pick(&[0, 1, 2])),
                case.b.concat(&[table, updates], 0).pad(7, &dims(&[0, 1, 2]), &dims(&[1, 0, 3])),
                table.bitcast(tench_tensor::DType::U8),
            ]
        });
    }
}

#[test]
fn a_failed_check_names_the_index() {
    let indices = Tensor::from_slice(&[2, 2], &[0, 1, 5, 2]).unwrap();
    let (program, inputs, _) =
        Case::build(0, |case| vec![case.given(indices, |_| true).check_range("ids", 5)]);
    let error = run(&BACKENDS[0][0], &program, &inputs, &[]).unwrap_err();
    assert_eq!(
        (error.code(), error.message()),
        (Code::InvalidArgument, "ids[1, 0] = 5 is not in [0, 5)")
    );
}
