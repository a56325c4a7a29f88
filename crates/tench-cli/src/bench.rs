//! `tench bench`: how long loading, compiling and a warm call take.

use std::time::{Duration, Instant};

use clap::Args;
use tench::{DType, Result, Signature, Tensor, TensorSpec};
use tench_tensor::{bail, ensure};

use crate::console::{self, counted, printable};
use crate::options::{CallOptions, ModelOptions, assignment};

const MIN_CALLS: usize = 5;
/// More would not move a percentile, and their times would fill memory.
const MAX_CALLS: usize = 10_000_000;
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
    model: ModelOptions,

    /// The shape of a made-up input, such as image=1x224x224x3; repeat it or use commas
    #[arg(long, value_name = "NAME=SHAPE", value_delimiter = ',', value_parser = named_shape)]
    shape: Vec<(String, Vec<usize>)>,

    #[command(flatten)]
    call: CallOptions,

    /// How long to keep calling
    #[arg(long, default_value = "2", value_parser = seconds)]
    seconds: Duration,
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let usage = "expected a name and sizes, as in image=1x224x224x3 (NAME= for a scalar)";
    let (name, shape) = assignment(text).map_err(|_| usage)?;
    let sizes = shape.split_terminator(['x', 'X']).map(str::parse).collect::<Result<_, _>>();
    Ok((name, sizes.map_err(|_| usage)?))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.ok_or("expected a number of seconds, such as 0.5")
}

impl Bench {
    pub fn execute(&self) -> Result<()> {
        let started = Instant::now();
        let model = self.model.load()?;
        let shaped: Vec<&str> = self.shape.iter().map(|(name, _)| name.as_str()).collect();
        let signature = self.call.signature(&model, &shaped)?;
        let load = started.elapsed();

        let inputs = self.inputs(&signature)?;
        let call = || {
            let started = Instant::now();
            signature.call_positional(inputs.iter().cloned())?;
            Ok(started.elapsed())
        };
        let first = call()?;
        let (compile, programs) = (model.compile_time(), model.compilations());
        repeat(&call, self.seconds.mul_f64(WARM_UP_SHARE), 1)?;
        let mut times = repeat(&call, self.seconds, MIN_CALLS)?;
        times.sort_unstable();
        let percentile = |percent: usize| show(times[(times.len() * percent).div_ceil(100) - 1]);

        console::print(|out| {
            for (spec, tensor) in signature.inputs().iter().zip(&inputs) {
                let Some(tensor) = tensor else { continue };
                let name = printable(&spec.name());
                writeln!(out, "input       {name}: {}{:?}", tensor.dtype(), tensor.shape())?;
            }
            writeln!(out, "runs on     {}, {}", model.isa(), counted(model.threads(), "thread"))?;
            writeln!(out, "load        {}", show(load))?;
            writeln!(out, "compile     {} ({})", show(compile), counted(programs, "program"))?;
            writeln!(out, "first call  {} (with compiling)", show(first))?;
            let [p50, p90, p99] = [50, 90, 99].map(percentile);
            let (fastest, calls) = (show(times[0]), counted(times.len(), "call"));
            writeln!(out, "warm call   p50 {p50}, p90 {p90}, p99 {p99}, min {fastest} ({calls})")
        })
    }

    fn inputs(&self, signature: &Signature) -> Result<Vec<Option<Tensor>>> {
        let mut inputs = self.call.values(signature)?;
        for (name, shape) in &self.shape {
            let index = signature.input_index(name)?;
            let spec = &signature.inputs()[index];
            ensure!(inputs[index].is_none(), "input '{name}' is given twice");
            spec.shape_warning(shape).iter().for_each(console::warning);
            inputs[index] = Some(make_up(spec, shape)?);
        }
        for (input, spec) in inputs.iter_mut().zip(signature.inputs()) {
            if input.is_none() && !spec.has_default() {
                let Some(declared) = spec.shape() else {
                    bail!(
                        InvalidArgument,
                        "input '{}' declares no shape; give --shape",
                        spec.name()
                    );
                };
                let shape: Vec<usize> = declared.iter().map(|size| size.unwrap_or(1)).collect();
                *input = Some(make_up(spec, &shape)?);
            }
        }
        Ok(inputs)
    }
}

/// Integers are zero, since that is a valid index into anything.
fn make_up(spec: &TensorSpec, shape: &[usize]) -> Result<Tensor> {
    let Some(dtype) = spec.dtype() else {
        bail!(InvalidArgument, "input '{}' declares no dtype; give it with --input", spec.name());
    };
    if !dtype.is_float() {
        return Ok(tench_tensor::Tensor::zeros(dtype, shape)?.into());
    }
    let mut random = fastrand::Rng::with_seed(0);
    let mut floats = tench_tensor::Tensor::for_overwrite(DType::F32, shape)?;
    floats.as_mut_slice()?.fill_with(|| random.f32());
    Ok(tench_values::convert(floats, dtype)?.into())
}

fn repeat(
    call: &dyn Fn() -> Result<Duration>,
    duration: Duration,
    at_least: usize,
) -> Result<Vec<Duration>> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < at_least || (started.elapsed() < duration && times.len() < MAX_CALLS) {
        times.push(call()?);
    }
    Ok(times)
}

fn show(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        seconds @ ..1.0 => format!("{:.2} ms", seconds * 1e3),
        seconds => format!("{seconds:.2} s"),
    }
}
