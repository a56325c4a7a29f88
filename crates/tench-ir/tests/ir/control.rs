use tench_ir::{Builder, Op, Program, evaluate, verify};
use tench_tensor::{Code, DType, Tensor};

use crate::{ints, symbolic};

fn names(program: &Program, block: &tench_ir::Block) -> Vec<&'static str> {
    let names = block.nodes.iter().map(|&value| program[value].op.name());
    names.filter(|name| !["input", "const"].contains(name)).collect()
}

#[test]
fn invariant_work_leaves_a_loop_and_dead_state_goes() {
    let b = Builder::new();
    let (x, zero) = (b.input(&Tensor::scalar(3i32), |_| false), b.scalar(DType::I32, 0));
    let mut open = b.begin_loop(&[zero, zero, zero]);
    let [unused, i, total] = [0, 1, 2].map(|part| b.expr(open.state()[part]));
    b.begin_body(&mut open, i.lt(x));
    x.ge(0).check(Code::InvalidArgument, "negative");
    let total = b.end_loop(open, &[unused - 1, i + 1, total + x * x])[2].value();
    let program = b.finish(&[total]).unwrap();
    verify(&program).unwrap();

    assert_eq!(names(&program, &program.root), ["ge", "mul", "while", "result"]);
    let looped = program.nodes.iter().find(|node| node.op.is_control_flow()).unwrap();
    assert_eq!(looped.args.len(), 2);
    assert_eq!(names(&program, looped.op.blocks()[1]), ["check", "add", "add"]);
    let run = |x: i32| evaluate(&program, &[Tensor::scalar(x)], &[]).unwrap();
    assert_eq!([run(3), run(-1)], [[Tensor::scalar(27i32)], [Tensor::scalar(0i32)]]);
}

#[test]
fn a_branch_keeps_its_work_and_its_checks() {
    let b = Builder::new();
    let x = b.input(&ints(&[1, 2]), |_| true);
    let mut open = b.begin_case(b.input(&Tensor::scalar(true), |_| false));
    b.begin_branch();
    b.end_branch(&mut open, &[-x]);
    b.begin_branch();
    b.set_origin(Some("lookup".into()));
    (-x).check_range("indices", 3);
    b.end_branch(&mut open, &[x + x]);
    b.end_case(open);
    let program = b.finish(&[]).unwrap();
    verify(&program).unwrap();

    let Op::Case { branches } = &program.nodes.last().unwrap().op else { panic!("{program}") };
    assert_eq!(names(&program, &branches[0]), [""; 0]);
    assert_eq!(names(&program, &branches[1]), ["neg", "check_range"]);
    let run = |taken: bool| evaluate(&program, &[ints(&[0, -5]), Tensor::scalar(taken)], &[]);
    assert_eq!(run(false).unwrap(), []);
    assert_eq!(run(true).unwrap_err().message(), "lookup: indices[1] = 5 is not in [0, 3)");
}

#[test]
fn state_that_changes_shape_is_an_error() {
    let b = Builder::new();
    let mut open = b.begin_loop(&[symbolic(&b, &[2])]);
    let x = b.expr(open.state()[0]);
    b.begin_body(&mut open, b.scalar(DType::Bool, false));
    b.end_loop(open, &[b.concat(&[x, x], 0)]);
    let expected = "a loop's state must keep the type float32[2], got float32[4]";
    assert_eq!(b.take_error().unwrap_err().message(), expected);
}
