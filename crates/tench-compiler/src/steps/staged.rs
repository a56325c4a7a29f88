//! A product and the window that slides over its result, in one step.
//!
//! The product's result is never stored whole. A few lines of a few channels are made in scratch
//! memory, and the window passes over them while they are still in the nearest cache.

use std::fmt;
use std::ops::Range;

use tench_codegen::Cursor;
use tench_tensor::{DType, Result};

use super::epilogue::{Cursors, Operands};
use super::left::BoundLeft;
use super::multiplier::{Factors, Multiplier, Sizes};
use super::slider::Slider;
use super::{Binder, Left, Place, Product, Right, Sliding, Step, Task, share};
use crate::frame::Frame;

/// Channels are made this many at a time.
const GROUP_CHANNELS: usize = 64;
/// Lines are made in blocks of about this many pixels, to spread the cost of starting.
const BLOCK_PIXELS: usize = 112;
/// When this much has been made, the lines that are still needed move back to the start.
const STAGE_BYTES: usize = 64 << 10;
/// Bands may make one line in this many twice, if threads could take groups instead.
const REMAKE_RATIO: usize = 6;

pub struct Staged {
    /// Its right side is packed, its rows are the image's pixels, and it has one result: the image.
    pub product: Product,
    pub sliding: Sliding,
}

struct StagedTask {
    left: BoundLeft,
    right: Place,
    operands: Operands,
    /// Its full block is `block_lines` lines, and its short one is one line.
    multiplier: Multiplier,
    block_lines: usize,
    slider: Slider,
    lines_at_once: usize,
    stage_lines: usize,
    /// A unit is one group of channels in one band of one picture.
    bands: usize,
    tasks: usize,
    /// Scratch holds the kernels' own, then a block of the left side, then the stage.
    left_offset: usize,
    stage_offset: usize,
}

impl Step for Staged {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let (product, isa) = (&self.product, binder.kernels.isa());
        let (image, depth) = (self.sliding.image.bind(binder)?, binder.size(&product.depth));
        let (down, along, channels) = (image.slides[0], image.slides[1], image.channels);
        if image.batch * down.positions * along.positions * channels == 0 {
            return Ok(None);
        }
        if down.length * along.length == 0 {
            return self.sliding.bind(binder);
        }
        let (Right::Packed(right) | Right::Strided(right)) = &product.right;
        let left = product.left.bind(binder, depth * size_of::<f32>(), true)?;
        let operands = product.epilogue.bind(binder);
        let block_lines = match left.block_rows() {
            Some(_) => 1,
            None => (BLOCK_PIXELS / along.length).clamp(1, down.length),
        };
        let block_rows = block_lines * along.length;
        let sizes = Sizes { rows: block_rows + along.length, block_rows, depth, columns: channels };
        let multiplier =
            Multiplier::new(binder.kernels, right.dtype, sizes, left.pieces(), &operands.formula)?;
        // Each group would gather the same patches again.
        let group_channels = match product.left {
            Left::Matrix(_) => {
                GROUP_CHANNELS.next_multiple_of(multiplier.strip_columns).min(channels)
            }
            _ => channels,
        };
        let staged_channels = group_channels.next_multiple_of(isa.lanes(DType::F32));
        let vectors =
            image.batch * down.length * along.length * channels.div_ceil(isa.lanes(DType::F32));
        let slider = Slider::new(&self.sliding, image, group_channels, staged_channels, binder)?;
        let cycles = vectors.saturating_mul(depth + operands.formula.cost()) / 2;
        let wanted = binder.tasks_for(cycles.saturating_add(slider.cycles(isa)));
        let bands = bands(&slider, wanted.min(binder.threads));

        let lines_at_once = (block_lines / down.stride).max(1);
        let needed_at_once = (lines_at_once - 1) * down.stride + down.span() + block_lines;
        let line_bytes = along.length * staged_channels * size_of::<f32>();
        let left_offset = multiplier.scratch_bytes.max(slider.scratch_bytes).next_multiple_of(64);
        Ok(Some(Box::new(StagedTask {
            right: binder.place(right),
            stage_lines: (STAGE_BYTES / line_bytes).max(2 * needed_at_once).min(down.length),
            tasks: wanted.min(slider.image.batch * bands * slider.group_count()),
            stage_offset: left_offset + left.scratch_bytes(block_rows).next_multiple_of(64),
            left,
            operands,
            multiplier,
            block_lines,
            slider,
            lines_at_once,
            bands,
            left_offset,
        })))
    }
}

