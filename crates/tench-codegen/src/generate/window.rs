//! The kernel for depthwise convolution and pooling: vectors run along the channels.

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use tench_scalar::BinaryOp;
use tench_tensor::DType;

use super::access::{Rows, Span};
use super::epilogue::finish;
use super::lanes::Lanes;
use super::terms::binary;
use crate::lir::{Function, Lane, Reg, Vector, VectorOp};
use crate::spec::{Taps, WindowArgs, WindowSpec};

pub fn generate(f: &Function, spec: &WindowSpec) {
    let lines = f.argument(offset_of!(WindowArgs, lines));
    let input = f.argument(offset_of!(WindowArgs, input));
    let line_stride = f.argument(offset_of!(WindowArgs, line_stride));
    let weights = f.argument(offset_of!(WindowArgs, weights));
    let table = f.argument(offset_of!(WindowArgs, operands));
    let rows = Rows::load(f, table.at(0), &spec.epilogue.operands);
    let pixel_bytes = spec.channels * size_of::<f32>();
    let start = if spec.taps == Taps::Max { f32::NEG_INFINITY } else { 0.0 };

    f.count_down(f.argument(offset_of!(WindowArgs, runs)), 1, || {
        Span::across(f, spec.channels, |span| {
            let fresh = |_| f.apply(VectorOp::Copy, &[f.constant(&start.to_le_bytes())]);
            let sums: Vec<_> = (0..spec.pixels).map(fresh).collect();
            let (line, line_weights) = (f.variable(input), f.variable(weights));
            f.count_down(f.variable(lines), 1, || {
                add_line(spec, span, line, line_weights, &sums);
                f.add(line, line_stride);
                if spec.taps == Taps::Weighted {
                    f.advance(line_weights, spec.width * pixel_bytes);
                }
            });
            let sums: Vec<_> = sums.iter().map(|&sum| Lanes::new(f, Lane::F32, [sum])).collect();
            finish(&spec.epilogue, &rows, span, &sums);
        });
        f.advance(input, spec.pixels * spec.stride * pixel_bytes);
        (0..spec.pixels).for_each(|_| rows.next());
    });
}

/// Loads each input pixel of one line once, and adds it to every output that it reaches.
fn add_line(spec: &WindowSpec, span: Span, line: Reg, weights: Reg, sums: &[Vector]) {
    let f = span.f;
    let load = |row, pixel| span.load(row, pixel * spec.channels * size_of::<f32>(), DType::F32);
    let mut uses: Vec<_> = (0..spec.pixels)
        .flat_map(|output| spec.taps_inside(output).map(move |tap| (output, tap)))
        .map(|(output, tap)| (output * spec.stride + tap * spec.dilation, output, tap))
        .collect();
    uses.sort_unstable();
    let mut taps = FxHashMap::default();
    for same_pixel in uses.chunk_by(|a, b| a.0 == b.0) {
        let x = load(line, same_pixel[0].0 - spec.inside.start);
        for &(_, output, tap) in same_pixel {
            let sum = sums[output];
            match spec.taps {
                Taps::Weighted => {
                    let weight = *taps.entry(tap).or_insert_with(|| load(weights, tap).vector(0));
                    f.assign(sum, VectorOp::MulAdd(Lane::F32), &[x.vector(0), weight, sum]);
                }
                Taps::Sum => f.assign(sum, VectorOp::Add(Lane::F32), &[sum, x.vector(0)]),
                Taps::Max => {
                    let larger = binary(BinaryOp::Max, Lanes::new(f, Lane::F32, [sum]), x);
                    f.assign(sum, VectorOp::Copy, &[larger.vector(0)]);
                }
            }
        }
    }
}
