//! Covers a block of rows times a strip of packed columns with calls of the GEMM microkernel.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tench_codegen::{Cursor, Formula, GemmArgs, GemmSpec, Isa, Kernel, KernelCache, Sweep};
use tench_tensor::{DType, Result};

use super::epilogue::Cursors;

const CACHE_LINE: usize = 64;
/// A strip deeper than this is taken in parts, each of which is fetched while the one before is used.
const PART_BYTES: usize = 64 << 10;
/// Up to this size `B` comes from the second-level cache, which a single row reads fastest with as
/// many panels at once as there are registers for.
const CACHED_BYTES: usize = 512 << 10;
/// More prefetches in one trip of the kernel's loop would crowd out its loads.
const MOST_PREFETCHES: usize = 8;

/// The sizes of `[rows, depth] × [depth, columns]`, whose rows are taken a block at a time.
pub struct Sizes {
    pub rows: usize,
    pub block_rows: usize,
    pub depth: usize,
    pub columns: usize,
}

/// Rows of `A` that are `count` equal pieces, `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub count: usize,
    pub stride: usize,
}

/// One call of the microkernel: tiles of one height, over one part of the depth.
struct Call {
    kernel: Kernel<GemmArgs>,
    tiles: usize,
    rows: Range<usize>,
    depth: Range<usize>,
    /// From the start of the part of `B` that comes next.
    prefetch_offset: usize,
    prefetch_step: usize,
}

pub struct Multiplier {
    pub sizes: Sizes,
    /// A strip is the panels that one tile spans.
    pub strip_columns: usize,
    pub panel_bytes: usize,
    pub strip_bytes: usize,
    pub scratch_bytes: usize,
    dtype: DType,
    stored: DType,
    isa: Isa,
    pieces: Option<Pieces>,
    /// For a full block and a shorter last one, each with a full strip and a narrower last one.
    calls: [[SmallVec<[Call; 2]>; 2]; 2],
}

/// The first row of a block of `A`, and the strip of `B` to multiply it with.
pub struct Factors {
    pub a: Cursor,
    pub b: *const u8,
    /// The strip that comes next, to fetch meanwhile.
    pub upcoming: *const u8,
}

impl Multiplier {
    /// `B` is `stored`. Only generated kernels take `pieces`.
    pub fn new(
        kernels: &KernelCache,
        stored: DType,
        sizes: Sizes,
        pieces: Option<Pieces>,
        epilogue: &Arc<Formula>,
    ) -> Result<Multiplier> {
        let (isa, dtype) = (kernels.isa(), GemmSpec::arithmetic_for(stored));
        let is_cached = sizes.depth * sizes.columns * stored.size() <= CACHED_BYTES;
        let panels = match isa {
            Isa::Avx512 if sizes.rows == 1 && is_cached => 4,
            Isa::Avx2 if sizes.rows == 1 && is_cached => 6,
            _ => isa.tile_panels(sizes.block_rows.min(isa.tile_rows())),
        };
        let strip_columns = panels * isa.panel_width(dtype);
        let panel_bytes = sizes.depth * isa.panel_width(dtype) * stored.size();
        let heights = [sizes.block_rows, sizes.rows % sizes.block_rows];
        let widths =
            [strip_columns * (sizes.columns / strip_columns).min(1), sizes.columns % strip_columns];
        let mut multiplier = Multiplier {
            sizes,
            strip_columns,
            panel_bytes,
            strip_bytes: panels * panel_bytes,
            scratch_bytes: 0,
            dtype,
            stored,
            isa,
            pieces,
            calls: Default::default(),
        };
        for (block, rows) in heights.into_iter().enumerate().filter(|&(_, rows)| rows > 0) {
            for (strip, columns) in widths.into_iter().enumerate().filter(|&(_, width)| width > 0) {
                multiplier.calls[block][strip] =
                    multiplier.plan(kernels, rows, columns, epilogue)?;
            }
        }
        let scratch_bytes = |call: &Call| match call.depth.start {
            0 => call.kernel.scratch_bytes(0),
            _ => call.rows.end * strip_columns * dtype.size(),
        };
        let calls = multiplier.calls.iter().flatten().flatten();
        multiplier.scratch_bytes = calls.map(scratch_bytes).max().unwrap_or(0);
        Ok(multiplier)
    }

