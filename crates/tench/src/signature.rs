//! Calls.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use smallvec::SmallVec;
use tench_graph::{Body, Graph, TensorInfo, dense_tensors};
use tench_runtime::Plan;
use tench_runtime::Shortcut;
use tench_tensor::{Code, Shape, bail, ensure, error};
use tench_threads::PerThread;

use crate::model::Loaded;
use crate::{CompileStats, Error, IrStage, Outputs, Result, Tensor, TensorSpec, quoted};

/// A function of a model, with named inputs and outputs. A clone is cheap, and keeps the model alive.
///
/// A sparse tensor `x` appears as `x.indices`, `x.values` and `x.dense_shape`. A ragged one is
/// `x.values` with `x.row_splits_0` and so on, from the outside in. The components of any other
/// composite tensor are `x.0`, `x.1` and so on.
#[derive(Clone)]
pub struct Signature(Arc<Handle>);

/// What clones and calls count on. Each [`Signature::for_one_thread`] has its own.
#[repr(align(128))]
struct Handle {
    function: Arc<Function>,
    outputs: Arc<[TensorSpec]>,
}

impl Deref for Handle {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

struct Function {
    model: Arc<Loaded>,
    /// Empty for a subgraph.
    name: String,
    is_declared: bool,
    inputs: Vec<TensorSpec>,
    /// Made by the first call, so that an unused signature costs nothing and breaks nothing.
    plan: OnceLock<Plan>,
    /// Held while planning. A failure is not kept, since a limit may have caused it.
    planning: Mutex<()>,
    shortcut: OnceLock<Option<Shortcut>>,
    calls: PerThread<AtomicU64>,
    /// What [`Signature::select`] has made. The one used last comes last.
    selections: Mutex<Vec<Signature>>,
}

/// How many choices of outputs keep their compiled code.
const CACHED_SELECTIONS: usize = 16;

/// The inputs of one call, by position.
type Slots = [Option<tench_tensor::Tensor>];

impl Signature {
    pub(crate) fn declared(model: &Arc<Loaded>, name: &str) -> Signature {
        let definition = &model.source.signatures[name];
        let [inputs, outputs] =
            [&definition.inputs, &definition.outputs].map(TensorSpec::of_signature);
        Signature::new(model, Some(name), inputs, outputs)
    }

    fn new(
        model: &Arc<Loaded>,
        name: Option<&str>,
        inputs: Vec<TensorSpec>,
        outputs: Vec<TensorSpec>,
    ) -> Signature {
        let is_declared = name.is_some();
        let (model, name) = (model.clone(), name.unwrap_or("").to_owned());
        let (plan, planning, shortcut, calls, selections) = Default::default();
        let function = Arc::new(Function {
            model,
            name,
            is_declared,
            inputs,
            plan,
            planning,
            shortcut,
            calls,
            selections,
        });
        Signature(Arc::new(Handle { function, outputs: outputs.into() }))
    }

    /// A clone whose own clones and calls write nothing that those of `self` write.
    #[doc(hidden)]
    pub fn for_one_thread(&self) -> Signature {
        let (function, outputs) = (self.0.function.clone(), self.outputs().into());
        Signature(Arc::new(Handle { function, outputs }))
    }

