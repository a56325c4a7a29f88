//! Calls.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use tench_graph::{Body, Graph, TensorInfo};
use tench_runtime::Plan;
use tench_tensor::{Shape, bail, ensure, error};

use crate::components::dense_tensors;
use crate::model::Loaded;
use crate::{CompileStats, Error, Outputs, Result, Tensor, TensorSpec, quoted};

/// A function of a model, with named inputs and outputs. A clone is cheap, and keeps the model alive.
///
/// A sparse tensor `x` appears as `x.indices`, `x.values` and `x.dense_shape`. A ragged one is
/// `x.values` with `x.row_splits_0` and so on, from the outside in. The components of any other
/// composite tensor are `x.0`, `x.1` and so on.
#[derive(Clone)]
pub struct Signature(Arc<Function>);

struct Function {
    model: Arc<Loaded>,
    /// Empty for a subgraph.
    name: String,
    inputs: Vec<TensorSpec>,
    outputs: Arc<[TensorSpec]>,
    /// Made by the first call, so that an unused signature costs nothing and breaks nothing.
    plan: OnceLock<Result<Plan>>,
    calls: AtomicU64,
}

/// The inputs of one call, by position.
type Slots = [Option<tench_tensor::Tensor>];

impl Signature {
    pub(crate) fn declared(model: &Arc<Loaded>, name: &str) -> Signature {
        let definition = &model.source.signatures[name];
        Signature(Arc::new(Function {
            model: model.clone(),
            name: name.to_owned(),
            inputs: TensorSpec::of_signature(&definition.inputs),
            outputs: TensorSpec::of_signature(&definition.outputs).into(),
            plan: OnceLock::new(),
            calls: AtomicU64::new(0),
        }))
    }

    pub(crate) fn subgraph(model: &Arc<Loaded>, fetches: &[&str], feeds: &[&str]) -> Result<Self> {
        let graph = &model.source.graph;
        let inputs = TensorSpec::of_graph(graph, feeds)?;
        let outputs = TensorSpec::of_graph(graph, fetches)?.into();
        let plan = Ok(model.plan(&graph.prune(feeds, fetches, &[])?, &inputs)?).into();
        let (model, name, calls) = (model.clone(), String::new(), AtomicU64::new(0));
        Ok(Signature(Arc::new(Function { model, name, inputs, outputs, plan, calls })))
    }

    /// Its name in the model. Empty for a [`Model::subgraph`](crate::Model::subgraph).
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Sorted by name, or for a subgraph, in the order given.
    pub fn inputs(&self) -> &[TensorSpec] {
        &self.0.inputs
    }

    /// Sorted by name, or for a subgraph, in the order given.
    pub fn outputs(&self) -> &[TensorSpec] {
        &self.0.outputs
    }

    /// The position of an input in [`Signature::inputs`]. The error lists the right names.
    pub fn input_index(&self, name: &str) -> Result<usize> {
        self.inputs().iter().position(|input| input.name() == name).ok_or_else(|| {
            error!(InvalidArgument, "there is no input '{name}'; the inputs are {}", self.names())
        })
    }

    /// Runs it on named inputs. One that has a default may be left out.
    pub fn call<N: AsRef<str>>(
        &self,
        inputs: impl IntoIterator<Item = (N, Tensor)>,
    ) -> Result<Outputs> {
        let mut inputs = inputs.into_iter();
        self.run(&mut |slots| {
            for (name, Tensor(tensor)) in &mut inputs {
                let earlier = slots[self.input_index(name.as_ref())?].replace(tensor);
                ensure!(earlier.is_none(), "input '{}' is given twice", name.as_ref());
            }
            Ok(())
        })
    }

