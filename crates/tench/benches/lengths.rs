//! What ever-changing sequence lengths cost, in time and in memory:
//! `cargo bench -p tench --bench lengths -- MODEL [CALLS] [THREADS]`, with an absolute path.
//!
//! The model's `serving_default` gets inputs of ones. An unknown first size is the batch, and any
//! other is the length. It exits with 1 if new lengths cost too much or memory grows.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tench::{DType, LoadOptions, Result, Signature, Tensor, TensorSpec};
use tench_runtime::profile::Recorder;
use tench_tensor::bail;

const LENGTHS: usize = 200;
/// The first pass over them, which compiles too, against the second.
const MOST_SLOWDOWN: f64 = 1.3;

const DEFAULT_CALLS: usize = 100_000;
/// Batch times length. That is 280 shapes: short ones, but more than a program keeps bound.
const MOST_POSITIONS: usize = 64;
const READINGS: usize = 10;
/// From the first reading on. A leak of 16 bytes a call would pass this in 100,000 calls.
const MOST_GROWTH_KIB: usize = 1024;

fn input(spec: &TensorSpec, sizes: [usize; 2]) -> Result<Tensor> {
    let Some(declared) = spec.shape() else {
        bail!(InvalidArgument, "input '{}' declares no shape", spec.name());
    };
    let size = |(axis, size): (usize, &Option<usize>)| size.unwrap_or(sizes[axis.min(1)]);
    let shape = Vec::from_iter(declared.iter().enumerate().map(size));
    let count = shape.iter().product();
    match spec.dtype() {
        Some(DType::I32) => Tensor::new(&shape, &vec![1i32; count]),
        Some(DType::I64) => Tensor::new(&shape, &vec![1i64; count]),
        Some(DType::F32) => Tensor::new(&shape, &vec![1f32; count]),
        _ => bail!(Unimplemented, "input '{}' is not int32, int64 or float32", spec.name()),
    }
}

/// The inputs for each batch and length, in a shuffled order.
fn requests(
    signature: &Signature,
    sizes: impl Iterator<Item = [usize; 2]>,
) -> Result<Vec<Vec<Tensor>>> {
    let mut sizes = Vec::from_iter(sizes);
    fastrand::Rng::with_seed(0).shuffle(&mut sizes);
    let request = |sizes| signature.inputs().iter().map(|spec| input(spec, sizes)).collect();
    sizes.into_iter().map(request).collect()
}

fn pass<'a>(
    signature: &Signature,
    requests: impl IntoIterator<Item = &'a Vec<Tensor>>,
) -> Result<Duration> {
    let start = Instant::now();
    for inputs in requests {
        signature.call_positional(inputs.iter().cloned())?;
    }
    Ok(start.elapsed())
}

/// The median time that a call spends on binding sizes whose kernels exist.
fn bind_time(signature: &Signature, requests: &[Vec<Tensor>]) -> Result<Duration> {
    let recorder = Arc::<Recorder>::default();
    for inputs in requests {
        recorder.record(|| pass(signature, [inputs]))?;
    }
    let rows = recorder.profile().rows;
    Ok(rows.iter().filter(|row| row.label.kind == "bind").map(|row| row.time).sum())
}

/// Where the system tells.
fn resident_kib() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

fn main() -> Result<ExitCode> {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let Some(path) = words.first() else {
        println!("usage: cargo bench -p tench --bench lengths -- MODEL [CALLS] [THREADS]");
        return Ok(ExitCode::SUCCESS);
    };
    let number = |at: usize, default: usize| match words.get(at).map(|word| word.parse()) {
        Some(Err(_)) => bail!(InvalidArgument, "'{}' is not a count", words[at]),
        parsed => Ok(parsed.and_then(Result::ok).unwrap_or(default)),
    };
    let (calls, threads) = (number(1, DEFAULT_CALLS)?, number(2, 2)?);
    let model = LoadOptions::new().threads(threads).load(path)?;
    let signature = model.signature("serving_default")?;

    let all = requests(signature, (1..=LENGTHS).map(|length| [1, length]))?;
    let (first, second) = (pass(signature, &all)?, pass(signature, &all)?);
    let slowdown = first.div_duration_f64(second);
    println!("{LENGTHS} lengths: {first:.1?}, then {second:.1?}, so {slowdown:.3} times as long");
    println!("programs: {}, in {:.1?}", model.compilations(), model.compile_time());
    let with_batch = |batch| (1..=MOST_POSITIONS / batch).map(move |length| [batch, length]);
    let short = requests(signature, (1..=MOST_POSITIONS).flat_map(with_batch))?;
    pass(signature, &short)?;
    println!("binding a shape: {:.1?}", bind_time(signature, &short)?);

    let (mut endless, mut readings) = (short.iter().cycle(), Vec::new());
    for done in (1..=READINGS).map(|reading| reading * (calls / READINGS)) {
        pass(signature, endless.by_ref().take(calls / READINGS))?;
        let Some(resident) = resident_kib().filter(|_| done > 0) else { break };
        println!("after {done} calls: {resident} KiB resident");
        readings.push(resident);
    }
    let growth = readings.iter().max().map_or(0, |most| most - readings[0]);
    let holds = slowdown <= MOST_SLOWDOWN && growth <= MOST_GROWTH_KIB;
    println!(
        "memory grew by {growth} KiB; the limits {}",
        if holds { "hold" } else { "are broken" }
    );
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
