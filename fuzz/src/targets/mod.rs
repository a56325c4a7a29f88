//! The targets. Each takes any answer or error, but no panic, crash or hang.

mod checkpoints;
mod kernels;
mod mlir;
mod model_seeds;
pub mod models;
mod protobufs;
mod requests;
mod values;

use tench_ir::Program;

use crate::mutate::{fields, graphs};
use crate::work;

type Mutator = fn(&[u8]) -> Option<Vec<u8>>;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Without one, or where it gives up, libFuzzer changes bytes.
    pub mutate: Option<Mutator>,
    pub show: fn(&[u8]) -> String,
}

const fn target(name: &'static str, run: fn(&[u8]), seeds: fn() -> Vec<Vec<u8>>) -> Target {
    Target { name, run, seeds, mutate: None, show: |input| input.escape_ascii().to_string() }
}

const fn of_models(name: &'static str, seeds: fn() -> Vec<Vec<u8>>) -> Target {
    let show = fields::show::<models::Scenario>;
    Target { mutate: Some(graphs::mutate), show, ..target(name, models::run, seeds) }
}

const fn of_kernels(name: &'static str, seeds: fn() -> Vec<Vec<u8>>) -> Target {
    Target {
        mutate: Some(kernels::mutate),
        show: kernels::show,
        ..target(name, kernels::run, seeds)
    }
}

pub const TARGETS: &[Target] = &[
    of_models("graph", model_seeds::graphs),
    of_models("saved_model", model_seeds::saved_models),
    target("text_proto", protobufs::read_text, protobufs::text_seeds),
    Target {
        mutate: Some(protobufs::mutate_record),
        ..target("records", protobufs::read_records, protobufs::record_seeds)
    },
    Target {
        mutate: Some(fields::mutate::<checkpoints::Bundle>),
        show: fields::show::<checkpoints::Bundle>,
        ..target("checkpoint", checkpoints::run, checkpoints::seeds)
    },
    target("numpy", values::read_numpy, values::numpy_seeds),
    target("text_values", values::read_text, values::text_seeds),
    target("rest", requests::post, requests::seeds),
    of_kernels("examples", || kernels::seeds(&["examples", "decoding"], |_| true)),
    of_kernels("patterns", || kernels::seeds(&["patterns", "formats", "unicode"], |_| true)),
    of_kernels("jpeg", || kernels::seeds(&["images"], kernels::is_jpeg)),
    of_kernels("media", || kernels::seeds(&["images", "sounds"], |file| !kernels::is_jpeg(file))),
    target("ir_text", read_program, program_seeds),
    target("mlir_text", mlir::read, || mlir::seeds("mlir")),
    target("mlir_bytecode", mlir::read_bytecode, || mlir::seeds("mlirbc")),
];

/// What parses must print as text that parses to the same.
fn read_program(input: &[u8]) {
    let Some(program) = str::from_utf8(input).ok().and_then(|text| text.parse::<Program>().ok())
    else {
        return;
    };
    let printed = program.to_string();
    assert_eq!(printed.parse::<Program>().map(|again| again.to_string()), Ok(printed));
}

fn program_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for file in work::fixtures("ir") {
        for case in std::fs::read_to_string(file).unwrap().split("=== ").skip(1) {
            let source = case.split_once('\n').unwrap().1.split_once("---\n").unwrap().0;
            seeds.extend([source.into(), source.parse::<Program>().unwrap().to_string().into()]);
        }
    }
    seeds
}
