//! Segments that run on a PJRT device.
//!
//! Values in the frame are always on the host. Weights and variables stay on the device, and a
//! variable comes back only when something on the host asks for it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};

use rustc_hash::FxHashSet;
use tench_compiler::profile::{Label, Recorder};
use tench_ir::Bindings;
use tench_ops::{LockedVariable, Remote, Variable};
use tench_pjrt_client::{Buffer, CallPath, Cluster, Compiler, Launch, Operand};
use tench_tensor::{Result, Tensor};

use crate::frame::Frame;
use crate::variant::{Code, Input, Locks, Output, Source, Variant, lock_all};
use crate::weights::Ready;
use crate::{Engine, Plan};

/// A variable's value on a device.
struct Resident {
    buffer: Arc<Buffer>,
    /// An earlier value, of the same type, for binding sizes.
    stand_in: Tensor,
}

impl Remote for Resident {
    fn fetch(&self) -> Result<Tensor> {
        self.buffer.fetch()
    }
}

impl Resident {
    fn of<'a>(lock: &'a LockedVariable) -> Option<&'a Resident> {
        (lock.remote()? as &dyn Any).downcast_ref()
    }
}

/// A tensor with the type of the variable's value.
fn likeness<'a>(lock: &'a LockedVariable) -> Option<&'a Tensor> {
    lock.get().or_else(|| Some(&Resident::of(lock)?.stand_in))
}

impl Variant {
    /// Gives a drafted program to the engine's device, if it has one and the path is switched on.
    pub fn place(&mut self, engine: &Engine, path: impl FnOnce() -> CallPath) -> Result<()> {
        let (Some(placement), Code::None(program)) = (engine.placement(), &self.code) else {
            return Ok(());
        };
        if !program.nodes.is_empty() && placement.takes(path())? {
            let update = |(number, new): &(usize, Source)| {
                let input = self.inputs.iter().position(|it| *it == Input::Variable(*number))?;
                if let Source::Result(result) = *new { Some((input, result)) } else { None }
            };
            let updates = self.assignments.iter().filter_map(update).collect();
            self.code = Code::OnDevice(Cluster::new(placement, program.clone(), updates).into());
        }
        Ok(())
    }

    #[inline(never)]
    pub fn run_on_device(&self, cluster: &Cluster, plan: &Plan, frame: &mut Frame) -> Result<bool> {
        let Some(ready) = self.weights.ready(&plan.engine, None)? else { return Ok(false) };
        let handles = self.variables.iter().map(|&slot| plan.value(&frame.slots, slot));
        let handles = handles.collect::<Result<Vec<_>>>()?;
        for input in &self.inputs {
            if let Input::Slot(slot) = *input {
                frame.inputs.push(plan.value(&frame.slots, slot)?);
            }
        }
        let (compiler, mut locks) = (cluster.placement().compiler()?, Locks::new());
        lock_all(&handles, &mut locks, Variable::lock_where_it_is)?;
        let handed_on = FxHashSet::from_iter(self.sources().filter_map(|source| match source {
            Source::Input(position) => Some(*position),
            _ => None,
        }));
        for (position, number) in self.variable_inputs() {
            if handed_on.contains(&position) || cluster.binds_elements_of(position) {
                locks[number].fetch()?;
            }
            let Some(value) = likeness(&locks[number]) else { return Ok(false) };
            frame.inputs.insert(position, value.clone());
        }
        let Some(bindings) = cluster.program().bind(&frame.inputs) else { return Ok(false) };

        let operands = self.operands(cluster, &compiler, &mut locks, &frame.inputs)?;
        let wanted = self.wanted_on_host(&locks, &bindings);
        if self.assignments.is_empty() {
            locks.clear();
        }
        let run = || cluster.run(&compiler, &bindings, (&operands, &ready.values), &wanted);
        let launch = match Recorder::current() {
            Some(recorder) => {
                recorder.time(cluster, || Label::host("pjrt", String::new(), &[]), run)
            }
            None => run(),
        };
        // The device may have taken their buffers, so the host's copies are the ones to trust.
        let launch = launch.inspect_err(|_| {
            locks
                .iter_mut()
                .filter(|lock| lock.get().is_some())
                .for_each(|lock| lock.set_remote(None))
        })?;
        frame.results.extend(launch.results.iter().map(|(_, value)| value.clone()));
        self.assign(launch, &mut locks, &ready, frame)?;
        self.store_outputs(&ready, &bindings, frame).map(|()| true)
    }

