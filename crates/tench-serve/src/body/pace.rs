//! How slow a transfer may be.

use std::time::{Duration, Instant};

/// Without a floor, a byte now and then would hold a body's memory for ever.
const LEAST_BYTES_PER_SECOND: f64 = 16_384.0;

/// A transfer may stall for `patience`, and fall behind the least rate by as much.
pub struct Pace {
    patience: Duration,
    deadline: Instant,
}

impl Pace {
    pub fn new(now: Instant, patience: Duration) -> Pace {
        Pace { patience, deadline: now + patience }
    }

    pub fn advance(&mut self, now: Instant, bytes: usize) {
        let earned = Duration::from_secs_f64(bytes as f64 / LEAST_BYTES_PER_SECOND);
        self.deadline = (self.deadline + earned).min(now + self.patience);
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_trickle_earns_little_time() {
        let start = Instant::now();
        let mut pace = Pace::new(start, 10 * SECOND);
        (1..10).for_each(|n| pace.advance(start + n * SECOND, 100));
        assert!(pace.deadline() < start + 11 * SECOND);
    }

    #[test]
    fn a_burst_cannot_be_saved_up() {
        let start = Instant::now();
        let mut pace = Pace::new(start, 10 * SECOND);
        pace.advance(start + SECOND, 1 << 30);
        assert_eq!(pace.deadline(), start + 11 * SECOND);
    }
}
