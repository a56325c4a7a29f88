//! Gathers the times of steps over many calls.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tench_tensor::{DType, Shape};

use super::work::{Work, show_type};
use crate::backend::lock;
use crate::steps::Scheduled;

/// About what a trace viewer can load.
const MOST_SPANS: usize = 500_000;

thread_local!(static CURRENT: RefCell<Option<Arc<Recorder>>> = const { RefCell::new(None) });

/// What a row is about.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// Such as `product` or `while`, or a host step's op.
    pub kind: String,
    pub is_host: bool,
    /// The IR ops that it fuses.
    pub ops: Vec<&'static str>,
    /// The graph nodes that those came from.
    pub nodes: Vec<String>,
    /// Its operands and results, the first time that it ran.
    pub shapes: String,
}

impl Label {
    pub(crate) fn of_kind(kind: &str) -> Label {
        Label { kind: kind.into(), ..Label::default() }
    }

    pub fn host(op: &str, node: String, operands: &[(DType, Shape)]) -> Label {
        let operands = operands.iter().map(|(dtype, shape)| show_type(*dtype, shape));
        let shapes = Vec::from_iter(operands).join(" ");
        Label { kind: op.into(), is_host: true, ops: Vec::new(), nodes: vec![node], shapes }
    }
}

/// A step, or a program, loop or branch that holds others. Figures are for one call.
#[derive(Debug)]
pub struct Row {
    pub label: Label,
    /// The position of the row that holds it.
    pub parent: Option<usize>,
    pub depth: usize,
    /// The median over the calls, with the rows that it holds.
    pub time: Duration,
    /// Means over the calls, without the rows that it holds.
    pub runs: f64,
    pub operations: f64,
    pub bytes: f64,
    /// Whether it also ran on other shapes than its label's.
    pub sizes_vary: bool,
}

/// One run of a row.
#[derive(Debug)]
pub struct Span {
    pub row: usize,
    /// The calling thread is 0.
    pub thread: u32,
    /// From the start of the call.
    pub start: Duration,
    pub time: Duration,
}

#[derive(Debug)]
pub struct Profile {
    pub calls: usize,
    /// The median time of a whole call.
    pub time: Duration,
    /// In the order in which they first ran, each followed by those that it holds.
    pub rows: Vec<Row>,
    /// Those of the call that was traced last.
    pub spans: Vec<Span>,
    /// How many more there were than a trace can hold.
    pub lost_spans: usize,
}

/// The address of the thing that a row is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(usize);

impl Key {
    pub fn of<T>(thing: &T) -> Key {
        Key(std::ptr::from_ref(thing).addr())
    }
}

pub(super) struct Tally {
    first_start: Instant,
    runs: u64,
    time: Duration,
}

impl Tally {
    pub fn new(first_start: Instant) -> Tally {
        Tally { first_start, runs: 0, time: Duration::ZERO }
    }

    pub fn add(&mut self, time: Duration) {
        self.runs += 1;
        self.time += time;
    }
}

struct Record {
    label: Label,
    parent: Option<Key>,
    work: Work,
    /// Keeps the key from being reused.
    _step: Option<Arc<Scheduled>>,
    first_start: Instant,
    /// One for each call up to the last in which it ran.
    times: Vec<Duration>,
    runs: u64,
    operations: f64,
    bytes: f64,
    first_bytes: f64,
    sizes_vary: bool,
}

#[derive(Default)]
pub(super) struct Rows {
    records: FxHashMap<Key, Record>,
    /// The times of the calls that have ended.
    calls: Vec<Duration>,
    /// What the calling thread is inside.
    parent: Option<Key>,
    /// The time that has gone on keeping these books.
    overhead: Duration,
}

impl Rows {
    pub fn add(
        &mut self,
        key: Key,
        parent: Option<Key>,
        tally: &Tally,
        bindings: &[i64],
        describe: impl FnOnce() -> (Label, Work, Option<Arc<Scheduled>>),
    ) {
        let record = self.records.entry(key).or_insert_with(|| {
            let (mut label, work, _step) = describe();
            label.shapes += &work.shapes(bindings);
            Record {
                label,
                parent,
                first_bytes: work.bytes(bindings),
                work,
                _step,
                first_start: tally.first_start,
                times: Vec::new(),
                runs: 0,
                operations: 0.0,
                bytes: 0.0,
                sizes_vary: false,
            }
        });
        record.times.resize(self.calls.len() + 1, Duration::ZERO);
        record.times[self.calls.len()] += tally.time;
        let bytes = record.work.bytes(bindings);
        record.runs += tally.runs;
        record.operations += tally.runs as f64 * record.work.operations(bindings);
        record.bytes += tally.runs as f64 * bytes;
        record.sizes_vary |= bytes != record.first_bytes;
    }
}