    pub(crate) fn subgraph(model: &Arc<Loaded>, fetches: &[&str], feeds: &[&str]) -> Result<Self> {
        let graph = &model.source.graph;
        let inputs = TensorSpec::of_graph(graph, feeds)?;
        let subgraph = Signature::new(model, None, inputs, TensorSpec::of_graph(graph, fetches)?);
        subgraph.plan()?;
        Ok(subgraph)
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
        self.run(&mut |slots| self.place_named(&mut inputs, slots))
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

    /// The same function with only these outputs, as TF Serving's `output_filter` gives. What only
    /// the others need does not run, effects included. The outputs keep their order.
    pub fn select(&self, outputs: &[impl AsRef<str>]) -> Result<Signature> {
        let names = || self.outputs().iter().map(TensorSpec::name);
        let wanted = Vec::from_iter(outputs.iter().map(AsRef::as_ref));
        for (at, name) in wanted.iter().enumerate() {
            let exists = names().any(|known| known == *name);
            ensure!(exists, "there is no output '{name}'; the outputs are {}", quoted(names()));
            ensure!(!wanted[..at].contains(name), "output '{name}' is asked for twice");
        }
        let kept = self.outputs().iter().filter(|spec| wanted.contains(&spec.name()));
        if kept.clone().count() == self.outputs().len() {
            return Ok(self.clone());
        }
        let mut cached = self.0.selections.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it = |known: &Signature| known.outputs().iter().eq(kept.clone());
        let selection = match cached.iter().rposition(is_it) {
            Some(position) => cached.remove(position),
            None => {
                let name = self.0.is_declared.then(|| self.name());
                Signature::new(&self.0.model, name, self.0.inputs.clone(), kept.cloned().collect())
            }
        };
        if cached.len() == CACHED_SELECTIONS {
            cached.remove(0);
        }
        cached.push(selection.clone());
        Ok(selection)
    }

    /// The program that a call would run, as text for people. Nothing runs, and no variable changes.
    ///
    /// An input that is left out and has no default must declare its whole shape, and counts as
    /// zeros. A function with host ops, or with sizes that it computes from data, is several
    /// programs, and gives `FAILED_PRECONDITION`.
    pub fn ir<N: AsRef<str>>(
        &self,
        inputs: impl IntoIterator<Item = (N, Tensor)>,
        stage: IrStage,
    ) -> Result<String> {
        let mut slots = vec![None; self.inputs().len()];
        self.place_named(&mut inputs.into_iter(), &mut slots)?;
        let (mut tensors, mut has_specs) = (Vec::new(), false);
        for (slot, spec) in slots.iter_mut().zip(self.inputs()) {
            if let (None, None, Some(dtype), Some(shape)) =
                (&slot, &spec.default, spec.dtype(), spec.shape.to_shape())
            {
                (*slot, has_specs) = (Some(tench_tensor::Tensor::zeros(dtype, &shape)?), true);
            }
            tensors.push(self.complete(slot, spec)?.clone());
        }
        self.plan()?.ir(tensors, stage).map_err(|error| {
            // TensorFlow's code, when it has to make a captured variable's spec from its value.
            let is_unset = has_specs && error.message().contains("was never initialised");
            if is_unset { Error::new(Code::Internal, error.message()) } else { error }
        })
    }

    fn place_named<N: AsRef<str>>(
        &self,
        inputs: &mut impl Iterator<Item = (N, Tensor)>,
        slots: &mut Slots,
    ) -> Result<()> {
        for (name, Tensor(tensor)) in inputs {
            let earlier = slots[self.input_index(name.as_ref())?].replace(tensor);
            ensure!(earlier.is_none(), "input '{}' is given twice", name.as_ref());
        }
        Ok(())
    }

    /// What its calls have compiled. Fails with `NOT_FOUND` until it has been called.
    pub fn compile_stats(&self) -> Result<CompileStats> {
        match self.0.calls.all().map(|calls| calls.load(Relaxed)).sum() {
            0 if self.name().is_empty() => bail!(NotFound, "the subgraph has not been called"),
            0 => bail!(NotFound, "signature '{}' has not been called", self.name()),
            calls => match self.shortcut().filter(|shortcut| shortcut.is_open()) {
                Some(shortcut) => Ok(shortcut.compile_stats(self.0.plan.get(), calls)),
                None => Ok(self.plan()?.compile_stats(calls)),
            },
        }
    }

    /// Whether a call may write a variable, a table or a file, print, or continue a random
    /// sequence. Finding out can take as long as planning it.
    #[doc(hidden)]
    pub fn has_side_effects(&self) -> Result<bool> {
        // A shortcut is one program that writes nothing.
        let has_shortcut = self.shortcut().is_some_and(Shortcut::is_open);
        Ok(!has_shortcut && self.plan()?.has_side_effects())
    }

    fn run(&self, place: &mut dyn FnMut(&mut Slots) -> Result<()>) -> Result<Outputs> {
        let mut contradictions = SmallVec::<[(&TensorSpec, Shape); 2]>::new();
        let feed = |slots: &mut Slots| {
            place(slots)?;
            for (slot, spec) in slots.iter_mut().zip(self.inputs()) {
                let shape = self.complete(slot, spec)?.shape();
                if !spec.shape.accepts(shape) {
                    contradictions.push((spec, Shape::from_slice(shape)));
                }
            }
            self.0.calls.own().fetch_add(1, Relaxed);
            Ok(())
        };
        let results = match self.shortcut() {
            Some(shortcut) => shortcut.call(&self.0.model.source, || self.plan(), feed),
            None => self.plan()?.call(feed),
        };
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

    fn shortcut(&self) -> Option<&Shortcut> {
        let Function { model, name, is_declared, inputs, shortcut, .. } = &**self.0;
        let new = || {
            let outputs = Vec::from_iter(self.outputs().iter().map(TensorSpec::name));
            let identity = (name, outputs, format!("{:?}", model.planning));
            Shortcut::new(&model.engine, &model.source, identity, inputs.len())
        };
        shortcut.get_or_init(|| is_declared.then(new)?).as_ref()
    }

    fn plan(&self) -> Result<&Plan> {
        self.0.plan.get().map_or_else(|| self.make_plan(), Ok)
    }

    #[cold]
    fn make_plan(&self) -> Result<&Plan> {
        let Function { model, name, inputs, plan, planning, .. } = &**self.0;
        let _planning = planning.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plan.get() {
            return Ok(plan);
        }
        match self.body().and_then(|body| model.plan(&body, inputs)) {
            Ok(made) => Ok(plan.get_or_init(|| made)),
            Err(error) if self.0.is_declared => {
                Err(error.context(format_args!("signature '{name}'")))
            }
            Err(error) => Err(error),
        }
    }

    /// `None` for a subgraph.
    fn definition(&self) -> Option<&tench_graph::Signature> {
        self.0.model.source.signatures.get(self.name()).filter(|_| self.0.is_declared)
    }

    fn body(&self) -> Result<Body> {
        let graph = &self.0.model.source.graph;
        let outputs = Vec::from_iter(self.outputs().iter().map(TensorSpec::name));
        let Some(definition) = self.definition() else {
            let inputs = Vec::from_iter(self.inputs().iter().map(TensorSpec::name));
            return graph.prune(&inputs, &outputs, &[]);
        };
        body_with(graph, definition, &|name| outputs.contains(&name))
    }

    fn names(&self) -> String {
        quoted(self.inputs().iter().map(TensorSpec::name))
    }
}

/// The nodes that a declared signature runs.
pub(crate) fn body_of(graph: &Graph, signature: &tench_graph::Signature) -> Result<Body> {
    body_with(graph, signature, &|_| true)
}

fn body_with(
    graph: &Graph,
    signature: &tench_graph::Signature,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Body> {
    fn tensor_names(tensors: &[(String, TensorInfo)]) -> Vec<&str> {
        tensors.iter().flat_map(|(_, info)| info.tensor_names()).collect()
    }
    let (inputs, mut outputs) =
        (dense_tensors(&signature.inputs), dense_tensors(&signature.outputs));
    outputs.retain(|(name, _)| is_wanted(name));
    graph.prune(&tensor_names(&inputs), &tensor_names(&outputs), &[])
}

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, inputs, outputs) = (&self.0.name, &self.0.inputs, &self.0.outputs);
        let mut fields = f.debug_struct("Signature");
        fields.field("name", name).field("inputs", inputs).field("outputs", outputs).finish()
    }
}
