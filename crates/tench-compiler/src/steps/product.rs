//! Matrix products, and convolutions as products of image patches.

use std::fmt;

use tench_codegen::GemmSpec;
use tench_ir::Dim;
use tench_tensor::{Result, Shape};

use super::copy::{Axis, copy_matrix};
use super::epilogue::{Cursors, Operands};
use super::left::{BoundLeft, Left};
use super::multiplier::{Factors, Multiplier, Sizes};
use super::{Binder, Fused, Place, Step, Task, share};
use crate::frame::Frame;
use crate::memory::View;

/// A block of `A` stays in the second-level cache while the strips of `B` stream past it.
const BLOCK_BYTES: usize = 192 << 10;
/// If all of `B` is this small it stays in the cache too, and short blocks keep `A` nearer still.
pub const SMALL_RIGHT_BYTES: usize = 128 << 10;
const NEAR_BLOCK_BYTES: usize = 12 << 10;
/// Up to this size, each core can keep a copy of `B` from one call to the next.
const RESIDENT_RIGHT_BYTES: usize = 320 << 10;
/// From this size on, each block fetches `B` from memory again.
const FAR_RIGHT_BYTES: usize = 12 << 20;
/// From this many rows on, `B` arrives from memory faster than it is used.
const COMPUTE_BOUND_ROWS: usize = 32;
/// At the end of a long product, one thread waits for up to a task of about this many cycles.
const LONGEST_TASK_CYCLES: usize = 200_000;

pub enum Right {
    /// `[batch.., panels]`, in the product's dtype or one that the kernel widens.
    Packed(View),
    /// `[batch.., depth, columns]`, packed a strip at a time.
    Strided(View),
}

pub struct Product {
    pub left: Left,
    pub right: Right,
    pub depth: Dim,
    /// `[batch.., rows, columns]`.
    pub domain: Vec<Dim>,
    pub epilogue: Fused,
}

struct ProductTask {
    left: BoundLeft,
    right: Place,
    /// The panel width, if the right side has to be packed here.
    pack: Option<usize>,
    operands: Operands,
    batch: Shape,
    multiplier: Multiplier,
    /// A unit is one block of one matrix.
    units: usize,
    unit_tasks: usize,
    strip_tasks: usize,
    /// Whether a thread's neighbouring tasks share strips, rather than blocks.
    by_strips: bool,
    /// Scratch holds the kernel's own, then a packed strip, then a block of the left side.
    strip_offset: usize,
    left_offset: usize,
    scratch_bytes: usize,
}

impl Step for Product {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let (shape, depth) = (binder.shape(&self.domain)?, binder.size(&self.depth));
        if shape.contains(&0) {
            return Ok(None);
        }
        let (batch, &[rows, columns]) = shape.split_last_chunk().expect("a product is a matrix");
        let matrices: usize = batch.iter().product();
        let (Right::Packed(right) | Right::Strided(right)) = &self.right;
        let (isa, dtype) = (binder.kernels.isa(), GemmSpec::arithmetic_for(right.dtype));
        let pack = matches!(self.right, Right::Strided(_)).then(|| isa.panel_width(dtype));
        let gathers = !matches!(self.left, Left::Matrix(_));

        // Two multiply-adds a cycle, but a vector of `B` takes more than a cycle to arrive.
        let cycles_per_vector = (rows.max(3) * depth + rows * self.epilogue.formula.cost()) / 2;
        let cycles =
            cycles_per_vector.saturating_mul(matrices * columns.div_ceil(isa.lanes(dtype)));
        let wanted = binder.tasks_for(cycles);
        let row_bytes = (depth * dtype.size()).max(1);
        let stays_near = pack.is_none() && row_bytes * columns <= SMALL_RIGHT_BYTES;
        let fitting = if stays_near { NEAR_BLOCK_BYTES } else { BLOCK_BYTES } / row_bytes;
        let tile_rows = isa.narrow_tile_rows(columns.div_ceil(isa.lanes(dtype)));
        // Each block reads all of `B`, and a long row is only ever read in parts.
        let least_tiles = match row_bytes * columns {
            ..=RESIDENT_RIGHT_BYTES => 4,
            FAR_RIGHT_BYTES.. => 20,
            _ => 10,
        };
        let mut blocks =
            rows.div_ceil(fitting.clamp(least_tiles * isa.tile_rows(), 32 * isa.tile_rows()));
        // Steps that all divide their rows find their inputs in their own core's cache. But each
        // thread then reads all of `B`, which too few rows do not pay for.
        let least_rows = match columns / isa.panel_width(dtype) / binder.threads {
            _ if row_bytes * columns <= RESIDENT_RIGHT_BYTES => 4,
            // Few strips would not divide evenly.
            0..4 => COMPUTE_BOUND_ROWS * 3 / 4,
            _ => COMPUTE_BOUND_ROWS,
        };
        let by_strips = matrices == 1 && rows < least_rows * binder.threads && columns > rows;
        if !by_strips && matrices < wanted {
            blocks = blocks.next_multiple_of(wanted.min(binder.threads).div_ceil(matrices));
        }
        let mut block_rows = rows.div_ceil(blocks);
        // Whole tiles are a little faster, unless they leave a thread with less than the others.
        if blocks > 4 * binder.threads {
            block_rows = block_rows.next_multiple_of(tile_rows);
        }

