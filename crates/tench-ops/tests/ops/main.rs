//! The ops against TensorFlow's recorded answers.

mod case;
mod codecs;
mod irregular;
mod lower;
mod manual;
mod randomness;
mod symbolic;
mod tables;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use case::Case;
use tench_compiler::{Backend, Isa};
use tench_ir::{Program, evaluate};
use tench_tensor::{Result, Tensor, bail};
use tench_threads::{FlushDenormals, Pool};

macro_rules! families {
    ($($family:ident)+) => {$(
        #[test]
        fn $family() {
            check(stringify!($family), include_str!(concat!("cases/", stringify!($family), ".txt")));
        }
    )+};
}

families! {
    formats strings patterns unicode hashes examples decoding images sounds
    unary binary reductions products
    shapes layouts diagonals slices gathers scatters assignments
    activations normalisations convolutions pools resizes
    moved_strings selections segments sparse ragged detections sequences
    fourier randoms matrices specials image_edits quantisation
    optimizers recurrent_cells
    compositions candidates augmentations fractional_pools jpeg_files
}

fn compiled(backend: &Backend, program: Program, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut outputs = vec![None; program.root.results.len()];
    let executable = backend.compile(program)?;
    let bindings = executable.bind(inputs).expect("a program serves its own example");
    executable.run(&executable.prepare(&[])?, &bindings, inputs, &mut outputs)?;
    Ok(outputs.into_iter().flatten().collect())
}

/// A lowered case runs folded from constants, evaluated with symbolic sizes, and compiled for each
/// instruction set. Its program must also answer every other case that its guards let in.
fn check(family: &str, table: &'static str) {
    let _flush = FlushDenormals::new();
    let parse = |(index, line)| Case::parse(line, format!("{family}.txt:{}", index + 1));
    let cases: Vec<Case> = table.lines().enumerate().map(parse).collect();
    let backend = |isa| (isa, Backend::new(isa, Arc::new(Pool::new(1))).unwrap());
    let backends: Vec<_> = Isa::supported().into_iter().map(backend).collect();
    let mut faults = Vec::new();
    let mut judge = |case: &Case, way: &str, actual| {
        let fault = |how| format!("{} {} ({way}): {how}", case.place, case.head);
        faults.extend(case.difference(actual).map(fault));
    };
    for case in &cases {
        let Some(folded) = lower::program(case.head, &case.inputs, lower::constant) else {
            judge(case, "host", lower::on_host(case.head, &case.inputs));
            continue;
        };
        judge(case, "constant", folded.and_then(|program| evaluate(&program, &[], &[])));
        let program =
            match lower::program(case.head, &case.inputs, lower::symbolic).expect(case.head) {
                Ok(program) => program,
                Err(error) => {
                    judge(case, "symbolic", Err(error));
                    continue;
                }
            };
        let serves =
            |other: &&Case| other.head == case.head && program.bind(&other.inputs).is_some();
        for other in cases.iter().filter(serves) {
            judge(
                other,
                &format!("traced on {}", case.place),
                evaluate(&program, &other.inputs, &[]),
            );
        }
        for (isa, backend) in &backends {
            let run = AssertUnwindSafe(|| compiled(backend, program.clone(), &case.inputs));
            judge(
                case,
                isa.name(),
                catch_unwind(run).unwrap_or_else(|_| bail!(Internal, "a panic")),
            );
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
