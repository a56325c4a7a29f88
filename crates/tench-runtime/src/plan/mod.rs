//! A plan: what one signature does, as ordered steps over value slots.
//!
//! Slots are numbered across the whole plan, so a loop's body or a branch reads the values around
//! it in place, and what is known outside is known inside too.

mod arrays;
mod clustering;
mod compilability;
mod derive;
mod effects;
mod explanation;
mod gates;
mod liveness;
mod lookups;
mod objections;
mod schedule;
mod translate;

use std::sync::{Arc, Mutex, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tench_graph::{Body, Library, Node, PartialShape};
use tench_ops::{Access, Kernel, Op, Resource, Resources, Variable};
use tench_tensor::{Error, Result, Tensor};
use tench_threads::Idle;

use crate::Engine;
use crate::frame::Frame;
use crate::site::Site;
pub use clustering::{Clustering, NodeFilter};
pub use compilability::Obstacle;
use compilability::Scope;
pub use explanation::{Explanation, Global, Part, Work};
pub use translate::{MissingOp, MissingOps};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a slot's value is found.
pub(crate) enum Home {
    /// In the frame of the running call.
    Frame,
    Constant(Tensor),
    /// It is an output of the plan's [`Derived`] of this number.
    Derived(usize),
}

/// A node that depends only on constants, and on variables that the plan never writes. It is in no
/// block: each segment that needs it lowers it again, and so sees weights rather than inputs.
pub(crate) struct Derived {
    /// Its one step, for when the value itself is needed.
    pub block: Block,
    /// The block's results, and the variables' epoch at which they were computed.
    pub cache: Arc<RwLock<Option<Computed>>>,
}

type Computed = (u64, Vec<Tensor>);

#[derive(Default)]
pub(crate) struct Block {
    pub steps: Vec<Step>,
    pub results: Vec<Slot>,
    /// The results that nothing else needs.
    pub releases: Vec<Slot>,
}

pub(crate) struct Step {
    pub node: Node,
    pub scope: Scope,
    pub action: Action,
    pub access: Access,
    pub inputs: SmallVec<[Slot; 4]>,
    /// The other slots that its blocks or its action may read.
    pub captures: Vec<Slot>,
    /// It is skipped in the calls that leave this slot empty, and then so are its readers.
    pub gate: Option<Slot>,
    /// The outputs that something reads, each with its number.
    pub outputs: SmallVec<[(usize, Slot); 1]>,
    /// The slots that are dead after it.
    pub releases: SmallVec<[Slot; 4]>,
    /// Whether it is known, before any call, not to lower.
    pub needs_host: bool,
    pub verdict: Option<Verdict>,
    pub site: Site,
}

/// Why a step is in no cluster, whether or not it lowers.
pub(crate) enum Verdict {
    /// It must compile and XLA would refuse it, so its call fails.
    Refused(String),
    /// The [`Clustering`] has it run by itself.
    Unclustered(String),
}

pub(crate) enum Action {
    Op {
        op: &'static Op,
        kernel: Option<Kernel>,
    },
    /// The step's inputs are the initial state, and its outputs the final one.
    While(Box<Loop>),
    /// The step's one input picks the branch: as an `If` does, or else as a `Case` does.
    Choose {
        is_if: bool,
        branches: Vec<Block>,
    },
    /// Opens the gate among its outputs that its one input picks.
    Switch,
    /// Gives the first input whose gate is open, and its number. Each has its gate here.
    Merge(Vec<Option<Slot>>),
    /// Fails unless its one input, a gate, is open.
    RequireLive,
    /// A node that cannot run, in a branch that may never be taken.
    Fail(Error),
}

pub(crate) struct Loop {
    /// Only what changes from trip to trip.
    pub state: Vec<Slot>,
    pub condition: Block,
    pub body: Block,
}

impl Step {
    pub fn op(&self) -> Option<&'static Op> {
        if let Action::Op { op, .. } = self.action { Some(op) } else { None }
    }

    pub fn starts_list(&self) -> bool {
        !self.needs_host && self.op().is_some_and(|op| op.starts_list)
    }

    /// Whether one cluster may hold it and the step after it.
    pub fn joins(&self, next: &Step) -> bool {
        !self.is_outside() && !next.is_outside() && self.gate == next.gate
    }

    pub fn reads(&self) -> impl Iterator<Item = Slot> + '_ {
        self.inputs.iter().chain(&self.captures).chain(&self.gate).copied()
    }

    pub fn blocks(&self) -> SmallVec<[&Block; 2]> {
        match &self.action {
            Action::While(repeat) => [&repeat.condition, &repeat.body].into(),
            Action::Choose { branches, .. } => branches.iter().collect(),
            _ => SmallVec::new(),
        }
    }

    fn blocks_mut(&mut self) -> SmallVec<[&mut Block; 2]> {
        match &mut self.action {
            Action::While(repeat) => [&mut repeat.condition, &mut repeat.body].into(),
            Action::Choose { branches, .. } => branches.iter_mut().collect(),
            _ => SmallVec::new(),
        }
    }
}

