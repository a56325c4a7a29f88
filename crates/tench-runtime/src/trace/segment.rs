//! Lowers a run of steps, and wires the program to the frame.

use std::sync::PoisonError;

use rustc_hash::{FxHashMap, FxHashSet};
use tench_graph::PartialShape;
use tench_ir::{Builder, Op, Value};
use tench_ops::{Stop, Traced};
use tench_tensor::{Result, Tensor};

use super::Draft;
use super::tracer::{State, Tracer};
use crate::Plan;
use crate::plan::{Home, Slot, Step};
use crate::variant::{Code, Output, Source, Variant};
use crate::weights::Weights;

/// A constant result of up to this many elements is kept rather than computed on each call.
const MAX_KEPT_CONSTANT: usize = 256;

pub(super) enum Attempt {
    Whole(Draft),
    Stopped { at: usize, stop: Stop },
}

/// Lowers `steps[start..]`, up to the first that runs on the host or alone, or has another gate.
pub(super) fn attempt(
    plan: &Plan,
    slots: &[Option<Tensor>],
    steps: &[Step],
    start: usize,
) -> Result<Attempt> {
    let builder = Builder::new();
    let tracer = Tracer::new(plan, slots, &builder);
    let mut end = start;
    while let Some(step) = steps.get(end)
        && (end == start || !step.site.is_on_host())
        && (end == start || step.verdict.is_none() && steps[start].verdict.is_none())
        && step.gate == steps[start].gate
        && !tracer.is_closed()
    {
        if let Err(stop) = tracer.lower_outermost(step) {
            return Ok(Attempt::Stopped { at: end, stop });
        }
        end += 1;
    }
    let state = tracer.into_state();
    Ok(Attempt::Whole(Draft(finish(plan, builder, state, &steps[start..end], end)?.into())))
}

fn finish(
    plan: &Plan,
    builder: Builder,
    state: State,
    steps: &[Step],
    end: usize,
) -> Result<Variant> {
    let mut results =
        Results { builder: &builder, values: Vec::new(), numbers: Default::default() };
    let mut releases = FxHashSet::from_iter(steps.iter().flat_map(|step| &step.releases).copied());
    let mut outputs = Vec::new();
    for &(_, slot) in steps.iter().flat_map(|step| &step.outputs) {
        if releases.remove(&slot) {
            continue;
        }
        let output = match &state.values[&slot] {
            Traced::Tensor(value) => {
                note_shape(plan, slot, &builder.expr(*value).dims());
                Output::Tensor(results.source(*value))
            }
            Traced::List(list) => {
                Output::List(list.ty.clone(), list.items.map(|items| results.source(items)))
            }
        };
        outputs.push((slot, output));
    }
    let assigned = state.assigned.iter().map(|(&number, &value)| (number, results.source(value)));
    let assignments = assigned.collect();

    let results = results.values;
    let result_types = results.iter().map(|&value| builder.expr(value).ty()).collect();
    let code = Code::None(builder.finish(&results)?);
    let is_in_frame = |slot: &Slot| matches!(plan.homes[slot.index()], Home::Frame);
    Ok(Variant {
        end,
        code,
        inputs: state.inputs.into_keys().collect(),
        weights: Weights::new(state.weights.into_values().map(|(weight, _)| weight).collect()),
        variables: state.variables.into_values().collect(),
        result_types,
        outputs,
        assignments,
        releases: releases.into_iter().filter(is_in_frame).collect(),
    })
}

/// Tells later segments which of the slot's sizes have been constants in every variant so far.
fn note_shape(plan: &Plan, slot: Slot, dims: &[tench_ir::Dim]) {
    let mut shapes = plan.usual_shapes.lock().unwrap_or_else(PoisonError::into_inner);
    let sizes = Vec::from_iter(dims.iter().map(|dim| dim.as_usize()));
    let usual = shapes.entry(slot).or_insert_with(|| PartialShape(Some(sizes.clone())));
    let agreed =
        |usual: Vec<_>| usual.iter().zip(&sizes).map(|(a, b)| b.filter(|_| a == b)).collect();
    usual.0 = usual.0.take().filter(|usual| usual.len() == sizes.len()).map(agreed);
}

/// The values that the program has to compute.
struct Results<'a> {
    builder: &'a Builder,
    values: Vec<Value>,
    numbers: FxHashMap<Value, usize>,
}

impl Results<'_> {
    fn source(&mut self, value: Value) -> Source {
        let expr = self.builder.expr(value);
        let is_small = expr.ty().static_count().is_some_and(|count| count <= MAX_KEPT_CONSTANT);
        match expr.node().op {
            Op::Input(number) => Source::Input(number),
            Op::Weight(number) => Source::Weight(number),
            _ if is_small && let Some(tensor) = expr.known_const() => Source::Constant(tensor),
            _ => Source::Result(*self.numbers.entry(value).or_insert_with(|| {
                self.values.push(value);
                self.values.len() - 1
            })),
        }
    }
}
