//! The signatures that calls have asked for, and that have no code yet.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use tench_ir::{Block, Program};
use tench_ops::{Resource, Variable};
use tench_tensor::{Result, Tensor};

use super::background::Permit;
use crate::Plan;
use crate::plan::Slot;
use crate::trace::Draft;
use crate::variant::Input;

/// The oldest makes room, and its next call then counts as its first.
const MAX_REQUESTS: usize = 64;

pub(super) struct Request {
    /// A program without its nodes.
    guards: Program,
    inputs: Vec<Input>,
    variables: Vec<Slot>,
    /// The position of the step that follows its segment.
    pub end: usize,
    /// Alive while another thread compiles it.
    job: Weak<Permit>,
}

impl Request {
    pub fn new(draft: &Draft, job: Option<&Arc<Permit>>) -> Request {
        let (variant, program) = (draft.variant(), draft.program());
        Request {
            guards: Program { nodes: Vec::new(), root: Block::default(), ..program.clone() },
            inputs: variant.inputs.clone(),
            variables: variant.variables.clone(),
            end: variant.end,
            job: job.map(Arc::downgrade).unwrap_or_default(),
        }
    }

    pub fn is_being_compiled(&self) -> bool {
        self.job.upgrade().is_some_and(|permit| !permit.is_inherited())
    }

    fn accepts(&self, plan: &Plan, slots: &[Option<Tensor>]) -> bool {
        let value = |input: &Input| match *input {
            Input::Slot(slot) => plan.value(slots, slot),
            Input::Variable(at) => Variable::of(&plan.value(slots, self.variables[at])?)?.read(),
        };
        let values = self.inputs.iter().map(value).collect::<Result<Vec<_>>>();
        values.is_ok_and(|values| self.guards.bind(&values).is_some())
    }
}

#[derive(Default)]
pub(super) struct Requests(VecDeque<Request>);

impl Requests {
    pub fn add(&mut self, request: Request) {
        if self.0.len() == MAX_REQUESTS {
            self.0.pop_front();
        }
        self.0.push_back(request);
    }

    /// Removes the one with this call's signature.
    pub fn take(&mut self, plan: &Plan, slots: &[Option<Tensor>]) -> Option<Request> {
        self.0.remove(self.0.iter().position(|request| request.accepts(plan, slots))?)
    }

    pub fn finish(&mut self, job: &Arc<Permit>) {
        self.0.retain(|request| request.job.as_ptr() != Arc::as_ptr(job));
    }
}
