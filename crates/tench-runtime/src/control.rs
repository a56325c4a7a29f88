//! Loops and branches as host steps.

use tench_tensor::{
    Complex32, Complex64, DType, Error, Result, Tensor, bail, bf16, ensure, error, f16,
};

use crate::Plan;
use crate::frame::Frame;
use crate::plan::{Block, Loop, Slot, Step};

impl Plan {
    pub(crate) fn repeat(&self, step: &Step, repeat: &Loop, frame: &mut Frame) -> Result<()> {
        self.gather(&step.inputs, frame)?;
        // What dies here is then the loop's alone, to change in place.
        for slot in &step.inputs {
            if step.releases.contains(slot) && !step.captures.contains(slot) {
                frame.slots[slot.index()] = None;
            }
        }
        loop {
            store_inputs(repeat.state.iter().copied(), frame);
            self.run(&repeat.condition, frame)?;
            let condition = frame.inputs.pop().expect("a condition has one result");
            let holds = is_true(&condition)?;
            frame.spares.offer(condition);
            if !holds {
                break;
            }
            self.run(&repeat.body, frame)?;
        }
        for &(number, slot) in &step.outputs {
            frame.slots.swap(slot.index(), repeat.state[number].index());
        }
        frame.release(&repeat.state);
        Ok(())
    }

    pub(crate) fn choose(
        &self,
        step: &Step,
        is_if: bool,
        branches: &[Block],
        frame: &mut Frame,
    ) -> Result<()> {
        let selector = self.value(&frame.slots, step.inputs[0])?;
        self.run(&branches[chosen_branch(is_if, &selector, branches.len())?], frame)?;
        store_inputs(step.outputs.iter().map(|&(_, slot)| slot), frame);
        Ok(())
    }

    pub(crate) fn switch(&self, step: &Step, frame: &mut Frame) -> Result<()> {
        let predicate = self.value(&frame.slots, step.inputs[0])?;
        let (_, gate) = step.outputs[switched_side(&predicate, step.outputs.len())?];
        frame.store(gate, predicate);
        Ok(())
    }

    pub(crate) fn merge(
        &self,
        step: &Step,
        gates: &[Option<Slot>],
        frame: &mut Frame,
    ) -> Result<()> {
        let Some(live) = gates.iter().position(|&gate| frame.is_open(gate)) else { return Ok(()) };
        let value = self.value(&frame.slots, step.inputs[live])?;
        for (&(_, slot), output) in step.outputs.iter().zip([value, Tensor::scalar(live as i32)]) {
            frame.store(slot, output);
        }
        Ok(())
    }
}

pub(crate) fn require_live(step: &Step, frame: &Frame) -> Result<()> {
    ensure!(frame.is_open(Some(step.inputs[0])), "it has no value, as its branch is not taken");
    Ok(())
}

/// The output that a `Switch` picks with a bool, or a `_SwitchN` with a number.
pub(crate) fn switched_side(predicate: &Tensor, count: usize) -> Result<usize> {
    ensure!(predicate.rank() == 0, "the predicate must be a scalar, got {predicate:?}");
    match predicate.as_slice::<bool>() {
        Ok(&[holds]) if count == 2 => Ok(holds.into()),
        _ => chosen_branch(false, predicate, count),
    }
}

fn store_inputs(slots: impl Iterator<Item = Slot>, frame: &mut Frame) {
    let mut values = std::mem::take(&mut frame.inputs);
    slots.zip(values.drain(..)).for_each(|(slot, value)| frame.store(slot, value));
    frame.inputs = values;
}

pub(crate) fn chosen_branch(is_if: bool, selector: &Tensor, count: usize) -> Result<usize> {
    if is_if {
        return Ok(usize::from(!is_true(selector)?));
    }
    let (Ok(&[index]), 0) = (selector.as_slice::<i32>(), selector.rank()) else {
        bail!(InvalidArgument, "branch_index must be an int32 scalar, got {selector:?}");
    };
    Ok(usize::try_from(index).map_or(count - 1, |index| index.min(count - 1)))
}

/// A scalar is true unless it is zero or an empty string; any other tensor, unless it is empty.
fn is_true(tensor: &Tensor) -> Result<bool> {
    if tensor.rank() > 0 {
        return Ok(!tensor.is_empty());
    }
    Ok(match tensor.dtype() {
        DType::String => !tensor.strings()?[0].is_empty(),
        DType::F16 => tensor.as_slice::<f16>()?[0] != f16::ZERO,
        DType::BF16 => tensor.as_slice::<bf16>()?[0] != bf16::ZERO,
        DType::F32 => tensor.as_slice::<f32>()?[0] != 0.0,
        DType::F64 => tensor.as_slice::<f64>()?[0] != 0.0,
        DType::C64 => tensor.as_slice::<Complex32>()?[0] != Complex32::default(),
        DType::C128 => tensor.as_slice::<Complex64>()?[0] != Complex64::default(),
        dtype => match tensor.integer_at(0) {
            Some(value) => value != 0,
            None => bail!(InvalidArgument, "a {dtype} cannot be a condition"),
        },
    })
}

pub(crate) fn missing_output(index: usize, count: usize) -> Error {
    error!(InvalidArgument, "its output {index} is asked for, but it has {count}")
}
