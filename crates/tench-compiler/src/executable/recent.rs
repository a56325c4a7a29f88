//! What is kept for the sets of sizes that a program was called with last.

use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use arc_swap::{ArcSwapOption, Guard};
use rustc_hash::FxBuildHasher;

use crate::backend::lock;

/// Binding a transformer takes a tenth as long as a short call of it, so the lengths of ordinary
/// traffic should all stay bound.
const MOST_KEPT: usize = 256;
const LEAST_KEPT: usize = 32;
/// A binding takes a few hundred bytes for each buffer, so large programs keep fewer.
const MOST_BUFFERS: usize = 1 << 16;
/// Changing the favourite visits every thread, so it takes this many look-ups in a row.
const FAVOURITE_STREAK: u32 = 64;

pub struct Recent<T> {
    /// Found without a write that other cores would see.
    favourite: ArcSwapOption<Entry<T>>,
    list: Mutex<List<T>>,
    capacity: usize,
}

struct List<T> {
    /// The most recently used first. The hash lets a search read nothing but the list.
    entries: Vec<(u64, Arc<Entry<T>>)>,
    /// How often in a row the first has been asked for.
    streak: u32,
}

struct Entry<T> {
    bindings: Box<[i64]>,
    value: T,
}

impl<T> Entry<T> {
    /// Not `==`: on an empty box's dangling pointer, glibc's masked `memcmp` takes a slow assist.
    fn is_for(&self, bindings: &[i64]) -> bool {
        self.bindings.iter().eq(bindings)
    }
}

/// A value, which outlives its eviction.
pub struct Kept<T>(Guard<Option<Arc<Entry<T>>>>);

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("only an entry is handed out").value
    }
}

impl<T> Recent<T> {
    pub fn for_buffers(buffers: usize) -> Recent<T> {
        let capacity = (MOST_BUFFERS / buffers.max(1)).clamp(LEAST_KEPT, MOST_KEPT);
        let list = Mutex::new(List { entries: Vec::new(), streak: 0 });
        Recent { favourite: ArcSwapOption::empty(), list, capacity }
    }

    #[inline]
    pub fn get(&self, bindings: &[i64]) -> Option<Kept<T>> {
        let favourite = self.favourite.load();
        match favourite.as_ref().is_some_and(|entry| entry.is_for(bindings)) {
            true => Some(Kept(favourite)),
            false => self.search(bindings),
        }
    }

    fn search(&self, bindings: &[i64]) -> Option<Kept<T>> {
        let (hash, mut list) = (FxBuildHasher.hash_one(bindings), lock(&self.list));
        let at = list.entries.iter().position(|old| old.0 == hash && old.1.is_for(bindings))?;
        list.entries[..=at].rotate_right(1);
        list.streak = if at == 0 { (list.streak + 1) % FAVOURITE_STREAK } else { 1 };
        let (entry, is_favourite) = (Some(list.entries[0].1.clone()), list.streak == 0);
        drop(list);
        if is_favourite {
            self.favourite.store(entry.clone());
        }
        Some(Kept(Guard::from_inner(entry)))
    }

    pub fn insert(&self, bindings: &[i64], value: T) -> Kept<T> {
        let entry = Arc::new(Entry { bindings: bindings.into(), value });
        let mut list = lock(&self.list);
        list.entries.insert(0, (FxBuildHasher.hash_one(bindings), entry.clone()));
        list.streak = 1;
        let oldest = if list.entries.len() > self.capacity { list.entries.pop() } else { None };
        // Freeing it is slow, and other calls should not wait for that.
        drop(list);
        drop(oldest);
        Kept(Guard::from_inner(Some(entry)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_makes_room() {
        for (buffers, capacity) in [(10, 256), (1024, 64), (100_000, 32)] {
            let (recent, key) = (Recent::for_buffers(buffers), |n| [1, n]);
            (0..capacity).for_each(|n| _ = recent.insert(&key(n), n));
            assert_eq!(recent.get(&key(0)).map(|value| *value), Some(0));
            recent.insert(&key(capacity), capacity);
            let lost = Vec::from_iter((0..=capacity).filter(|&n| recent.get(&key(n)).is_none()));
            assert_eq!(lost, [1]);
        }
    }

    #[test]
    fn the_favourite_answers_only_for_its_own_sizes() {
        let recent = Recent::for_buffers(1);
        (0..2).for_each(|n| _ = recent.insert(&[n], n));
        for n in [0, 1, 0] {
            (0..2 * FAVOURITE_STREAK).for_each(|_| assert_eq!(*recent.get(&[n]).unwrap(), n));
            assert_eq!(recent.favourite.load().as_ref().map(|entry| entry.value), Some(n));
            assert!(recent.get(&[2]).is_none());
        }
    }
}
