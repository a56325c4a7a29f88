//! Times single layers: `cargo bench -p tench-compiler -- [FILTER] [THREADS]`.
//!
//! Rates count the arithmetic of the direct method, so Winograd can pass the machine's peak.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tench_compiler::{Backend, Isa};
use tench_ir::{BinaryOp, Builder, Dim, Expr, Window};
use tench_tensor::{Result, Tensor};
use tench_threads::Pool;

struct Layer {
    input: Vec<usize>,
    weights: Vec<usize>,
    stride: usize,
}

impl Layer {
    fn dense(rows: usize, depth: usize, columns: usize) -> Layer {
        Layer { input: vec![rows, depth], weights: vec![depth, columns], stride: 1 }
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
        Layer { input: vec![batch, side, side, channels], weights, stride }
    }

    fn name(&self) -> String {
        let kind = match self.weights[..] {
            [_, _] => "dense",
            [_, _, 1, _] => "depthwise",
            _ => "conv",
        };
        format!("{kind} {:?} {:?} /{}", self.input, self.weights, self.stride)
    }

    fn apply<'b>(&self, x: Expr<'b>, weights: Expr<'b>) -> Expr<'b> {
        let [size, _, per_group, _] = self.weights[..] else { return x.matmul(weights) };
        let window =
            Window { size, stride: self.stride, dilation: 1, pad_before: (size / 2).into() };
        let side = Dim::from(self.input[1].div_ceil(self.stride));
        x.conv(weights, &[window.clone(), window], &[side.clone(), side], self.input[3] / per_group)
    }

    /// The best time in seconds, with a bias and a ReLU, and the number of operations.
    fn measure(&self, backend: &Backend) -> Result<(f64, usize)> {
        let random = |shape: &[usize]| {
            let values: Vec<f32> =
                (0..shape.iter().product()).map(|_| fastrand::f32() - 0.5).collect();
            Tensor::from_slice(shape, &values)
        };
        let (inputs, b) = ([random(&self.input)?], Builder::new());
        let weights = [random(&self.weights)?, random(&self.weights[self.weights.len() - 1..])?];
        let product = self.apply(b.input(&inputs[0], |axis| axis == 0), b.weight(&weights[0]));
        let result = (product + b.weight(&weights[1])).binary(BinaryOp::Max, 0).value();
        let executable = backend.compile(b.finish(&[result])?)?;
        let bindings = executable.bind(&inputs).expect("these are the example's sizes");
        let (prepared, mut outputs) = (executable.prepare(&weights)?, [None]);
        let (mut best, began) = (Duration::MAX, Instant::now());
        while began.elapsed() < Duration::from_millis(100) {
            let start = Instant::now();
            executable.run(&prepared, &bindings, &inputs, &mut outputs)?;
            best = best.min(start.elapsed());
        }
        let results = outputs[0].as_ref().map_or(0, Tensor::len);
        Ok((best.as_secs_f64(), 2 * results * weights[0].len() / weights[1].len()))
    }
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    let filter = words.next().unwrap_or_default();
    let threads = words.next().and_then(|word| word.parse().ok()).unwrap_or(1);
    let backend = Backend::new(Isa::from_env()?, Arc::new(Pool::new(threads)))?;
    let layers = [
        Layer::dense(2048, 2048, 2048),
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
    for layer in layers.iter().filter(|layer| layer.name().contains(&filter)) {
        let (seconds, operations) = layer.measure(&backend)?;
        let rate = operations as f64 / seconds / 1e9;
        println!("{:<52}{:>10.1} µs{rate:>8.1} GFLOP/s", layer.name(), seconds * 1e6);
    }
    Ok(())
}
