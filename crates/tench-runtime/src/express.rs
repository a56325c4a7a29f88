//! Calls that need no frame.
//!
//! Walking a plan costs more than a small op does. So once one variant has turned out to be all of
//! a call, later calls that it accepts go straight to its code, and take no lock to find it.

use std::hash::Hasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHasher;
use smallvec::SmallVec;
use tench_compiler::Executable;
use tench_ir::{Op, Program, Value};
use tench_tensor::{Result, Tensor};
use tench_threads::poll_interrupt;

use crate::Plan;
use crate::variant::{Code, Input, Output, Source, Variant};
use crate::weights::Borrowed;

/// A call looks at a few routes, from a place that the form of its inputs picks. Routes are never
/// replaced, and a call that finds them all taken goes through the plan.
const ROUTES: usize = 64;
const PROBES: usize = 8;

/// A plan whose calls are many and small.
pub struct Express {
    plan: Plan,
    routes: Box<[OnceLock<Box<Route>>; ROUTES]>,
    /// Whether a call has needed more than one variant, as later ones then will.
    is_hopeless: AtomicBool,
}

struct Route {
    variant: Arc<Variant>,
    /// The call's input that each of the program's is, unless that is their own order.
    order: Option<Vec<usize>>,
    /// Set if there are no weights, which could change.
    ready: Option<Borrowed>,
    outputs: Vec<Outlet>,
    /// Set if the results can share the memory of these inputs, so that no code need run.
    reshaped: Option<Vec<usize>>,
}

enum Outlet {
    /// No later output is the same result, so it can be moved.
    LastUse(usize),
    Result(usize),
    /// An input of the call.
    Input(usize),
    Constant(Tensor),
}

impl Express {
    pub fn new(plan: Plan) -> Express {
        let routes = Box::new([const { OnceLock::new() }; ROUTES]);
        Express { plan, routes, is_hopeless: false.into() }
    }

    /// As [`Plan::call`]. `emit` gets each result in turn.
    #[inline]
    pub fn call(&self, inputs: &[Tensor], emit: &mut dyn FnMut(Tensor)) -> Result<()> {
        let (start, mut vacancy) = (form(inputs), None);
        for place in (start..start + PROBES).map(|at| &self.routes[at % ROUTES]) {
            let Some(route) = place.get() else {
                vacancy = Some(place);
                break;
            };
            if route.try_run(&self.plan, inputs, emit)? {
                return Ok(());
            }
        }
        self.call_plan(inputs, vacancy, emit)
    }

    fn call_plan(
        &self,
        inputs: &[Tensor],
        vacancy: Option<&OnceLock<Box<Route>>>,
        emit: &mut dyn FnMut(Tensor),
    ) -> Result<()> {
        let results = self.plan.call(|slots| {
            slots.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = Some(input.clone()));
            Ok(())
        })?;
        results.into_iter().for_each(emit);
        if let Some(place) = vacancy.filter(|_| !self.is_hopeless.load(Relaxed)) {
            match Route::find(&self.plan, inputs) {
                Some(route) => _ = place.set(route.into()),
                None => self.is_hopeless.store(true, Relaxed),
            }
        }
        Ok(())
    }
}

/// Ranks, and the sizes that may broadcast, are what mostly tells variants apart.
#[inline]
fn form(inputs: &[Tensor]) -> usize {
    let mut hasher = FxHasher::default();
    for input in inputs {
        hasher
            .write_usize(input.shape().iter().fold(1, |bits, &n| bits << 1 | usize::from(n == 1)));
    }
    hasher.finish() as usize % ROUTES
}

impl Variant {
    fn executable(&self) -> Option<&Executable> {
        if let Code::Compiled(executable, _) = &self.code { Some(executable) } else { None }
    }

    fn program(&self) -> &Program {
        match &self.code {
            Code::Compiled(executable, _) => executable.program(),
            Code::OnDevice(cluster) => cluster.program(),
            Code::None(program) => program,
        }
    }
}

impl Route {
    fn find(plan: &Plan, inputs: &[Tensor]) -> Option<Route> {
        let first = plan.root.steps.first().filter(|step| step.gate.is_none())?;
        let variants = first.site.existing_cache().filter(|_| !first.site.is_on_host())?.variants();
        let accepts = |route: &Route| {
            route.arranged(inputs, |arranged| route.variant.program().bind(arranged).is_some())
                && !route.variant.weights.have_changed_type()
        };
        variants.into_iter().filter_map(|variant| Route::new(plan, variant)).find(accepts)
    }

