//! Sampled requests, on their way to TFRecord files. A request never waits for the disk.

mod files;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::config::Logging;
use crate::counts::Counters;
use files::LogFiles;

/// A record that would pass this is dropped, unless it is alone.
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// About what a record costs in the queue beside its bytes.
const RECORD_OVERHEAD: usize = 64;

/// After a write, records gather for this long, so that a busy server makes few and large ones.
const GATHERING_TIME: Duration = Duration::from_millis(5);

/// The log of one version.
pub struct RequestLog {
    rate: f64,
    queue: Arc<Queue>,
    /// Only the writer's thread locks it.
    files: Mutex<LogFiles>,
}

/// The right to log one request.
pub struct Sample(Arc<RequestLog>);

/// What all logs share.
pub struct Queue {
    waiting: Mutex<Waiting>,
    has_news: Condvar,
    counters: Arc<Counters>,
    file_bytes: u64,
}

#[derive(Default)]
struct Waiting {
    records: Vec<Record>,
    bytes: usize,
    is_closed: bool,
}

type Record = (Arc<RequestLog>, Vec<u8>);

impl RequestLog {
    pub fn new(queue: &Arc<Queue>, logging: &Logging, name: &str, version: i64) -> RequestLog {
        let files = LogFiles::new(&logging.prefix, name, version, queue.file_bytes);
        RequestLog { rate: logging.rate, queue: queue.clone(), files: Mutex::new(files) }
    }

    pub fn sample(self: &Arc<Self>) -> Option<Sample> {
        (fastrand::f64() < self.rate).then(|| Sample(self.clone()))
    }
}

impl Sample {
    pub fn rate(&self) -> f64 {
        self.0.rate
    }

    /// Queues an encoded `PredictionLog`, or counts it as dropped.
    pub fn write(self, record: Vec<u8>) {
        let (queue, bytes) = (&self.0.queue, record.capacity() + RECORD_OVERHEAD);
        let mut waiting = queue.lock();
        let is_first = waiting.records.is_empty();
        if waiting.is_closed || !is_first && waiting.bytes + bytes > MAX_QUEUED_BYTES {
            return queue.counters.dropped_request_logs.add(1);
        }
        waiting.bytes += bytes;
        waiting.records.push((self.0.clone(), record));
        drop(waiting);
        if is_first {
            queue.has_news.notify_one();
        }
    }
}

impl Queue {
    pub fn new(counters: Arc<Counters>, file_bytes: u64) -> Queue {
        Queue { waiting: Mutex::default(), has_news: Condvar::new(), counters, file_bytes }
    }

    /// The writer's thread. It ends once the queue is closed and empty.
    pub fn write_until_closed(&self) {
        while let Some(mut records) = self.take() {
            // The sort is stable, so each log keeps its order.
            records.sort_by_key(|(log, _)| Arc::as_ptr(log));
            for run in records.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(a, b)) {
                let mut files = run[0].0.files.lock().unwrap_or_else(PoisonError::into_inner);
                let written = files.append(&Vec::from_iter(run.iter().map(|(_, it)| &it[..])));
                self.counters.logged_requests.add(written);
                self.counters.dropped_request_logs.add(run.len() - written);
            }
            std::thread::sleep(GATHERING_TIME);
        }
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.has_news.notify_one();
    }

    fn take(&self) -> Option<Vec<Record>> {
        let is_idle = |waiting: &mut Waiting| waiting.records.is_empty() && !waiting.is_closed;
        let waiting = self.has_news.wait_while(self.lock(), is_idle);
        let mut waiting = waiting.unwrap_or_else(PoisonError::into_inner);
        waiting.bytes = 0;
        Some(std::mem::take(&mut waiting.records)).filter(|records| !records.is_empty())
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_records_and_counts_them() {
        let (folder, counters) = (tempfile::tempdir().unwrap(), Arc::new(Counters::default()));
        let queue = Arc::new(Queue::new(counters.clone(), u64::MAX));
        let logging = Logging { prefix: folder.path().join("log"), rate: 1.0 };
        let log = Arc::new(RequestLog::new(&queue, &logging, "m", 1));
        for _ in 0..5 {
            log.sample().unwrap().write(Vec::with_capacity(MAX_QUEUED_BYTES / 4));
        }
        queue.close();
        queue.write_until_closed();
        let counts = counters.read();
        assert_eq!((counts.logged_requests, counts.dropped_request_logs), (3, 2));
    }
}
