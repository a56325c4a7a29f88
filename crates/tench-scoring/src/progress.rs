//! The progress bar, on standard error if that is a terminal.

use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// How often the figures are worked out anew.
const REFRESH: Duration = Duration::from_millis(100);

pub struct Progress {
    bar: ProgressBar,
    next_refresh: Duration,
}

impl Progress {
    /// A pipe has no `bytes`, and so no share that is done and no time left.
    pub fn new(bytes: Option<u64>, is_shown: bool) -> Progress {
        let target =
            if is_shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let template = match bytes {
            Some(_) => "[{wide_bar}] {percent:>3}% {msg}, {eta} left",
            None => "{spinner} {msg}, for {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let style = style.progress_chars("=> ").tick_chars("-\\|/ ");
        let bar = ProgressBar::with_draw_target(bytes, target).with_style(style);
        Progress { bar, next_refresh: Duration::ZERO }
    }

    pub fn update(&mut self, rows: u64, bytes_read: u64) {
        let elapsed = self.bar.elapsed();
        if elapsed >= self.next_refresh {
            self.next_refresh = elapsed + REFRESH;
            let rate = HumanCount((rows as f64 / elapsed.as_secs_f64()) as u64);
            self.bar.set_position(bytes_read);
            self.bar.set_message(format!("{} rows, {rate} rows/s", HumanCount(rows)));
        }
    }

    /// Takes the bar away while `print` runs.
    pub fn above(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
