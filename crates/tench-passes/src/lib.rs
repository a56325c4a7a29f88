//! Passes from IR to IR. Each rebuilds the program node by node under a list of rules, and none
//! adds a guard.
#![forbid(unsafe_code)]

mod checks;
mod columns;
mod loop_state;
mod rebuild;
mod rewriter;
mod rules;

use tench_ir::Program;
use tench_tensor::Result;

use rules::{Rule, algebra, index_maps, legalize, products, recurrent, weights};

struct Pass {
    name: &'static str,
    rules: &'static [&'static [Rule]],
    /// The pass is repeated while it changes something, up to this many times.
    max_rounds: usize,
}

const PASSES: &[Pass] = &[
    Pass {
        name: "simplify",
        rules: &[index_maps::RULES, algebra::RULES, products::RULES],
        max_rounds: 1,
    },
    // These rules count a value's users, so they wait until the clutter is gone.
    Pass {
        name: "fold",
        rules: &[
            index_maps::RULES,
            algebra::RULES,
            products::RULES,
            weights::RULES,
            recurrent::RULES,
        ],
        max_rounds: 4,
    },
    Pass {
        name: "legalize",
        rules: &[index_maps::RULES, algebra::RULES, products::RULES, legalize::RULES],
        max_rounds: 4,
    },
];

/// Simplifies `program` and brings it into the form that the back end takes:
///
/// - `Dot` is `f32` or `f64`.
/// - `Conv` is `f32` or `f64` in one group, or else is `f32` and depthwise (`groups == C == F`)
///   over two spatial axes.
/// - `Pool` is an `f32` `Add` or `Max` over two spatial axes.
/// - `Reduce` and `Scan` are not `f16` or `bf16`, and a `Reduce` has one run of adjacent axes.
///
/// `dump` is shown the program as `input`, and then under each pass's name after that pass.
pub fn optimize(mut program: Program, dump: &mut dyn FnMut(&str, &Program)) -> Result<Program> {
    dump("input", &program);
    for pass in PASSES {
        for _ in 0..pass.max_rounds {
            let changed;
            (program, changed) = rebuild::rebuild(&program, pass.rules)?;
            if !changed {
                break;
            }
        }
        dump(pass.name, &program);
        if cfg!(debug_assertions) {
            tench_ir::verify(&program).map_err(|error| error.context(pass.name))?;
        }
    }
    Ok(program)
}
