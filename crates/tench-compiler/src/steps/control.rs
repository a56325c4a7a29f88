//! Loops, branches, and addresses that depend on data.

use std::fmt;
use std::sync::OnceLock;

use tench_tensor::{DType, Result};
use tench_threads::{current_interrupt, poll_interrupt};

use super::{Binder, Place, Step, Steps, Task, Tasks};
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
    pub proceed: View,
    pub body: Steps,
}

struct WhileTask {
    condition: Tasks,
    proceed: Place,
    body: Tasks,
}

impl Step for While {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let (condition, body) = (self.condition.bind(binder)?, self.body.bind(binder)?);
        Ok(Some(Box::new(WhileTask { condition, proceed: binder.place(&self.proceed), body })))
    }
}

impl Task for WhileTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        // SAFETY: the caller's promise covers the inner tasks, and `proceed` is one bool.
        unsafe {
            loop {
                self.condition.run(frame)?;
                if self.proceed.start(frame).read() == 0 {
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
        write!(f, "while {{\n{condition}}} {} {{\n{body}}}", self.proceed)
    }
}

/// Two independent loops. A trip is often too short to share between cores, while a loop is not.
pub struct SideBySide(pub [Steps; 2]);

struct SideBySideTask {
    sides: [Tasks; 2],
    at_once: bool,
}

impl Step for SideBySide {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let alone = [(); 2].map(|()| Binder::new(binder.bindings, binder.kernels, 1));
        let mut sides = [self.0[0].bind(&alone[0])?, self.0[1].bind(&alone[1])?];
        // Trip counts are unknown, so one trip of each stands for the whole.
        let [a, b] = alone.map(|alone| alone.cycles.get());
        let shared =
            |cycles: usize| cycles / (cycles / super::LEAST_TASK_CYCLES).clamp(1, binder.threads);
        let at_once = binder.threads > 1 && a.max(b) / 4 * 3 <= shared(a).saturating_add(shared(b));
        if !at_once {
            sides = [self.0[0].bind(binder)?, self.0[1].bind(binder)?];
        }
        Ok(Some(Box::new(SideBySideTask { sides, at_once })))
    }
}

impl Task for SideBySideTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        // SAFETY: the caller's promise, and neither side writes a buffer that the other uses.
        let run = |side: usize| unsafe { self.sides[side].run(frame) };
        if !self.at_once {
            return (0..2).try_for_each(run);
        }
        let outcomes: [OnceLock<Result<()>>; 2] = Default::default();
        let interrupt = current_interrupt();
        frame.pool.run(2, &|side| {
            outcomes[side].get_or_init(|| match &interrupt {
                Some(interrupt) => interrupt.watch(|| run(side)),
                None => run(side),
            });
        });
        outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}

impl fmt::Display for SideBySide {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "side by side {{\n{}}} {{\n{}}}", indented(&self.0[0]), indented(&self.0[1]))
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
