//! Who may wait, and whose turn it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tench::{Error, Result};
use tench_tensor::error;

use crate::batch::Fit;
use crate::job::{Job, Task};
use crate::lane::Lane;
use crate::queue::Queue;
use crate::settings::Limits;

/// A request that was admitted has been read and decoded since. To waste that work, the expected
/// wait must be this many times what admission allows.
const ADMITTED_SLACK: u32 = 2;

/// For lanes that have nothing running while others have every core. The system then shares out
/// the cores, which is the only way past a call that takes minutes.
pub(crate) const SPARE_THREADS: usize = 8;

/// Why a request is turned away.
#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    Jobs,
    Bytes,
    Batches,
    Wait,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        let cause = match refusal {
            Refusal::Jobs => "the model's queue is full",
            Refusal::Bytes => "the queues hold as many bytes as they may",
            Refusal::Batches => "the model's queue holds max_enqueued_batches batches",
            Refusal::Wait => "the model's queue is full, or would take too long to clear",
        };
        error!(ResourceExhausted, "the server is overloaded: {cause}; try again later")
    }
}

/// Jobs of one lane for one thread: a batch, or else a single job.
pub(crate) struct Turn {
    pub lane: Arc<Lane>,
    pub jobs: Vec<Job>,
}

pub(crate) struct Schedule {
    limits: Arc<Limits>,
    /// Only those with a job that waits or runs.
    queues: Vec<Queue>,
    /// Others read it without the lock.
    waiting_bytes: Arc<AtomicUsize>,
    running: usize,
    /// Numbers jobs and turns.
    count: u64,
}

impl Schedule {
    pub fn new(limits: Arc<Limits>, waiting_bytes: Arc<AtomicUsize>) -> Schedule {
        Schedule { limits, queues: Vec::new(), waiting_bytes, running: 0, count: 0 }
    }

    /// Whether calls are so many that each is best left to its own core.
    pub fn is_crowded(&self) -> bool {
        self.running > (self.limits.threads / 2).max(1)
    }

    /// Only a call is refused. Other work is an answer's encoding, or belongs to a request that
    /// has just been admitted.
    pub fn admit(&self, lane: &Arc<Lane>, job: &Job) -> Result<(), Refusal> {
        let limits = &*self.limits;
        if let Task::Other(_) = job.task {
            return Ok(());
        }
        if lane.version.waiting_jobs.load(Relaxed) >= limits.queued_jobs {
            return Err(Refusal::Jobs);
        }
        // An empty queue takes any one job, however large, and whatever the others hold.
        let queue = self.position(lane).map(|at| &self.queues[at]);
        let Some(queue) = queue.filter(|queue| queue.waiting > 0) else { return Ok(()) };
        if self.waiting_bytes.load(Relaxed) + job.bytes > limits.queued_bytes {
            Err(Refusal::Bytes)
        } else if limits.batch.is_some_and(|it| job.rows > 0 && queue.rows >= it.queued_rows) {
            Err(Refusal::Batches)
        } else if queue.is_too_slow(limits, ADMITTED_SLACK) {
            Err(Refusal::Wait)
        } else {
            Ok(())
        }
    }

    /// Gives the job's number, and whether an idle thread should look at it.
    pub fn push(&mut self, lane: &Arc<Lane>, mut job: Job, fit: Option<Fit>) -> (u64, bool) {
        let at = self.position(lane).unwrap_or_else(|| {
            self.queues.push(Queue::new(lane.clone()));
            self.queues.len() - 1
        });
        self.count += 1;
        job.number = self.count;
        self.account(lane, 1, job.bytes as isize);
        let is_news = self.queues[at].push(job, fit, self.limits.batch.as_ref());
        let wants_thread = is_news && self.may_start(&self.queues[at]);
        self.settle(at);
        (self.count, wants_thread)
    }

    /// `None` if the job has started.
    pub fn withdraw(&mut self, lane: &Arc<Lane>, number: u64) -> Option<Job> {
        let at = self.position(lane)?;
        let job = self.queues[at].remove(number)?;
        self.account(lane, -1, -(job.bytes as isize));
        self.settle(at);
        Some(job)
    }

    /// The next turn, or else how long until a batch has waited enough, if one is waiting.
    pub fn start(&mut self) -> Result<Turn, Option<Duration>> {
        let (now, limits) = (Instant::now(), self.limits.batch);
        let candidates = self.queues.iter().enumerate().filter(|(_, queue)| self.may_start(queue));
        let rank = |(at, queue): (usize, &Queue)| {
            let (group, delay) = queue.next(limits.as_ref(), now)?;
            Some((delay, queue.running, queue.last_turn, at, group))
        };
        let (delay, _, _, at, group) = candidates.filter_map(rank).min().ok_or(None)?;
        if !delay.is_zero() {
            return Err(Some(delay));
        }
        self.count += 1;
        self.running += 1;
        let queue = &mut self.queues[at];
        queue.running += 1;
        queue.lane.version.running.fetch_add(1, Relaxed);
        queue.last_turn = self.count;
        let (lane, jobs) = (queue.lane.clone(), queue.take(group, limits.as_ref()));
        let bytes: usize = jobs.iter().map(|job| job.bytes).sum();
        self.account(&lane, -(jobs.len() as isize), -(bytes as isize));
        self.settle(at);
        Ok(Turn { lane, jobs })
    }

    /// Ends a turn that took this long for each of its jobs.
    pub fn finish(&mut self, lane: &Arc<Lane>, each: Duration) {
        let at = self.position(lane).expect("a queue stays while it runs");
        lane.record_pace(each);
        lane.version.running.fetch_sub(1, Relaxed);
        self.running -= 1;
        self.queues[at].running -= 1;
        self.settle(at);
    }

    pub fn wants_thread(&self) -> bool {
        self.queues.iter().any(|queue| queue.waiting > 0 && self.may_start(queue))
    }

    /// A lane with nothing running may start on a spare thread, so that slow calls hold up only
    /// their own. No version gets all of those.
    fn may_start(&self, queue: &Queue) -> bool {
        if queue.running == 0 {
            let held = queue.lane.version.running.load(Relaxed);
            return held < self.limits.threads + SPARE_THREADS / 2;
        }
        let batch = self.limits.batch.filter(|_| queue.rows > 0);
        let has_room = batch.is_none_or(|batch| queue.running < batch.threads);
        self.running < self.limits.threads && has_room
    }

    fn position(&self, lane: &Arc<Lane>) -> Option<usize> {
        self.queues.iter().position(|queue| Arc::ptr_eq(&queue.lane, lane))
    }

    fn account(&self, lane: &Lane, jobs: isize, bytes: isize) {
        let add = |total: &AtomicUsize, change| {
            let sum = total.load(Relaxed).wrapping_add_signed(change);
            total.store(sum, Relaxed);
            sum
        };
        let version = &*lane.version;
        add(&self.waiting_bytes, bytes);
        let (jobs, bytes) = (add(&version.waiting_jobs, jobs), add(&version.waiting_bytes, bytes));
        version.observer.queued(jobs, bytes);
    }

    /// Follows every change to a queue.
    fn settle(&mut self, at: usize) {
        let (queue, limits) = (&self.queues[at], &*self.limits);
        let has_all_batches = limits.batch.is_some_and(|batch| queue.rows >= batch.queued_rows);
        queue.lane.set_full(has_all_batches || queue.is_too_slow(limits, 1));
        if queue.waiting + queue.running == 0 {
            self.queues.swap_remove(at);
        }
    }
}