#[derive(Default)]
struct Trace {
    /// When the call began, and on which thread.
    origin: Option<(Instant, u32)>,
    spans: Vec<(Key, u32, Instant, Instant)>,
    lost: usize,
}

/// Times the steps of the calls that are made through it, one call at a time.
#[derive(Default)]
pub struct Recorder {
    rows: Mutex<Rows>,
    is_tracing: AtomicBool,
    trace: Mutex<Trace>,
}

impl Recorder {
    /// The one that is recording this thread's call.
    #[inline]
    pub fn current() -> Option<Arc<Recorder>> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Records whatever `call` runs on this thread as one call.
    pub fn record<T>(self: &Arc<Self>, call: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Recorder>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        let (result, time, _) = self.clocked(call);
        lock(&self.rows).calls.push(time);
        result
    }

    /// As [`Recorder::record`], and also keeps the start and end of each run of each step.
    pub fn record_spans<T>(self: &Arc<Self>, call: impl FnOnce() -> T) -> T {
        let origin = Some((Instant::now(), thread_number()));
        *lock(&self.trace) = Trace { origin, ..Trace::default() };
        self.is_tracing.store(true, Relaxed);
        let result = self.record(call);
        self.is_tracing.store(false, Relaxed);
        result
    }

    /// Times `work` on the calling thread, in the row for `thing`, which must stay where it is.
    pub fn time<K, T>(
        &self,
        thing: &K,
        label: impl FnOnce() -> Label,
        work: impl FnOnce() -> T,
    ) -> T {
        let key = Key::of(thing);
        let parent = lock(&self.rows).parent.replace(key);
        let (result, time, first_start) = self.clocked(work);
        self.trace(key, first_start, Instant::now());
        self.off_the_clock(|rows| {
            rows.parent = parent;
            let tally = Tally { first_start, runs: 1, time };
            rows.add(key, parent, &tally, &[], || (label(), Work::default(), None));
        });
        result
    }

    /// Gives the time of `work` less the recorder's own, and its start.
    fn clocked<T>(&self, work: impl FnOnce() -> T) -> (T, Duration, Instant) {
        let (before, start) = (lock(&self.rows).overhead, Instant::now());
        let result = work();
        let time = start.elapsed();
        (result, time.saturating_sub(lock(&self.rows).overhead - before), start)
    }

    pub(super) fn off_the_clock(&self, update: impl FnOnce(&mut Rows)) {
        let (start, mut rows) = (Instant::now(), lock(&self.rows));
        update(&mut rows);
        rows.overhead += start.elapsed();
    }

    pub(super) fn trace(&self, key: Key, start: Instant, end: Instant) {
        if self.is_tracing.load(Relaxed) {
            let mut trace = lock(&self.trace);
            match trace.spans.len() < MOST_SPANS {
                true => trace.spans.push((key, thread_number(), start, end)),
                false => trace.lost += 1,
            }
        }
    }

    pub fn profile(&self) -> Profile {
        let Rows { records, calls, .. } = &*lock(&self.rows);
        let mut children = FxHashMap::<Option<Key>, Vec<Key>>::default();
        let mut keys = Vec::from_iter(records.keys().copied());
        keys.sort_by_key(|key| std::cmp::Reverse(records[key].first_start));
        keys.iter().for_each(|key| children.entry(records[key].parent).or_default().push(*key));

        let (mut rows, mut positions) = (Vec::<Row>::new(), FxHashMap::default());
        let mut pending = children.remove(&None).unwrap_or_default();
        while let Some(key) = pending.pop() {
            let (record, count) = (&records[&key], calls.len().max(1) as f64);
            let parent = record.parent.map(|parent| positions[&parent]);
            positions.insert(key, rows.len());
            rows.push(Row {
                label: record.label.clone(),
                parent,
                depth: parent.map_or(0, |parent: usize| rows[parent].depth + 1),
                time: median(&record.times, calls.len()),
                runs: record.runs as f64 / count,
                operations: record.operations / count,
                bytes: record.bytes / count,
                sizes_vary: record.sizes_vary,
            });
            pending.extend(children.remove(&Some(key)).unwrap_or_default());
        }
        let trace = lock(&self.trace);
        let spans = trace.spans.iter().filter_map(|&(key, thread, start, end)| {
            let (origin, caller) = trace.origin?;
            let thread = if thread == caller { 0 } else { thread };
            Some(Span {
                row: *positions.get(&key)?,
                thread,
                start: start - origin,
                time: end - start,
            })
        });
        let (time, spans) = (median(calls, calls.len()), spans.collect());
        Profile { calls: calls.len(), time, rows, spans, lost_spans: trace.lost }
    }
}

/// Of `count` times, the missing ones being zero.
fn median(times: &[Duration], count: usize) -> Duration {
    let mut times = times.to_vec();
    times.resize(count.max(1), Duration::ZERO);
    *times.select_nth_unstable(count / 2).1
}

fn thread_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    thread_local!(static NUMBER: u32 = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}
