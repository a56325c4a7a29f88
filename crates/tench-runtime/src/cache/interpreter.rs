//! Runs a segment's ops one by one, as eager mode does.
//!
//! An op has no other definition than its lowering, so each is lowered alone. That code is kept
//! for any sizes, and a new signature costs only the op that tells it from the others.

use std::sync::atomic::Ordering::Relaxed;

use tench_pjrt_client::CallPath;
use tench_tensor::{Result, bail};

use super::{MAX_TRACES, Variants};
use crate::Plan;
use crate::frame::Frame;
use crate::plan::Step;
use crate::trace::trace_alone;

impl Plan {
    /// Runs `steps[start..]`. Loops and branches among them are host steps.
    pub(super) fn interpret(&self, steps: &[Step], start: usize, frame: &mut Frame) -> Result<()> {
        steps[start].site.cache().is_interpreted.store(true, Relaxed);
        let outer = std::mem::replace(&mut frame.is_interpreting, true);
        let outcome = (start..steps.len()).try_for_each(|position| {
            match self.run_alone(&steps[..=position], frame)? {
                true => Ok(()),
                false => self.host_step(&steps[position], frame),
            }
        });
        frame.is_interpreting = outer;
        outcome
    }

    /// Runs the last of `steps` if it lowers, and tells whether it did.
    fn run_alone(&self, steps: &[Step], frame: &mut Frame) -> Result<bool> {
        let step = &steps[steps.len() - 1];
        if step.op().is_none() || step.is_outside() || step.starts_list() {
            return Ok(false);
        }
        let (cache, mut traces) = (step.site.cache(), 0);
        while !cache.needs_host_alone.load(Relaxed) {
            let variants = Variants::read(&cache.alone);
            if variants.run(self, frame)?.is_some() {
                return Ok(true);
            }
            let Some(_claim) = cache.claim(&cache.alone, &variants) else { continue };
            traces += 1;
            if traces > MAX_TRACES {
                bail!(Aborted, "{}: its variables keep changing shape", step.node);
            }
            match trace_alone(self, &frame.slots, steps)? {
                Some(mut draft) => {
                    draft.place(&self.engine, || CallPath::OnDemand)?;
                    let variant = draft.compile(|program| self.engine.backend.compile(program))?;
                    Variants::add(&cache.alone, variant);
                }
                None => cache.needs_host_alone.store(true, Relaxed),
            }
        }
        Ok(false)
    }
}

/// Frees the code of these steps alone, which holds a second copy of their weights.
pub(super) fn forget(steps: &[Step]) {
    for step in steps {
        if let Some(cache) = step.site.existing_cache() {
            cache.alone.store(None);
        }
        step.blocks().into_iter().for_each(|block| forget(&block.steps));
    }
}
