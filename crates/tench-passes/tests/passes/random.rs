//! Properties of random programs. `TENCH_SEEDS=FIRST..END` picks other seeds.

use tench_ir::{BinaryOp, Op, Program, evaluate, random, verify};
use tench_passes::optimize;
use tench_tensor::DType;

pub fn assert_legal(program: &Program) {
    for node in &program.nodes {
        let dtype = node.ty.dtype;
        let (has_kernels, is_half) =
            (matches!(dtype, DType::F32 | DType::F64), matches!(dtype, DType::F16 | DType::BF16));
        let is_legal = match &node.op {
            Op::Dot | Op::Conv { groups: 1, .. } => has_kernels,
            Op::Conv { windows, groups } => {
                let is_depthwise = |dims: &[tench_ir::Dim]| dims[3].is(*groups as i64);
                (dtype == DType::F32 && windows.len() == 2)
                    && is_depthwise(&node.ty.dims)
                    && is_depthwise(&program[node.args[0]].ty.dims)
            }
            Op::Pool { op, windows } => {
                dtype == DType::F32
                    && windows.len() == 2
                    && matches!(op, BinaryOp::Add | BinaryOp::Max)
            }
            Op::Reduce { axes, .. } => {
                !is_half && axes.windows(2).all(|pair| pair[0] + 1 == pair[1])
            }
            Op::Scan { .. } => !is_half,
            _ => true,
        };
        assert!(is_legal, "{node:?} is not legal in\n{program}");
    }
}

#[test]
fn optimizing_keeps_results_and_guards() {
    for seed in random::seeds(0..150) {
        let case = random::case(seed);
        let before = &case.program;
        let after = optimize(before.clone(), &mut |_, _| {})
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{before}"));
        verify(&after).unwrap();
        assert_legal(&after);
        assert_eq!(before.symbols.guards, after.symbols.guards);
        assert!(!case.calls.is_empty(), "seed {seed}: the example does not bind\n{before}");
        for inputs in &case.calls {
            if let Err(difference) = case.judge(inputs, &evaluate(&after, inputs, &case.weights)) {
                panic!("seed {seed}, inputs {inputs:?}: {difference}\n{before}\nbecame\n{after}");
            }
        }
    }
}

#[test]
fn text_parses_back() {
    for seed in random::seeds(0..150) {
        let case = random::case(seed);
        verify(&case.program).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let text = case.program.to_string();
        let parsed: Program = text.parse().unwrap_or_else(|e| panic!("seed {seed}: {e}\n{text}"));
        assert_eq!(parsed.to_string(), text, "seed {seed}");
        let inputs = &case.calls[0];
        case.judge(inputs, &evaluate(&parsed, inputs, &case.weights)).unwrap();
    }
}
