use tench_ir::random;

use crate::harness::BACKENDS;

/// `TENCH_SEEDS=FIRST..END` picks other seeds.
#[test]
fn random_programs_agree_with_the_evaluator() {
    for seed in random::seeds(0..200) {
        let case = random::case(seed);
        for backend in BACKENDS.iter().map(|pair| &pair[seed as usize % 2]) {
            let executable = backend.compile(case.program.clone()).unwrap();
            let prepared = executable.prepare(&case.weights).unwrap();
            // Reusing the slots hands each call the last one's results to overwrite.
            let mut outputs = vec![None; case.program.root.results.len()];
            for inputs in &case.calls {
                let bindings = executable.bind(inputs).expect("each call passes the guards");
                let outcome = executable.run(&prepared, &bindings, inputs, &mut outputs);
                let results = outcome.map(|()| outputs.iter().flatten().cloned().collect());
                if let Err(fault) = case.judge(inputs, &results) {
                    panic!(
                        "seed {seed}, {:?}: {fault}\n{}\n{executable}",
                        backend.isa(),
                        case.program
                    );
                }
            }
        }
    }
}
