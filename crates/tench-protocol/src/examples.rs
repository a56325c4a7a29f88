//! `Classify`, `Regress` and `MultiInference`: serialized examples in, and results by example out.

use bytes::Bytes;
use tench::{Code, DType, Result, Signature, Tensor, TensorSpec};
use tench_tensor::{Strings, bail, ensure};

use crate::interface::{check_repeated, signature_name};
use crate::messages::{
    Class, ClassificationResult, Classifications, InferenceResult, Input, MultiInferenceRequest,
    Regression, RegressionResult,
};
use crate::{Call, Interface, Named, Quoted, listed, predict};

// The names that these methods give a signature's tensors.
const INPUTS: &str = "inputs";
const CLASSES: &str = "classes";
const SCORES: &str = "scores";
const OUTPUTS: &str = "outputs";

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Classify,
    Regress,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Classify => "tensorflow/serving/classify",
            Method::Regress => "tensorflow/serving/regress",
        }
    }
}

/// A signature that is to classify or regress `count` examples.
#[derive(Clone)]
pub struct Task {
    pub method: Method,
    pub signature: Signature,
    count: usize,
}

impl Interface {
    pub(crate) fn single_task(
        &self,
        method: Method,
        name: &str,
        input: Option<&Input>,
    ) -> Result<(Call, Task)> {
        let signature = self.fit(method, self.signature(name, Code::InvalidArgument)?)?;
        Ok(task(method, signature, serialized(input)?))
    }

    pub(crate) fn multiple_tasks(
        &self,
        request: &MultiInferenceRequest,
    ) -> Result<(Vec<Call>, Vec<Task>)> {
        ensure!(!request.tasks.is_empty(), "the request has no tasks");
        let model_of = |at: usize| request.tasks[at].model_spec.as_ref().map_or("", |s| &s.name);
        let mut chosen: Vec<(Method, Signature)> = Vec::new();
        for (at, task) in request.tasks.iter().enumerate() {
            let (model, first) = (Quoted(model_of(at)), Quoted(model_of(0)));
            ensure!(!model.0.is_empty(), "task {at} names no model");
            ensure!(model.0 == first.0, "all tasks must name one model, got {first} and {model}");
            let whole = self.signature(signature_name(&task.model_spec), Code::InvalidArgument)?;
            let is_new = chosen.iter().all(|(_, other)| other.name() != whole.name());
            ensure!(is_new, "task {at} is a duplicate: signature '{}' has a task", whole.name());
            let methods = [Method::Classify, Method::Regress];
            let Some(method) = methods.into_iter().find(|it| it.name() == task.method_name) else {
                let (given, known) = (Quoted(&task.method_name), listed(methods.map(Method::name)));
                bail!(
                    Unimplemented,
                    "task {at} has the method_name {given}; the methods are {known}"
                );
            };
            chosen.push((method, self.fit(method, whole)?));
        }
        let examples = serialized(request.input.as_ref())?;
        Ok(chosen.into_iter().map(|(method, it)| task(method, it, examples.clone())).unzip())
    }

    /// The part of a signature that the method runs, if it has the right inputs and outputs.
    fn fit(&self, method: Method, whole: &Signature) -> Result<Signature> {
        self.check_method(whole.name(), &[method.name()], Code::InvalidArgument)?;
        let (known, needs): (&[&str], _) = match method {
            Method::Classify => (&[CLASSES, SCORES], "'classes', 'scores' or both"),
            Method::Regress => (&[OUTPUTS], "'outputs'"),
        };
        let outputs = || whole.outputs().iter().map(TensorSpec::name);
        let wanted = Vec::from_iter(outputs().filter(|name| known.contains(name)));
        let takes_examples = matches!(whole.inputs(), [input] if input.name() == INPUTS
            && input.dtype().is_none_or(|dtype| dtype == DType::String));
        ensure!(
            takes_examples && !wanted.is_empty() && whole.outputs().len() <= known.len(),
            "{} needs a signature from the strings '{INPUTS}' to {needs}, and '{}' goes from {} to {}",
            method.name(),
            whole.name(),
            predict::names(whole),
            listed(outputs()),
        );
        whole.select(&wanted)
    }
}

fn task(method: Method, signature: Signature, examples: Tensor) -> (Call, Task) {
    let task = Task { method, signature: signature.clone(), count: examples.shape()[0] };
    (Call { signature, inputs: vec![Some(examples)] }, task)
}

