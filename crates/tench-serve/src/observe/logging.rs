//! Writes events to stderr from a thread of its own, so that no request waits for a reader.

use std::io::{self, Write};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tench::{Error, Result};
use tench_tensor::bail;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

use super::line;

/// Lines that find this many waiting are dropped.
const WAITING_LINES: usize = 1024;
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

static DROPPED_LINES: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

impl FromStr for LogFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<LogFormat> {
        Ok(match name {
            "text" => LogFormat::Text,
            "json" => LogFormat::Json,
            _ => bail!(InvalidArgument, "there is no log format '{name}', only text and json"),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl FromStr for LogLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<LogLevel> {
        Ok(match name {
            "error" => LogLevel::Error,
            "warn" => LogLevel::Warn,
            "info" => LogLevel::Info,
            "debug" => LogLevel::Debug,
            _ => bail!(
                InvalidArgument,
                "there is no log level '{name}', only error, warn, info and debug"
            ),
        })
    }
}

/// Sends the process's events and panics to stderr. A later call changes nothing.
pub fn start_logging(format: LogFormat, level: LogLevel) -> LogGuard {
    let (logger, guard) = Logger::start(format, level, io::stderr());
    if tracing::subscriber::set_global_default(logger).is_ok() {
        // The usual hook would write to stderr from a request's thread, and in no format.
        std::panic::set_hook(Box::new(
            |panic| tracing::error!(error = %panic, "a thread panicked"),
        ));
    }
    guard
}

pub(super) fn dropped_lines() -> u64 {
    DROPPED_LINES.load(Relaxed)
}

/// Dropping it waits a little for the lines so far to be written.
#[must_use]
pub struct LogGuard(Arc<Backlog>);

impl Drop for LogGuard {
    fn drop(&mut self) {
        _ = self.0.is_empty.wait_timeout_while(self.0.lines(), LONGEST_FLUSH, |lines| *lines > 0);
    }
}

/// How many lines are not yet written.
#[derive(Default)]
struct Backlog {
    lines: Mutex<usize>,
    is_empty: Condvar,
}

impl Backlog {
    fn lines(&self) -> MutexGuard<'_, usize> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_out(&self, lines: Receiver<String>, mut sink: impl Write) {
        for line in lines {
            if sink.write_all(line.as_bytes()).is_err() {
                DROPPED_LINES.fetch_add(1, Relaxed);
            }
            let mut lines = self.lines();
            *lines -= 1;
            if *lines == 0 {
                self.is_empty.notify_all();
            }
        }
    }
}

struct Logger {
    format: LogFormat,
    level: Level,
    lines: SyncSender<String>,
    backlog: Arc<Backlog>,
}

impl Logger {
    fn start(
        format: LogFormat,
        level: LogLevel,
        sink: impl Write + Send + 'static,
    ) -> (Logger, LogGuard) {
        let level = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG][level as usize];
        let ((lines, waiting), backlog) = (mpsc::sync_channel(WAITING_LINES), Arc::default());
        let (shared, guard) = (Arc::<Backlog>::clone(&backlog), LogGuard(Arc::clone(&backlog)));
        // Without the thread every line is dropped, and the server runs all the same.
        let thread = std::thread::Builder::new().name("tench-log".into());
        _ = thread.spawn(move || shared.write_out(waiting, sink));
        (Logger { format, level, lines, backlog }, guard)
    }
}

impl Subscriber for Logger {
    /// The HTTP crates' events are left out, since a client could cause them at any rate.
    fn enabled(&self, metadata: &Metadata) -> bool {
        let is_ours = metadata.target().starts_with("tench");
        metadata.is_event() && is_ours && *metadata.level() <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn event(&self, event: &Event) {
        let line = line::format(event, self.format, SystemTime::now());
        let mut lines = self.backlog.lines();
        match self.lines.try_send(line) {
            Ok(()) => *lines += 1,
            Err(_) => _ = DROPPED_LINES.fetch_add(1, Relaxed),
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn logged(format: LogFormat, level: LogLevel, events: impl FnOnce()) -> String {
        let (mut reader, writer) = io::pipe().unwrap();
        tracing::subscriber::with_default(Logger::start(format, level, writer).0, events);
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        text
    }

    const FORGERY: &str = "a\" b\\\n2030-01-01T00:00:00.000Z ERROR \u{1b}[2J\u{2028}é";

    fn forge() {
        tracing::warn!(model = "m", version = 3, error = FORGERY, "saw {FORGERY}");
        tracing::info!("too low a level");
    }

    #[test]
    fn a_users_text_stays_inside_its_line() {
        let text = logged(LogFormat::Text, LogLevel::Warn, forge);
        let tail = r"\n2030-01-01T00:00:00.000Z ERROR \u001b[2J\u2028é";
        let line = format!(r#"WARN  saw a" b\{tail} model=m version=3 error="a\" b\\{tail}""#);
        assert_eq!(text.split_once("Z ").unwrap().1, line + "\n");

        let text = logged(LogFormat::Json, LogLevel::Warn, forge);
        assert_eq!(text.lines().count(), 1);
        let line: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert_eq!([&line["level"], &line["model"], &line["error"]], ["warn", "m", FORGERY]);
        assert_eq!(
            (&line["version"], &line["message"]),
            (&3.into(), &format!("saw {FORGERY}").into())
        );
    }

    #[test]
    fn a_long_field_is_cut() {
        let event = || tracing::error!(error = "é".repeat(100_000), "long");
        let text = logged(LogFormat::Json, LogLevel::Info, event);
        assert!(text.len() < 5000 && text.ends_with("é...\"}\n"), "{text}");
    }

    #[test]
    fn a_blocked_or_closed_stream_costs_only_lines() {
        for is_closed in [false, true] {
            let (reader, writer) = io::pipe().unwrap();
            let _unread = (!is_closed).then_some(reader);
            let (logger, guard) = Logger::start(LogFormat::Text, LogLevel::Info, writer);
            let (before, padding) = (dropped_lines(), "x".repeat(500));
            let flood = || (0..4 * WAITING_LINES).for_each(|_| tracing::warn!("{padding}"));
            tracing::subscriber::with_default(logger, flood);
            drop(guard);
            assert!(dropped_lines() > before);
        }
    }
}
