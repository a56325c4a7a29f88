//! Times single layers against this machine's peak:
//! `cargo bench -p tench-compiler -- [FILTER] [THREADS]`.
//!
//! Rates count the arithmetic of the direct method, so Winograd can pass the peak. Bytes count each
//! operand once, so a layer that fits in a cache passes the peak of main memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tench_compiler::profile::Peak;
use tench_compiler::{Backend, Isa};
use tench_ir::{BinaryOp, Builder, Dim, Expr, Window};
use tench_tensor::{Result, Tensor};
use tench_threads::Pool;

const TIME_PER_LAYER: Duration = Duration::from_millis(100);
/// The first run binds sizes and touches fresh memory.
const LEAST_RUNS: usize = 4;

/// From the input and two weights, of which the second is a vector.
type Formula = for<'b> fn(Expr<'b>, [Expr<'b>; 2]) -> Expr<'b>;

#[derive(Clone)]
enum Kind {
    /// This and the next end in a bias and a ReLU.
    Dense,
    Conv {
        stride: usize,
    },
    /// With its name, and its operations for each element.
    Loop(&'static str, usize, Formula),
}

#[derive(Clone)]
struct Layer {
    kind: Kind,
    input: Vec<usize>,
    weights: Vec<usize>,
}

struct Measurement {
    /// Of the best run.
    seconds: f64,
    operations: f64,
    bytes: f64,
}

impl Layer {
    fn dense(rows: usize, depth: usize, columns: usize) -> Layer {
        Layer { kind: Kind::Dense, input: vec![rows, depth], weights: vec![depth, columns] }
    }

    /// With no `filters`, it is depthwise.
    fn conv(
        [batch, side, channels]: [usize; 3],
        size: usize,
        stride: usize,
        filters: Option<usize>,
    ) -> Layer {
        let weights =
            filters.map_or(vec![size, size, 1, channels], |f| vec![size, size, channels, f]);
        Layer { kind: Kind::Conv { stride }, input: vec![batch, side, side, channels], weights }
    }

    fn fused(kind: &Kind, rows: usize, columns: usize) -> Layer {
        Layer { kind: kind.clone(), input: vec![rows, columns], weights: vec![columns] }
    }

    fn name(&self) -> String {
        let Layer { input, weights, .. } = self;
        match self.kind {
            Kind::Dense => format!("dense {input:?} {weights:?}"),
            Kind::Conv { stride } if weights[2] == 1 => {
                format!("depthwise {input:?} {weights:?} /{stride}")
            }
            Kind::Conv { stride } => format!("conv {input:?} {weights:?} /{stride}"),
            Kind::Loop(name, ..) => format!("loop {name} {input:?}"),
        }
    }

    fn apply<'b>(&self, x: Expr<'b>, [weights, bias]: [Expr<'b>; 2]) -> Expr<'b> {
        let product = match self.kind {
            Kind::Loop(.., formula) => return formula(x, [weights, bias]),
            Kind::Dense => x.matmul(weights),
            Kind::Conv { stride } => {
                let (size, groups) = (self.weights[0], self.input[3] / self.weights[2]);
                let window = Window { size, stride, dilation: 1, pad_before: (size / 2).into() };
                let side = Dim::from(self.input[1].div_ceil(stride));
                x.conv(weights, &[window.clone(), window], &[side.clone(), side], groups)
            }
        };
        (product + bias).binary(BinaryOp::Max, 0)
    }

    fn measure(&self, backend: &Backend) -> Result<Measurement> {
        let random = |shape: &[usize]| {
            let values: Vec<f32> =
                (0..shape.iter().product()).map(|_| fastrand::f32() - 0.5).collect();
            Tensor::from_slice(shape, &values)
        };
        let (inputs, b) = ([random(&self.input)?], Builder::new());
        let weights = [random(&self.weights)?, random(&self.weights[self.weights.len() - 1..])?];
        let x = b.input(&inputs[0], |axis| axis == 0);
        let result = self.apply(x, weights.each_ref().map(|weight| b.weight(weight))).value();
        let executable = backend.compile(b.finish(&[result])?)?;
        let bindings = executable.bind(&inputs).expect("these are the example's sizes");
        let (prepared, mut outputs) = (executable.prepare(&weights)?, [None]);
        let (mut best, mut runs, began) = (Duration::MAX, 0, Instant::now());
        while runs < LEAST_RUNS || began.elapsed() < TIME_PER_LAYER {
            let start = Instant::now();
            executable.run(&prepared, &bindings, &inputs, &mut outputs)?;
            (best, runs) = (best.min(start.elapsed()), runs + 1);
        }
        let results = outputs[0].as_ref().map_or(0, Tensor::len);
        let per_result = match self.kind {
            Kind::Loop(_, operations, _) => operations,
            _ => 2 * weights[0].len() / weights[1].len(),
        };
        Ok(Measurement {
            seconds: best.as_secs_f64(),
            operations: (results * per_result) as f64,
            bytes: (size_of::<f32>() * (inputs[0].len() + weights[0].len() + results)) as f64,
        })
    }
}

/// A function such as `exp` counts as one operation.
const LOOPS: [Kind; 5] = [
    Kind::Loop("scale and shift", 2, |x, [scale, shift]| x * scale + shift),
    Kind::Loop("swish", 2, |x, _| x * x.logistic()),
    Kind::Loop("gelu", 5, |x, _| x * 0.5 * ((x * 0.5f64.sqrt()).erf() + 1)),
    Kind::Loop("softmax", 5, |x, _| {
        let powers = (x - x.reduce_keeping(BinaryOp::Max, &[1])).exp();
        powers / powers.reduce_keeping(BinaryOp::Add, &[1])
    }),
    Kind::Loop("layer norm", 7, |x, [scale, shift]| {
        let centred = x - row_mean(x);
        centred * (row_mean(centred.square()) + 1e-5).rsqrt() * scale + shift
    }),
];

fn row_mean(x: Expr) -> Expr {
    x.reduce_keeping(BinaryOp::Add, &[1]) / x.example_shape()[1]
}

fn layers() -> Vec<Layer> {
    let mut layers = vec![
        Layer::dense(4096, 4096, 4096),
        Layer::dense(2048, 2048, 2048),
        Layer::dense(1024, 1024, 1024),
        Layer::dense(1024, 384, 1536),
        Layer::dense(1024, 1536, 384),
        Layer::dense(24, 384, 1536),
        Layer::dense(49, 2048, 512),
        Layer::dense(3136, 64, 256),
        Layer::dense(12544, 16, 96),
        Layer::dense(3136, 144, 24),
        Layer::dense(16, 128, 512),
        Layer::dense(1, 128, 512),
        Layer::conv([1, 224, 3], 7, 2, Some(64)),
        Layer::conv([1, 224, 3], 3, 2, Some(32)),
        Layer::conv([1, 56, 256], 1, 2, Some(512)),
        Layer::conv([1, 56, 64], 3, 1, Some(64)),
        Layer::conv([1, 28, 128], 3, 1, Some(128)),
        Layer::conv([1, 14, 256], 3, 1, Some(256)),
        Layer::conv([1, 7, 512], 3, 1, Some(512)),
        Layer::conv([8, 14, 256], 3, 1, Some(256)),
        Layer::conv([1, 112, 32], 3, 1, None),
        Layer::conv([1, 112, 96], 3, 2, None),
        Layer::conv([1, 56, 144], 3, 1, None),
        Layer::conv([1, 14, 672], 5, 1, None),
    ];
    // One size that a core's own cache holds, and one that no cache does.
    let sizes = |kind| [Layer::fused(kind, 128, 384), Layer::fused(kind, 16384, 1024)];
    layers.extend(LOOPS.iter().flat_map(sizes));
    layers
}

/// Each is timed again with ten times the batch.
fn growing_layers() -> Vec<Layer> {
    vec![
        Layer::dense(24, 384, 1536),
        Layer::dense(256, 1024, 1024),
        Layer::dense(1024, 1024, 1024),
        Layer::dense(400, 2048, 2048),
        Layer::conv([1, 56, 64], 3, 1, Some(64)),
        Layer::conv([4, 14, 256], 3, 1, Some(256)),
        Layer::conv([1, 56, 256], 1, 2, Some(512)),
    ]
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    let filter = words.next().unwrap_or_default();
    let threads = words.next().and_then(|word| word.parse().ok()).unwrap_or(1);
    let isa = Isa::from_env()?;
    let (peak, backend) =
        (Peak::measure(isa, threads)?, Backend::new(isa, Arc::new(Pool::new(threads)))?);
    let (operations, bytes) = (peak.operations / 1e9, peak.bytes / 1e9);
    println!("{}, threads: {threads}, peak {operations:.1} GFLOP/s, {bytes:.1} GB/s", isa.name());

    println!("{:<52}{:>10}{:>9}{:>6}{:>8}{:>6}", "", "µs", "GFLOP/s", "peak", "GB/s", "peak");
    for layer in layers().iter().filter(|layer| layer.name().contains(&filter)) {
        let Measurement { seconds, operations, bytes } = layer.measure(&backend)?;
        let rate = |amount: f64, peak: f64| {
            format!("{:>8.1}{:>5.0}%", amount / seconds / 1e9, 100.0 * amount / seconds / peak)
        };
        let rates = rate(operations, peak.operations) + &rate(bytes, peak.bytes);
        println!("{:<52}{:>10.1} {rates}", layer.name(), seconds * 1e6);
    }
    for mut layer in growing_layers() {
        let name = format!("tenfold {}", layer.name());
        if name.contains(&filter) {
            let small = layer.measure(&backend)?.seconds;
            layer.input[0] *= 10;
            let large = layer.measure(&backend)?.seconds;
            println!("{name:<52}{:>10.1} is {:.2} times as long", large * 1e6, large / small);
        }
    }
    Ok(())
}
