//! A version's way in.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tench::{Code, Error, Interrupt, Result, Signature, Tensor};
use tench_tensor::error;
use tench_threads::briefly;
use tokio::sync::oneshot;

use crate::batch::Fit;
use crate::brevity::{PATIENCE, SizeClass};
use crate::job::{self, Call, Inputs, Job, Task, bytes_of, contained, past_deadline};
use crate::lane::{Lane, Version};
use crate::pool::Pool;
use crate::schedule::Refusal;
use crate::{Dispatcher, Observer};

/// Decoding or encoding less than this is over in about the time of a short call.
pub const OFFLOAD_BYTES: usize = 32 << 10;

/// Each choice of outputs is a signature, and clients choose. Those past this many share a lane.
const MOST_LANES: usize = 64;

/// The queues of one version of a model.
pub struct Lanes {
    dispatcher: Dispatcher,
    version: Arc<Version>,
    /// Filled from the front.
    own: Box<[OnceLock<Arc<Lane>>]>,
    overflow: Arc<Lane>,
    offloaded: Arc<Lane>,
}

impl Lanes {
    pub(crate) fn new(dispatcher: Dispatcher, observer: Arc<dyn Observer>) -> Lanes {
        let (waiting_jobs, waiting_bytes, running) = Default::default();
        let version = Arc::new(Version { observer, waiting_jobs, waiting_bytes, running });
        let own = (0..MOST_LANES).map(|_| OnceLock::new()).collect();
        let (overflow, offloaded) = (Lane::new(&version, None), Lane::new(&version, None));
        Lanes { dispatcher, version, own, overflow, offloaded }
    }

    /// Fails with `RESOURCE_EXHAUSTED` if a request is not worth reading. It takes no lock.
    pub fn admit(&self) -> Result<()> {
        let (pool, waiting) = (self.pool(), self.version.waiting_jobs.load(Relaxed));
        if waiting == 0 {
            return Ok(());
        }
        // Which signature the request names is not known yet.
        let mut lanes = self.own.iter().map_while(OnceLock::get).peekable();
        let all_are_full = lanes.peek().is_some() && lanes.all(|lane| lane.is_full());
        Err(self.refuse(if waiting >= pool.limits.queued_jobs {
            Refusal::Jobs
        } else if pool.waiting_bytes.load(Relaxed) >= pool.limits.queued_bytes {
            Refusal::Bytes
        } else if all_are_full || self.offloaded.is_full() {
            Refusal::Wait
        } else {
            return Ok(());
        }))
    }

    /// Runs a signature of this version, and gives its outputs in order. Dropping the future, or
    /// passing the deadline, cancels the work. A short call runs on this thread.
    pub async fn call(
        &self,
        signature: &Signature,
        inputs: Vec<Option<Tensor>>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Tensor>> {
        let (lane, class) = (self.lane(signature), SizeClass::of(signature, &inputs));
        let batch = self.pool().limits.batch.as_ref().filter(|_| lane.trust.allows_batches());
        let fit = || Fit::of(signature, &inputs, lane.trust.pads(batch?));
        let should_wait = || batch.is_some_and(|it| !it.timeout.is_zero()) && fit().is_some();

        let since = Instant::now();
        if deadline.is_some_and(|deadline| since >= deadline) {
            return Err(past_deadline());
        }
        if lane.is_short(class) && !should_wait() {
            let attempt = || job::run(signature, inputs.iter().cloned());
            match Interrupt::at(since + PATIENCE).watch(|| briefly(attempt)) {
                Ok(outputs) => {
                    lane.record(signature, class, since.elapsed());
                    return Ok(outputs);
                }
                Err(error) if error.code() == Code::DeadlineExceeded => {
                    lane.record(signature, class, PATIENCE);
                }
                // It needs compiling, which says nothing of its kind.
                Err(error) if error.code() == Code::Aborted => {}
                Err(error) => return Err(error),
            }
        }

        let (fit, rows) = fit().map_or((None, 0), |(fit, rows)| (Some(fit), rows));
        let ((reply, answer), abandoned) = (oneshot::channel(), Arc::<AtomicBool>::default());
        let (signature, bytes) = (signature.clone(), total_bytes(&inputs));
        let call = Call { signature, inputs, class, deadline, abandoned: abandoned.clone(), reply };
        let job = Job { number: 0, since, bytes, rows, task: Task::Call(call) };
        let ticket = self.submit(lane, job, fit, abandoned)?;
        let Some(deadline) = deadline else { return ticket.redeem(answer).await };
        // Boxed, since every short call would otherwise move the timer's bytes about.
        let timely = Box::pin(tokio::time::timeout_at(deadline.into(), ticket.redeem(answer)));
        timely.await.unwrap_or_else(|_| Err(past_deadline()))
    }

    /// Decodes or encodes about `bytes` bytes: here if that is little, and otherwise on a compute
    /// thread. It counts towards the queue's bounds, but is never refused.
    pub async fn offload<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if bytes < OFFLOAD_BYTES {
            return contained(work);
        }
        let (reply, answer) = oneshot::channel();
        let task = Task::Other(Box::new(move || _ = reply.send(contained(work))));
        let job = Job { number: 0, since: Instant::now(), bytes, rows: 0, task };
        self.submit(&self.offloaded, job, None, Arc::default())?.redeem(answer).await
    }

    fn submit<'a>(
        &'a self,
        lane: &'a Arc<Lane>,
        job: Job,
        fit: Option<Fit>,
        abandoned: Arc<AtomicBool>,
    ) -> Result<Ticket<'a>> {
        let pool = self.pool();
        let number = pool.submit(lane, job, fit).map_err(|refusal| self.refuse(refusal))?;
        Ok(Ticket { pool, lane, number: Some(number), abandoned })
    }

    fn lane(&self, signature: &Signature) -> &Arc<Lane> {
        let new = || Lane::new(&self.version, Some(signature));
        let mut lanes = self.own.iter().map(|slot| slot.get_or_init(new));
        lanes.find(|lane| lane.serves(signature)).unwrap_or(&self.overflow)
    }

    fn refuse(&self, refusal: Refusal) -> Error {
        self.version.observer.refused();
        refusal.into()
    }

    fn pool(&self) -> &Pool {
        self.dispatcher.pool()
    }
}

fn total_bytes(inputs: &Inputs) -> usize {
    inputs.iter().flatten().map(bytes_of).sum()
}

/// A job's place. Dropping it takes the job out of its queue, or stops it if it has started.
struct Ticket<'a> {
    pool: &'a Pool,
    lane: &'a Arc<Lane>,
    /// `None` once the job is done.
    number: Option<u64>,
    abandoned: Arc<AtomicBool>,
}

impl Ticket<'_> {
    async fn redeem<T>(mut self, answer: oneshot::Receiver<Result<T>>) -> Result<T> {
        let outcome = answer.await;
        self.number = None;
        outcome.unwrap_or_else(|_| Err(error!(Internal, "the call ended without an answer")))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.abandoned.store(true, Relaxed);
            self.pool.withdraw(self.lane, number);
        }
    }
}
