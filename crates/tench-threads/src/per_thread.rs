//! State that concurrent calls would otherwise pass between their cores' caches.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Padded;

/// Past this many threads, some share a value.
const SHARDS: usize = 32;

/// A value for each thread, on a cache line of its own. Any thread may reach any of them.
pub struct PerThread<T>(Box<[Padded<T>; SHARDS]>);

impl<T: Default> Default for PerThread<T> {
    fn default() -> PerThread<T> {
        PerThread(Box::default())
    }
}

impl<T> PerThread<T> {
    #[inline]
    pub fn own(&self) -> &T {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        &self.0[SHARD.with(|&shard| shard)].0
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|shard| &shard.0)
    }
}

/// Memory that calls borrow. A thread gets back what it last gave if that is still here, and
/// otherwise another's, so there is about one item for each call that ever ran at once.
pub struct Idle<T> {
    only: Mutex<Vec<T>>,
    /// Most lenders never have two items, and need no more than `only`.
    shards: OnceLock<PerThread<Mutex<Vec<T>>>>,
}

impl<T> Default for Idle<T> {
    fn default() -> Idle<T> {
        Idle { only: Mutex::default(), shards: OnceLock::new() }
    }
}

impl<T> Idle<T> {
    #[inline]
    pub fn take(&self) -> Option<T> {
        let pop = |items| lock(items).pop();
        let Some(shards) = self.shards.get() else { return pop(&self.only) };
        pop(shards.own()).or_else(|| shards.all().chain([&self.only]).find_map(pop))
    }

    #[inline]
    pub fn give(&self, item: T) {
        if self.shards.get().is_none() {
            let mut only = lock(&self.only);
            if only.is_empty() {
                return only.push(item);
            }
        }
        lock(self.shards.get_or_init(PerThread::default).own()).push(item);
    }
}

fn lock<T>(items: &Mutex<Vec<T>>) -> MutexGuard<'_, Vec<T>> {
    items.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_item_given_comes_back_first() {
        let idle = Idle::default();
        (0..3).for_each(|item| idle.give(item));
        assert_eq!([(); 4].map(|()| idle.take()), [Some(2), Some(1), Some(0), None]);
    }

    #[test]
    fn a_thread_with_no_item_takes_another_threads() {
        let idle = Idle::default();
        std::thread::scope(|scope| _ = scope.spawn(|| (0..3).for_each(|item| idle.give(item))));
        assert_eq!(std::iter::from_fn(|| idle.take()).count(), 3);
    }
}
