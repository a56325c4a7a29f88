//! Counts failed requests, and logs them at a bounded rate.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use tench::{Code, Error};

use super::Entrypoint;

const LINES_A_SECOND: u64 = 5;

pub struct Failures {
    /// By the code's number.
    counts: [AtomicU64; Code::ALL.len() + 1],
    epoch: Instant,
    /// How many lines would have been logged since `epoch`, at the full rate.
    allowance: AtomicU64,
    unlogged: AtomicU64,
}

impl Failures {
    pub fn new() -> Failures {
        let (counts, allowance, unlogged) = Default::default();
        Failures { counts, epoch: Instant::now(), allowance, unlogged }
    }

    /// `source` is the model and its version, if the request got that far.
    pub fn add(&self, source: Option<(&str, i64)>, entrypoint: Entrypoint, error: &Error) {
        self.counts[error.code() as usize].fetch_add(1, Relaxed);
        let Some(unlogged) = self.claim_line(self.epoch.elapsed().as_secs()) else { return };
        let ((model, version), unlogged) = (source.unzip(), Some(unlogged).filter(|&it| it > 0));
        let (entrypoint, code, message) = (entrypoint.name(), error.code().name(), error.message());
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    model,
                    version,
                    entrypoint,
                    code,
                    error = message,
                    unlogged,
                    "a request failed"
                )
            };
        }
        match error.code() {
            Code::Internal | Code::Unknown | Code::DataLoss => log!(error),
            Code::InvalidArgument | Code::NotFound | Code::Cancelled => log!(info),
            _ => log!(warn),
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (Code, u64)> {
        let counts = Code::ALL.iter().map(|&code| (code, self.counts[code as usize].load(Relaxed)));
        counts.filter(|&(_, count)| count > 0)
    }

    /// If this second has a line to spare: how many failures have had none since the last.
    fn claim_line(&self, second: u64) -> Option<u64> {
        let lines = second * LINES_A_SECOND..(second + 1) * LINES_A_SECOND;
        let take = |used: u64| (used < lines.end).then(|| used.max(lines.start) + 1);
        if self.allowance.fetch_update(Relaxed, Relaxed, take).is_ok() {
            return Some(self.unlogged.swap(0, Relaxed));
        }
        self.unlogged.fetch_add(1, Relaxed);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_a_few_lines_and_the_next_line_says_how_many_had_none() {
        let failures = Failures::new();
        let lines = |second| Vec::from_iter((0..1000).filter_map(|_| failures.claim_line(second)));
        assert_eq!(lines(0), [0; 5]);
        assert_eq!(lines(60), [995, 0, 0, 0, 0]);
    }
}
