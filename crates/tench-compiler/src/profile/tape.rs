//! The times of one run of a program, on their way to a recorder.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustc_hash::FxHashMap;
use tench_ir::Program;

use super::recorder::{Key, Label, Recorder, Tally};
use super::work::Analysis;
use crate::backend::lock;
use crate::steps::Scheduled;

/// One run of one step.
pub struct Lap<'s> {
    pub step: &'s Arc<Scheduled>,
    pub start: Instant,
    pub end: Instant,
}

#[derive(Clone, Copy)]
pub struct Tape<'r> {
    recorder: &'r Recorder,
    steps: &'r Mutex<FxHashMap<Key, Entry>>,
    /// The program or the step whose block is running.
    parent: Key,
}

struct Entry {
    step: Arc<Scheduled>,
    parent: Key,
    tally: Tally,
}

impl<'r> Tape<'r> {
    /// Times a run of `program` and each of its steps.
    pub fn record<T>(
        recorder: &Recorder,
        program: &Program,
        bindings: &[i64],
        run: impl FnOnce(Tape) -> T,
    ) -> T {
        let (steps, parent) = (Mutex::default(), Key::of(program));
        let label = || Label::of_kind("program");
        let result =
            recorder.time(program, label, || run(Tape { recorder, steps: &steps, parent }));
        recorder.off_the_clock(|rows| {
            let mut analysis = None;
            for (key, Entry { step, parent, tally }) in lock(&steps).drain() {
                let describe = || {
                    let analysis = analysis.get_or_insert_with(|| Analysis::new(program));
                    let text = step.step.to_string();
                    let label = Label {
                        kind: kind(&text).into(),
                        ops: analysis.ops(&step.coverage),
                        nodes: analysis.origins(&step.coverage),
                        ..Label::default()
                    };
                    (label, analysis.work(&step.coverage), Some(step))
                };
                rows.add(key, Some(parent), &tally, bindings, describe);
            }
        });
        result
    }

    /// The tape for the blocks that `step` holds.
    pub fn within(self, step: &Scheduled) -> Tape<'r> {
        Tape { parent: Key::of(step), ..self }
    }

    /// Takes a whole block's laps at once, so that loops on two cores seldom meet at the lock.
    pub fn add(self, laps: &[Lap]) {
        let mut steps = lock(self.steps);
        for lap in laps {
            let key = Key::of(&**lap.step);
            let new = || Entry {
                step: lap.step.clone(),
                parent: self.parent,
                tally: Tally::new(lap.start),
            };
            steps.entry(key).or_insert_with(new).tally.add(lap.end - lap.start);
            self.recorder.trace(key, lap.start, lap.end);
        }
    }
}

/// The words that a step's text starts with, before any operand or block.
fn kind(text: &str) -> &str {
    let is_operand = |word: &str| !word.starts_with(char::is_alphabetic) || word.contains(':');
    let line = text.lines().next().unwrap_or_default();
    let words = line.split_inclusive(' ').take_while(|word| !is_operand(word));
    let words = &line[..words.map(str::len).sum()];
    words.split(['(', '{', '[']).next().unwrap_or_default().trim_end()
}
