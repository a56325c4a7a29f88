//! The limit on compilations that run beside the calls.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

const MOST_AT_ONCE: usize = 10;

#[derive(Default)]
pub(crate) struct Background {
    running: Mutex<Running>,
    ended: Condvar,
}

#[derive(Default)]
struct Running {
    count: usize,
    /// A forked child has none of its parent's threads.
    process: u32,
}

/// The right to run one compilation. Dropping it ends that.
pub(super) struct Permit {
    background: Arc<Background>,
    process: u32,
}

impl Background {
    fn running(&self) -> MutexGuard<'_, Running> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let process = std::process::id();
        if running.process != process {
            *running = Running { count: 0, process };
        }
        running
    }

    pub(super) fn permit(self: &Arc<Self>) -> Option<Permit> {
        let mut running = self.running();
        (running.count < MOST_AT_ONCE).then(|| {
            running.count += 1;
            Permit { background: self.clone(), process: running.process }
        })
    }

    pub fn wait(&self) {
        drop(self.ended.wait_while(self.running(), |running| running.count > 0));
    }
}

impl Permit {
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if !self.is_inherited() {
            self.background.running().count -= 1;
            self.background.ended.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_run_at_once_and_waiting_ends_with_the_last() {
        let background = Arc::<Background>::default();
        let mut permits = Vec::from_iter(std::iter::from_fn(|| background.permit()).take(99));
        assert_eq!(permits.len(), 10);
        permits.pop();
        permits.push(background.permit().expect("one has ended"));
        std::thread::spawn(|| drop(permits));
        background.wait();
        assert_eq!(background.running().count, 0);
    }
}
