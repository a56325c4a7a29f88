//! 3×3 convolution by Winograd's method: transform a block of tiles, multiply at each point of a
//! tile, and transform back.
//!
//! The transforms would spread an infinite or NaN input over its whole tile, so a call that has one
//! is done again by the direct method.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use smallvec::SmallVec;
use tench_codegen::{
    Cursor, Formula, Isa, Kernel, WinogradArgs, WinogradInputSpec, WinogradOutputSpec,
};

use tench_tensor::{DType, Result};

use super::epilogue::{Cursors, Operands};
use super::multiplier::{Factors, Multiplier, Sizes};
use super::patches::{BoundImage, Slide};
use super::{Binder, Image, Product, Step, Task, share};
use crate::frame::{Frame, with_scratch};
use crate::fuse::MOST_PARTS;
use crate::memory::BufferId;
use crate::packing::unpack_winograd;

/// Each block reads all the weights, so it needs enough tiles to hide that. Weights too large for
/// the cache arrive more slowly, and need more.
const BLOCK_TILES: usize = 18;
const FAR_BLOCK_TILES: usize = 66;
const FAR_WEIGHT_BYTES: usize = 4 << 20;
/// CPUs with AVX-512 have twice the second-level cache.
const WIDE_BLOCK_TILES: usize = 25;

pub struct Winograd {
    pub side: usize,
    pub image: Image,
    pub weights: BufferId,
    /// Where `direct` finds its filter, which is only made when it is needed.
    pub unpacked: BufferId,
    pub direct: Product,
}

/// The tiles along one axis. Those at the edges differ in what exists of their input and output.
struct Edges {
    kinds: Vec<(Range<usize>, usize)>,
    kind_of_tile: Vec<usize>,
}

impl Edges {
    fn new(slide: Slide, side: usize) -> Edges {
        let mut kinds = Vec::new();
        let kind_of = |first: usize| {
            let kind = (slide.span_inside(first, side + 2), side.min(slide.positions - first));
            if kinds.last() != Some(&kind) {
                kinds.push(kind);
            }
            kinds.len() - 1
        };
        let kind_of_tile = (0..slide.positions).step_by(side).map(kind_of).collect();
        Edges { kinds, kind_of_tile }
    }
}

struct WinogradTask {
    side: usize,
    image: BoundImage,
    weights: BufferId,
    /// The bytes of one point's matrix of weights.
    matrix_bytes: usize,
    operands: Operands,
    down: Edges,
    along: Edges,
    /// The input and output transform for each pair of kinds.
    transforms: Vec<[Kernel<WinogradArgs>; 2]>,
    /// Its rows are tiles.
    multiplier: Multiplier,
    /// In scratch, the transformed input and then the products, each as `[point, tile, channel]`.
    point_strides: [usize; 2],
    /// Whether threads work on one block together, rather than each on its own.
    together: bool,
    unpacked: BufferId,
    panel_width: usize,
    direct: Option<Box<dyn Task>>,
}

impl Step for Winograd {
    fn bind(&self, binder: &Binder) -> Result<Option<Box<dyn Task>>> {
        let (side, image, filters) =
            (self.side, self.image.bind(binder)?, binder.size(&self.direct.domain[1]));
        let tiles = image
            .slides
            .iter()
            .fold(image.batch, |tiles, slide| tiles * slide.positions.div_ceil(side));
        if tiles == 0 {
            return Ok(None);
        }
        let (down, along) = (Edges::new(image.slides[0], side), Edges::new(image.slides[1], side));
        let mut transforms = Vec::new();
        for ((lines_in, lines), (pixels_in, pixels)) in down
            .kinds
            .iter()
            .flat_map(|down| along.kinds.iter().map(|along| (down.clone(), along.clone())))
        {
            let input = WinogradInputSpec {
                side,
                channels: image.channels,
                lines: lines_in,
                pixels: pixels_in,
            };
            let epilogue = self.direct.epilogue.formula.clone();
            let output = WinogradOutputSpec { side, channels: filters, lines, pixels, epilogue };
            transforms.push([
                binder.kernels.winograd_input(input)?,
                binder.kernels.winograd_output(output)?,
            ]);
        }

        let isa = binder.kernels.isa();
        let matrix_bytes =
            filters.next_multiple_of(isa.panel_width(DType::F32)) * image.pixel_bytes;
        let is_far = matrix_bytes * (side + 2).pow(2) > FAR_WEIGHT_BYTES;
        let mut blocks = tiles.div_ceil(match isa {
            _ if is_far => FAR_BLOCK_TILES,
            Isa::Avx512 => WIDE_BLOCK_TILES,
            _ => BLOCK_TILES,
        });
        let together = blocks < binder.threads
            || (blocks < 2 * binder.threads && blocks % binder.threads != 0);
        blocks = if together {
            tiles.div_ceil(FAR_BLOCK_TILES)
        } else {
            blocks.next_multiple_of(binder.threads)
        };
        let sizes = Sizes {
            rows: tiles,
            block_rows: tiles.div_ceil(blocks),
            depth: image.channels,
            columns: filters,
        };
        // An odd number of cache lines between points spreads them over the cache's sets.
        let point_stride = |channels: usize| {
            (sizes.block_rows * channels * size_of::<f32>()).next_multiple_of(64) | 64
        };
        Ok(Some(Box::new(WinogradTask {
            side,
            weights: self.weights,
            matrix_bytes,
            operands: self.direct.epilogue.bind(binder),
            down,
            along,
            transforms,
            point_strides: [image.channels, filters].map(point_stride),
            multiplier: Multiplier::new(
                binder.kernels,
                DType::F32,
                sizes,
                None,
                &Arc::new(Formula::store_only(DType::F32)),
            )?,
            image,
            together,
            unpacked: self.unpacked,
            panel_width: isa.panel_width(DType::F32),
            direct: self.direct.bind(&Binder::new(
                binder.bindings,
                binder.kernels,
                binder.threads,
            ))?,
        })))
    }
}

