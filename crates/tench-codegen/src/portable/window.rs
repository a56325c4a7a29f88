//! Plain depthwise convolution and pooling.

use std::slice::from_raw_parts;

use super::interpreter::{Block, Interpreter, TILE};
use crate::spec::{Taps, WindowArgs, WindowSpec};

/// # Safety
/// `args` is valid for `spec`.
pub unsafe fn run(spec: &WindowSpec, epilogue: &Interpreter, args: &WindowArgs) {
    let mut sums = [0f32; TILE];
    for output in 0..args.runs * spec.pixels {
        for start in (0..spec.channels).step_by(TILE) {
            let columns = start..spec.channels.min(start + TILE);
            let sums = &mut sums[..columns.len()];
            sums.fill(if spec.taps == Taps::Max { f32::NEG_INFINITY } else { 0.0 });
            let channels = |first: *const u8, pixel: usize| {
                let first = first.cast::<f32>().wrapping_add(pixel * spec.channels + start);
                // SAFETY: only pixels inside the image, and taps inside the filter, are asked for.
                unsafe { from_raw_parts(first, columns.len()) }
            };
            let taps = spec.taps_inside(output % spec.pixels);
            for (line, tap) in
                (0..args.lines).flat_map(|line| taps.clone().map(move |tap| (line, tap)))
            {
                let first = args.input.wrapping_offset(line as isize * args.line_stride);
                let pairs = sums.iter_mut().zip(channels(
                    first,
                    output * spec.stride + tap * spec.dilation - spec.inside.start,
                ));
                match spec.taps {
                    Taps::Weighted => {
                        let weights = channels(args.weights, line * spec.width + tap);
                        pairs.zip(weights).for_each(|((sum, x), weight)| *sum += x * weight);
                    }
                    Taps::Sum => pairs.for_each(|(sum, x)| *sum += x),
                    Taps::Max => pairs
                        .for_each(|(sum, &x)| *sum = if x > *sum || x.is_nan() { x } else { *sum }),
                }
            }
            let block =
                Block { rows: output..output + 1, columns, accumulators: sums.as_ptr().cast() };
            // SAFETY: the epilogue's operands have a row for each output pixel.
            unsafe { epilogue.finish(args.operands, args.scratch, block) };
        }
    }
}
