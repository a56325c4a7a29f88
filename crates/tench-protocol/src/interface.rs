//! One version of a model, as clients see it.

use std::collections::HashSet;
use std::sync::OnceLock;

use bytes::Bytes;
use tench::{Code, Error, Model, Result, Signature, Tensor};
use tench_tensor::{bail, ensure};
use tench_threads::PerThread;

use crate::examples::{Method, Task};
use crate::messages::{
    ClassificationResponse, InferenceResult, Int64Value, ModelSpec, MultiInferenceResponse,
    RegressionResponse,
};
use crate::{LoggedCall, Quoted, Request, Response, listed};

pub const DEFAULT_SIGNATURE: &str = "serving_default";

/// How much a request may make of what it sends once: the last value of a `TensorProto` that has
/// too few, or the context that is copied into each example.
pub const MAX_REPEATED_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether a signature's `method_name` must suit the call.
    pub checks_method_names: bool,
    /// Whether outputs go in `tensor_content`, rather than in `float_val` and its kin.
    pub tensor_content: bool,
}

pub struct Interface {
    model: Model,
    /// Requests clone their signature, and its count should stay on their core.
    signatures: PerThread<OnceLock<Vec<Signature>>>,
    pub(crate) name: String,
    pub(crate) version: i64,
    pub(crate) options: Options,
    graph_ends: OnceLock<GraphEnds>,
    /// An encoded `SignatureDefMap`.
    pub(crate) signature_defs: OnceLock<Result<Bytes>>,
}

/// What a bare graph feeds and fetches when a request does not say.
pub(crate) struct GraphEnds {
    pub feeds: Vec<String>,
    pub fetches: Vec<String>,
}

/// A signature with its inputs by position. `None` stands for the input's default.
pub struct Call {
    pub signature: Signature,
    pub inputs: Vec<Option<Tensor>>,
}

impl Call {
    /// Runs it on this thread.
    pub fn run(self) -> Result<Vec<Tensor>> {
        Ok(self.signature.call_positional(self.inputs)?.into_iter().collect())
    }
}

/// What [`Interface::respond`] needs to know of a request.
pub struct Reply(pub(crate) Pending);

pub(crate) enum Pending {
    Predict(Signature),
    Single(Task),
    Multiple(Vec<Task>),
}

