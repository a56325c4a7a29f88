//! The bounds of queues and batches.

use std::time::Duration;

use tench::Result;
use tench_tensor::ensure;
use tench_threads::{MAX_THREADS, available_threads};

/// TensorFlow's default.
const BATCH_ROWS: usize = 1000;

/// By default, a queue this long is overload if it takes [`OVERLOAD_WAIT`] to clear. A shorter one
/// may be a pool of clients that each wait for their answer, and gain nothing from a refusal.
const ORDINARY_JOBS: usize = 128;
const OVERLOAD_WAIT: Duration = Duration::from_secs(1);
/// Few clients wait longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Settings {
    /// How many calls run at once, beside one for each signature that has none running. 0 means
    /// one for each core.
    pub threads: usize,
    /// For each version.
    pub max_queued_calls: usize,
    /// For all versions together.
    pub max_queued_bytes: usize,
    /// The expected wait past which requests are refused. `None` means 1 s once 128 calls of a
    /// signature wait, and otherwise 30 s.
    pub max_queue_wait: Option<Duration>,
    pub batching: Option<Batching>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            threads: 0,
            max_queued_calls: 4096,
            max_queued_bytes: 1 << 30,
            max_queue_wait: None,
            batching: None,
        }
    }
}

/// TF Serving's `BatchingParameters`.
#[derive(Clone, Debug, Default)]
pub struct Batching {
    pub max_batch_size: Option<i64>,
    pub batch_timeout_micros: Option<i64>,
    pub max_enqueued_batches: Option<i64>,
    pub num_batch_threads: Option<i64>,
    pub max_execution_batch_size: Option<i64>,
    pub enable_large_batch_splitting: bool,
    pub allowed_batch_sizes: Vec<i64>,
    pub pad_variable_length_inputs: bool,
}

/// [`Settings`], checked and with their defaults filled in.
pub(crate) struct Limits {
    pub threads: usize,
    pub queued_jobs: usize,
    pub queued_bytes: usize,
    wait: Option<Duration>,
    pub batch: Option<BatchLimits>,
}

#[derive(Clone, Copy)]
pub(crate) struct BatchLimits {
    pub rows: usize,
    pub timeout: Duration,
    /// For each signature, as is `threads`.
    pub queued_rows: usize,
    pub threads: usize,
    pub splits: bool,
    pub pads: bool,
}

impl Limits {
    pub fn new(settings: &Settings) -> Result<Limits> {
        let threads = match settings.threads {
            0 => available_threads().min(MAX_THREADS),
            threads => threads,
        };
        ensure!(threads <= MAX_THREADS, "at most {MAX_THREADS} calls run at once, got {threads}");
        ensure!(settings.max_queued_calls > 0, "a queue must have room for at least one request");
        ensure!(settings.max_queued_bytes > 0, "a queue must have room for at least one byte");
        Ok(Limits {
            threads,
            queued_jobs: settings.max_queued_calls,
            queued_bytes: settings.max_queued_bytes,
            wait: settings.max_queue_wait,
            batch: settings.batching.as_ref().map(BatchLimits::new).transpose()?,
        })
    }

    /// Whether a queue of `jobs`, which takes `wait` to clear, is too slow to join.
    pub fn is_too_slow(&self, jobs: usize, wait: Duration) -> bool {
        let default = if jobs < ORDINARY_JOBS { LONGEST_WAIT } else { OVERLOAD_WAIT };
        wait > self.wait.unwrap_or(default)
    }
}

impl BatchLimits {
    fn new(given: &Batching) -> Result<BatchLimits> {
        let largest = positive("max_batch_size", given.max_batch_size)?.unwrap_or(BATCH_ROWS);
        let splits = given.enable_large_batch_splitting;
        let executed = given.max_execution_batch_size.filter(|_| splits);
        let executed = positive("max_execution_batch_size", executed)?;
        if let Some(executed) = executed {
            ensure!(
                executed <= largest,
                "max_execution_batch_size is {executed}, which is above max_batch_size, {largest}"
            );
        }
        let sizes = &given.allowed_batch_sizes;
        ensure!(
            sizes.is_sorted_by(|a, b| a < b) && sizes.first().is_none_or(|&first| first > 0),
            "allowed_batch_sizes must be positive and increasing, got {sizes:?}"
        );
        let last = positive("allowed_batch_sizes", sizes.last().copied())?;
        let rows = executed.or(last.filter(|_| splits)).unwrap_or(largest);
        if let Some(last) = last {
            let name = if splits { "max_execution_batch_size" } else { "max_batch_size" };
            ensure!(
                last == rows,
                "the last of allowed_batch_sizes must equal {name}, {rows}, got {last}"
            );
        }
        let micros = given.batch_timeout_micros.unwrap_or(0);
        ensure!(micros >= 0, "batch_timeout_micros must not be negative, got {micros}");
        let batches = positive("max_enqueued_batches", given.max_enqueued_batches)?;
        Ok(BatchLimits {
            rows,
            timeout: Duration::from_micros(micros.unsigned_abs()),
            queued_rows: batches.map_or(usize::MAX, |batches| batches.saturating_mul(rows)),
            threads: positive("num_batch_threads", given.num_batch_threads)?.unwrap_or(usize::MAX),
            splits,
            pads: given.pad_variable_length_inputs,
        })
    }
}

fn positive(name: &str, value: Option<i64>) -> Result<Option<usize>> {
    let Some(value) = value else { return Ok(None) };
    ensure!(value > 0, "{name} must be at least 1, got {value}");
    Ok(Some(usize::try_from(value).unwrap_or(usize::MAX)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_wait_spares_a_pool_of_patient_clients() {
        let limits = Limits::new(&Settings::default()).unwrap();
        let is_too_slow = |jobs: u32, millis| {
            limits.is_too_slow(jobs as usize, Duration::from_millis(millis) * jobs)
        };
        assert!(!is_too_slow(100, 250));
        assert!(is_too_slow(100, 500));
        assert!(!is_too_slow(900, 1));
        assert!(is_too_slow(130, 10));
    }
}
