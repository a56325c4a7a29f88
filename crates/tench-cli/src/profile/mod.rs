//! `tench profile`: where the time of a warm call goes.

mod json;
mod table;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use tench::Result;
use tench_formats::write_atomically;
use tench_runtime::profile::{self, Peak, Recorder, Row};

use crate::console::{self, counted};
use crate::workload::{WorkloadOptions, repeat, seconds};

/// Enough for a median. Each call adds a time to every row.
const MAX_CALLS: usize = 2000;
const MIN_CALLS: usize = 3;
/// This share of the time goes first on calls that are not recorded.
const PLAIN_SHARE: f64 = 0.25;

/// Show the time, arithmetic and memory traffic of each step of a call
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench profile models/resnet --shape image=1x224x224x3
  tench profile models/bert --input ids=ids.npy --top 10 --nodes
  tench profile models/lstm --trace lstm.json

Inputs are given or made up as for `tench bench`.")]
pub struct Profile {
    #[command(flatten)]
    workload: WorkloadOptions,

    /// The longest to keep calling
    #[arg(long, default_value = "1", value_parser = seconds)]
    seconds: Duration,

    /// List the N costliest kernels, adding up equal ones, rather than every step in order
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// List every TensorFlow node under its step, rather than the first beside it
    #[arg(long)]
    nodes: bool,

    /// Print everything as JSON
    #[arg(long, conflicts_with_all = ["top", "nodes"])]
    json: bool,

    /// Write one call as a Chrome trace, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

struct Report {
    profile: profile::Profile,
    peak: Peak,
    /// The median of the calls that were not recorded.
    plain_time: Duration,
    /// One for each row, with the rows that it holds.
    totals: Vec<Figures>,
    /// The same without them.
    own: Vec<Figures>,
}

/// For one call.
#[derive(Clone, Copy, Default)]
struct Figures {
    time: Duration,
    runs: f64,
    operations: f64,
    bytes: f64,
}

impl Profile {
    pub fn execute(&self) -> Result<()> {
        let workload = self.workload.load()?;
        workload.call()?;
        workload.model.wait_for_compilations();
        let plain_seconds = self.seconds.mul_f64(PLAIN_SHARE);
        let mut times = repeat(&|| workload.call(), plain_seconds, MIN_CALLS..=usize::MAX)?;
        times.sort_unstable();

        let recorder = Arc::<Recorder>::default();
        let recorded = || recorder.record(|| workload.call());
        repeat(&recorded, self.seconds - plain_seconds, MIN_CALLS..=MAX_CALLS)?;
        if self.trace.is_some() {
            recorder.record_spans(|| workload.call())?;
        }
        let model = &workload.model;
        let peak = Peak::measure(model.isa().to_string().parse()?, model.threads())?;
        let report = Report::new(recorder.profile(), peak, times[times.len() / 2]);

        console::print(|out| match self.json {
            true => writeln!(out, "{:#}", json::report(&report, model)),
            false => {
                workload.describe(out)?;
                table::write(out, &report, self.top, self.nodes)
            }
        })?;
        if let Some(path) = &self.trace {
            write_atomically(path, json::chrome_trace(&report).as_bytes())?;
            if report.profile.lost_spans > 0 {
                let lost = counted(report.profile.lost_spans, "event");
                console::note(format!("the trace is full, and lacks the last {lost}"));
            }
        }
        Ok(())
    }
}

impl Report {
    fn new(profile: profile::Profile, peak: Peak, plain_time: Duration) -> Report {
        let figures =
            |&Row { time, runs, operations, bytes, .. }| Figures { time, runs, operations, bytes };
        let mut own = Vec::from_iter(profile.rows.iter().map(figures));
        let mut totals = own.clone();
        for (at, row) in profile.rows.iter().enumerate().rev() {
            let Some(parent) = row.parent else { continue };
            totals[parent].operations += totals[at].operations;
            totals[parent].bytes += totals[at].bytes;
            // Loops side by side take longer together than the step that holds them.
            own[parent].time = own[parent].time.saturating_sub(row.time);
        }
        Report { profile, peak, plain_time, totals, own }
    }
}

impl Figures {
    fn add(&mut self, other: &Figures) {
        self.time += other.time;
        self.runs += other.runs;
        self.operations += other.operations;
        self.bytes += other.bytes;
    }

    /// Operations and bytes per second, where there are any.
    fn rates(&self) -> [Option<f64>; 2] {
        let seconds = self.time.as_secs_f64();
        [self.operations, self.bytes]
            .map(|amount| (amount > 0.0 && seconds > 0.0).then(|| amount / seconds))
    }
}

/// `product`, or `host Unique`.
fn kind(row: &Row) -> String {
    format!("{}{}", if row.label.is_host { "host " } else { "" }, row.label.kind)
}
