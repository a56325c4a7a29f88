//! Every fuzz target, in one binary so that they share a build. `fuzz/run` starts it.
#![no_main]

mod findings;
mod mutate;
mod targets;
mod work;

// The ops' own tests read their recorded cases and run single kernels.
#[allow(dead_code)]
#[path = "../../crates/tench-ops/tests/ops/case.rs"]
mod case;
#[allow(dead_code)]
#[path = "../../crates/tench-ops/tests/ops/lower.rs"]
mod lower;

use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use targets::{TARGETS, Target};
use tench::Limit;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("TENCH_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        let names = Vec::from_iter(TARGETS.iter().map(|target| target.name));
        eprintln!("there is no target '{name}'; the targets are {}", names.join(", "));
        std::process::exit(2)
    })
});

fuzz_target!(
    init: {
        work::prepare(TARGET.seeds);
        findings::install();
        // Low limits refuse at once what would only be slow.
        for (limit, mebibytes) in [(Limit::TensorSize, 4), (Limit::MessageSize, 4), (Limit::Memory, 96)] {
            limit.set(mebibytes << 20).unwrap();
        }
    },
    |input: &[u8]| -> Corpus {
        if findings::run(input, TARGET.run) { Corpus::Keep } else { Corpus::Reject }
    }
);

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    fastrand::seed(seed.into());
    let structured = TARGET.mutate.filter(|_| !mutate::one_in(30));
    match structured.and_then(|mutate| mutate(&buffer[..size])) {
        Some(input) if input.len() <= max_size => {
            buffer[..input.len()].copy_from_slice(&input);
            input.len()
        }
        _ => fuzzer_mutate(buffer, size, max_size),
    }
});
