//! Loads a model and calls it.

use std::time::Duration;

use tench::{
    Code, CompileMode, DType, Interrupt, Isa, LoadOptions, Model, Precision, Result, Signature,
    Tensor,
};
use tench_formats::Bytes;
use tench_formats::proto::{AttrEntry, Described, Field, Form, GraphDef, Message, SavedModel};
use tench_protocol::messages::PredictRequest;

use crate::{findings, work};

/// The CPU time after which a call is told to stop.
const DEADLINE: Duration = Duration::from_millis(50);

/// Ops that refuse these inputs with `INTERNAL` on purpose, as TensorFlow's kernels do.
const INTERNAL_BY_DESIGN: &[&str] = &["no sample fell", "is not among the input's"];

/// A graph or a SavedModel, and what to do with it.
#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
pub struct Scenario {
    #[prost(message, optional, tag = 1)]
    pub graph: Option<GraphDef>,
    #[prost(message, optional, tag = 2)]
    pub saved_model: Option<SavedModel>,
    /// The SavedModel's other files, by path.
    #[prost(message, repeated, tag = 3)]
    pub files: Vec<AttrEntry>,
    #[prost(message, repeated, tag = 4)]
    pub requests: Vec<PredictRequest>,
    #[prost(uint32, tag = 5)]
    pub isa: u32,
    #[prost(bool, tag = 6)]
    pub inspects: bool,
    #[prost(bool, tag = 7)]
    pub is_lazy: bool,
    #[prost(uint32, tag = 8)]
    pub precision: u32,
}

impl Described for Scenario {
    const FORM: Form = Form::Message(|| {
        const FILE: &[Field] = &[
            Field { name: "path", number: 1, form: Form::String },
            Field { name: "content", number: 2, form: Form::String },
        ];
        &[
            Field { name: "graph", number: 1, form: GraphDef::FORM },
            Field { name: "saved_model", number: 2, form: SavedModel::FORM },
            Field { name: "files", number: 3, form: Form::Message(|| FILE) },
            Field { name: "requests", number: 4, form: PredictRequest::FORM },
            Field { name: "isa", number: 5, form: Form::Integer },
            Field { name: "inspects", number: 6, form: Form::Bool },
            Field { name: "is_lazy", number: 7, form: Form::Bool },
            Field { name: "precision", number: 8, form: Form::Integer },
        ]
    });
}

pub fn run(input: &[u8]) {
    let Ok(scenario) = Scenario::decode(input) else { return findings::discard() };
    let deadline = cpu_time() + DEADLINE;
    let interrupt = Interrupt::when(move || match cpu_time() < deadline {
        true => Ok(()),
        false => Err(tench::Error::new(Code::DeadlineExceeded, "the fuzzer's deadline")),
    });
    // The descendants of a model that fails mostly fail in the same way.
    if interrupt.watch(|| play(&scenario)).is_none_or(|answers| answers == 0) {
        findings::discard();
    }
}

/// Gives the number of calls that were answered.
fn play(scenario: &Scenario) -> Option<usize> {
    let paths = Isa::supported();
    let isa = paths[paths.len() - 1 - scenario.isa as usize % paths.len()];
    let mode = if scenario.is_lazy { CompileMode::Lazy } else { CompileMode::default() };
    let precisions = [Precision::Float32, Precision::Bfloat16, Precision::Int8];
    let precision = precisions[scenario.precision as usize % precisions.len()];
    let options = LoadOptions::new().threads(1).isa(isa).compile_mode(mode).precision(precision);
    let (name, bytes) = match (&scenario.graph, &scenario.saved_model) {
        (Some(graph), _) => ("graph.pb", graph.encode_to_vec()),
        (_, saved_model) => ("saved_model.pb", saved_model.as_ref()?.encode_to_vec()),
    };
    if scenario.inspects {
        judged(options.inspect(work::scratch_file(name, &bytes)));
    }
    let model = judged(if scenario.graph.is_some() {
        options.load_bytes(&bytes)
    } else {
        let files = scenario.files.iter().map(|file| (&*file.key, file.value.clone()));
        options.load_files(files.chain([(name, Bytes::from(bytes))]))
    })?;
    let answers = match &scenario.requests[..] {
        [] => model.signatures().filter_map(call_with_zeros).count(),
        requests => requests.iter().filter_map(|request| judged(answer(&model, request))).count(),
    };
    model.variables().iter().for_each(|variable| _ = judged(model.variable(variable.name())));
    Some(answers)
}

fn answer(model: &Model, request: &PredictRequest) -> Result<tench::Outputs> {
    let mut feeds = Vec::new();
    for feed in &request.inputs {
        feeds.push((&feed.key, Tensor::from(feed.value.clone().unwrap_or_default().to_tensor()?)));
    }
    match request.model_spec.as_ref().map_or("", |spec| &spec.signature_name) {
        _ if model.is_bare_graph() => model.run(&request.output_filter, feeds),
        "" => model.signature("serving_default")?.call(feeds),
        name => model.signature(name)?.call(feeds),
    }
}

fn call_with_zeros(signature: &Signature) -> Option<tench::Outputs> {
    let zeros = |input: &tench::TensorSpec| {
        let sizes = input.shape().unwrap_or_default().iter();
        let shape = Vec::from_iter(sizes.map(|size| size.unwrap_or(2).min(64)));
        let count = tench_tensor::element_count(&shape).ok().filter(|&count| count < 1 << 16)?;
        let tensor = match input.dtype()? {
            DType::String => {
                tench_tensor::Tensor::from_strings(&shape, (0..count).map(|_| "").collect())
            }
            dtype => tench_tensor::Tensor::zeros(dtype, &shape),
        };
        tensor.ok().map(Tensor::from)
    };
    judged(signature.call_positional(signature.inputs().iter().map(zeros)))
}

/// `INTERNAL` means that a check, such as the IR's verifier, caught a mistake of the product's.
fn judged<T>(result: Result<T>) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let is_expected = INTERNAL_BY_DESIGN.iter().any(|words| error.message().contains(words));
    if error.code() == Code::Internal && !is_expected {
        // Names, sizes and dtypes do not tell faults apart.
        let words = error.message().split([' ', ',', ':']);
        let words = words.filter(|word| word.len() > 1 && word.chars().all(char::is_alphabetic));
        findings::report(&Vec::from_iter(words).join(" "), error.message());
    }
    None
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
