//! A compiled program, and its calls.

mod recent;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use smallvec::SmallVec;
use tench_codec::Digest;
use tench_ir::{Bindings, Program};
use tench_tensor::{DType, Result, Shape, Tensor, bail};
use tench_threads::Host;

use crate::backend::{Backend, lock};
use crate::donation::{Donations, Gifts, Offer};
use crate::prepare::{Prepared, Recipe};
use crate::profile::{Label, Recorder, Tape};
use crate::rounds::{Division, Round};
use crate::schedule::{Schedule, schedule};
use crate::work::{Arguments, Call, Part, Work};
use recent::{Kept, Recent};

pub struct Executable {
    backend: Backend,
    program: Program,
    schedule: Schedule,
    recipes: Arc<[Recipe]>,
    bound: Recent<Bound>,
}

/// The program for one set of sizes.
struct Bound {
    bindings: Bindings,
    outputs: Vec<(DType, Shape)>,
    /// Made at first need, which never comes while there are rounds and they succeed.
    whole: OnceLock<Work>,
    /// If the batch is divided: each round's first row, in order, and its work.
    rounds: Vec<(usize, Arc<Round>)>,
}

impl Executable {
    /// `program` is optimised already. Unless it `prepares`, it has no weights.
    pub(crate) fn new(backend: &Backend, program: Program, prepares: bool) -> Result<Executable> {
        let (schedule, recipes) = schedule(&program, backend.isa(), prepares)?;
        let (backend, recipes) = (backend.clone(), recipes.into());
        let bound = Recent::for_buffers(schedule.homes.len());
        Ok(Executable { backend, program, schedule, recipes, bound })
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

    /// Like [`Self::run`], but binds the inputs itself, and tells whether the program is for them.
    pub fn try_run(
        &self,
        prepared: &Prepared,
        inputs: &[Tensor],
        outputs: &mut [Option<Tensor>],
    ) -> Result<bool> {
        let Some(bindings) = &self.bind(inputs) else { return Ok(false) };
        self.run_bound(prepared, bindings, inputs, &Gifts::default(), outputs).map(|()| true)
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
        if self.bind(inputs).as_ref() != Some(bindings) {
            bail!(Internal, "a program was called with inputs meant for another");
        }
        self.run_bound(prepared, bindings, inputs, gifts, outputs)
    }

    /// `bindings` must be what [`Self::bind`] gives for `inputs`.
    fn run_bound(
        &self,
        prepared: &Prepared,
        bindings: &Bindings,
        inputs: &[Tensor],
        gifts: &Gifts,
        outputs: &mut [Option<Tensor>],
    ) -> Result<()> {
        if !prepared.follows(&self.recipes) || outputs.len() != self.program.root.results.len() {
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
        let outcome = (self.arguments(prepared, inputs, gifts, outputs))
            .and_then(|arguments| self.perform(&bound, &arguments));
        if outcome.is_err() {
            outputs.fill(None);
        }
        outcome
    }

    fn arguments<'a>(
        &self,
        prepared: &'a Prepared,
        inputs: &'a [Tensor],
        gifts: &'a Gifts,
        outputs: &'a mut [Option<Tensor>],
    ) -> Result<Arguments<'a>> {
        let mut results = SmallVec::new();
        for (result, slot) in outputs.iter_mut().enumerate() {
            let tensor = slot.as_mut().expect("each slot was filled");
            results.push(match gifts.input_under(result) {
                None => std::ptr::from_mut(tensor.bytes_mut()?),
                Some(_) => std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), 0),
            });
        }
        Ok(Arguments { prepared, inputs, results, gifts })
    }

    fn perform(&self, bound: &Bound, arguments: &Arguments) -> Result<()> {
        let (shared, homes) = (&self.backend.0, &self.schedule.homes);
        if let Some((first, last)) =
            bound.rounds.last().filter(|_| arguments.gifts.aliases.is_empty())
        {
            let batch = first + last.0[last.0.len() - 1].0.end;
            let outcome = bound.rounds.iter().try_for_each(|(first, round)| {
                if *first > 0 {
                    tench_threads::poll_interrupt()?;
                }
                self.perform_round(round, [*first, batch], arguments)
            });
            // An error names an index by its place in the whole batch, so that runs again.
            if outcome.is_ok() {
                return Ok(());
            }
        }
        let work = match bound.whole.get() {
            Some(work) => work,
            None => {
                let work = self.work(&bound.bindings, shared.pool.threads())?;
                bound.whole.get_or_init(|| work)
            }
        };
        let mut workspace = shared.idle_workspaces.take().unwrap_or_default();
        let outcome = self.recorded(&bound.bindings, |tape| {
            let call = Call { homes, arguments, part: None, host: Host::new(&shared.pool), tape };
            // SAFETY: `run_bound` and its callers checked the arguments.
            unsafe { work.run(&mut workspace, &call) }
        });
        shared.idle_workspaces.give(workspace);
        outcome
    }

    fn perform_round(
        &self,
        Round(portions): &Round,
        [first, batch]: [usize; 2],
        arguments: &Arguments,
    ) -> Result<()> {
        let (shared, homes) = (&self.backend.0, &self.schedule.homes);
        let idle = &shared.idle_workspaces;
        let take = |_| Mutex::new(idle.take().unwrap_or_default());
        let workspaces: SmallVec<[_; 4]> = portions.iter().map(take).collect();
        let outcome = self.recorded(&portions[0].1.bindings, |tape| {
            let run = |number: usize, host: Host| {
                let ((rows, work), workspace) = (&portions[number], &workspaces[number]);
                let part = Part { first: first + rows.start, batch, inputs: &self.program.inputs };
                let call = Call { homes, arguments, part: Some(part), host, tape };
                // SAFETY: `run_bound` and its callers checked the arguments. No rows are in two portions.
                unsafe { work.run(&mut lock(workspace), &call) }
            };
            Host::new(&shared.pool).at_once(portions.len(), run)
        });
        // In reverse, so that each thread gets its own memory again on the next call.
        let workspaces = workspaces.into_iter().rev().map(Mutex::into_inner);
        workspaces.flatten().for_each(|workspace| idle.give(workspace));
        outcome
    }

    #[inline]
    fn recorded(
        &self,
        bindings: &[i64],
        run: impl FnOnce(Option<Tape>) -> Result<()>,
    ) -> Result<()> {
        match Recorder::current() {
            None => run(None),
            Some(recorder) => {
                Tape::record(&recorder, &self.program, bindings, |tape| run(Some(tape)))
            }
        }
    }

    fn bound(&self, bindings: &Bindings) -> Result<Kept<Bound>> {
        if let Some(bound) = self.bound.get(bindings) {
            return Ok(bound);
        }
        let (bind, label) = (|| self.bind_sizes(bindings), || Label::of_kind("bind"));
        let bound = match Recorder::current() {
            None => bind()?,
            Some(recorder) => recorder.time(&self.bound, label, bind)?,
        };
        Ok(self.bound.insert(bindings, bound))
    }

    fn bind_sizes(&self, bindings: &Bindings) -> Result<Bound> {
        let mut outputs = Vec::new();
        for &result in &self.program.root.results {
            let ty = &self.program[result].ty;
            let shape = ty.shape(bindings)?;
            tench_tensor::byte_size(ty.dtype, &shape)?;
            outputs.push((ty.dtype, shape));
        }
        let threads = self.backend.0.pool.threads();
        let work = &|bindings: &Bindings, threads| self.work(bindings, threads);
        let division =
            Division { program: &self.program, homes: &self.schedule.homes, threads, work };
        let rounds = division.rounds(bindings)?;
        let whole =
            if rounds.is_empty() { work(bindings, threads)?.into() } else { OnceLock::new() };
        Ok(Bound { bindings: bindings.clone(), outputs, whole, rounds })
    }

    fn work(&self, bindings: &Bindings, threads: usize) -> Result<Work> {
        let work = Work::new(&self.schedule, bindings, self.backend.kernels(), threads)?;
        self.backend.entry().inspect(|entry| entry.update());
        Ok(work)
    }
}

/// One line for each step.
impl fmt::Display for Executable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.schedule.steps, self.schedule.closing)
    }
}