        let left = self.left.bind(binder, row_bytes, stays_near)?;
        let block_rows = left.block_rows().unwrap_or(block_rows);

        let operands = self.epilogue.bind(binder);
        let sizes = Sizes { rows, block_rows, depth, columns };
        let multiplier =
            Multiplier::new(binder.kernels, right.dtype, sizes, left.pieces(), &operands.formula)?;
        let (units, strips) = (matrices * multiplier.block_count(), multiplier.strip_count());
        let unit_tasks = if units <= 2 * wanted && wanted > 1 { units } else { wanted };
        // Tasks that share a block would each gather it again.
        let spare = if gathers { wanted.min(binder.threads) } else { wanted };
        let strip_tasks = if by_strips && units > 1 {
            spare.min(binder.threads)
        } else if unit_tasks == units && wanted > 1 && !gathers {
            spare.max(cycles / LONGEST_TASK_CYCLES).div_ceil(unit_tasks)
        } else {
            spare.div_ceil(unit_tasks)
        };
        let strip_tasks = strip_tasks.min(strips);
        let strip_offset = multiplier.scratch_bytes.next_multiple_of(64);
        let left_offset = strip_offset + pack.map_or(0, |_| multiplier.strip_bytes);
        Ok(Some(Box::new(ProductTask {
            scratch_bytes: left_offset + left.scratch_bytes(block_rows),
            left,
            right: binder.place(right),
            pack,
            operands,
            batch: batch.into(),
            multiplier,
            units,
            unit_tasks,
            strip_tasks,
            by_strips,
            strip_offset,
            left_offset,
        })))
    }
}

impl Task for ProductTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        frame.share_out(self.unit_tasks * self.strip_tasks, self.scratch_bytes, |task, scratch| {
            let (unit_task, strip_task) = match self.by_strips {
                true => (task % self.unit_tasks, task / self.unit_tasks),
                false => (task / self.strip_tasks, task % self.strip_tasks),
            };
            let strips = share(self.multiplier.strip_count(), self.strip_tasks, strip_task);
            for unit in share(self.units, self.unit_tasks, unit_task) {
                // SAFETY: the caller's promise, and no other task has these strips of this unit.
                unsafe { self.run_unit(frame, unit, strips.clone(), scratch) };
            }
        })
    }
}

impl ProductTask {
    /// # Safety
    /// As for [`Task::run`], and `scratch` has `scratch_bytes`.
    unsafe fn run_unit(
        &self,
        frame: &Frame,
        unit: usize,
        strips: std::ops::Range<usize>,
        scratch: *mut u8,
    ) {
        let multiplier = &self.multiplier;
        let (matrix, block) = (unit / multiplier.block_count(), unit % multiplier.block_count());
        let rows = multiplier.rows_of(block);
        let room = scratch.wrapping_add(self.left_offset);
        // SAFETY: scratch has room for a block.
        let a = unsafe { self.left.block(frame, (&self.batch, matrix), rows.clone(), room) };
        let right = self.right.part(frame, &self.batch, matrix).cast_const();
        let mut cursors = Cursors::new();
        for strip in strips {
            let (b, upcoming) = match self.pack {
                Some(width) => {
                    let packed = scratch.wrapping_add(self.strip_offset);
                    // SAFETY: scratch has room for a strip.
                    unsafe { self.pack_strip(right, strip, width, packed) };
                    (packed.cast_const(), packed.cast_const())
                }
                None => {
                    let at = |strip: usize| right.wrapping_add(strip * multiplier.strip_bytes);
                    (
                        at(strip),
                        at(if strip + 1 == multiplier.strip_count() { 0 } else { strip + 1 }),
                    )
                }
            };
            let column = multiplier.columns_of(strip).start;
            cursors.clear();
            cursors.extend(self.operands.cursors(frame, (&self.batch, matrix), rows.start, column));
            // SAFETY: the views cover the domain.
            unsafe {
                multiplier.multiply(block, strip, Factors { a, b, upcoming }, &mut cursors, scratch)
            };
        }
    }

    /// Whatever is left past the last column only reaches lanes that are never stored.
    ///
    /// # Safety
    /// `matrix` is one matrix of the right side, and `to` has room for a strip.
    unsafe fn pack_strip(&self, matrix: *const u8, strip: usize, width: usize, to: *mut u8) {
        let (size, columns) = (self.right.dtype.size(), self.multiplier.columns_of(strip));
        let (down, along) =
            (self.right.strides[self.batch.len()], self.right.strides[self.batch.len() + 1]);
        let rows =
            Axis { size: self.multiplier.sizes.depth, from: down, to: (width * size) as isize };
        for (panel, first) in columns.clone().step_by(width).enumerate().filter(|_| rows.size > 0) {
            let across =
                Axis { size: width.min(columns.end - first), from: along, to: size as isize };
            // SAFETY: the caller's promise.
            unsafe {
                let to = to.add(panel * self.multiplier.panel_bytes);
                copy_matrix(size, matrix.offset(first as isize * along), to, rows, across);
            }
        }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.left)?;
        let columns = &self.domain[self.domain.len() - 1];
        match &self.right {
            Right::Packed(_) => write!(f, " x packed[{}, {columns}] {}", self.depth, self.epilogue),
            Right::Strided(view) => write!(f, " x {view} {}", self.epilogue),
        }
    }
}
