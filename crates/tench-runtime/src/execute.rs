//! Runs a plan's steps.

use std::sync::PoisonError;

use smallvec::SmallVec;
use tench_compiler::profile::{Label, Recorder};
use tench_ops::{Host, Kernel, Setup};
use tench_tensor::{DType, Result, Shape, Tensor, bail};
use tench_threads::poll_interrupt;

use crate::Plan;
use crate::control::{missing_output, require_live};
use crate::frame::Frame;
use crate::plan::{Action, Block, Derived, Home, Slot, Step};

/// The outputs of a call.
pub type Results = SmallVec<[Tensor; 4]>;

impl Plan {
    /// Runs the plan on the inputs that `feed` puts in place. It must give all of them.
    pub fn call(&self, feed: impl FnOnce(&mut [Option<Tensor>]) -> Result<()>) -> Result<Results> {
        self.with_frame(|frame| {
            feed(&mut frame.slots[..self.input_count])?;
            let inputs = frame.slots[..self.input_count].iter().flatten();
            let mut handles = inputs.filter(|input| input.dtype() == DType::Resource);
            handles.try_for_each(|handle| self.engine.resources.require_own(handle))?;
            self.results(&self.root, frame)
        })
    }

    fn with_frame<T>(&self, work: impl FnOnce(&mut Frame) -> Result<T>) -> Result<T> {
        let frame = self.frames.take();
        let mut frame = frame.unwrap_or_else(|| Frame::new(self.homes.len(), self.input_count));
        frame.call_id += 1;
        let result = work(&mut frame);
        if result.is_err() {
            frame.clear();
        }
        self.frames.give(frame);
        result
    }

    fn results(&self, block: &Block, frame: &mut Frame) -> Result<Results> {
        self.run(block, frame)?;
        frame.inputs.drain(..).map(Tensor::detached).collect()
    }

    /// Leaves the block's results in `frame.inputs`.
    pub(crate) fn run(&self, block: &Block, frame: &mut Frame) -> Result<()> {
        // Every call and every trip of a host loop comes through here.
        poll_interrupt()?;
        let mut position = 0;
        while position < block.steps.len() {
            position = self.advance(&block.steps, position, frame)?;
        }
        self.gather(&block.results, frame)?;
        frame.release(&block.releases);
        Ok(())
    }

    pub(crate) fn gather(&self, slots: &[Slot], frame: &mut Frame) -> Result<()> {
        for &slot in slots {
            frame.inputs.push(self.value(&frame.slots, slot)?);
        }
        Ok(())
    }

    pub(crate) fn value(&self, slots: &[Option<Tensor>], slot: Slot) -> Result<Tensor> {
        match (&slots[slot.index()], &self.homes[slot.index()]) {
            (Some(tensor), _) | (None, Home::Constant(tensor)) => Ok(tensor.clone()),
            (None, Home::Derived(number)) => self.derived_value(&self.derived[*number], slot),
            (None, Home::Frame) => bail!(Internal, "{slot:?} was read while it was empty"),
        }
    }

    fn derived_value(&self, Derived { block, cache }: &Derived, slot: Slot) -> Result<Tensor> {
        let number = block.results.iter().position(|&result| result == slot);
        let (number, epoch) = (number.expect("it is an output"), self.engine.resources.epoch());
        if let Some((computed_at, values)) = &*cache.read().unwrap_or_else(PoisonError::into_inner)
            && *computed_at == epoch
        {
            return Ok(values[number].clone());
        }
        let values = self.with_frame(|frame| self.results(block, frame))?.into_vec();
        let value = values[number].clone();
        *cache.write().unwrap_or_else(PoisonError::into_inner) = Some((epoch, values));
        Ok(value)
    }

    /// Runs one segment or one host step, and gives the position after it.
    fn advance(&self, steps: &[Step], position: usize, frame: &mut Frame) -> Result<usize> {
        let step = &steps[position];
        if !frame.is_open(step.gate) {
            frame.release(&step.releases);
            return Ok(position + 1);
        }
        if !step.site.is_on_host()
            && let Some(end) = self.run_segment(steps, position, frame)?
        {
            return Ok(end);
        }
        self.host_step(step, frame)?;
        Ok(position + 1)
    }

    pub(crate) fn host_step(&self, step: &Step, frame: &mut Frame) -> Result<()> {
        let Some(recorder) = Recorder::current() else { return self.act(step, frame) };
        let inputs = step.inputs.iter().filter_map(|slot| frame.slots[slot.index()].as_ref());
        let types: SmallVec<[(DType, Shape); 4]> =
            inputs.map(|input| (input.dtype(), input.shape().into())).collect();
        let label = || Label::host(&step.node.op, step.node.to_string(), &types);
        recorder.time(step, label, || self.act(step, frame))
    }

    fn act(&self, step: &Step, frame: &mut Frame) -> Result<()> {
        let outcome = match &step.action {
            Action::Op { kernel: Some(kernel), .. } => self.kernel_step(step, kernel, frame),
            Action::Op { kernel: None, .. } => Err(tench_tensor::error!(Internal, "no kernel")),
            Action::Switch => self.switch(step, frame),
            Action::Merge(gates) => self.merge(step, gates, frame),
            Action::RequireLive => require_live(step, frame),
            Action::Fail(error) => Err(error.clone()),
            Action::While(repeat) => self.repeat(step, repeat, frame),
            Action::Choose { is_if, branches } => self.choose(step, *is_if, branches, frame),
        };
        outcome.map_err(|error| error.context(&step.node))?;
        frame.release(&step.releases);
        Ok(())
    }

    fn kernel_step(&self, step: &Step, kernel: &Kernel, frame: &mut Frame) -> Result<()> {
        self.gather(&step.inputs, frame)?;
        // A list that dies here is then the kernel's alone. Tensors stay, to become spares.
        for slot in &step.releases {
            frame.slots[slot.index()].take_if(|value| value.dtype() == DType::Variant);
        }
        let setup = Setup { node: &step.node, resources: &self.engine.resources };
        let mut host = Host::new(setup, &mut frame.inputs);
        host.call_id = frame.call_id;
        let outputs = kernel(&mut host)?;
        frame.inputs.clear();
        for &(number, slot) in &step.outputs {
            let output =
                outputs.get(number).ok_or_else(|| missing_output(number, outputs.len()))?;
            frame.store(slot, output.clone());
        }
        Ok(())
    }
}
