//! A plan's IR as text, without running it.

use tench_ir::Builder;
use tench_ops::Stop;
use tench_tensor::{Error, Result, Tensor, error};

use super::tracer::Tracer;
use crate::Plan;

/// A point on the way from a graph to machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IrStage {
    /// As the ops lower, with shape arithmetic folded.
    Lowered,
    /// After the passes, as the back end takes it.
    Optimized,
}

impl Plan {
    /// The program that a call with these inputs would run. It fails if the call needs several.
    /// Its results are the outputs, and then the new values of variables.
    pub fn ir(&self, inputs: Vec<Tensor>, stage: IrStage) -> Result<String> {
        let mut slots = Vec::from_iter(inputs.into_iter().map(Some));
        slots.resize(self.homes.len(), None);
        let builder = Builder::new();
        let tracer = Tracer::new(self, &slots, &builder);
        for step in &self.root.steps {
            let cut = |reason: &str| several_programs(&format!("{}: {reason}", step.node));
            if step.is_outside() {
                return Err(cut(&step.obstacle().reason));
            }
            match tracer.lower_outermost(step) {
                Ok(()) => {}
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Host) => return Err(cut("it runs on the host")),
                Err(Stop::NeedsValue) => return Err(cut("what comes before it has to run first")),
            }
        }
        let mut results = Vec::new();
        for (number, &slot) in self.root.results.iter().enumerate() {
            match tracer.tensor(slot) {
                Ok(result) => results.push(result.value()),
                Err(Stop::Error(error)) => return Err(error),
                Err(_) => {
                    return Err(several_programs(&format!("output {number}: it is no array")));
                }
            }
        }
        results.extend(tracer.into_state().assigned.into_values());
        let program = builder.finish(&results)?;
        Ok(match stage {
            IrStage::Lowered => program.to_string(),
            IrStage::Optimized => tench_passes::optimize(program, &mut |_, _| {})?.to_string(),
        })
    }
}

fn several_programs(cause: &str) -> Error {
    let hint = "TENCH_DUMP shows each program of a real call";
    error!(FailedPrecondition, "the function is not one program, because of {cause}; {hint}")
}
