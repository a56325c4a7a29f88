//! Depthwise convolution and pooling, one output line at a time.

use std::fmt;

use tench_codegen::{Kernel, Taps, WindowArgs, WindowSpec};
use tench_tensor::{DType, Result};

use super::epilogue::{Cursors, Operands};
use super::patches::BoundImage;
use super::{Binder, Fused, Image, Place, Step, Task, share};
use crate::frame::Frame;
use crate::memory::View;

pub struct Sliding {
    pub taps: Taps,
    /// With two spatial axes.
    pub image: Image,
    /// Contiguous `[height, width, 1, channels]`.
    pub weights: Option<View>,
    pub epilogue: Fused,
}

/// Equal runs of output pixels. Those that touch the padding have kernels of their own.
struct Stretch {
    first: usize,
    /// The first input pixel that it reads.
    input: isize,
    runs: usize,
    kernel: Kernel<WindowArgs>,
}

struct SlidingTask {
    image: BoundImage,
    weights: Option<Place>,
    operands: Operands,
    stretches: Vec<Stretch>,
    tasks: usize,
}

impl Step for Sliding {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let image = self.image.bind(binder)?;
        let (down, along) = (image.slides[0], image.slides[1]);
        let lines = image.batch * down.positions;
        if lines * along.positions * image.channels == 0 {
            return Ok(None);
        }
        // Eight accumulators hide the latency; a wide window needs the registers for its weights.
        let longest = match along.taps {
            0..=6 => 8,
            7..=10 => 4,
            _ => 2,
        };
        let run_pixels = along.positions.div_ceil(along.positions.div_ceil(longest));
        let mut stretches: Vec<Stretch> = Vec::new();
        let mut previous = None;
        for first in (0..along.positions).step_by(run_pixels) {
            let pixels = run_pixels.min(along.positions - first);
            let span =
                (pixels - 1) * along.stride + along.taps.saturating_sub(1) * along.dilation + 1;
            let inside = along.span_inside(first, span);
            let (shape, input) =
                (Some((pixels, inside.clone())), along.origin(first) + inside.start as isize);
            match stretches.last_mut() {
                Some(last) if previous == shape => last.runs += 1,
                _ => {
                    let kernel = binder.kernels.window(WindowSpec {
                        taps: self.taps,
                        channels: image.channels,
                        width: along.taps,
                        stride: along.stride,
                        dilation: along.dilation,
                        pixels,
                        inside,
                        epilogue: self.epilogue.formula.clone(),
                    })?;
                    stretches.push(Stretch { first, input, runs: 1, kernel });
                }
            }
            previous = shape;
        }
        let vectors = lines
            * along.positions
            * image.channels.div_ceil(binder.kernels.isa().lanes(DType::F32));
        let cycles =
            vectors.saturating_mul(down.taps * along.taps + self.epilogue.formula.cost()) / 2;
        Ok(Some(Box::new(SlidingTask {
            image,
            weights: self.weights.as_ref().map(|weights| binder.place(weights)),
            operands: self.epilogue.bind(binder),
            stretches,
            tasks: binder.tasks_for(cycles).min(lines),
        })))
    }
}

impl Task for SlidingTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        let image = &self.image;
        let (down, along) = (image.slides[0], image.slides[1]);
        frame.share_out(self.tasks, self.stretches[0].kernel.scratch_bytes(0), |task, scratch| {
            let weights =
                self.weights.as_ref().map_or(std::ptr::null(), |place| place.start(frame));
            let mut cursors = Cursors::new();
            for output_line in share(image.batch * down.positions, self.tasks, task) {
                let (picture, position) =
                    (output_line / down.positions, output_line % down.positions);
                let taps = down.taps_inside(position);
                let line = down.origin(position)
                    + (picture * down.length + taps.start * down.dilation) as isize;
                for stretch in &self.stretches {
                    let row = output_line * along.positions + stretch.first;
                    cursors.clear();
                    cursors.extend(self.operands.cursors(frame, (&[], 0), row, 0));
                    let args = WindowArgs {
                        runs: stretch.runs,
                        lines: taps.len(),
                        input: image.pixel(frame, line, stretch.input),
                        line_stride: (down.dilation * along.length * image.pixel_bytes) as isize,
                        weights: weights.wrapping_add(taps.start * along.taps * image.pixel_bytes),
                        operands: cursors.as_ptr(),
                        scratch,
                    };
                    // SAFETY: the kernel reads only pixels inside the image, and this line is ours.
                    unsafe { stretch.kernel.call(&args) };
                }
            }
        })
    }
}

impl fmt::Display for Sliding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = if self.taps == Taps::Weighted { "depthwise" } else { "pool" };
        write!(f, "{name} {} {}", self.image, self.epilogue)
    }
}