    /// Runs it on inputs in the order of [`Signature::inputs`]. `None` stands for the default.
    pub fn call_positional(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Option<Tensor>>>,
    ) -> Result<Outputs> {
        let mut inputs = inputs.into_iter().fuse();
        self.run(&mut |slots| {
            for (slot, input) in slots.iter_mut().zip(&mut inputs) {
                *slot = input.into().map(|Tensor(tensor)| tensor);
            }
            ensure!(inputs.next().is_none(), "too many inputs; the inputs are {}", self.names());
            Ok(())
        })
    }

    /// What its calls have compiled. Fails with `NOT_FOUND` until it has been called.
    pub fn compile_stats(&self) -> Result<CompileStats> {
        match self.0.calls.load(Relaxed) {
            0 if self.name().is_empty() => bail!(NotFound, "the subgraph has not been called"),
            0 => bail!(NotFound, "signature '{}' has not been called", self.name()),
            calls => Ok(self.plan()?.compile_stats(calls)),
        }
    }

    fn run(&self, place: &mut dyn FnMut(&mut Slots) -> Result<()>) -> Result<Outputs> {
        let mut contradictions = SmallVec::<[(&TensorSpec, Shape); 2]>::new();
        let results = self.plan()?.call(|slots| {
            place(slots)?;
            for (slot, spec) in slots.iter_mut().zip(self.inputs()) {
                let shape = self.complete(slot, spec)?.shape();
                if !spec.shape.accepts(shape) {
                    contradictions.push((spec, Shape::from_slice(shape)));
                }
            }
            self.0.calls.fetch_add(1, Relaxed);
            Ok(())
        });
        let tensors = results.map_err(|error| {
            let warnings =
                contradictions.iter().filter_map(|(spec, shape)| spec.shape_warning(shape));
            warnings.rev().fold(error, Error::context)
        })?;
        let tensors = tensors.into_iter().map(Tensor).collect();
        Ok(Outputs { specs: self.0.outputs.clone(), tensors })
    }

    /// Fills in the input's default if it is missing, and checks its dtype.
    fn complete<'a>(
        &self,
        slot: &'a mut Option<tench_tensor::Tensor>,
        spec: &TensorSpec,
    ) -> Result<&'a tench_tensor::Tensor> {
        let name = spec.name();
        let input = match (slot, &spec.default) {
            (Some(input), _) => input,
            (slot, Some(default)) => slot.insert(default.tensor()?.clone()),
            (None, None) => {
                let names = self.names();
                bail!(InvalidArgument, "input '{name}' ({spec}) is missing; the inputs are {names}")
            }
        };
        let fits = spec.dtype().is_none_or(|dtype| dtype == input.dtype());
        ensure!(fits, "input '{name}' must be {spec}, got {input:?}");
        Ok(input)
    }

    fn plan(&self) -> Result<&Plan> {
        let Function { model, name, inputs, plan, .. } = &*self.0;
        let plan = plan.get_or_init(|| {
            let body = body_of(&model.source.graph, &model.source.signatures[name]);
            body.and_then(|body| model.plan(&body, inputs))
                .map_err(|error| error.context(format_args!("signature '{name}'")))
        });
        plan.as_ref().map_err(Error::clone)
    }

    fn names(&self) -> String {
        quoted(self.inputs().iter().map(TensorSpec::name))
    }
}

/// The nodes that a declared signature runs.
pub(crate) fn body_of(graph: &Graph, signature: &tench_graph::Signature) -> Result<Body> {
    fn tensor_names(tensors: &[(String, TensorInfo)]) -> Vec<&str> {
        tensors.iter().flat_map(|(_, info)| info.tensor_names()).collect()
    }
    let (inputs, outputs) = (dense_tensors(&signature.inputs), dense_tensors(&signature.outputs));
    graph.prune(&tensor_names(&inputs), &tensor_names(&outputs), &[])
}

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Function { name, inputs, outputs, .. } = &*self.0;
        let mut fields = f.debug_struct("Signature");
        fields.field("name", name).field("inputs", inputs).field("outputs", outputs).finish()
    }
}
