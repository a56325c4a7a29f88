//! A compiled program, and its calls.

use std::fmt;
use std::sync::{Arc, Mutex};

use tench_codec::Digest;
use tench_ir::{Bindings, Program};
use tench_tensor::{DType, Result, Shape, Tensor, bail};
use tench_threads::{FlushDenormals, poll_interrupt, uninterrupted};

use crate::backend::{Backend, lock};
use crate::donation::{Donations, Gifts, Offer};
use crate::frame::{Frame, Workspace, reserve, with_scratch};
use crate::memory::{self, ArenaPlan, BufferId, Home};
use crate::prepare::{Prepared, Recipe};
use crate::profile::{Label, Recorder, Tape};
use crate::schedule::{Schedule, schedule};
use crate::steps::{Binder, Tasks};

/// How many sets of sizes stay bound. Binding another costs microseconds, not a compilation.
const MOST_BOUND: usize = 32;

pub struct Executable {
    backend: Backend,
    program: Program,
    schedule: Schedule,
    recipes: Arc<[Recipe]>,
    /// The most recently used first.
    bound: Mutex<Vec<Arc<Bound>>>,
}

/// The program for one set of sizes.
struct Bound {
    bindings: Bindings,
    tasks: Tasks,
    closing: Tasks,
    arena: ArenaPlan,
    /// Literals, and sizes as data.
    constants: Vec<(BufferId, Tensor)>,
    outputs: Vec<(DType, Shape)>,
}

