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
    /// One for each level, so that clients' mistakes cannot crowd out the server's.
    rations: [Ration; 3],
}

impl Failures {
    pub fn new() -> Failures {
        Failures { counts: Default::default(), epoch: Instant::now(), rations: Default::default() }
    }

    /// `source` is the model and its version, if the request got that far.
    pub fn add(&self, source: Option<(&str, i64)>, entrypoint: Entrypoint, error: &Error) {
        self.counts[error.code() as usize].fetch_add(1, Relaxed);
        let ((model, version), second) = (source.unzip(), self.epoch.elapsed().as_secs());
        let (entrypoint, code) = (entrypoint.name(), error.code().name());
        macro_rules! log {
            ($level:ident, $ration:expr) => {
                if let Some(unlogged) = $ration.claim_line(second) {
                    let (error, unlogged) = (error.message(), (unlogged > 0).then_some(unlogged));
                    let message = "a request failed";
                    tracing::$level!(model, version, entrypoint, code, error, unlogged, message);
                }
            };
        }
        let [errors, warnings, infos] = &self.rations;
        match error.code() {
            Code::Internal | Code::Unknown | Code::DataLoss => log!(error, errors),
            Code::InvalidArgument | Code::NotFound | Code::Cancelled => log!(info, infos),
            _ => log!(warn, warnings),
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (Code, u64)> {
        let counts = Code::ALL.iter().map(|&code| (code, self.counts[code as usize].load(Relaxed)));
        counts.filter(|&(_, count)| count > 0)
    }
}

#[derive(Default)]
struct Ration {
    /// The number of the next line, had every second so far used all of its own.
    next_line: AtomicU64,
    unlogged: AtomicU64,
}

impl Ration {
    /// If this second has a line to spare: how many failures have had none since the last.
    fn claim_line(&self, second: u64) -> Option<u64> {
        let lines = second * LINES_A_SECOND..(second + 1) * LINES_A_SECOND;
        let take = |next: u64| (next < lines.end).then(|| next.max(lines.start) + 1);
        if self.next_line.fetch_update(Relaxed, Relaxed, take).is_ok() {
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
        let ration = Ration::default();
        let lines = |second| Vec::from_iter((0..1000).filter_map(|_| ration.claim_line(second)));
        assert_eq!(lines(0), [0; 5]);
        assert_eq!(lines(60), [995, 0, 0, 0, 0]);
    }
}
