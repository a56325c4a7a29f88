//! Covers a block of rows times a strip of packed columns with calls of the GEMM microkernel.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tench_codegen::{Cursor, Formula, GemmArgs, GemmSpec, Kernel, KernelCache};
use tench_tensor::{DType, Result};

use super::epilogue::Cursors;

const CACHE_LINE: usize = 64;

/// The sizes of `[rows, depth] × [depth, columns]`, whose rows are taken a block at a time.
pub struct Sizes {
    pub rows: usize,
    pub block_rows: usize,
    pub depth: usize,
    pub columns: usize,
}

/// Tiles of one height.
struct Tiles {
    count: usize,
    rows: usize,
    prefetch_step: usize,
    /// For a strip of full width, and for a narrower last one.
    kernels: [Option<Kernel<GemmArgs>>; 2],
}

pub struct Multiplier {
    pub sizes: Sizes,
    /// A strip is the panels that one tile spans.
    pub strip_columns: usize,
    pub panel_bytes: usize,
    pub strip_bytes: usize,
    pub scratch_bytes: usize,
    /// For a full block, and for a shorter last one.
    blocks: [SmallVec<[Tiles; 2]>; 2],
}

/// The first row of a block of `A`, and the strip of `B` to multiply it with.
pub struct Factors {
    pub a: Cursor,
    pub b: *const u8,
    /// The strip that comes next, to fetch meanwhile.
    pub upcoming: *const u8,
}

impl Multiplier {
    pub fn new(
        kernels: &KernelCache,
        dtype: DType,
        sizes: Sizes,
        epilogue: &Arc<Formula>,
    ) -> Result<Multiplier> {
        let isa = kernels.isa();
        let panels = isa.tile_panels(sizes.block_rows.min(isa.tile_rows()));
        let strip_columns = panels * isa.panel_width(dtype);
        let panel_bytes = sizes.depth * isa.panel_width(dtype) * dtype.size();
        let mut scratch_bytes = 0;
        let mut blocks: [SmallVec<_>; 2] = Default::default();
        for (block, rows) in
            blocks.iter_mut().zip([sizes.block_rows, sizes.rows % sizes.block_rows])
        {
            // Two nearly equal heights, as one very low tile would take almost as long as a full one.
            let tiles = rows.div_ceil(isa.tile_rows()).max(1);
            let prefetches = (tiles * (sizes.depth / 4)).max(1);
            for (count, rows) in
                [(rows % tiles, rows / tiles + 1), (tiles - rows % tiles, rows / tiles)]
            {
                if count * rows == 0 {
                    continue;
                }
                let widths = [
                    strip_columns * (sizes.columns / strip_columns).min(1),
                    sizes.columns % strip_columns,
                ];
                let kernel = |columns| {
                    kernels.gemm(GemmSpec { dtype, rows, columns, epilogue: epilogue.clone() })
                };
                let [full, last] =
                    widths.map(|columns| (columns > 0).then(|| kernel(columns)).transpose());
                let kernels = [full?, last?];
                scratch_bytes = kernels
                    .iter()
                    .flatten()
                    .fold(scratch_bytes, |most, k| most.max(k.scratch_bytes(0)));
                let prefetch_step = (panels * panel_bytes).div_ceil(prefetches).min(CACHE_LINE);
                block.push(Tiles { count, rows, prefetch_step, kernels });
            }
        }
        Ok(Multiplier {
            sizes,
            strip_columns,
            panel_bytes,
            strip_bytes: panels * panel_bytes,
            scratch_bytes,
            blocks,
        })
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
    /// The factors and the epilogue's operands cover this block and strip.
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
        let is_narrow = self.columns_of(strip).len() < self.strip_columns;
        let (mut a, mut prefetch) = (factors.a.first.cast_const(), factors.upcoming);
        for tiles in &self.blocks[usize::from(is_short)] {
            let args = GemmArgs {
                tiles: tiles.count,
                depth: self.sizes.depth,
                a,
                a_stride: factors.a.row_stride,
                b: factors.b,
                panel_stride: self.panel_bytes,
                prefetch,
                prefetch_step: tiles.prefetch_step,
                operands: operands.as_ptr(),
                scratch,
            };
            let kernel =
                tiles.kernels[usize::from(is_narrow)].as_ref().expect("each width has a kernel");
            // SAFETY: the caller's promise.
            unsafe { kernel.call(&args) };
            let rows = (tiles.count * tiles.rows) as isize;
            a = a.wrapping_offset(rows * factors.a.row_stride);
            prefetch =
                prefetch.wrapping_add(tiles.count * (self.sizes.depth / 4) * tiles.prefetch_step);
            for cursor in operands.iter_mut() {
                cursor.first = cursor.first.wrapping_offset(rows * cursor.row_stride);
            }
        }
    }
}
