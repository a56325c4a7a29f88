use tench_ir::Expr;
use tench_tensor::DType::{Bool, F32, F64, I32, I64, U16};

use crate::harness::{EXACT, check};

/// The indices run from -9 to 9, so that some are clamped at each end.
#[test]
fn gathers_write_into_their_concatenation() {
    for seed in 0..24 {
        check(seed, EXACT, |case| {
            let (rows, dtype) = (case.pick(&[1, 5, 70]), case.pick(&[F32, F64, U16, Bool]));
            let (size, index) = (case.pick(&[1, 2, 3, 40]), case.pick(&[I32, I64]));
            let ids = case.input(index, &[rows, 3]);
            let [dense, own] = [1, 6].map(|count| case.input(dtype, &[rows, count, size]));
            assert!([dense, own].iter().all(|x| case.b.unify(x.dim(0), ids.dim(0))));
            let table = || case.weight(dtype, &[7, size]);
            let reused = table().gather(ids, 0, 0);
            let parts = [
                dense,
                table().gather(ids.slice_axis(1, 1, 1), 0, 0),
                table().gather(ids.reverse(&[1]), 0, 0),
                reused,
                own.gather(case.weight(index, &[4]), 1, 0),
                own.reverse(&[1]).gather(ids, 1, 1),
                own.reverse(&[2]).gather(ids, 1, 1),
                own.reverse(&[2]),
            ];
            let stacked = [table(), table()].map(|table| table.gather(ids, 0, 0));
            let across = [own, own.reverse(&[0])].map(|x| x.gather(ids, 2, 1));
            let joined = |parts: &[Expr<'_>], axis| case.b.concat(parts, axis).value();
            let results = [joined(&parts, 1), joined(&stacked, 0), joined(&across, 2)];
            results.map(|value| case.b.expr(value)).into_iter().chain([reused]).collect()
        });
    }
}

#[test]
fn long_rows_are_shared_among_threads() {
    check(0, EXACT, |case| {
        let (x, ids) = (case.input(F32, &[70_001]), case.input(I32, &[30_011]));
        vec![case.b.concat(&[x, x.gather(ids, 0, 0), x], 0)]
    });
}

#[test]
fn a_gather_that_is_put_off_sees_its_table_as_it_was() {
    check(0, EXACT, |case| {
        let (table, ids) = (case.input(F32, &[9, 4]) * 2.0, case.input(I32, &[5]).abs());
        let before = table.gather(ids, 0, 0);
        let after = table.scatter(ids, before.like(1.0).broadcast_to(&before.dims()), None);
        vec![case.b.concat(&[after, before], 0)]
    });
}

#[test]
fn words_are_transposed_whatever_their_edges() {
    for (rows, columns) in [(8, 8), (9, 23), (27, 32), (45, 17), (4, 40), (40, 5)] {
        check(0, EXACT, |case| vec![case.input(F32, &[2, rows, columns]).transpose(&[0, 2, 1])]);
    }
}
