//! Covers some lines and channels of a sliding window's output with calls of its kernels.

use std::ops::Range;

use tench_codegen::{Cursor, Isa, Kernel, WindowArgs, WindowLine, WindowSpec};
use tench_tensor::{DType, Result};

use super::epilogue::{Cursors, Operands};
use super::patches::{BoundImage, Slide};
use super::{Binder, Place, Sliding};
use crate::frame::Frame;

const FLOAT: usize = size_of::<f32>();

/// Equal runs of output pixels. Those that touch the padding have kernels of their own.
struct Stretch {
    first: usize,
    runs: usize,
    pixels: usize,
    /// The input pixels that exist, counted from a run's first tap.
    inside: Range<usize>,
}

struct Call {
    stretch: Stretch,
    /// For a full group of channels, and for a smaller last one.
    kernels: [Option<Kernel<WindowArgs>>; 2],
    gaps: Vec<isize>,
}

pub struct Slider {
    pub image: BoundImage,
    /// How many channels are taken at a time.
    pub group_channels: usize,
    pub scratch_bytes: usize,
    /// Between the input's pixels.
    pub pixel_bytes: usize,
    weights: Option<Place>,
    totals: Option<Place>,
    operands: Operands,
    lines: Vec<WindowLine>,
    calls: Vec<Call>,
}

fn stretches(along: Slide, isa: Isa) -> Vec<Stretch> {
    // Eight accumulators hide the latency; a wide window needs the registers for its weights.
    let longest = match (isa, along.taps) {
        (Isa::Avx512, 0..=10) => 14,
        (_, 0..=6) => 8,
        (_, 7..=10) => 4,
        _ => 2,
    };
    let run_pixels = along.positions.div_ceil(along.positions.div_ceil(longest));
    let mut stretches: Vec<Stretch> = Vec::new();
    for first in (0..along.positions).step_by(run_pixels) {
        let pixels = run_pixels.min(along.positions - first);
        let inside = along.span_inside(first, (pixels - 1) * along.stride + along.span());
        match stretches.last_mut() {
            Some(last) if (last.pixels, &last.inside) == (pixels, &inside) => last.runs += 1,
            _ => stretches.push(Stretch { first, runs: 1, pixels, inside }),
        }
    }
    stretches
}

impl Slider {
    /// The output is not empty. The input has `input_channels` between one pixel and the next.
    pub fn new(
        step: &Sliding,
        image: BoundImage,
        group_channels: usize,
        input_channels: usize,
        binder: &Binder,
    ) -> Result<Slider> {
        let (down, along, operands) =
            (image.slides[0], image.slides[1], step.epilogue.bind(binder));
        let pixel_bytes = input_channels * FLOAT;
        let line = |position| {
            let taps = down.taps_inside(position);
            let first = down.origin(position) + (taps.start * down.dilation) as isize;
            WindowLine {
                count: taps.len(),
                input_offset: first.wrapping_mul((along.length * pixel_bytes) as isize),
                weights_offset: taps.start.wrapping_mul(along.taps * image.pixel_bytes),
            }
        };
        let call = |stretch: Stretch| {
            let kernel = |channels| {
                binder.kernels.window(WindowSpec {
                    taps: step.taps,
                    channels,
                    input_channels,
                    weight_channels: image.channels,
                    width: along.taps,
                    stride: along.stride,
                    dilation: along.dilation,
                    pixels: stretch.pixels,
                    inside: stretch.inside.clone(),
                    totals: step.totals.as_ref().map(|totals| totals.term),
                    epilogue: operands.formula.clone(),
                })
            };
            let [full, last] = [group_channels, image.channels % group_channels]
                .map(|channels| (channels > 0).then(|| kernel(channels)).transpose());
            let skipped = (along.positions - stretch.runs * stretch.pixels) as isize;
            let gaps = operands.places.iter().map(|place| skipped * place.strides[0]).collect();
            Ok(Call { stretch, kernels: [full?, last?], gaps })
        };
        let calls: Vec<Call> =
            stretches(along, binder.kernels.isa()).into_iter().map(call).collect::<Result<_>>()?;
        let kernels = calls.iter().flat_map(|call| call.kernels.iter().flatten());
        Ok(Slider {
            scratch_bytes: kernels.map(|kernel| kernel.scratch_bytes(0)).max().unwrap_or(0),
            group_channels,
            pixel_bytes,
            weights: step.weights.as_ref().map(|weights| binder.place(weights)),
            totals: step.totals.as_ref().map(|totals| binder.place(&totals.lines)),
            lines: (0..down.positions).map(line).collect(),
            operands,
            calls,
            image,
        })
    }

    /// Roughly, for the whole output.
    pub fn cycles(&self, isa: Isa) -> usize {
        let (image, down, along) = (&self.image, self.image.slides[0], self.image.slides[1]);
        let pixels = image.batch * down.positions * along.positions;
        let vectors = pixels * image.channels.div_ceil(isa.lanes(DType::F32));
        vectors.saturating_mul(down.taps * along.taps + self.operands.formula.cost()) / 2
    }

    pub fn group_count(&self) -> usize {
        self.image.channels.div_ceil(self.group_channels)
    }

    pub fn channels_of(&self, group: usize) -> Range<usize> {
        group * self.group_channels..self.image.channels.min((group + 1) * self.group_channels)
    }

    /// Computes these output lines of one picture, for one group. `input` is where the group's
    /// channels of the picture's first pixel would be.
    ///
    /// # Safety
    /// The input lines under those are there, the frame holds the other operands, nothing else
    /// touches this part of the output, and `scratch` has `scratch_bytes`.
    pub unsafe fn slide(
        &self,
        frame: &Frame,
        input: *const u8,
        (picture, group): (usize, usize),
        lines: Range<usize>,
        scratch: *mut u8,
    ) {
        let (down, along) = (self.image.slides[0], self.image.slides[1]);
        let (channels, first_line) =
            (self.channels_of(group), picture * down.positions + lines.start);
        let start_of = |place: &Option<Place>| {
            place.as_ref().map_or(std::ptr::null_mut(), |place| {
                place.start(frame).wrapping_add(channels.start * FLOAT)
            })
        };
        let row_bytes = self.image.pixel_bytes;
        let totals = start_of(&self.totals).wrapping_add(first_line * row_bytes);
        for line in (0..lines.len()).filter(|_| self.totals.is_some()) {
            // SAFETY: these are the totals of our lines and channels.
            unsafe { totals.add(line * row_bytes).write_bytes(0, channels.len() * FLOAT) };
        }
        let mut cursors = Cursors::new();
        for Call { stretch, kernels, gaps } in &self.calls {
            let row = first_line * along.positions + stretch.first;
            cursors.clear();
            cursors.extend(self.operands.cursors(frame, (&[], 0), row, channels.start));
            let pixel = along.origin(stretch.first) + stretch.inside.start as isize;
            let args = WindowArgs {
                lines: self.lines[lines.clone()].as_ptr(),
                line_count: lines.len(),
                runs: stretch.runs,
                input: input.wrapping_offset(pixel * self.pixel_bytes as isize),
                line_stride: (down.dilation * along.length * self.pixel_bytes) as isize,
                weights: start_of(&self.weights),
                operands: cursors.as_ptr(),
                gaps: gaps.as_ptr(),
                totals: Cursor { first: totals, row_stride: row_bytes as isize },
                scratch,
            };
            let kernel = kernels[usize::from(channels.len() < self.group_channels)].as_ref();
            // SAFETY: the caller's promise, and the kernel reads only pixels inside the image.
            unsafe { kernel.expect("each group has a kernel").call(&args) };
        }
    }
}
