//! Runs a numeric lowering on strings or variants, by way of integers that stand for them.
//!
//! The programs are evaluated rather than compiled, and their sizes are symbolic, so a new shape
//! costs next to nothing.

use std::sync::{PoisonError, RwLock};

use tench_ir::{Builder, Program, evaluate};
use tench_tensor::Strings;

use crate::op::LowerFn;
use crate::prelude::*;
use crate::rows::{Classes, NONE, joined, take};
use crate::strings::check_growth;
use crate::{Access, Kernel, LoneNode, Resource, Traced, Variable};

/// What an integer tells about the element that it stands for.
#[derive(Clone, Copy)]
pub(crate) enum StandIn {
    /// Where it is among all such inputs, counting from 1. So a zero becomes the empty string.
    Position,
    /// Which elements it equals.
    Class,
    /// Its position among both inputs, as the first or second digit of a number. Their sum then
    /// names a pair of elements.
    Digit,
}

/// No op that takes strings gives this dtype for another reason, as it would `int64` for a shape.
const CODE: DType = DType::U64;

const MIXED: &str = "strings or variants cannot be mixed with numbers";

/// Real traffic needs a few for each node.
const MAX_PROGRAMS: usize = 8;

pub(crate) fn kernel(lower: LowerFn, kind: StandIn, access: Access) -> Kernel {
    let (programs, codes) = Default::default();
    let runner = Runner { lower, kind, access, programs, codes };
    Box::new(move |cx| runner.run(cx))
}

struct Runner {
    lower: LowerFn,
    kind: StandIn,
    /// To the variable whose handle is the first input.
    access: Access,
    programs: RwLock<Vec<Program>>,
    /// The first input's positions in the last call, since it may be a large vocabulary.
    codes: RwLock<Option<Tensor>>,
}

impl Runner {
    fn run(&self, cx: &Host) -> Result<Tensors> {
        let mut inputs = cx.all_inputs().to_vec();
        let Some(handle) = cx.all_inputs().first().filter(|_| self.access != Access::None) else {
            return self.outputs(cx, inputs);
        };
        let mut variable = Variable::of(handle)?.lock();
        inputs[0] = variable.value()?.clone();
        let mut outputs = self.outputs(cx, inputs)?;
        if self.access == Access::Writes {
            variable.replace(outputs.pop());
        }
        Ok(outputs)
    }

    fn outputs(&self, cx: &Host, mut inputs: Vec<Tensor>) -> Result<Tensors> {
        let elements = joined(inputs.iter().filter(|x| !x.dtype().is_plain()))?;
        let count = elements.len();
        let classes = match self.kind {
            StandIn::Class => Classes::of_elements(&elements)?.of,
            _ => Vec::new(),
        };
        let (mut start, mut whole) = (0, None);
        for input in inputs.iter_mut().filter(|x| !x.dtype().is_plain()) {
            let (shape, end) = (input.shape(), start + input.len());
            *input = match self.kind {
                StandIn::Position if start == 0 => self.first_positions(shape)?,
                StandIn::Position => codes(shape, start + 1..end + 1)?,
                StandIn::Class => codes(shape, classes[start..end].iter().copied())?,
                StandIn::Digit if start == 0 => codes(shape, (0..end).map(|at| at * count))?,
                StandIn::Digit => codes(shape, start..end)?,
            };
            if (start, end) == (0, count) {
                whole = Some(input.bytes().as_ptr_range());
            }
            start = end;
        }
        let restore = |output: Tensor| match self.kind {
            _ if output.dtype() != CODE => Ok(output),
            StandIn::Digit => concatenated(elements.strings()?, &output),
            // A mere change of shape shares the elements.
            _ if Some(output.bytes().as_ptr_range()) == whole => {
                elements.clone().reshaped(output.shape())
            }
            _ => {
                let pick = |&code: &u64| (code as usize).checked_sub(1).unwrap_or(NONE);
                let picks = Vec::from_iter(output.as_slice()?.iter().map(pick));
                ensure!(picks.iter().all(|&pick| pick < count || pick == NONE), "{MIXED}");
                take(&elements, 1, &picks, output.shape())
            }
        };
        self.evaluate(cx, &inputs)?.into_iter().map(restore).collect()
    }

    fn first_positions(&self, shape: &[usize]) -> Result<Tensor> {
        let count = shape.iter().product();
        let kept = self.codes.read().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(kept) = kept.filter(|kept| kept.len() == count) {
            return kept.reshaped(shape);
        }
        let positions = codes(shape, 1..count + 1)?;
        *self.codes.write().unwrap_or_else(PoisonError::into_inner) = Some(positions.clone());
        Ok(positions)
    }

    fn evaluate(&self, cx: &Host, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let programs = self.programs.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs.iter().find(|program| program.bind(inputs).is_some()) {
            return evaluate(program, inputs, &[]);
        }
        drop(programs);
        let program = self.trace(cx, inputs)?;
        let outputs = evaluate(&program, inputs, &[]);
        let mut programs = self.programs.write().unwrap_or_else(PoisonError::into_inner);
        programs.truncate(MAX_PROGRAMS - 1);
        programs.insert(0, program);
        outputs
    }

    /// The results are the outputs, and then the value that was assigned, if any.
    fn trace(&self, cx: &Host, inputs: &[Tensor]) -> Result<Program> {
        let b = Builder::new();
        let inputs = inputs.iter().map(|input| b.input(input, |_| true).value()).collect();
        let given = LoneNode::new(inputs);
        let lowered = (self.lower)(&Lowering::new(cx, &b, &given));
        b.take_error()?;
        let tensor = |output| match output {
            Traced::Tensor(value) => Some(value),
            Traced::List(_) => None,
        };
        match lowered {
            Ok(outputs) => b.finish(&Vec::from_iter(
                outputs.into_iter().filter_map(tensor).chain(given.into_assigned().pop()),
            )),
            Err(Stop::Error(error)) => Err(error),
            Err(_) => bail!(Unimplemented, "tench cannot run it on {:?}", cx.all_inputs()),
        }
    }
}

fn codes(shape: &[usize], values: impl Iterator<Item = usize>) -> Result<Tensor> {
    let mut codes = Tensor::for_overwrite(CODE, shape)?;
    codes.as_mut_slice::<u64>()?.iter_mut().zip(values).for_each(|(code, n)| *code = n as u64);
    Ok(codes)
}

fn concatenated(strings: &Strings, pairs: &Tensor) -> Result<Tensor> {
    let numbers = pairs.as_slice::<u64>()?.iter().map(|&pair| pair as usize);
    ensure!(
        numbers.clone().all(|pair| pair < strings.len().saturating_mul(strings.len())),
        "{MIXED}"
    );
    let length = |pair| strings[pair / strings.len()].len() + strings[pair % strings.len()].len();
    check_growth(numbers.clone().map(length).fold(0, usize::saturating_add))?;
    let (mut sums, mut sum) = (Strings::default(), Vec::new());
    for pair in numbers {
        sum.clear();
        sum.extend_from_slice(&strings[pair / strings.len()]);
        sum.extend_from_slice(&strings[pair % strings.len()]);
        sums.push(&sum);
    }
    Tensor::from_strings(pairs.shape(), sums)
}