    /// Their positions among the inputs, and among the variables.
    fn variable_inputs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.inputs.iter().enumerate().filter_map(|(position, input)| match *input {
            Input::Variable(number) => Some((position, number)),
            Input::Slot(_) => None,
        })
    }

    fn output_sources(&self) -> impl Iterator<Item = &Source> {
        self.outputs.iter().filter_map(|(_, output)| match output {
            Output::Tensor(source) => Some(source),
            Output::List(_, items) => items.as_ref(),
        })
    }

    /// Of all that it hands on.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.output_sources().chain(self.assignments.iter().map(|(_, source)| source))
    }

    /// Sends the variables that are not on this device yet.
    fn operands<'a>(
        &self,
        cluster: &Cluster,
        compiler: &Compiler,
        locks: &mut Locks,
        inputs: &'a [Tensor],
    ) -> Result<Vec<Operand<'a>>> {
        let mut operands = Vec::from_iter(inputs.iter().map(Operand::Host));
        let is_read = |&(position, _): &_| cluster.reads(position) && !inputs[position].is_empty();
        for (position, number) in self.variable_inputs().filter(is_read) {
            let lock = &mut locks[number];
            let buffer = match Resident::of(lock).filter(|it| compiler.reaches(&it.buffer)) {
                Some(resident) => resident.buffer.clone(),
                None => {
                    lock.fetch()?;
                    let stand_in = lock.value()?.clone();
                    let buffer = compiler.send(&stand_in)?;
                    lock.set_remote(Some(Box::new(Resident { buffer: buffer.clone(), stand_in })));
                    buffer
                }
            };
            // The variable's hold and ours. No other can come while the variable is locked.
            let may_donate = Arc::strong_count(&buffer) == 2;
            // The count is read relaxed, and a donation must follow the other holders' last uses.
            fence(Acquire);
            operands[position] = Operand::Resident { buffer, may_donate };
        }
        Ok(operands)
    }

    /// All results but those that only give a variable a new value of its old type.
    fn wanted_on_host(&self, locks: &Locks, bindings: &Bindings) -> Vec<bool> {
        let mut wanted = vec![false; self.result_types.len()];
        for source in self.output_sources() {
            if let Source::Result(at) = *source {
                wanted[at] = true;
            }
        }
        for (number, source) in &self.assignments {
            if let Source::Result(at) = *source {
                let keeps_type = |old: &Tensor| self.result_types[at].describes(old, bindings);
                wanted[at] |= !likeness(&locks[*number]).is_some_and(keeps_type);
            }
        }
        wanted
    }

    /// If a check failed, the variables keep their values and this gives its error.
    fn assign(
        &self,
        launch: Launch,
        locks: &mut Locks,
        ready: &Ready,
        frame: &Frame,
    ) -> Result<()> {
        let resident = |at: usize, stand_in: &Tensor| -> Box<dyn Remote> {
            Box::new(Resident { buffer: launch.results[at].0.clone(), stand_in: stand_in.clone() })
        };
        if launch.verdict.is_err() {
            for &(position, at) in &launch.donated {
                if let Input::Variable(number) = self.inputs[position] {
                    locks[number].set_remote(Some(resident(at, &frame.inputs[position])));
                }
            }
            return launch.verdict;
        }
        // The results go first: they cannot fail, and the buffers that they replace are gone.
        for (number, source) in &self.assignments {
            if let Source::Result(at) = *source {
                let (lock, value) = (&mut locks[*number], &launch.results[at].1);
                let like =
                    value.as_ref().or_else(|| likeness(lock)).expect("it was wanted on the host");
                let remote = resident(at, like);
                lock.replace(value.clone());
                lock.set_remote(Some(remote));
            }
        }
        for (number, source) in &self.assignments {
            if !matches!(source, Source::Result(_)) {
                locks[*number].replace(Some(source.get(ready, frame).detached()?));
            }
        }
        Ok(())
    }
}