impl Interface {
    pub fn new(model: Model, name: &str, version: i64, options: Options) -> Result<Interface> {
        let (name, (signatures, graph_ends, signature_defs)) =
            (name.to_owned(), Default::default());
        Ok(Interface { model, signatures, name, version, options, graph_ends, signature_defs })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Checks a request, and makes its call, or one for each task of a `MultiInference`.
    pub fn prepare(&self, request: &Request) -> Result<(Vec<Call>, Reply)> {
        let single = |method, spec, input| {
            let (call, task) = self.single_task(method, signature_name(spec), input)?;
            Ok((vec![call], Reply(Pending::Single(task))))
        };
        match request {
            Request::Predict(request) => {
                let call = self.predict_call(request)?;
                let reply = Reply(Pending::Predict(call.signature.clone()));
                Ok((vec![call], reply))
            }
            Request::Classify(it) => single(Method::Classify, &it.model_spec, it.input.as_ref()),
            Request::Regress(it) => single(Method::Regress, &it.model_spec, it.input.as_ref()),
            Request::MultiInference(request) => {
                let (calls, tasks) = self.multiple_tasks(request)?;
                Ok((calls, Reply(Pending::Multiple(tasks))))
            }
        }
    }

    /// The response, given the outputs of each call.
    pub fn respond(&self, reply: &Reply, outputs: &[Vec<Tensor>]) -> Result<Response> {
        let calls = if let Pending::Multiple(tasks) = &reply.0 { tasks.len() } else { 1 };
        if outputs.len() != calls {
            bail!(Internal, "{calls} calls gave {} sets of outputs", outputs.len());
        }
        let result = |task: &Task, outputs: &[Tensor]| -> Result<InferenceResult> {
            let model_spec = Some(self.spec(task.signature.name()));
            Ok(InferenceResult { model_spec, ..task.result(outputs)? })
        };
        Ok(match &reply.0 {
            Pending::Predict(signature) => {
                Response::Predict(self.predict_response(signature, &outputs[0])?)
            }
            Pending::Single(task) => match result(task, &outputs[0])? {
                InferenceResult { model_spec, regression_result: result @ Some(_), .. } => {
                    Response::Regress(RegressionResponse { result, model_spec })
                }
                InferenceResult { model_spec, classification_result: result, .. } => {
                    Response::Classify(ClassificationResponse { result, model_spec })
                }
            },
            Pending::Multiple(tasks) => {
                let results = tasks.iter().zip(outputs).map(|(task, its)| result(task, its));
                let results = results.collect::<Result<_>>()?;
                Response::MultiInference(MultiInferenceResponse { results })
            }
        })
    }

    /// Answers a request on this thread.
    pub fn run(&self, request: &Request) -> Result<Response> {
        let (calls, reply) = self.prepare(request)?;
        self.respond(&reply, &calls.into_iter().map(Call::run).collect::<Result<Vec<_>>>()?)
    }

    /// Runs the request in a `PredictionLog` record.
    pub fn warm_up(&self, record: &Bytes) -> Result<()> {
        LoggedCall::decode(record)?.answer(self).map(drop)
    }

    /// How a response names this version.
    pub(crate) fn spec(&self, signature_name: &str) -> ModelSpec {
        ModelSpec {
            name: self.name.clone(),
            version: Some(Int64Value { value: self.version }),
            signature_name: signature_name.to_owned(),
            version_label: None,
        }
    }

    /// The signature that a request names. Each of TF Serving's calls has its own code for none.
    pub(crate) fn signature(&self, name: &str, if_missing: Code) -> Result<&Signature> {
        let name = if name.is_empty() { DEFAULT_SIGNATURE } else { name };
        let copies = || self.model.signatures().map(Signature::for_one_thread).collect();
        let signatures = self.signatures.own().get_or_init(copies);
        signatures.iter().find(|signature| signature.name() == name).ok_or_else(|| {
            let (name, names) =
                (Quoted(name), listed(self.model.signatures().map(Signature::name)));
            let message = format!("signature {name} not found; the signatures are {names}");
            Error::new(if_missing, message)
        })
    }

    /// The function of a bare graph between these tensors. No fetches stand for its usual ones.
    pub(crate) fn subgraph(&self, mut feeds: Vec<&str>, fetches: &[String]) -> Result<Signature> {
        let fetches = if fetches.is_empty() { &self.graph_ends().fetches } else { fetches };
        ensure!(!fetches.is_empty(), "for this graph, output_filter must list the fetches");
        feeds.iter().copied().chain(fetches.iter().map(String::as_str)).try_for_each(check_name)?;
        // Outputs are keyed by name, and the order of a map should not cost a compilation.
        let mut seen = HashSet::new();
        let fetches = Vec::from_iter(fetches.iter().filter(|name| seen.insert(*name)));
        feeds.sort_unstable();
        feeds.dedup();
        self.model.subgraph(&fetches, &feeds)
    }

    pub(crate) fn graph_ends(&self) -> &GraphEnds {
        self.graph_ends.get_or_init(|| {
            let graph = &self.model.source().graph;
            GraphEnds { feeds: graph.suggested_inputs(), fetches: graph.suggested_outputs() }
        })
    }

    /// With the check on, fails with `code` unless the signature has one of these methods.
    pub(crate) fn check_method(&self, name: &str, methods: &[&str], code: Code) -> Result<()> {
        if !self.options.checks_method_names {
            return Ok(());
        }
        match self.model.source().signatures.get(name).map(|declared| declared.method.as_str()) {
            Some(method) if !methods.contains(&method) => {
                let methods = listed(methods.iter().copied());
                let has = format!("signature '{name}' has the method_name '{method}'");
                Err(Error::new(code, format!("{has}, and this call takes only {methods}")))
            }
            _ => Ok(()),
        }
    }
}

pub fn signature_name(spec: &Option<ModelSpec>) -> &str {
    spec.as_ref().map_or("", |spec| &spec.signature_name)
}

/// A client would take `NOT_FOUND` to mean that the model is not there.
pub fn as_bad_request(error: Error) -> Error {
    match error.code() {
        Code::NotFound => Error::new(Code::InvalidArgument, error.message()),
        _ => error,
    }
}

/// A name that is wrong gets compared with every right one, and is quoted in the error.
pub fn check_name(name: &str) -> Result<()> {
    const MAX_BYTES: usize = 4096;
    ensure!(name.len() <= MAX_BYTES, "the name {} is over {MAX_BYTES} bytes long", Quoted(name));
    Ok(())
}

pub fn check_repeated(bytes: usize, what: &str) -> Result<()> {
    if bytes > MAX_REPEATED_BYTES {
        let limit = MAX_REPEATED_BYTES >> 20;
        bail!(ResourceExhausted, "{what} would take {bytes} bytes, over the limit of {limit} MiB");
    }
    Ok(())
}