    /// The calls that cover `rows` of a strip of `columns`.
    fn plan(
        &self,
        kernels: &KernelCache,
        rows: usize,
        columns: usize,
        epilogue: &Arc<Formula>,
    ) -> Result<SmallVec<[Call; 2]>> {
        let (dtype, depth) = (self.dtype, self.sizes.depth);
        let vectors = columns.div_ceil(self.isa.lanes(dtype));
        let tiles = rows.div_ceil(self.isa.narrow_tile_rows(vectors));
        // A lone tile reads `B` straight through, which the hardware sees coming.
        let rereads =
            rows > self.isa.tile_rows() && self.isa != Isa::Portable && self.pieces.is_none();
        let parts = if rereads && self.strip_bytes > 2 * PART_BYTES {
            self.strip_bytes.div_ceil(PART_BYTES)
        } else {
            1
        };
        let part_depth = depth.div_ceil(parts).next_multiple_of(Sweep::UNROLL).max(1);
        let trips = part_depth.min(depth) / Sweep::UNROLL;
        let prefetch_step = (self.strip_bytes / parts).div_ceil((tiles * trips).max(1));
        let prefetches = match self.isa {
            Isa::Portable => 0,
            // Most of what would come is padding.
            _ if 2 * self.sizes.columns <= self.isa.panel_width(dtype) => 0,
            // Widening leaves the core too busy to run ahead of its loads.
            _ if self.stored != dtype => prefetch_step.div_ceil(CACHE_LINE).min(MOST_PREFETCHES),
            _ => prefetch_step.div_ceil(CACHE_LINE).min(if rereads { MOST_PREFETCHES } else { 1 }),
        };
        let prefetch_step = prefetch_step.min(prefetches * CACHE_LINE);

        let mut calls = SmallVec::new();
        for first in (0..depth.max(1)).step_by(part_depth) {
            let part = first..depth.min(first + part_depth);
            let sweep = Sweep { prefetches, resumes: first > 0, in_pieces: self.pieces.is_some() };
            let (columns, epilogue) = match part.end == depth {
                true => (columns, epilogue.clone()),
                false => (self.padded(columns), Arc::new(Formula::store_only(dtype))),
            };
            // Two nearly equal heights, as one very low tile would take almost as long as a full one.
            let (tall, height) = (rows % tiles, rows / tiles);
            for (before, count, height) in [(0, tall, height + 1), (tall, tiles - tall, height)] {
                if count > 0 {
                    let (top, epilogue) = (before * (height + 1), epilogue.clone());
                    calls.push(Call {
                        kernel: kernels.gemm(GemmSpec {
                            dtype,
                            stored: self.stored,
                            rows: height,
                            columns,
                            sweep,
                            epilogue,
                        })?,
                        tiles: count,
                        rows: top..top + count * height,
                        depth: part.clone(),
                        prefetch_offset: before * trips * prefetch_step,
                        prefetch_step,
                    });
                }
            }
        }
        Ok(calls)
    }

    /// Columns, rounded up to whole vectors.
    fn padded(&self, columns: usize) -> usize {
        columns.next_multiple_of(self.isa.lanes(self.dtype))
    }

    pub fn block_count(&self) -> usize {
        self.sizes.rows.div_ceil(self.sizes.block_rows)
    }

    pub fn strip_count(&self) -> usize {
        self.sizes.columns.div_ceil(self.strip_columns)
    }

    pub fn rows_of(&self, block: usize) -> Range<usize> {
        block * self.sizes.block_rows..self.sizes.rows.min((block + 1) * self.sizes.block_rows)
    }

    pub fn columns_of(&self, strip: usize) -> Range<usize> {
        strip * self.strip_columns..self.sizes.columns.min((strip + 1) * self.strip_columns)
    }

    /// `operands` start at the corner of the block and strip, and are moved down as it goes.
    ///
    /// # Safety
    /// The factors and the epilogue's operands cover this block and strip, and `scratch` has
    /// `scratch_bytes`.
    #[inline]
    pub unsafe fn multiply(
        &self,
        block: usize,
        strip: usize,
        factors: Factors,
        operands: &mut Cursors,
        scratch: *mut u8,
    ) {
        let is_short = self.rows_of(block).len() < self.sizes.block_rows;
        let columns = self.columns_of(strip).len();
        let size = self.dtype.size();
        let panel_row_bytes = self.isa.panel_width(self.dtype) * self.stored.size();
        for call in &self.calls[usize::from(is_short)][usize::from(columns < self.strip_columns)] {
            let a =
                factors.a.first.wrapping_offset(call.rows.start as isize * factors.a.row_stride);
            let mut args = GemmArgs {
                tiles: call.tiles,
                depth: call.depth.len(),
                pieces: 1,
                a: a.wrapping_add(call.depth.start * size),
                a_stride: factors.a.row_stride,
                piece_gap: 0,
                b: factors.b.wrapping_add(call.depth.start * panel_row_bytes),
                panel_stride: self.panel_bytes,
                partial_sums: std::ptr::null(),
                prefetch: factors.upcoming.wrapping_add(call.prefetch_offset),
                prefetch_step: call.prefetch_step,
                operands: operands.as_ptr(),
                scratch,
            };
            if let Some(Pieces { count, stride }) = self.pieces {
                (args.pieces, args.depth) = (count, args.depth / count);
                args.piece_gap = stride as isize - (args.depth * size) as isize;
            }
            let partial_sums;
            let is_last = call.depth.end == self.sizes.depth;
            if call.depth.len() < self.sizes.depth {
                let row_bytes = self.padded(columns) * size;
                let first = scratch.wrapping_add(call.rows.start * row_bytes);
                partial_sums = Cursor { first, row_stride: row_bytes as isize };
                args.partial_sums = first;
                if !is_last {
                    args.operands = &partial_sums;
                    let next = call.depth.end * panel_row_bytes + call.prefetch_offset;
                    args.prefetch = factors.b.wrapping_add(next);
                }
            }
            // SAFETY: the caller's promise.
            unsafe { call.kernel.call(&args) };
            for cursor in operands.iter_mut().filter(|_| is_last) {
                cursor.first =
                    cursor.first.wrapping_offset(call.rows.len() as isize * cursor.row_stride);
            }
        }
    }
}
