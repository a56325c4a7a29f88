//! The waiting jobs of one lane, sorted into the groups that batches are taken from.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::batch::Fit;
use crate::job::Job;
use crate::lane::Lane;
use crate::settings::{BatchLimits, Limits};

pub(crate) struct Queue {
    pub lane: Arc<Lane>,
    /// None is empty.
    groups: Vec<Group>,
    pub waiting: usize,
    pub rows: usize,
    /// How many threads work for it.
    pub running: usize,
    /// When it last got a thread, by the schedule's count.
    pub last_turn: u64,
}

struct Group {
    /// `None` for the jobs that run one by one.
    fit: Option<Fit>,
    jobs: VecDeque<Job>,
    rows: usize,
}

impl Group {
    /// How long it will still wait for more members.
    fn delay(&self, limits: Option<&BatchLimits>, now: Instant) -> Duration {
        match limits {
            Some(limits) if self.fit.is_some() && self.rows < limits.rows => {
                limits.timeout.saturating_sub(now.saturating_duration_since(self.jobs[0].since))
            }
            _ => Duration::ZERO,
        }
    }
}

impl Queue {
    pub fn new(lane: Arc<Lane>) -> Queue {
        Queue { lane, groups: Vec::new(), waiting: 0, rows: 0, running: 0, last_turn: 0 }
    }

    /// Gives whether that is news to an idle thread, which it is not if the job only joins a batch
    /// that goes on waiting.
    pub fn push(&mut self, job: Job, fit: Option<Fit>, limits: Option<&BatchLimits>) -> bool {
        let at = self.groups.iter().position(|group| group.fit == fit).unwrap_or_else(|| {
            self.groups.push(Group { fit, jobs: VecDeque::new(), rows: 0 });
            self.groups.len() - 1
        });
        let (group, now) = (&mut self.groups[at], job.since);
        self.waiting += 1;
        self.rows += job.rows;
        group.rows += job.rows;
        group.jobs.push_back(job);
        group.jobs.len() == 1 || group.delay(limits, now).is_zero()
    }

    /// The group that is next, and how long until it is ready.
    pub fn next(&self, limits: Option<&BatchLimits>, now: Instant) -> Option<(usize, Duration)> {
        let groups = self.groups.iter().enumerate();
        let order = groups.map(|(at, group)| (group.delay(limits, now), group.jobs[0].number, at));
        order.min().map(|(delay, _, at)| (at, delay))
    }

    /// The group's first job, and those after it that fit in its batch.
    pub fn take(&mut self, group: usize, limits: Option<&BatchLimits>) -> Vec<Job> {
        let Group { fit, jobs, .. } = &self.groups[group];
        let mut room = limits.filter(|_| fit.is_some()).map(|limits| limits.rows);
        let fits = |job: &&Job| {
            room = room.and_then(|room| room.checked_sub(job.rows));
            room.is_some()
        };
        let count = jobs.iter().take_while(fits).count().max(1);
        (0..count).map(|_| self.remove_at(group, 0)).collect()
    }

    pub fn remove(&mut self, number: u64) -> Option<Job> {
        let find = |(at, group): (usize, &Group)| {
            Some((at, group.jobs.binary_search_by_key(&number, |job| job.number).ok()?))
        };
        let (group, position) = self.groups.iter().enumerate().find_map(find)?;
        Some(self.remove_at(group, position))
    }

    fn remove_at(&mut self, at: usize, position: usize) -> Job {
        let group = &mut self.groups[at];
        let job = group.jobs.remove(position).expect("the job was found there");
        group.rows -= job.rows;
        self.rows -= job.rows;
        self.waiting -= 1;
        if group.jobs.is_empty() {
            self.groups.swap_remove(at);
        }
        job
    }

    /// Whether a new job would wait too long, were the bound `slack` times as high.
    pub fn is_too_slow(&self, limits: &Limits, slack: u32) -> bool {
        let jobs = self.waiting / slack as usize;
        let work = self.lane.pace().saturating_mul(jobs.try_into().unwrap_or(u32::MAX));
        limits.is_too_slow(jobs, work / self.running.max(1) as u32)
    }
}
