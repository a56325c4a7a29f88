//! Plain depthwise convolution and pooling.

use std::slice::from_raw_parts;

use smallvec::SmallVec;

use super::Number;
use super::interpreter::{Block, Interpreter, TILE};
use crate::spec::{Cursor, Taps, WindowArgs, WindowLine, WindowSpec};
use crate::tasks::operands::MOST_PARTS;

/// # Safety
/// `args` is valid for `spec`.
pub unsafe fn run(spec: &WindowSpec, epilogue: &Interpreter, args: &WindowArgs) {
    let count = spec.epilogue.operands.len();
    // SAFETY: the caller's promise.
    let (lines, first_operands, gaps) = unsafe {
        (
            from_raw_parts(args.lines, args.line_count),
            from_raw_parts(args.operands, count),
            from_raw_parts(args.gaps, count),
        )
    };
    let mut operands = SmallVec::<[Cursor; MOST_PARTS]>::new();
    operands.extend(first_operands.iter().copied());
    for line in lines {
        // SAFETY: the caller's promise.
        unsafe { run_line(spec, epilogue, args, line, &operands) };
        for (cursor, gap) in operands.iter_mut().zip(gaps) {
            let done = (args.runs * spec.pixels) as isize * cursor.row_stride;
            cursor.first = cursor.first.wrapping_offset(done + gap);
        }
    }
}

/// # Safety
/// As for [`run`], and `operands` start at this line.
unsafe fn run_line(
    spec: &WindowSpec,
    epilogue: &Interpreter,
    args: &WindowArgs,
    line: &WindowLine,
    operands: &[Cursor],
) {
    let input = args.input.wrapping_offset(line.input_offset);
    let weights = args.weights.wrapping_add(line.weights_offset);
    let mut sums = [0f32; TILE];
    for output in 0..args.runs * spec.pixels {
        for start in (0..spec.channels).step_by(TILE) {
            let columns = start..spec.channels.min(start + TILE);
            let sums = &mut sums[..columns.len()];
            sums.fill(if spec.taps == Taps::Max { f32::NEG_INFINITY } else { 0.0 });
            let channels = |first: *const u8, skipped: usize| {
                let first = first.cast::<f32>().wrapping_add(skipped + start);
                // SAFETY: only pixels inside the image, and taps inside the filter, are asked for.
                unsafe { from_raw_parts(first, columns.len()) }
            };
            let taps = spec.taps_inside(output % spec.pixels);
            for (line, tap) in
                (0..line.count).flat_map(|line| taps.clone().map(move |tap| (line, tap)))
            {
                let first = input.wrapping_offset(line as isize * args.line_stride);
                let pixel = output * spec.stride + tap * spec.dilation - spec.inside.start;
                let pairs = sums.iter_mut().zip(channels(first, pixel * spec.input_channels));
                match spec.taps {
                    Taps::Weighted => {
                        let weights =
                            channels(weights, (line * spec.width + tap) * spec.weight_channels);
                        pairs
                            .zip(weights)
                            .for_each(|((sum, &x), &weight)| *sum = sum.plus_product(x, weight));
                    }
                    Taps::Sum => pairs.for_each(|(sum, x)| *sum += x),
                    Taps::Max => pairs
                        .for_each(|(sum, &x)| *sum = if x > *sum || x.is_nan() { x } else { *sum }),
                }
            }
            let block =
                Block { rows: output..output + 1, columns, accumulators: sums.as_ptr().cast() };
            // SAFETY: the epilogue's operands have a row for each output pixel.
            unsafe { epilogue.finish(operands.as_ptr(), args.scratch, block) };
        }
    }
}