/// Into how many bands to cut each picture. The lines where bands meet are made twice, but each
/// thread then keeps to its own pixels from one step to the next.
fn bands(slider: &Slider, threads: usize) -> usize {
    let (down, batch) = (slider.image.slides[0], slider.image.batch);
    let bands = match batch % threads {
        0 => 1,
        _ if batch > 4 * threads => 1,
        _ if threads.is_multiple_of(batch) => threads / batch,
        _ => threads,
    };
    let bands = bands.min(down.positions);
    let made_twice = (bands - 1) * down.span().saturating_sub(down.stride);
    let has_groups = batch * slider.group_count() >= 3 * threads;
    if has_groups && made_twice * REMAKE_RATIO > down.length { 1 } else { bands }
}

impl Task for StagedTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        let (image, groups) = (&self.slider.image, self.slider.group_count());
        let scratch_bytes = self.stage_offset + self.stage_lines * self.line_bytes();
        frame.share_out(self.tasks, scratch_bytes, |task, scratch| {
            for unit in share(image.batch * self.bands * groups, self.tasks, task) {
                let (band, group) = (unit / groups, unit % groups);
                let lines = share(image.slides[0].positions, self.bands, band % self.bands);
                // SAFETY: the caller's promise, and no other task has this unit.
                unsafe { self.run_unit(frame, (band / self.bands, group), lines, scratch) };
            }
        })
    }
}

impl StagedTask {
    fn line_bytes(&self) -> usize {
        self.slider.image.slides[1].length * self.slider.pixel_bytes
    }

    /// # Safety
    /// As for [`Task::run`], and `scratch` has room for the stage.
    unsafe fn run_unit(
        &self,
        frame: &Frame,
        part: (usize, usize),
        lines: Range<usize>,
        scratch: *mut u8,
    ) {
        let (down, line_bytes) = (self.slider.image.slides[0], self.line_bytes());
        let (stage, all) = (scratch.wrapping_add(self.stage_offset), down.reach(lines.clone()));
        // The input lines that are on the stage.
        let mut held = all.start..all.start;
        for first in lines.clone().step_by(self.lines_at_once) {
            let outputs = first..lines.end.min(first + self.lines_at_once);
            let needed = down.reach(outputs.clone());
            if needed.start >= held.end {
                held = needed.start..needed.start;
            } else if all.end.min(needed.end + self.block_lines - 1) - held.start > self.stage_lines
            {
                let kept = stage.wrapping_add((needed.start - held.start) * line_bytes);
                held.start = needed.start;
                // SAFETY: these lines are on the stage.
                unsafe { stage.copy_from(kept, held.len() * line_bytes) };
            }
            while held.end < needed.end {
                let count =
                    if held.end + self.block_lines <= all.end { self.block_lines } else { 1 };
                let target = stage.wrapping_add(held.len() * line_bytes);
                // SAFETY: the stage has room for what is needed at once, and for one block more.
                unsafe {
                    self.make_lines(frame, part, held.end..held.end + count, target, scratch)
                };
                held.end += count;
            }
            let input = stage.wrapping_sub(held.start * line_bytes);
            // SAFETY: the lines under these outputs are on the stage.
            unsafe { self.slider.slide(frame, input, part, outputs, scratch) };
        }
    }

    /// # Safety
    /// As for [`Task::run`]. `lines` are a block or one line, and `target` has room for them.
    unsafe fn make_lines(
        &self,
        frame: &Frame,
        (picture, group): (usize, usize),
        lines: Range<usize>,
        target: *mut u8,
        scratch: *mut u8,
    ) {
        let (multiplier, slides) = (&self.multiplier, &self.slider.image.slides);
        let row_of = |line: usize| (picture * slides[0].length + line) * slides[1].length;
        let (rows, block) =
            (row_of(lines.start)..row_of(lines.end), usize::from(lines.len() < self.block_lines));
        // SAFETY: scratch has room for a block.
        let a = unsafe {
            self.left.block(frame, (&[], 0), rows.clone(), scratch.wrapping_add(self.left_offset))
        };
        let channels = self.slider.channels_of(group);
        let strips = channels.start / multiplier.strip_columns
            ..channels.end.div_ceil(multiplier.strip_columns);
        let mut cursors = Cursors::new();
        for strip in strips.clone() {
            let column = multiplier.columns_of(strip).start;
            cursors.clear();
            cursors.extend(self.operands.cursors(frame, (&[], 0), rows.start, column));
            cursors[self.operands.formula.stores[0].0] = Cursor {
                first: target.wrapping_add((column - channels.start) * size_of::<f32>()),
                row_stride: self.slider.pixel_bytes as isize,
            };
            let b =
                self.right.start(frame).wrapping_add(strip * multiplier.strip_bytes).cast_const();
            let upcoming = b.wrapping_add(strips.len() * multiplier.strip_bytes);
            // SAFETY: the operands cover these rows, and the only result goes to the stage.
            unsafe {
                multiplier.multiply(block, strip, Factors { a, b, upcoming }, &mut cursors, scratch)
            };
        }
    }
}

impl fmt::Display for Staged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "staged {}, then {}", self.product, self.sliding)
    }
}
