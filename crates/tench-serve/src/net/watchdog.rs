//! Counts the connections, and ends those that are slow, idle, old or in the way of a drain.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::client::{Activity, Client, Protocol};
use crate::state::State;

/// Connections that are kept only to be refused in their own protocol, or to answer a probe.
pub const MAX_SURPLUS: usize = 64;
const SURPLUS_LIFE: Duration = Duration::from_secs(2);
/// How long a client with nothing in flight gets to have its last word.
const FAREWELL: Duration = Duration::from_secs(1);
const DRAIN_TICK: Duration = Duration::from_millis(10);

pub struct Watchdog {
    state: Arc<State>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    entries: HashMap<u64, Entry>,
    next_id: u64,
    surplus: usize,
}

struct Entry {
    client: Arc<Client>,
    /// Dropping these gives the orders.
    finish: Option<oneshot::Sender<()>>,
    close: Option<oneshot::Sender<()>>,
    opened: Instant,
    finished: usize,
    quiet_since: Instant,
    head_since: Option<Instant>,
}

/// A connection's place in the table.
pub struct Ticket {
    watchdog: Arc<Watchdog>,
    id: u64,
    pub client: Arc<Client>,
    /// Take no more requests, and end after those in flight.
    pub finish: oneshot::Receiver<()>,
    pub close: oneshot::Receiver<()>,
}

impl Watchdog {
    pub fn new(state: Arc<State>) -> Arc<Watchdog> {
        Arc::new(Watchdog { state, table: Mutex::default() })
    }

    /// Raises the limit on open files if it can, and gives the number of connections that leaves
    /// enough of them for loading models.
    pub fn affordable_connections(wanted: usize) -> usize {
        const OTHER_FILES: usize = 64 + MAX_SURPLUS;
        let needed = wanted.saturating_add(OTHER_FILES) as u64;
        let files = rlimit::increase_nofile_limit(needed).unwrap_or(needed).min(needed) as usize;
        wanted.min(files.saturating_sub(OTHER_FILES).max(files / 4))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if there is not even room to refuse it.
    pub(super) fn enter(self: &Arc<Self>, protocol: Protocol) -> Option<Ticket> {
        let mut table = self.table();
        let is_full = table.entries.len() - table.surplus >= self.state.limits.connections;
        let is_surplus = is_full || self.state.is_draining();
        if is_surplus && table.surplus >= MAX_SURPLUS {
            return None;
        }
        let (state, activity) = (self.state.clone(), Activity::default());
        let client = Arc::new(Client { state, protocol, is_surplus, activity });
        let (finish, close) = (oneshot::channel(), oneshot::channel());
        let now = Instant::now();
        let entry = Entry {
            client: client.clone(),
            finish: Some(finish.0),
            close: Some(close.0),
            opened: now,
            finished: 0,
            quiet_since: now,
            head_since: Some(now),
        };
        let id = table.next_id;
        table.next_id += 1;
        table.surplus += usize::from(is_surplus);
        table.entries.insert(id, entry);
        Some(Ticket { watchdog: self.clone(), id, client, finish: finish.1, close: close.1 })
    }

    pub async fn patrol(self: Arc<Self>) {
        let limits = &self.state.limits;
        let shortest = limits.client_timeout.min(limits.idle_timeout);
        let shortest = shortest.min(limits.grpc_connection_age.unwrap_or(shortest));
        let tick = (shortest / 8).clamp(DRAIN_TICK, Duration::from_secs(1));
        loop {
            tokio::time::sleep(tick).await;
            self.sweep();
        }
    }

    /// Refuses new work from now on, and waits for the connections that may have some.
    pub async fn drain(&self) {
        self.state.draining.store(true, Relaxed);
        while self.sweep() > 0 {
            tokio::time::sleep(DRAIN_TICK).await;
        }
    }

    /// Gives the number of connections, without the surplus.
    fn sweep(&self) -> usize {
        let mut table = self.table();
        let now = Instant::now();
        table.entries.values_mut().for_each(|entry| entry.check(now));
        table.entries.len() - table.surplus
    }
}

impl Entry {
    fn check(&mut self, now: Instant) {
        let Client { state, protocol, is_surplus, activity } = &*self.client;
        let limits = &state.limits;
        let finished = activity.finished.load(Relaxed);
        if activity.running.load(Relaxed) > 0 || finished != self.finished {
            (self.finished, self.quiet_since, self.head_since) = (finished, now, None);
        } else if activity.is_multiplexed.load(Relaxed) {
            self.head_since = None;
        } else if activity.has_read.load(Relaxed) {
            self.head_since.get_or_insert(now);
        }

        let (age, quiet) = (now - self.opened, now - self.quiet_since);
        let is_blocked = activity.is_write_blocked.load(Relaxed);
        let farewell = if is_blocked { limits.client_timeout } else { FAREWELL };
        if self.head_since.is_some_and(|since| now - since > limits.client_timeout)
            || activity.has_late_download(now)
            || (*is_surplus && age > SURPLUS_LIFE)
            || (self.finish.is_none() && quiet > farewell)
        {
            self.close = None;
        }

        let is_old = *protocol == Protocol::Grpc
            && limits.grpc_connection_age.is_some_and(|limit| age > limit);
        // HTTP/1 cannot warn a client, so one that may be sending now is told in its next answer.
        let is_drained = state.is_draining()
            && !is_surplus
            && (activity.is_multiplexed.load(Relaxed) || quiet > FAREWELL);
        let is_due = is_old || is_drained || quiet > limits.idle_timeout;
        if is_due && self.finish.take().is_some() {
            self.quiet_since = now;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut table = self.watchdog.table();
        table.entries.remove(&self.id);
        table.surplus -= usize::from(self.client.is_surplus);
    }
}