/// Where a tile lies, and its kernels.
struct Tile<'t> {
    picture: usize,
    line: usize,
    pixel: usize,
    transforms: &'t [Kernel<WinogradArgs>; 2],
}

impl Task for WinogradTask {
    unsafe fn run(&self, frame: &Frame) -> Result<()> {
        let spoilt = AtomicBool::new(false);
        // SAFETY: the caller's promise.
        unsafe { self.run_blocks(frame, &spoilt) }?;
        let Some(direct) = self.direct.as_ref().filter(|_| spoilt.into_inner()) else {
            return Ok(());
        };
        let count = self.points() * self.matrix_bytes / size_of::<f32>();
        // SAFETY: the prepared weights are one matrix of floats for each point.
        let packed = unsafe { std::slice::from_raw_parts(frame.base(self.weights).cast(), count) };
        let sizes = [self.image.channels, self.multiplier.sizes.columns];
        let filter = unpack_winograd(packed, self.side, sizes, self.panel_width)?;
        frame.set_base(self.unpacked, filter.bytes().as_ptr());
        // SAFETY: the caller's promise, and the filter outlives the call.
        unsafe { direct.run(frame) }
    }
}

impl WinogradTask {
    /// Sets `spoilt` if an input was not finite.
    ///
    /// # Safety
    /// As for [`Task::run`].
    unsafe fn run_blocks(&self, frame: &Frame, spoilt: &AtomicBool) -> Result<()> {
        let [inputs, products] = self.point_strides;
        let scratch_bytes = self.points() * (inputs + products + self.multiplier.scratch_bytes);
        let blocks = self.multiplier.block_count();
        if !self.together {
            return frame.share_out(blocks, scratch_bytes, |block, scratch| {
                let in_turn = |count, job: &(dyn Fn(usize) + Sync)| (0..count).for_each(job);
                // SAFETY: the caller's promise, and this block's outputs are ours.
                unsafe { self.run_block(frame, block, scratch, spoilt, in_turn) };
            });
        }
        with_scratch(scratch_bytes, |scratch| {
            for block in 0..blocks {
                let in_parallel = |count: usize, job: &(dyn Fn(usize) + Sync)| {
                    let tasks = count.min(super::TASKS_PER_THREAD * frame.pool.threads());
                    frame.pool.run(tasks, &|task| share(count, tasks, task).for_each(job));
                };
                // SAFETY: the caller's promise.
                unsafe { self.run_block(frame, block, scratch, spoilt, in_parallel) };
            }
        })
    }

    fn points(&self) -> usize {
        (self.side + 2).pow(2)
    }