    /// `None` unless the variant is all of the plan, over its inputs alone, and assigns nothing.
    fn new(plan: &Plan, variant: Arc<Variant>) -> Option<Route> {
        (variant.end == plan.root.steps.len() && variant.variables.is_empty()).then_some(())?;
        let position = |input: &Input| match input {
            Input::Slot(slot) if slot.index() < plan.input_count => Some(slot.index()),
            _ => None,
        };
        let order: Vec<usize> = variant.inputs.iter().map(position).collect::<Option<_>>()?;
        let program = variant.program();
        let outlet = |&slot| match variant.outputs.iter().find(|(made, _)| *made == slot) {
            Some((_, Output::Tensor(source))) => match source {
                Source::Result(number) => Some(Outlet::Result(*number)),
                Source::Input(number) => Some(Outlet::Input(order[*number])),
                Source::Constant(value) => Some(Outlet::Constant(value.clone())),
                Source::Weight(_) => None,
            },
            Some(_) => None,
            None if slot.index() < plan.input_count => Some(Outlet::Input(slot.index())),
            None => plan.constant(slot).cloned().map(Outlet::Constant),
        };
        let mut outputs: Vec<Outlet> =
            plan.root.results.iter().map(outlet).collect::<Option<_>>()?;
        let mut is_used = vec![false; program.root.results.len()];
        for output in outputs.iter_mut().rev() {
            if let Outlet::Result(number) = *output
                && !std::mem::replace(&mut is_used[number], true)
            {
                *output = Outlet::LastUse(number);
            }
        }
        let ready = match variant.weights.sources().next() {
            None => {
                variant.weights.ready(&plan.engine, variant.executable()).ok()?.map(Borrowed::keep)
            }
            Some(_) => None,
        };
        let reshaped = reshaped_inputs(program);
        let order = Some(order).filter(|order| !order.iter().copied().eq(0..plan.input_count));
        Some(Route { variant, order, ready, outputs, reshaped })
    }

    #[inline]
    fn arranged<T>(&self, inputs: &[Tensor], work: impl FnOnce(&[Tensor]) -> T) -> T {
        let Some(order) = &self.order else { return work(inputs) };
        work(&order.iter().map(|&at| inputs[at].clone()).collect::<SmallVec<[Tensor; 4]>>())
    }

    /// Runs it if the call passes its guards, and tells whether it did.
    fn try_run(&self, plan: &Plan, given: &[Tensor], emit: &mut dyn FnMut(Tensor)) -> Result<bool> {
        poll_interrupt()?;
        let program = self.variant.program();
        let mut results = SmallVec::<[Option<Tensor>; 1]>::new();
        results.resize_with(program.root.results.len(), || None);
        if !self.arranged(given, |inputs| self.compute(plan, inputs, &mut results))? {
            return Ok(false);
        }
        for output in &self.outputs {
            emit(match output {
                Outlet::LastUse(number) => results[*number].take().expect("a run fills all"),
                Outlet::Result(number) => results[*number].clone().expect("a run fills all"),
                Outlet::Input(at) => given[*at].clone().detached()?,
                Outlet::Constant(value) => value.clone(),
            });
        }
        Ok(true)
    }

    fn compute(
        &self,
        plan: &Plan,
        inputs: &[Tensor],
        results: &mut [Option<Tensor>],
    ) -> Result<bool> {
        let (program, current) = (self.variant.program(), self.current_weights(plan, inputs)?);
        let Some(ready) = self.ready.as_ref().or(current.as_ref()) else { return Ok(false) };
        if let (Some(code), Some(prepared), None) =
            (self.variant.executable(), &ready.prepared, &self.reshaped)
        {
            return code.try_run(prepared, inputs, results);
        }
        let Some(bindings) = &program.bind(inputs) else { return Ok(false) };
        for (number, &input) in self.reshaped.iter().flatten().enumerate() {
            let shape = program[program.root.results[number]].ty.shape(bindings)?;
            results[number] = Some(inputs[input].clone().detached()?.reshaped(&shape)?);
        }
        Ok(true)
    }

    /// Preparing weights is slow, so that is only for a call that passes the guards.
    fn current_weights(&self, plan: &Plan, inputs: &[Tensor]) -> Result<Option<Borrowed>> {
        if self.ready.is_some() || self.variant.program().bind(inputs).is_none() {
            return Ok(None);
        }
        self.variant.weights.ready(&plan.engine, self.variant.executable())
    }
}

/// The input that each result is, if the program does nothing but give inputs other shapes.
fn reshaped_inputs(program: &Program) -> Option<Vec<usize>> {
    program.nodes.iter().all(|node| matches!(node.op, Op::Input(_) | Op::Reshape)).then_some(())?;
    let input = |&result: &Value| match program[*program[result].args.first()?].op {
        Op::Input(input) => Some(input),
        _ => None,
    };
    program.root.results.iter().map(input).collect()
}
