//! A histogram that threads add to without sharing a cache line.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tench_threads::PerThread;

/// With the sum, that is four lines of 128 bytes.
const MOST_BUCKETS: usize = 63;

/// Upper bounds that grow by a factor.
pub struct Buckets {
    /// In thousandths of the unit that is shown, so nanoseconds for microseconds.
    bounds: [u64; MOST_BUCKETS - 1],
    count: usize,
    first: f64,
    factor: f64,
}

/// TF Serving's, in microseconds.
pub static LATENCY: Buckets = Buckets::new(10.0, 1.8, 33);
pub static QUEUEING: Buckets = Buckets::new(100.0, 1.2, 52);
pub static ROWS: Buckets = Buckets::new(1.0, 2.0, 13);

impl Buckets {
    const fn new(first: f64, factor: f64, count: usize) -> Buckets {
        let (mut bounds, mut bound, mut at) = ([0; MOST_BUCKETS - 1], first, 0);
        while at < count {
            bounds[at] = (bound * 1000.0) as u64;
            (bound, at) = (bound * factor, at + 1);
        }
        Buckets { bounds, count, first, factor }
    }

    pub fn bounds(&self) -> impl Iterator<Item = f64> {
        std::iter::successors(Some(self.first), |bound| Some(bound * self.factor)).take(self.count)
    }
}

pub struct Histogram {
    pub buckets: &'static Buckets,
    shards: PerThread<OnceLock<Box<Shard>>>,
}

#[repr(align(128))]
struct Shard {
    thousandths: AtomicU64,
    counts: [AtomicU64; MOST_BUCKETS],
}

pub struct Snapshot {
    /// One for each bound, and one for what is above them all.
    pub counts: Vec<u64>,
    pub sum: f64,
}

impl Snapshot {
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }
}

impl Histogram {
    pub fn new(buckets: &'static Buckets) -> Histogram {
        Histogram { buckets, shards: Default::default() }
    }

    pub fn add_microseconds(&self, time: Duration) {
        self.add_thousandths(time.as_nanos() as u64);
    }

    pub fn add(&self, value: usize) {
        self.add_thousandths(value as u64 * 1000);
    }

    fn add_thousandths(&self, value: u64) {
        let shard = self.shards.own().get_or_init(|| {
            let counts = [const { AtomicU64::new(0) }; MOST_BUCKETS];
            Box::new(Shard { thousandths: AtomicU64::new(0), counts })
        });
        let bounds = &self.buckets.bounds[..self.buckets.count];
        shard.counts[bounds.partition_point(|&bound| bound < value)].fetch_add(1, Relaxed);
        shard.thousandths.fetch_add(value, Relaxed);
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut all = Snapshot { counts: vec![0; self.buckets.count + 1], sum: 0.0 };
        for shard in self.shards.all().filter_map(OnceLock::get) {
            all.sum += shard.thousandths.load(Relaxed) as f64 / 1000.0;
            let counts = all.counts.iter_mut().zip(&shard.counts);
            counts.for_each(|(total, count)| *total += count.load(Relaxed));
        }
        all
    }
}