    fn tile(&self, number: usize) -> Tile<'_> {
        let (high, wide) = (self.down.kind_of_tile.len(), self.along.kind_of_tile.len());
        let (down, along) = (number / wide % high, number % wide);
        let kind =
            self.down.kind_of_tile[down] * self.along.kinds.len() + self.along.kind_of_tile[along];
        let transforms = &self.transforms[kind];
        Tile {
            picture: number / wide / high,
            line: down * self.side,
            pixel: along * self.side,
            transforms,
        }
    }

    /// # Safety
    /// As for [`Task::run`]. `each` runs a job for every number below a count, and then returns.
    unsafe fn run_block(
        &self,
        frame: &Frame,
        block: usize,
        scratch: *mut u8,
        spoilt: &AtomicBool,
        each: impl Fn(usize, &(dyn Fn(usize) + Sync)),
    ) {
        let (tiles, scratch) = (self.multiplier.rows_of(block), AtomicPtr::new(scratch));
        let row_bytes = [self.image.channels, self.multiplier.sizes.columns]
            .map(|count| count * size_of::<f32>());
        // Stage 0 is the transformed input, and stage 1 the products.
        let cursor = |stage: usize, point: usize, tile: usize| {
            let offset =
                stage * self.points() * self.point_strides[0] + point * self.point_strides[stage];
            let first = scratch.load(Relaxed).wrapping_add(offset + tile * row_bytes[stage]);
            Cursor { first, row_stride: row_bytes[stage] as isize }
        };
        // SAFETY: within a phase, each job writes its own part of scratch or its own output pixels.
        unsafe {
            each(tiles.len(), &|tile| {
                self.transform_input(frame, tiles.start + tile, cursor(0, 0, tile).first)
            });
            each(self.points(), &|point| {
                let own = self.points() * (self.point_strides[0] + self.point_strides[1]);
                let own = scratch.load(Relaxed).wrapping_add(
                    own + usize::from(self.together) * point * self.multiplier.scratch_bytes,
                );
                self.multiply(frame, block, point, [cursor(0, point, 0), cursor(1, point, 0)], own)
            });
            each(tiles.len(), &|tile| {
                self.transform_output(frame, tiles.start + tile, cursor(1, 0, tile).first);
                // Every input reaches every filter, so looking at the first one is enough.
                let first_filter = |point| cursor(1, point, tile).first.cast::<f32>().read();
                if !(0..self.points()).map(first_filter).all(f32::is_finite) {
                    spoilt.store(true, Relaxed);
                }
            });
        }
    }

    /// # Safety
    /// The frame holds the image, and `points` has room for the tile at each point.
    unsafe fn transform_input(&self, frame: &Frame, number: usize, points: *mut u8) {
        let (tile, down, along) = (self.tile(number), self.image.slides[0], self.image.slides[1]);
        let top = (tile.picture * down.length) as isize + down.origin(tile.line);
        let lines: [Cursor; 6] = std::array::from_fn(|line| Cursor {
            first: self.image.pixel(frame, top + line as isize, along.origin(tile.pixel)),
            row_stride: 0,
        });
        let args =
            WinogradArgs { points, point_stride: self.point_strides[0], operands: lines.as_ptr() };
        // SAFETY: this tile's kernel skips what lies outside the image.
        unsafe { tile.transforms[0].call(&args) };
    }

    /// # Safety
    /// `a` and `products` hold a row for each tile of the block, and `scratch` is the multiplier's.
    unsafe fn multiply(
        &self,
        frame: &Frame,
        block: usize,
        point: usize,
        [a, products]: [Cursor; 2],
        scratch: *mut u8,
    ) {
        let multiplier = &self.multiplier;
        let matrix = frame.base(self.weights).wrapping_add(point * self.matrix_bytes).cast_const();
        let mut cursors = Cursors::new();
        for strip in 0..multiplier.strip_count() {
            let b = matrix.wrapping_add(strip * multiplier.strip_bytes);
            let first =
                products.first.wrapping_add(multiplier.columns_of(strip).start * size_of::<f32>());
            cursors.clear();
            cursors.push(Cursor { first, ..products });
            let factors = Factors { a, b, upcoming: b.wrapping_add(multiplier.strip_bytes) };
            // SAFETY: the caller's promise.
            unsafe { multiplier.multiply(block, strip, factors, &mut cursors, scratch) };
        }
    }

    /// # Safety
    /// `points` holds the tile's products, and the frame the epilogue's operands.
    unsafe fn transform_output(&self, frame: &Frame, number: usize, points: *mut u8) {
        let (tile, down, along) = (self.tile(number), self.image.slides[0], self.image.slides[1]);
        let mut cursors = SmallVec::<[Cursor; 4 * MOST_PARTS]>::new();
        for line in tile.line..down.positions.min(tile.line + self.side) {
            let row = (tile.picture * down.positions + line) * along.positions + tile.pixel;
            cursors.extend(self.operands.cursors(frame, (&[], 0), row, 0));
        }
        let args = WinogradArgs {
            points,
            point_stride: self.point_strides[1],
            operands: cursors.as_ptr(),
        };
        // SAFETY: this tile's kernel skips what lies outside the image.
        unsafe { tile.transforms[1].call(&args) };
    }
}

impl fmt::Display for Winograd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "winograd{} {} filters {} {}",
            self.side, self.image, self.direct.domain[1], self.direct.epilogue
        )
    }
}
