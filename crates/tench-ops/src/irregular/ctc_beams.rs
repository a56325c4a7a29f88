//! Beam search over the label prefixes of one sequence. The last class is the blank.

use rustc_hash::FxHashMap;
use tench_tensor::{Result, check_room};
use tench_threads::poll_interrupt;

use super::ctc::{NEVER, log_add};

/// The logarithm of a prefix's probability, and of its parts that end in a blank and in a label.
#[derive(Clone, Copy)]
struct Odds {
    total: f64,
    blank: f64,
    label: f64,
}

const OUT: Odds = Odds { total: NEVER, blank: NEVER, label: NEVER };

struct Prefix {
    /// The prefix without its last label, and that label. The empty prefix has neither.
    origin: Option<(usize, usize)>,
    before: Odds,
    /// [`OUT`] unless the prefix is in the beam.
    now: Odds,
}

impl Prefix {
    /// The probability of being ready, before this step, to add `label`. A repeat needs a blank.
    fn ready_for(&self, label: usize) -> f64 {
        let repeats = self.origin.is_some_and(|(_, last)| last == label);
        if repeats { self.before.blank } else { self.before.total }
    }
}

pub(super) struct Search {
    width: usize,
    prefixes: Vec<Prefix>,
    by_origin: FxHashMap<(usize, usize), usize>,
    /// Best first.
    beam: Vec<usize>,
}

impl Search {
    pub fn new(width: usize) -> Search {
        let empty =
            Prefix { origin: None, before: OUT, now: Odds { total: 0.0, blank: 0.0, ..OUT } };
        Search { width, prefixes: vec![empty], by_origin: FxHashMap::default(), beam: vec![0] }
    }

    /// Takes in the logarithm of each class's probability at the next step.
    pub fn step(&mut self, classes: &[f64]) -> Result<()> {
        let (old, blank) = (std::mem::take(&mut self.beam), classes.len() - 1);
        old.iter().for_each(|&number| self.prefixes[number].before = self.prefixes[number].now);
        for &number in &old {
            let Prefix { origin, before, mut now } = self.prefixes[number];
            if let Some((parent, label)) = origin {
                let parent = &self.prefixes[parent];
                if parent.now.total != NEVER {
                    now.label = log_add(now.label, parent.ready_for(label));
                }
                now.label += classes[label];
            }
            now.blank = before.total + classes[blank];
            now.total = log_add(now.blank, now.label);
            self.prefixes[number].now = now;
            self.enter(number);
            self.check()?;
        }
        for &parent in &old {
            if self.admits(self.prefixes[parent].before.total) {
                (0..blank).for_each(|label| self.extend(parent, label, classes[label]));
                self.check()?;
            }
        }
        Ok(())
    }

    /// A very wide beam grows exponentially, so it has to heed the deadline and the memory limit.
    fn check(&self) -> Result<()> {
        // The table and the vectors' spare room take about as much again.
        check_room(2 * size_of_val(&self.prefixes[..]))?;
        poll_interrupt()
    }

    fn extend(&mut self, parent: usize, label: usize, odds: f64) {
        let known = self.by_origin.get(&(parent, label)).copied();
        if known.is_some_and(|number| self.prefixes[number].now.total != NEVER) {
            return;
        }
        let total = odds + self.prefixes[parent].ready_for(label);
        if !self.admits(total) {
            known.into_iter().for_each(|number| self.prefixes[number].before = OUT);
            return;
        }
        let number = known.unwrap_or_else(|| {
            self.by_origin.insert((parent, label), self.prefixes.len());
            self.prefixes.push(Prefix { origin: Some((parent, label)), before: OUT, now: OUT });
            self.prefixes.len() - 1
        });
        self.prefixes[number].now = Odds { total, blank: NEVER, label: total };
        self.enter(number);
    }

    fn admits(&self, total: f64) -> bool {
        let worst = self.beam.get(self.width - 1).map(|&number| self.prefixes[number].now.total);
        total > worst.unwrap_or(NEVER)
    }

    fn enter(&mut self, number: usize) {
        let total = |number: usize| self.prefixes[number].now.total;
        let place = self.beam.partition_point(|&other| total(other) >= total(number));
        self.beam.insert(place, number);
        if self.beam.len() > self.width {
            self.prefixes[self.beam.remove(self.width)].now = OUT;
        }
    }

    /// The labels and score of each prefix in the beam, best first.
    pub fn best_paths(&self) -> impl ExactSizeIterator<Item = (Vec<i64>, f64)> {
        self.beam.iter().map(|&number| {
            let first = self.prefixes[number].origin;
            let origins = std::iter::successors(first, |&(parent, _)| self.prefixes[parent].origin);
            let mut labels = Vec::from_iter(origins.map(|(_, label)| label as i64));
            labels.reverse();
            (labels, self.prefixes[number].now.total)
        })
    }
}