impl Executable {
    /// `program` is optimised already. Unless it `prepares`, it has no weights.
    pub(crate) fn new(backend: &Backend, program: Program, prepares: bool) -> Result<Executable> {
        let (schedule, recipes) = schedule(&program, backend.isa(), prepares)?;
        let (backend, recipes) = (backend.clone(), recipes.into());
        Ok(Executable { backend, program, schedule, recipes, bound: Mutex::default() })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Its key in the disk cache, if it is kept there.
    pub fn stored_as(&self) -> Option<Digest> {
        self.backend.entry().map(|entry| entry.key)
    }

    /// The symbols' values for these inputs, or `None` if the program is not for them.
    pub fn bind(&self, inputs: &[Tensor]) -> Option<Bindings> {
        self.program.bind(inputs)
    }

    /// Does all the work that depends on the weights alone, or finds it done by another program.
    pub fn prepare(&self, weights: &[Tensor]) -> Result<Prepared> {
        let types = &self.program.weights;
        if types.len() != weights.len()
            || !types.iter().zip(weights).all(|(ty, w)| ty.describes(w, &[]))
        {
            bail!(Internal, "the weights {weights:?} are not those that the program was made for");
        }
        Prepared::new(&self.backend, &self.recipes, weights)
    }

    /// Takes up those of the offers, one for each input, that save a copy or some memory.
    pub fn accept(&self, offers: &[Offer]) -> Donations {
        Donations::new(&self.program, &self.schedule.aliasing, offers)
    }

    /// Fills one slot of `outputs` for each result. A tensor left in a slot is overwritten if it
    /// fits and nothing shares it. With bindings seen before, nothing else is allocated.
    pub fn run(
        &self,
        prepared: &Prepared,
        bindings: &Bindings,
        inputs: &[Tensor],
        outputs: &mut [Option<Tensor>],
    ) -> Result<()> {
        self.run_with(prepared, bindings, inputs, &Gifts::default(), outputs)
    }

    /// Like [`Self::run`], but writes over the donated inputs that nothing else holds. Those then
    /// share their memory with their results.
    pub fn run_over(
        &self,
        prepared: &Prepared,
        bindings: &Bindings,
        inputs: &mut [Tensor],
        donations: &Donations,
        outputs: &mut [Option<Tensor>],
    ) -> Result<()> {
        if !donations.are_from(&self.schedule.aliasing) || inputs.len() != self.program.inputs.len()
        {
            bail!(Internal, "a program was given donations meant for another");
        }
        let gifts = donations.collect(inputs);
        self.run_with(prepared, bindings, inputs, &gifts, outputs)
    }

    fn run_with(
        &self,
        prepared: &Prepared,
        bindings: &Bindings,
        inputs: &[Tensor],
        gifts: &Gifts,
        outputs: &mut [Option<Tensor>],
    ) -> Result<()> {
        if self.bind(inputs).as_ref() != Some(bindings)
            || !prepared.follows(&self.recipes)
            || outputs.len() != self.program.root.results.len()
        {
            bail!(Internal, "a program was called with arguments meant for another");
        }
        let bound = self.bound(bindings)?;
        for (result, (slot, (dtype, shape))) in outputs.iter_mut().zip(&bound.outputs).enumerate() {
            if let Some(input) = gifts.input_under(result) {
                *slot = Some(inputs[input].clone().reshaped(shape)?);
                continue;
            }
            let fits = |old: &mut Tensor| {
                old.dtype() == *dtype
                    && old.len() == shape.iter().product()
                    && old.unique_bytes_mut().is_some()
            };
            *slot = Some(match slot.take_if(fits) {
                Some(old) => old.reshaped(shape)?,
                None => Tensor::for_overwrite(*dtype, shape)?,
            });
        }
        let idle = &self.backend.0.idle_workspaces;
        let mut workspace = lock(idle).pop().unwrap_or_default();
        let outcome = self.run_in(&mut workspace, &bound, prepared, inputs, gifts, outputs);
        lock(idle).push(workspace);
        if outcome.is_err() {
            outputs.fill(None);
        }
        outcome
    }

    fn run_in(
        &self,
        workspace: &mut Workspace,
        bound: &Bound,
        prepared: &Prepared,
        inputs: &[Tensor],
        gifts: &Gifts,
        outputs: &mut [Option<Tensor>],
    ) -> Result<()> {
        let homes = &self.schedule.homes;
        if workspace.bases.len() < homes.len() {
            workspace.bases.resize_with(homes.len(), Default::default);
        }
        let arena = reserve(&mut workspace.arena, bound.arena.bytes)?;
        let frame = Frame { bases: &workspace.bases, pool: &self.backend.0.pool, tape: None };
        for &(buffer, offset) in &bound.arena.offsets {
            frame.set_base(buffer, arena.wrapping_add(offset));
        }
        for (buffer, tensor) in &bound.constants {
            frame.set_base(*buffer, tensor.bytes().as_ptr());
        }
        for (number, home) in homes.iter().enumerate() {
            let start = match *home {
                Home::Input(input) => inputs[input].bytes().as_ptr(),
                Home::Prepared(recipe) => prepared.bytes(recipe).as_ptr(),
                Home::Output(output) if gifts.input_under(output).is_none() => {
                    let tensor = outputs[output].as_mut().expect("each slot was filled");
                    tensor.bytes_mut()?.as_mut_ptr()
                }
                _ => continue,
            };
            frame.set_base(BufferId(number), start);
        }
        for (alias, start) in &gifts.aliases {
            alias.buffers.iter().for_each(|&buffer| frame.set_base(buffer, *start));
        }
        let _flush = FlushDenormals::new();
        // SAFETY: the inputs passed the guards that these tasks were bound under, and every buffer
        // now has the size that its type gives. Only the arena and the outputs are written, and
        // an output lies over an input only if the schedule allows it and the input had one owner.
        let run = |frame: &Frame| unsafe {
            bound.tasks.run(frame)?;
            if !gifts.has_variable {
                return bound.closing.run(frame);
            }
            // Whatever can fail does so before the first variable changes.
            with_scratch(1, drop).and_then(|()| poll_interrupt())?;
            uninterrupted(|| bound.closing.run(frame))
        };
        match Recorder::current() {
            None => run(&frame),
            Some(recorder) => Tape::record(&recorder, &self.program, &bound.bindings, |tape| {
                run(&Frame { tape: Some(tape), ..frame })
            }),
        }
    }

    fn bound(&self, bindings: &Bindings) -> Result<Arc<Bound>> {
        let mut recent = lock(&self.bound);
        if let Some(at) = recent.iter().position(|bound| bound.bindings == *bindings) {
            recent[..=at].rotate_right(1);
            return Ok(recent[0].clone());
        }
        drop(recent);
        let (bind, label) = (|| self.bind_sizes(bindings), || Label::of_kind("bind"));
        let bound = Arc::new(match Recorder::current() {
            None => bind()?,
            Some(recorder) => recorder.time(&self.bound, label, bind)?,
        });
        let mut recent = lock(&self.bound);
        recent.truncate(MOST_BOUND - 1);
        recent.insert(0, bound.clone());
        Ok(bound)
    }

    fn bind_sizes(&self, bindings: &Bindings) -> Result<Bound> {
        let arena = memory::plan(&self.schedule.homes, bindings)?;
        let mut outputs = Vec::new();
        for &result in &self.program.root.results {
            let ty = &self.program[result].ty;
            let shape = ty.shape(bindings)?;
            tench_tensor::byte_size(ty.dtype, &shape)?;
            outputs.push((ty.dtype, shape));
        }
        let mut constants = Vec::new();
        for (number, home) in self.schedule.homes.iter().enumerate() {
            let tensor = match home {
                Home::Literal(tensor) => tensor.clone(),
                Home::Dims(dtype, dims) => {
                    let bytes = |dim: &tench_ir::Dim| {
                        dim.eval(bindings).to_le_bytes().into_iter().take(dtype.size())
                    };
                    Tensor::from_bytes(
                        *dtype,
                        &[dims.len()],
                        &dims.iter().flat_map(bytes).collect::<Vec<_>>(),
                    )?
                }
                _ => continue,
            };
            constants.push((BufferId(number), tensor));
        }
        let shared = &self.backend.0;
        let binder = Binder::new(bindings, self.backend.kernels(), shared.pool.threads());
        let tasks = self.schedule.steps.bind(&binder)?;
        let closing = self.schedule.closing.bind(&binder)?;
        self.backend.entry().inspect(|entry| entry.update());
        Ok(Bound { bindings: bindings.clone(), tasks, closing, arena, constants, outputs })
    }
}

/// One line for each step.
impl fmt::Display for Executable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.schedule.steps, self.schedule.closing)
    }
}
