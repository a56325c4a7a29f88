//! Loops, branches, and addresses that depend on data.

use std::fmt;

use tench_tensor::{DType, Result};
use tench_threads::poll_interrupt;

use super::{Binder, Place, Step, Steps, Task, Tasks};
use crate::batches::at_once;
use crate::frame::Frame;
use crate::memory::{BufferId, View};

/// # Safety
/// `scalar` is one `i32` or `i64` in the frame.
unsafe fn read_index(scalar: &Place, frame: &Frame) -> i64 {
    let start = scalar.start(frame);
    // SAFETY: the caller's promise.
    unsafe {
        if scalar.dtype == DType::I32 {
            start.cast::<i32>().read().into()
        } else {
            start.cast::<i64>().read()
        }
    }
}

fn indented(steps: &Steps) -> String {
    steps.to_string().lines().flat_map(|line| ["  ", line, "\n"]).collect()
}

pub struct While {
    pub condition: Steps,
    /// A bool scalar, or else integer scalars in pairs, of which each first must be the smaller.
    pub proceed: Vec<View>,
    pub body: Steps,
}

struct WhileTask {
    condition: Tasks,
    proceed: Vec<Place>,
    body: Tasks,
}

impl Step for While {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let (condition, body) = (self.condition.bind(binder)?, self.body.bind(binder)?);
        let proceed = self.proceed.iter().map(|view| binder.place(view)).collect();
        Ok(Some(Box::new(WhileTask { condition, proceed, body })))
    }
}

impl Task for WhileTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        // SAFETY: the caller's promise covers the inner tasks, and `proceed` is scalars.
        unsafe {
            loop {
                self.condition.run(frame)?;
                let holds = match &self.proceed[..] {
                    [flag] => flag.start(frame).read() != 0,
                    pairs => (pairs.as_chunks().0.iter())
                        .all(|[low, high]| read_index(low, frame) < read_index(high, frame)),
                };
                if !holds {
                    return Ok(());
                }
                self.body.run(frame)?;
                poll_interrupt()?;
            }
        }
    }
}

impl fmt::Display for While {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (condition, body) = (indented(&self.condition), indented(&self.body));
        let proceed = Vec::from_iter(self.proceed.iter().map(View::to_string)).join(" ");
        write!(f, "while {{\n{condition}}} {proceed} {{\n{body}}}")
    }
}

/// Two independent loops. A trip is often too short to share between cores, while a loop is not.
pub struct SideBySide {
    /// What each loop alone needs done first.
    pub leads: [Steps; 2],
    pub loops: [Steps; 2],
}

struct SideBySideTask {
    /// These run first, one after the other.
    shared: Vec<Tasks>,
    sides: [Vec<Tasks>; 2],
}

/// Each on a thread of its own, with the cycles of its work. One trip stands for a whole loop.
fn bind_alone(pair: &[Steps; 2], binder: &Binder) -> Result<([Tasks; 2], [usize; 2])> {
    let alone = [(); 2].map(|()| Binder::new(binder.bindings, binder.kernels, 1));
    let tasks = [pair[0].bind(&alone[0])?, pair[1].bind(&alone[1])?];
    Ok((tasks, alone.map(|alone| alone.cycles.get())))
}

impl Binder<'_> {
    /// Whether all the work so far is enough to hand to another core.
    pub fn is_worth_a_thread(&self) -> bool {
        self.cycles.get() >= super::LEAST_TASK_CYCLES
    }
}

impl Step for SideBySide {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let mut task = SideBySideTask { shared: Vec::new(), sides: Default::default() };
        let pays = |[a, b]: [usize; 2]| {
            let shared = |cycles: usize| {
                cycles / (cycles / super::LEAST_TASK_CYCLES).clamp(1, binder.threads)
            };
            a.max(b) / 4 * 3 <= shared(a).saturating_add(shared(b))
        };
        // Once the loops are shared out, their leads are too.
        let mut may_part = binder.threads > 1;
        let mut in_turn = Vec::new();
        for pair in [&self.loops, &self.leads] {
            let alone = may_part.then(|| bind_alone(pair, binder)).transpose()?;
            match alone.filter(|&(_, cycles)| pays(cycles)) {
                Some((tasks, _)) => {
                    task.sides.iter_mut().zip(tasks).for_each(|(side, own)| side.insert(0, own));
                }
                None => {
                    may_part = false;
                    in_turn.push(pair);
                }
            }
        }
        let in_turn = in_turn.into_iter().rev().flatten();
        task.shared = in_turn.map(|steps| steps.bind(binder)).collect::<Result<_>>()?;
        Ok(Some(Box::new(task)))
    }
}

impl Task for SideBySideTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        // SAFETY: the caller's promise, and neither side writes a buffer that the other uses.
        let run = |all: &[Tasks]| all.iter().try_for_each(|tasks| unsafe { tasks.run(frame) });
        run(&self.shared)?;
        if self.sides[0].is_empty() {
            return Ok(());
        }
        at_once(frame.pool, 2, |side| run(&self.sides[side]))
    }
}

impl fmt::Display for SideBySide {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [a, b] = [0, 1].map(|side| indented(&self.leads[side]) + &indented(&self.loops[side]));
        write!(f, "side by side {{\n{a}}} {{\n{b}}}")
    }
}

pub struct Case {
    pub index: View,
    pub branches: Vec<Steps>,
}

struct CaseTask {
    index: Place,
    branches: Vec<Tasks>,
}

impl Step for Case {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let branches =
            self.branches.iter().map(|branch| branch.bind(binder)).collect::<Result<_>>()?;
        Ok(Some(Box::new(CaseTask { index: binder.place(&self.index), branches })))
    }
}

impl Task for CaseTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        // SAFETY: the caller's promise covers the index and the inner tasks.
        unsafe {
            let chosen = usize::try_from(read_index(&self.index, frame)).unwrap_or(usize::MAX);
            self.branches[chosen.min(self.branches.len() - 1)].run(frame)
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "case {}", self.index)?;
        self.branches.iter().try_for_each(|branch| write!(f, " {{\n{}}}", indented(branch)))
    }
}

/// Points the buffer of `part` into `whole`, at starts that are clamped to keep it inside.
pub struct Locate {
    pub whole: View,
    pub part: View,
    /// `(axis, scalar)`.
    pub starts: Vec<(usize, View)>,
}

struct LocateTask {
    whole: Place,
    part: BufferId,
    /// `(axis, scalar, its largest value)`.
    starts: Vec<(usize, Place, i64)>,
}

impl Step for Locate {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let start = |(axis, scalar): &(usize, View)| {
            let size = |view: &View| view.layout.dims[*axis].eval(binder.bindings);
            (*axis, binder.place(scalar), size(&self.whole) - size(&self.part))
        };
        let starts = self.starts.iter().map(start).collect();
        Ok(Some(Box::new(LocateTask {
            whole: binder.place(&self.whole),
            part: self.part.buffer,
            starts,
        })))
    }
}

impl Task for LocateTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        let mut first = self.whole.start(frame);
        for (axis, scalar, largest) in &self.starts {
            // SAFETY: the caller's promise.
            let start = unsafe { read_index(scalar, frame) }.min(*largest).max(0);
            first = first.wrapping_offset(start as isize * self.whole.strides[*axis]);
        }
        frame.set_base(self.part, first);
        Ok(())
    }
}

impl fmt::Display for Locate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "locate {} in {}", self.part, self.whole)
    }
}
