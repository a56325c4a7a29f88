//! The compute threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Instant;

use tench::Result;
use tench_tensor::error;
use tench_threads::{COMPILING_STACK_BYTES, work_alone_while};

use crate::batch::{self, Fit};
use crate::job::{Job, Task, contained};
use crate::lane::Lane;
use crate::schedule::{Refusal, SPARE_THREADS, Schedule, Turn};
use crate::settings::Limits;
use crate::{Lanes, Observer, Settings};

/// Runs the calls of every version. Its threads end with its last clone and its last [`Lanes`].
#[derive(Clone)]
pub struct Dispatcher(Arc<Owner>);

struct Owner(Arc<Pool>);

pub(crate) struct Pool {
    pub limits: Arc<Limits>,
    pub waiting_bytes: Arc<AtomicUsize>,
    is_crowded: Arc<AtomicBool>,
    state: Mutex<State>,
}

struct State {
    schedule: Schedule,
    /// The last to fall idle is the first to wake, so few threads keep scratch memory in use.
    idle: Vec<Thread>,
    is_closing: bool,
}

impl Dispatcher {
    pub fn new(settings: Settings) -> Result<Dispatcher> {
        let (limits, waiting_bytes) = (Arc::new(Limits::new(&settings)?), Arc::default());
        let schedule = Schedule::new(limits.clone(), Arc::clone(&waiting_bytes));
        let state = Mutex::new(State { schedule, idle: Vec::new(), is_closing: false });
        let owner =
            Owner(Arc::new(Pool { limits, waiting_bytes, is_crowded: Arc::default(), state }));
        for _ in 0..owner.0.limits.threads + SPARE_THREADS {
            let (pool, thread) = (owner.0.clone(), thread::Builder::new());
            let thread = thread.name("tench-compute".into()).stack_size(COMPILING_STACK_BYTES);
            thread
                .spawn(move || pool.serve())
                .map_err(|cause| error!(ResourceExhausted, "starting a compute thread: {cause}"))?;
        }
        Ok(Dispatcher(Arc::new(owner)))
    }

    /// The queues of one version.
    pub fn lanes(&self, observer: Arc<dyn Observer>) -> Lanes {
        Lanes::new(self.clone(), observer)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_closing = true;
        state.idle.drain(..).for_each(|thread| thread.unpark());
    }
}

impl Pool {
    /// Gives the job's number.
    pub fn submit(&self, lane: &Arc<Lane>, job: Job, fit: Option<Fit>) -> Result<u64, Refusal> {
        let mut state = self.lock();
        state.schedule.admit(lane, &job)?;
        let (number, wants_thread) = state.schedule.push(lane, job, fit);
        State::release(state, wants_thread);
        Ok(number)
    }

    pub fn withdraw(&self, lane: &Arc<Lane>, number: u64) {
        let job = self.lock().schedule.withdraw(lane, number);
        // Outside the lock: this may free a model, or the dispatcher.
        drop(job);
    }

    fn serve(&self) {
        work_alone_while(self.is_crowded.clone());
        let this = thread::current();
        let mut state = self.lock();
        while !state.is_closing {
            let turn = state.schedule.start();
            self.is_crowded.store(state.schedule.is_crowded(), Relaxed);
            match turn {
                Ok(Turn { lane, jobs }) => {
                    let wants_thread = state.schedule.wants_thread();
                    State::release(state, wants_thread);
                    let (started, count) = (Instant::now(), jobs.len() as u32);
                    // Whoever is left without an answer sees that its channel has closed.
                    _ = contained(|| {
                        self.work(&lane, jobs);
                        Ok(())
                    });
                    let each = started.elapsed() / count;
                    state = self.lock();
                    state.schedule.finish(&lane, each);
                }
                Err(delay) => {
                    state.idle.push(this.clone());
                    drop(state);
                    delay.map_or_else(thread::park, thread::park_timeout);
                    state = self.lock();
                    state.idle.retain(|thread| thread.id() != this.id());
                }
            }
        }
    }

    fn work(&self, lane: &Lane, jobs: Vec<Job>) {
        let limits = self.limits.batch.as_ref().filter(|_| jobs[0].rows > 0);
        let mut calls = Vec::new();
        for job in jobs {
            match job.task {
                Task::Other(work) => work(),
                Task::Call(call) => {
                    lane.version.observer.waited(job.since.elapsed());
                    calls.push(call);
                }
            }
        }
        match limits {
            Some(limits) => batch::finish(lane, limits, calls),
            None => calls.into_iter().for_each(|call| call.finish(lane)),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Unlocks first, so that a thread does not wake only to wait for the lock.
    fn release(mut state: MutexGuard<State>, wants_thread: bool) {
        let sleeper = if wants_thread { state.idle.pop() } else { None };
        drop(state);
        sleeper.inspect(Thread::unpark);
    }
}