/// Each example after the context. Protobufs that are joined like this read as one.
fn serialized(input: Option<&Input>) -> Result<Tensor> {
    let (context, examples): (&[u8], &[Bytes]) = match input {
        Some(Input { example_list_with_context: Some(it), .. }) => (&it.context, &it.examples),
        Some(Input { example_list: Some(list), .. }) => (&[], &list.examples),
        _ => (&[], &[]),
    };
    ensure!(!examples.is_empty(), "Input is empty: the request has no examples");
    let copies = context.len().saturating_mul(examples.len() - 1);
    check_repeated(copies, "copying the context into each example")?;
    let mut strings = Strings::default();
    for example in examples {
        strings.extend_open(context);
        strings.push(example);
    }
    Ok(tench_tensor::Tensor::from_strings(&[examples.len()], strings)?.into())
}

impl Task {
    /// The result, without its `model_spec`.
    pub fn result(&self, outputs: &[Tensor]) -> Result<InferenceResult> {
        let named = |name: &str| {
            outputs.get(self.signature.outputs().iter().position(|spec| spec.name() == name)?)
        };
        let mut result = InferenceResult::default();
        match named(OUTPUTS) {
            Some(values) => result.regression_result = Some(self.regressions(values)?),
            None => {
                result.classification_result = Some(self.classes(named(CLASSES), named(SCORES))?)
            }
        }
        Ok(result)
    }

    fn regressions(&self, values: &Tensor) -> Result<RegressionResult> {
        let count = self.count;
        let has_shape = values.shape() == [count] || values.shape() == [count, 1];
        ensure!(
            has_shape && values.dtype() == DType::F32,
            "output '{OUTPUTS}' must be float32[{count}] or float32[{count}, 1], got {values:?}"
        );
        let regressions = values.as_slice()?.iter().map(|&value| Regression { value }).collect();
        Ok(RegressionResult { regressions })
    }

    fn classes(
        &self,
        labels: Option<&Tensor>,
        scores: Option<&Tensor>,
    ) -> Result<ClassificationResult> {
        let count = self.count;
        let width = labels.or(scores).and_then(|tensor| tensor.shape().get(1).copied());
        for (name, tensor, dtype) in
            [(CLASSES, labels, DType::String), (SCORES, scores, DType::F32)]
        {
            let Some(tensor) = tensor else { continue };
            ensure!(
                tensor.dtype() == dtype && width.is_some_and(|it| tensor.shape() == [count, it]),
                "output '{name}' must be {dtype}[{count}, {}], got {tensor:?}",
                width.map_or("?".to_owned(), |width| width.to_string()),
            );
        }
        let mut labels = labels.map(Tensor::strings).transpose()?.into_iter().flatten();
        let mut scores = scores.map(Tensor::as_slice::<f32>).transpose()?.into_iter().flatten();
        let mut class = || Class {
            label: Bytes::copy_from_slice(labels.next().unwrap_or_default()),
            score: scores.next().copied().unwrap_or_default(),
        };
        let row =
            |_| Classifications { classes: (0..width.unwrap_or(0)).map(|_| class()).collect() };
        Ok(ClassificationResult { classifications: (0..count).map(row).collect() })
    }
}

/// Results as the tensors that a signature would give for them.
pub fn tensors(
    classification: Option<&ClassificationResult>,
    regression: Option<&RegressionResult>,
) -> Result<Named> {
    use tench_tensor::Tensor;
    let mut named = Named::new();
    if let Some(ClassificationResult { classifications: rows }) = classification {
        let width = rows.first().map_or(0, |row| row.classes.len());
        let is_even = rows.iter().all(|row| row.classes.len() == width);
        ensure!(is_even, "the examples have different numbers of classes");
        let (shape, all) = ([rows.len(), width], || rows.iter().flat_map(|row| &row.classes));
        let labels = Tensor::from_strings(&shape, all().map(|class| &class.label).collect())?;
        let scores = Tensor::from_slice(&shape, &Vec::from_iter(all().map(|class| class.score)))?;
        named.extend([(CLASSES.to_owned(), labels), (SCORES.to_owned(), scores)]);
    }
    if let Some(RegressionResult { regressions }) = regression {
        let values = Vec::from_iter(regressions.iter().map(|regression| regression.value));
        named.push((OUTPUTS.to_owned(), Tensor::from_slice(&[values.len()], &values)?));
    }
    Ok(named)
}
