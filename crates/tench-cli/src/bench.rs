//! `tench bench`: how long loading, compiling and a warm call take.

use std::time::Duration;

use clap::Args;
use tench::{DiskCacheUse, Result};

use crate::console::{self, counted};
use crate::workload::{WorkloadOptions, repeat, seconds, show};

const MIN_CALLS: usize = 5;
/// This share of the time is spent first, unmeasured, on filling caches and waking threads.
const WARM_UP_SHARE: f64 = 0.1;

/// Time loading, compiling and warm calls
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench bench models/resnet --shape image=1x224x224x3 --threads 2
  tench bench models/bert --shape ids=1x128,mask=1x128
  tench bench frozen.pb --input input=sample.npy --fetch probabilities

An input without --input is made up: random floats from 0 to 1, zeros, or empty strings.
Without --shape it has its declared shape, with 1 for each unknown size.")]
pub struct Bench {
    #[command(flatten)]
    workload: WorkloadOptions,

    /// How long to keep calling
    #[arg(long, default_value = "2", value_parser = seconds)]
    seconds: Duration,
}

impl Bench {
    pub fn execute(&self) -> Result<()> {
        let workload = self.workload.load()?;
        let (model, call) = (&workload.model, || workload.call());
        let first = call()?;
        model.wait_for_compilations();
        let (compile, programs) = (model.compile_time(), model.compilations());
        let DiskCacheUse { hits, writes, kernels_generated, .. } = model.disk_cache_use();
        repeat(&call, self.seconds.mul_f64(WARM_UP_SHARE), 1..=usize::MAX)?;
        let mut times = repeat(&call, self.seconds, MIN_CALLS..=usize::MAX)?;
        times.sort_unstable();
        let percentile = |percent: usize| show(times[(times.len() * percent).div_ceil(100) - 1]);

        console::print(|out| {
            workload.describe(out)?;
            writeln!(out, "load        {}", show(workload.load_time))?;
            writeln!(out, "compile     {} ({})", show(compile), counted(programs, "program"))?;
            let kernels = counted(kernels_generated, "kernel");
            writeln!(out, "disk cache  {hits} found, {writes} written, {kernels} generated")?;
            writeln!(out, "first call  {} (with compiling)", show(first))?;
            let [p50, p90, p99] = [50, 90, 99].map(percentile);
            let (fastest, calls) = (show(times[0]), counted(times.len(), "call"));
            writeln!(out, "warm call   p50 {p50}, p90 {p90}, p99 {p99}, min {fastest} ({calls})")
        })
    }
}
