use tench_ir::{BinaryOp, Builder, Dim, evaluate, verify};
use tench_tensor::{DType, Tensor};

use crate::{ints, sizes, symbolic, zeros};

#[test]
fn shape_arithmetic_is_followed_without_guards() {
    let b = Builder::new();
    let x = symbolic(&b, &[2, 5, 8]);
    let [n, s, d] = &x.dims()[..] else { panic!() };
    let (shape, list) = (b.dims(DType::I64, &x.dims()), |values| b.constant(ints(values)));
    let cases = [
        (shape.gather(list(&[2, 0]), 0, 0), vec![d.clone(), n.clone()]),
        (shape.reverse(&[0]).slice_axis(0, 1, 2), vec![s.clone(), n.clone()]),
        (shape.slice_axis(0, 0, 2).reduce(BinaryOp::Mul, &[0]), vec![n * s]),
        (shape.scan(BinaryOp::Add, 0), vec![n.clone(), n + s, n + s + d]),
        ((shape + 1).slice_axis(0, 1, 1) / 2, vec![s.ceil_div(2)]),
        (
            shape.slice_axis(0, 0, 1).pad(-1, &sizes(&[1]), &sizes(&[0])),
            vec![(-1).into(), n.clone()],
        ),
        (shape.lt(0).select(shape + 9, shape), x.dims()),
        (
            shape.scatter(list(&[1, 7, 1]), shape, Some(BinaryOp::Add)),
            vec![n.clone(), n + s + d, d.clone()],
        ),
        (
            b.concat(&[shape, shape], 0).convert(DType::I32).slice_axis(0, 2, 2),
            vec![d.clone(), n.clone()],
        ),
    ];
    for (value, expected) in cases {
        assert_eq!(value.known_dims(), Some(expected));
    }
    assert_eq!(b.finish(&[]).unwrap().symbols.guards, []);
}

#[test]
fn an_inputs_elements_become_symbols() {
    let b = Builder::new();
    let count = b.input(&ints(&[3]), |_| false) * 2;
    assert_eq!(count.known_dims(), None);
    let range = b.iota(DType::I32, &count.as_dims().unwrap(), 0).value();
    let program = b.finish(&[range]).unwrap();
    verify(&program).unwrap();
    assert_eq!(evaluate(&program, &[ints(&[2])], &[]).unwrap(), [ints(&[0, 1, 2, 3])]);
    // The first would be a negative size, and the second wraps in 32 bits.
    assert!([-1, 1 << 30].iter().all(|&count| program.bind(&[ints(&[count])]).is_none()));
}

#[test]
fn a_select_guards_its_condition() {
    let b = Builder::new();
    let start = b.input(&ints(&[-2]), |_| false);
    let wrapped = start.lt(0).select(start + 10, start).as_dims().unwrap();
    let program = b.finish(&[]).unwrap();
    assert_eq!(wrapped[0].eval(&program.bind(&[ints(&[-7])]).unwrap()), 3);
    assert_eq!(program.bind(&[ints(&[0])]), None);
}

#[test]
fn a_constant_pins_just_what_it_needs() {
    let b = Builder::new();
    let (x, scale) = (symbolic(&b, &[2, 6]), b.input(&Tensor::scalar(0.5f32), |_| false));
    let width = b.dims(DType::I32, &x.dims()).slice_axis(0, 1, 1).convert(DType::F32);
    let scaled = (width * scale).convert(DType::I32);
    assert_eq!((scaled.known_const(), scaled.as_dims()), (None, None));
    assert_eq!(scaled.as_const(), Some(ints(&[3])));
    let program = b.finish(&[]).unwrap();
    let binds = |shape: &[usize], scale: f32| {
        program.bind(&[zeros(shape), Tensor::scalar(scale)]).is_some()
    };
    assert!(binds(&[9, 6], 0.5) && !binds(&[2, 7], 0.5) && !binds(&[2, 6], 0.25));
}

#[test]
fn run_time_values_leave_no_guard() {
    let b = Builder::new();
    let (ids, small) = (b.input(&ints(&[1, 2, 3]), |_| true), b.input(&ints(&[4]), |_| false));
    let state = b.checkpoint();
    let counter = b.expr(b.begin_loop(&[small]).state()[0]);
    assert_eq!(((counter + 1).as_dims(), small.known_dims()), (None, None));
    b.rollback(&state);
    for value in [b.weight(&ints(&[5])) + small, small + ids.sum(&[0])] {
        assert_eq!((value.as_dims(), value.as_const()), (None, None));
    }
    let symbols = b.finish(&[]).unwrap().symbols;
    assert_eq!((symbols.sources.len(), symbols.guards.len()), (1, 0));
}

#[test]
fn an_input_itself_is_always_known() {
    let (b, long) = (Builder::new(), ints(&(0..1000).collect::<Vec<_>>()));
    assert_eq!(b.input(&long, |_| true).as_const(), Some(long.clone()));
    assert_eq!(b.input(&long, |_| true).as_dims().unwrap()[999], Dim::from(999));
    assert_eq!(b.examples(&b.input(&ints(&[4, 5]), |_| true).as_dims().unwrap()), [4, 5]);
    let unsigned = Tensor::scalar(7u64);
    assert_eq!(b.examples(&b.input(&unsigned, |_| false).as_dims().unwrap()), [7]);
}

#[test]
fn a_deep_chain_needs_no_deep_stack() {
    let b = Builder::new();
    let n = symbolic(&b, &[3]).dim(0);
    let total = (0..20_000).fold(b.dim(DType::I64, &n), |total, _| total + 1);
    assert_eq!(total.as_dims(), Some(vec![n + 20_000]));
}
