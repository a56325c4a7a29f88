//! The kernel for depthwise convolution and pooling: vectors run along the channels.

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use tench_scalar::BinaryOp;
use tench_tensor::DType;

use super::access::{Rows, Span};
use super::epilogue::finish_and_sum;
use super::lanes::Lanes;
use super::terms::binary;
use crate::lir::{Function, Lane, Reg, Vector, VectorOp};
use crate::spec::{Taps, WindowArgs, WindowLine, WindowSpec};

pub fn generate(f: &Function, spec: &WindowSpec) {
    let line = f.argument(offset_of!(WindowArgs, lines));
    let line_stride = f.argument(offset_of!(WindowArgs, line_stride));
    let table = f.argument(offset_of!(WindowArgs, operands));
    let rows = Rows::load(f, table.at(0), &spec.epilogue.operands);
    let totals = spec.totals.map(|_| f.argument(offset_of!(WindowArgs, totals.first)));
    let start = if spec.taps == Taps::Max { f32::NEG_INFINITY } else { 0.0 };

    f.count_down(f.argument(offset_of!(WindowArgs, line_count)), 1, || {
        let count = f.load_word(line.at(offset_of!(WindowLine, count)));
        let input = f.argument(offset_of!(WindowArgs, input));
        f.add(input, f.load_word(line.at(offset_of!(WindowLine, input_offset))));
        let weights = f.argument(offset_of!(WindowArgs, weights));
        f.add(weights, f.load_word(line.at(offset_of!(WindowLine, weights_offset))));
        f.count_down(f.argument(offset_of!(WindowArgs, runs)), 1, || {
            Span::across(f, spec.channels, |span| {
                let fresh = |_| f.apply(VectorOp::Copy, &[f.constant(&start.to_le_bytes())]);
                let sums: Vec<_> = (0..spec.pixels).map(fresh).collect();
                let (pixels, taps) = (span.start_of(input), span.start_of(weights));
                f.count_down(f.variable(count), 1, || {
                    add_line(spec, span.at_start(), pixels, taps, &sums);
                    f.add(pixels, line_stride);
                    if spec.taps == Taps::Weighted {
                        f.advance(taps, spec.width * spec.weight_channels * size_of::<f32>());
                    }
                });
                let sums: Vec<_> =
                    sums.iter().map(|&sum| Lanes::new(f, Lane::F32, [sum])).collect();
                let total = finish_and_sum(&spec.epilogue, &rows, span, &sums, spec.totals);
                if let Some((totals, total)) = totals.zip(total) {
                    span.store(totals, 0, DType::F32, span.load(totals, 0, DType::F32) + total);
                }
            });
            f.advance(input, spec.pixels * spec.stride * spec.input_channels * size_of::<f32>());
            (0..spec.pixels).for_each(|_| rows.next());
        });
        let gaps = f.argument(offset_of!(WindowArgs, gaps));
        for (number, operand) in spec.epilogue.operands.iter().enumerate() {
            if operand.down_column {
                f.add(rows.pointers[number], f.load_word(gaps.at(number * size_of::<isize>())));
            }
        }
        if let Some(totals) = totals {
            f.add(totals, f.argument(offset_of!(WindowArgs, totals.row_stride)));
        }
        f.add(line, size_of::<WindowLine>());
    });
}

/// Loads each input pixel of one line once, and adds it to every output that it reaches.
fn add_line(spec: &WindowSpec, span: Span, line: Reg, weights: Reg, sums: &[Vector]) {
    let f = span.f;
    let load = |row, skipped: usize| span.load(row, skipped * size_of::<f32>(), DType::F32);
    let mut uses: Vec<_> = (0..spec.pixels)
        .flat_map(|output| spec.taps_inside(output).map(move |tap| (output, tap)))
        .map(|(output, tap)| (output * spec.stride + tap * spec.dilation, output, tap))
        .collect();
    uses.sort_unstable();
    let mut taps = FxHashMap::default();
    for same_pixel in uses.chunk_by(|a, b| a.0 == b.0) {
        let x = load(line, (same_pixel[0].0 - spec.inside.start) * spec.input_channels);
        for &(_, output, tap) in same_pixel {
            let sum = sums[output];
            match spec.taps {
                Taps::Weighted => {
                    let weight = *taps
                        .entry(tap)
                        .or_insert_with(|| load(weights, tap * spec.weight_channels).vector(0));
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
