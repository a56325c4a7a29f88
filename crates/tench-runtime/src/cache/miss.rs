//! Runs a segment: by its code if there is any, and otherwise as the compile mode says.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use tench_graph::Marking;
use tench_pjrt_client::CallPath;
use tench_tensor::{Result, bail};
use tench_threads::require_leisure;

use super::background::Permit;
use super::request::{Request, Requests};
use super::{Cache, CompileMode, MAX_TRACES, Variants, interpreter};
use crate::frame::Frame;
use crate::plan::{Home, Step};
use crate::trace::{Draft, Outcome, trace};
use crate::variant::{Code, Variant};
use crate::{Engine, Plan};

/// What becomes of a call that no variant accepts.
enum Verdict {
    Compile,
    /// It leaves a request, which is compiled on another thread if there is a permit.
    Defer(Option<Permit>),
    /// It runs op by op up to this position, and leaves nothing.
    Interpret(usize),
}

impl Plan {
    /// Runs the segment at `position`, and gives the position after it. `None` if the step there
    /// turns out to be for the host.
    #[inline]
    pub(crate) fn run_segment(
        &self,
        steps: &[Step],
        position: usize,
        frame: &mut Frame,
    ) -> Result<Option<usize>> {
        let (step, mut traces) = (&steps[position], 0);
        let cache = step.site.cache();
        cache.counts.add_run();
        while !step.site.is_on_host() {
            let variants = Variants::read(&cache.variants);
            if let Some(end) = variants.run(self, frame)? {
                if cache.is_interpreted.load(Relaxed) {
                    cache.end_interpreting(&steps[position..end]);
                }
                return Ok(Some(end));
            }
            require_leisure()?;
            let Some(claim) = cache.claim(&cache.variants, &variants) else { continue };
            traces += 1;
            if traces > MAX_TRACES {
                bail!(Aborted, "{}: its variables keep changing shape", step.node);
            }
            if let Some(end) = self.miss(steps, position, frame, claim)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    /// Gives the position that it ran up to, or `None` if the variants are worth another try.
    #[cold]
    fn miss(
        &self,
        steps: &[Step],
        position: usize,
        frame: &mut Frame,
        mut claim: MutexGuard<Requests>,
    ) -> Result<Option<usize>> {
        let cache = steps[position].site.cache();
        let verdict = self.judge(steps, position, frame, &mut claim);
        let started = Instant::now();
        let traced = || self.engine.timed(|| self.trace_and_place(steps, position, frame));
        let end = match verdict {
            Verdict::Interpret(end) => end,
            verdict => match (traced()?, verdict) {
                (Outcome::Host, _) => return Ok(None),
                (Outcome::Draft(draft), Verdict::Defer(permit)) if draft.needs_code() => {
                    let (end, permit) = (draft.variant().end, permit.map(Arc::new));
                    claim.add(Request::new(&draft, permit.as_ref()));
                    if let Some(permit) = permit {
                        let (cache, engine) = (cache.clone(), self.engine.clone());
                        cache.compile_in_background(engine, draft, started.elapsed(), permit);
                    }
                    end
                }
                (Outcome::Draft(draft), _) => {
                    let variant = cache.compile(&self.engine, draft, started.elapsed())?;
                    Variants::add(&cache.variants, variant);
                    return Ok(None);
                }
                (Outcome::Faulty { at, .. }, Verdict::Defer(_)) => at + 1,
                (Outcome::Faulty { before, at, error }, _) => {
                    drop(claim);
                    if let Some(draft) = before
                        && !cache
                            .compile(&self.engine, draft, started.elapsed())?
                            .try_run(self, frame)?
                    {
                        return Ok(None);
                    }
                    if steps[at].op().is_some() {
                        return Err(error);
                    }
                    // The fault is in a loop or a branch, and counts only if the call gets there.
                    self.host_step(&steps[at], frame)?;
                    steps[at].site.move_to_host();
                    return Ok(Some(at + 1));
                }
            },
        };
        drop(claim);
        self.interpret(&steps[..end], position, frame)?;
        Ok(Some(end))
    }

    fn trace_and_place(&self, steps: &[Step], position: usize, frame: &Frame) -> Result<Outcome> {
        let mut outcome = trace(self, &frame.slots, steps, position)?;
        if let Outcome::Draft(draft) | Outcome::Faulty { before: Some(draft), .. } = &mut outcome {
            let segment = &steps[position..draft.variant().end];
            draft.place(&self.engine, || match segment.iter().any(must_compile) {
                true => CallPath::Launch,
                false => CallPath::AutoCluster,
            })?;
        }
        Ok(outcome)
    }

    fn judge(
        &self,
        steps: &[Step],
        position: usize,
        frame: &Frame,
        requests: &mut Requests,
    ) -> Verdict {
        let (mode, first) = (self.engine.compile_mode(), &steps[position]);
        if mode == CompileMode::Strict || self.is_derived(first) {
            return Verdict::Compile;
        }
        let continues = |step: &&Step| !step.site.is_on_host() && step.gate == first.gate;
        let rest = || steps[position + 1..].iter().take_while(continues);
        if must_compile(first) || rest().any(must_compile) {
            return Verdict::Compile;
        }
        let until_code = || position + 1 + rest().take_while(|step| !has_code(step)).count();
        let counts = &first.site.cache().counts;
        if frame.is_interpreting || counts.is_megamorphic() {
            return Verdict::Interpret(until_code());
        }
        match (requests.take(self, &frame.slots), mode) {
            (Some(request), _) if request.is_being_compiled() => {
                let end = request.end;
                requests.add(request);
                Verdict::Interpret(end)
            }
            // If it failed in the background, this brings the error to a caller.
            (Some(_), _) => Verdict::Compile,
            (None, CompileMode::Lazy) if counts.compilations() == 0 => Verdict::Compile,
            (None, CompileMode::Lazy) => Verdict::Defer(None),
            (None, _) => match self.engine.background.permit() {
                Some(permit) => Verdict::Defer(Some(permit)),
                None => Verdict::Interpret(until_code()),
            },
        }
    }

    /// Such a step is a segment of one op, which is all that the interpreter would run.
    fn is_derived(&self, step: &Step) -> bool {
        step.outputs.iter().any(|(_, slot)| matches!(self.homes[slot.index()], Home::Derived(_)))
    }
}

fn must_compile(step: &Step) -> bool {
    step.scope.marking(&step.node) == Some(Marking::MustCompile)
        || step.blocks().into_iter().flat_map(|block| &block.steps).any(must_compile)
}

fn has_code(step: &Step) -> bool {
    step.site.existing_cache().is_some_and(|cache| Variants::read(&cache.variants).0.is_some())
}

impl Cache {
    /// Most segments never need a second program, nor then the interpreter again.
    #[cold]
    fn end_interpreting(&self, segment: &[Step]) {
        self.is_interpreted.store(false, Relaxed);
        if self.counts.compilations() == 1 {
            interpreter::forget(segment);
        }
    }

    pub(super) fn compile(
        &self,
        engine: &Engine,
        draft: Draft,
        tracing: Duration,
    ) -> Result<Variant> {
        draft.compile(|program| {
            let started = Instant::now();
            let executable = engine.timed(|| engine.compile(program))?;
            self.counts.add_compilation(tracing + started.elapsed());
            Ok(executable)
        })
    }

    /// Any failure leaves the request, for its next call to compile.
    fn compile_in_background(
        self: Arc<Self>,
        engine: Arc<Engine>,
        draft: Draft,
        tracing: Duration,
        permit: Arc<Permit>,
    ) {
        let job = move || -> Result<()> {
            let variant = self.compile(&engine, draft, tracing)?;
            if let Code::Compiled(executable, _) = &variant.code {
                variant.weights.ready(&engine, Some(executable))?;
            }
            let mut claim = self.lock();
            Variants::add(&self.variants, variant);
            claim.finish(&permit);
            Ok(())
        };
        let thread = std::thread::Builder::new().name("tench-compile".into());
        _ = thread.stack_size(tench_threads::COMPILING_STACK_BYTES).spawn(job);
    }
}