/// The variables that a plan may write.
#[derive(Default)]
pub(crate) struct Written {
    ids: FxHashSet<usize>,
    /// Some write goes through a handle that only a call can tell.
    any: bool,
}

impl Written {
    pub fn contains(&self, variable: &Variable) -> bool {
        self.any || self.ids.contains(&variable.id())
    }
}

/// What a function does, ready to be called from any number of threads.
pub struct Plan {
    pub(crate) engine: Arc<Engine>,
    pub(crate) homes: Vec<Home>,
    pub(crate) derived: Vec<Derived>,
    pub(crate) written: Written,
    pub(crate) root: Block,
    /// The inputs have the first slots.
    pub(crate) input_count: usize,
    /// Sizes worth compiling for: those that an input declares, or that a segment always gives.
    pub(crate) usual_shapes: Mutex<FxHashMap<Slot, PartialShape>>,
    /// Frames that no call is using.
    pub(crate) frames: Idle<Frame>,
}

impl Plan {
    /// `declared` has a shape for each of the body's arguments.
    pub fn new(
        engine: &Arc<Engine>,
        library: &Library,
        body: &Body,
        declared: Vec<PartialShape>,
        clustering: &Clustering,
    ) -> Result<Plan> {
        let translation = translate::translate(&engine.resources, library, body)?;
        translation.missing.check()?;
        Ok(Plan::of(engine, translation, body, declared, clustering))
    }

    /// A plan to be lowered whole and never called. It keeps the steps that cannot run, and derives
    /// nothing from the variables with these ids.
    pub(crate) fn for_whole(
        engine: &Arc<Engine>,
        library: &Library,
        body: &Body,
        fed: impl Iterator<Item = usize>,
    ) -> Result<Plan> {
        let mut translation = translate::translate(&engine.resources, library, body)?;
        translation.written.ids.extend(fed);
        // Such a write cannot be lowered whole, and need not take every weight with it.
        translation.written.any = false;
        Ok(Plan::of(engine, translation, body, Vec::new(), &Clustering::default()))
    }

    fn of(
        engine: &Arc<Engine>,
        translate::Translation { mut root, mut homes, written, .. }: translate::Translation,
        body: &Body,
        declared: Vec<PartialShape>,
        clustering: &Clustering,
    ) -> Plan {
        let derived = derive::extract(&mut root, &mut homes, &written);
        clustering.filter(&mut root, &homes);
        schedule::order(&mut root);
        clustering.dissolve_small(&mut root);
        liveness::add_releases(&mut root, homes.len(), body.arg_count);
        Plan {
            engine: engine.clone(),
            homes,
            derived,
            written,
            root,
            input_count: body.arg_count,
            usual_shapes: Mutex::new((0..).map(Slot).zip(declared).collect()),
            frames: Idle::default(),
        }
    }

    pub(crate) fn input_slots(&self) -> impl Iterator<Item = Slot> {
        (0..self.input_count as u32).map(Slot)
    }

    /// Each slot that holds the handle of a variable.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (Slot, &Variable)> {
        (0..).map(Slot).zip(&self.homes).filter_map(|(slot, home)| Some((slot, home.variable()?)))
    }

    /// The ops that `body` reaches and that cannot run, found without any effect on a model.
    pub fn missing_ops(library: &Library, body: &Body) -> Result<MissingOps> {
        let resources = Resources::default();
        Ok(translate::translate(&resources, library, body)?.missing)
    }

    pub(crate) fn constant(&self, slot: Slot) -> Option<&Tensor> {
        self.homes[slot.index()].constant()
    }
}

impl Home {
    fn constant(&self) -> Option<&Tensor> {
        if let Home::Constant(tensor) = self { Some(tensor) } else { None }
    }

    fn variable(&self) -> Option<&Variable> {
        self.constant().and_then(Variable::behind)
    }
}
