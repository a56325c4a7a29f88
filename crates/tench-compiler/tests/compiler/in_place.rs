use tench_compiler::Offer;
use tench_ir::{Dim, Expr, Type, random};
use tench_tensor::DType::{F32, I32};
use tench_tensor::Tensor;

use crate::harness::{BACKENDS, Case, SUMS, check, dims, run};

fn copies(tensors: &[Tensor]) -> Vec<Tensor> {
    let copy = |x: &Tensor| Tensor::from_bytes(x.dtype(), x.shape(), x.bytes()).unwrap();
    tensors.iter().map(copy).collect()
}

#[test]
fn random_programs_give_the_same_over_their_inputs() {
    let mut donated = 0;
    for seed in random::seeds(200..320) {
        let case = random::case(seed);
        let backend = &BACKENDS[seed as usize / 2 % BACKENDS.len()][seed as usize % 2];
        let executable = backend.compile(case.program.clone()).unwrap();
        let prepared = executable.prepare(&case.weights).unwrap();
        let root = &case.program.root;
        let offer = |ty: &Type| match root.results.iter().position(|&x| case.program[x].ty == *ty) {
            Some(result) if seed % 3 == 0 => Offer::Variable { result },
            _ => Offer::Dead,
        };
        let donations = executable.accept(&Vec::from_iter(case.program.inputs.iter().map(offer)));
        donated += donations.inputs().count();
        for inputs in &case.calls {
            let (bindings, mut given) = (executable.bind(inputs).unwrap(), copies(inputs));
            let mut outputs = vec![None; case.program.root.results.len()];
            let outcome =
                executable.run_over(&prepared, &bindings, &mut given, &donations, &mut outputs);
            let results = outcome.map(|()| outputs.into_iter().flatten().collect());
            if let Err(fault) = case.judge(inputs, &results) {
                panic!("seed {seed}, {:?}: {fault}\n{}\n{executable}", backend.isa(), case.program);
            }
        }
    }
    assert!(donated > 5);
}

/// Which inputs are written over, given that the results are the same either way.
fn overwritten(offers: &[Offer], results: impl FnOnce(&Case) -> Vec<Expr>) -> Vec<usize> {
    let (program, inputs, weights) = Case::build(0, results);
    let each = BACKENDS.iter().flatten().map(|backend| {
        let executable = backend.compile(program.clone()).unwrap();
        let (prepared, bindings) = (executable.prepare(&weights), executable.bind(&inputs));
        let (mut given, mut outputs) = (copies(&inputs), vec![None; program.root.results.len()]);
        let (prepared, donations) = (prepared.unwrap(), executable.accept(offers));
        executable
            .run_over(&prepared, &bindings.unwrap(), &mut given, &donations, &mut outputs)
            .unwrap();
        let outputs = Vec::from_iter(outputs.into_iter().flatten());
        assert!(outputs == run(backend, &program, &inputs, &weights).unwrap());
        Vec::from_iter((0..inputs.len()).filter(|&at| given[at] != inputs[at]))
    });
    each.reduce(|first, other| {
        assert_eq!(first, other);
        first
    })
    .unwrap()
}

#[test]
fn only_offered_inputs_are_written_over() {
    fn momentum(case: &Case) -> Vec<Expr<'_>> {
        let fixed = |shape: &[usize]| case.given(case.random(F32, shape), |_| false);
        let [weights, velocity] = [(); 2].map(|()| fixed(&[70, 150]));
        let velocity = velocity * 0.9 - fixed(&[70, 1100]).matmul(fixed(&[1100, 150]));
        vec![weights + velocity, velocity]
    }
    let [first, second] = [0, 1].map(|result| Offer::Variable { result });
    assert_eq!(overwritten(&[first, second, Offer::Dead, Offer::Dead], momentum), [0, 1]);
    assert_eq!(overwritten(&[Offer::Withheld, second], momentum), [1]);
    assert_eq!(overwritten(&[Offer::Withheld, Offer::Withheld, first], momentum), [0; 0]);
}

#[test]
fn an_input_that_is_read_out_of_order_is_left_alone() {
    let reversed = overwritten(&[Offer::Dead], |case| {
        let x = case.input(F32, &[40, 40]);
        vec![x + x.reverse(&[0])]
    });
    assert_eq!(reversed, [0; 0]);
}

#[test]
fn a_variable_is_not_written_before_a_check() {
    fn checked_late(case: &Case) -> Vec<Expr<'_>> {
        let (table, at) = (case.input(F32, &[20, 4]), case.input(I32, &[3]).abs());
        let updated = table.scatter(at, case.b.zeros(F32, &[at.dim(0), 4.into()]), None);
        updated.sum(&[0, 1]).lt(1e9).check(tench_tensor::Code::InvalidArgument, "too large");
        vec![updated]
    }
    assert_eq!(overwritten(&[Offer::Variable { result: 0 }], checked_late), [0; 0]);
    assert_eq!(overwritten(&[Offer::Dead], checked_late), [0]);
}

/// Each part of the state follows from the others in a way that may or may not allow it to be
/// computed where it lies.
#[test]
fn loop_states_that_read_each_other_agree_with_the_evaluator() {
    for seed in 0..60 {
        check(seed, SUMS, |case| {
            let (b, shape) = (&case.b, [5, 20]);
            let start = || case.given(case.random(F32, &shape), |_| false).tanh();
            let (first, matrix) = (start(), case.weight(F32, &[20, 20]) * 0.1);
            let initial = [b.scalar(I32, 0), first, start(), case.pick(&[first, start()])];
            let mut open = b.begin_loop(&initial);
            let state = Vec::from_iter(open.state().iter().map(|&part| b.expr(part)));
            b.begin_body(&mut open, state[0].lt(3));
            let mut values = state[1..].to_vec();
            for _ in 0..5 {
                let (x, y) = (case.pick(&values), case.pick(&values));
                let row = || y.dynamic_slice(&[0], &[state[0]], &[Dim::ONE]);
                values.push(match case.pick(&[0, 1, 2, 3, 4, 5]) {
                    0 => x * 0.5 - y,
                    1 => x.matmul(matrix) + y,
                    2 => x.reverse(&[0]) + y,
                    3 => x.dynamic_update(row() * 0.5, &[0], &[state[0]]),
                    4 => x + row().broadcast_to(&dims(&shape)),
                    _ => x - y.reduce_keeping(tench_ir::BinaryOp::Max, &[1]),
                });
            }
            let next = [state[0] + 1, case.pick(&values), case.pick(&values[3..]), values[7]];
            b.end_loop(open, &next)
        });
    }
}
