//! What XLA would refuse in a function that must compile. tench could run most of it, but a model
//! that works here and fails in TensorFlow would hide a fault from its author.

use rustc_hash::FxHashMap;
use tench_graph::Marking;
use tench_ops::{Access, HostWork, Op};
use tench_tensor::{Code, DType};

use super::{Action, Block, Home, Slot, Step, Verdict};

/// XLA's own limit, counted from the function that must compile.
const MAX_CALL_DEPTH: usize = 50;

/// TensorFlow removes these before XLA sees them.
const REWRITTEN: &[&str] = &["AccumulateNV2", "VarHandleOp"];

/// XLA can put no bound on the result of these if it has none on an input. It can for many others,
/// such as `Minimum`, and then a size that varies is allowed.
const UNBOUNDED: &[&str] =
    &["Add", "AddV2", "Cast", "ConcatV2", "ExpandDims", "Mul", "Pack", "Reshape", "Squeeze", "Sub"];

/// The inputs that are a shape or an axis.
fn needed_while_compiling<'a>(op: &str, inputs: &'a [Slot]) -> &'a [Slot] {
    let positions = match op {
        "Fill" | "Split" => 0..1,
        "All" | "Any" | "Max" | "Mean" | "Min" | "Prod" | "Sum" | "ArgMax" | "ArgMin" => 1..2,
        "Cumprod" | "Cumsum" | "ExpandDims" | "ReverseV2" | "Transpose" => 1..2,
        "BroadcastTo" | "Reshape" | "Tile" => 1..2,
        "GatherV2" | "SplitV" => 2..3,
        "Range" => 0..3,
        "ConcatV2" => inputs.len().saturating_sub(1)..inputs.len(),
        _ => 0..0,
    };
    inputs.get(positions).unwrap_or_default()
}

/// A value without one can be computed from a call's arguments, which XLA compiles for.
#[derive(Clone)]
enum Fact {
    /// TensorFlow computes it beforehand, with any op.
    Folded,
    /// In the named call it has no one value, and why.
    Varies(String, &'static str),
}

/// Gives each step that XLA would refuse its reason.
pub(super) fn raise(root: &mut Block, homes: &[Home]) {
    Objector { homes, facts: FxHashMap::default() }.visit(root);
}

struct Objector<'a> {
    homes: &'a [Home],
    facts: FxHashMap<Slot, Fact>,
}

impl Objector<'_> {
    fn visit(&mut self, block: &mut Block) {
        for step in &mut block.steps {
            if let Some(call) = step.compiled_call().filter(|_| step.must_compile()) {
                let fact = step.op().and_then(|op| self.fact(step, op, call));
                let is_folded = matches!(fact, Some(Fact::Folded));
                let objection = self.objection(step, call).filter(|_| !is_folded);
                let outputs = step.outputs.iter().map(|&(_, slot)| slot);
                self.facts.extend(outputs.filter_map(|slot| Some((slot, fact.clone()?))));
                if let Action::While(repeat) = &step.action {
                    let fact = Fact::Varies(call.to_owned(), "changes with each trip of a loop");
                    self.facts.extend(repeat.state.iter().map(|&slot| (slot, fact.clone())));
                }
                step.verdict = objection.map(Verdict::Refused);
            }
            step.blocks_mut().into_iter().for_each(|inner| self.visit(inner));
        }
    }

    fn fact(&self, step: &Step, op: &Op, call: &str) -> Option<Fact> {
        let is_folded = |slot: &Slot| match self.homes[slot.index()].constant() {
            Some(tensor) => tensor.dtype() != DType::Resource,
            None => matches!(self.facts.get(slot), Some(Fact::Folded)),
        };
        let is_random = HostWork::of(op) == HostWork::Random;
        let is_pure = op.access == Access::None && (!is_random || op.name.starts_with("Stateless"));
        if is_pure && !step.inputs.is_empty() && step.inputs.iter().all(is_folded) {
            return Some(Fact::Folded);
        }
        let inherited = self.variation(&step.inputs, call).filter(|_| UNBOUNDED.contains(&op.name));
        let cause = is_random.then_some("is random").or(inherited)?;
        Some(Fact::Varies(call.to_owned(), cause))
    }

    fn variation(&self, slots: &[Slot], call: &str) -> Option<&'static str> {
        slots.iter().find_map(|slot| match self.facts.get(slot)? {
            Fact::Varies(within, cause) if within == call => Some(*cause),
            _ => None,
        })
    }

    fn objection(&self, step: &Step, call: &str) -> Option<String> {
        let marked = step.calls().filter(|call| call.marking == Some(Marking::MustCompile));
        if marked.count() > MAX_CALL_DEPTH {
            return Some(format!("it lies over {MAX_CALL_DEPTH} calls deep"));
        }
        let op = match &step.action {
            Action::Op { op, .. } => op.name,
            Action::Fail(error) if error.code() != Code::Unimplemented => {
                return Some(error.message().to_owned());
            }
            _ => return None,
        };
        if let Some(work @ (HostWork::Strings | HostWork::Tables)) = step.host_work() {
            return Some(work.to_string());
        }
        if !step.node.has_xla_kernel() && !REWRITTEN.contains(&op) {
            return Some("XLA has no kernel for this op".to_owned());
        }
        let cause = self.variation(needed_while_compiling(op, &step.inputs), call)?;
        Some(format!("its shape or axis must be known when compiling, but {cause}"))
    }
}
