//! The left side of a product, a block of rows at a time.

use std::fmt;
use std::ops::Range;

use tench_codegen::{Cursor, Isa, Kernel, RowArgs};
use tench_tensor::{Result, Shape};

use super::epilogue::{Cursors, Operands};
use super::multiplier::Pieces;
use super::patches::BoundImage;
use super::{Binder, Image, Map, Place};
use crate::frame::Frame;
use crate::memory::View;

/// The padded lines under a window should stay in the second-level cache.
const MOST_LINES_BYTES: usize = 192 << 10;

pub enum Left {
    /// `[batch.., rows, depth]`, with consecutive elements along the depth.
    Matrix(View),
    /// One row for each output pixel.
    Patches(Image),
    /// The one result of an element-wise loop, whose rows are the product's. It is never stored whole.
    Computed(Map),
}

pub(super) struct BoundLeft {
    source: Source,
    row_bytes: usize,
}

enum Source {
    Matrix(Place),
    Patches(BoundImage),
    /// Patches that are read from copies of the lines under them. A block is one output line.
    Lines(BoundImage, Pieces),
    Computed {
        kernel: Kernel<RowArgs>,
        operands: Operands,
        domain: Shape,
    },
}

impl Left {
    /// With a small right side, gathering patches would cost much of what multiplying them does.
    pub(super) fn bind(
        &self,
        binder: &Binder,
        row_bytes: usize,
        right_is_small: bool,
    ) -> Result<BoundLeft> {
        let isa = binder.kernels.isa();
        let source = match self {
            Left::Matrix(view) => Source::Matrix(binder.place(view)),
            Left::Patches(image) => {
                let image = image.bind(binder)?;
                let suits = |pieces: &Pieces| {
                    let along = image.slides[1];
                    right_is_small
                        && isa != Isa::Portable
                        && along.positions >= 2 * isa.tile_rows()
                        && along.stride <= along.taps
                        && pieces.stride <= MOST_LINES_BYTES / pieces.count
                };
                match image.pieces().filter(suits) {
                    Some(pieces) => Source::Lines(image, pieces),
                    None => Source::Patches(image),
                }
            }
            Left::Computed(map) => Source::Computed {
                kernel: binder.kernels.rows(map.fused.formula.clone())?,
                operands: map.fused.bind(binder),
                domain: binder.shape(&map.domain)?,
            },
        };
        Ok(BoundLeft { source, row_bytes })
    }
}

impl BoundLeft {
    pub fn pieces(&self) -> Option<Pieces> {
        if let Source::Lines(_, pieces) = self.source { Some(pieces) } else { None }
    }

    /// The rows in a block, unless any number will do.
    pub fn block_rows(&self) -> Option<usize> {
        if let Source::Lines(image, _) = &self.source {
            Some(image.slides[1].positions)
        } else {
            None
        }
    }

    pub fn scratch_bytes(&self, block_rows: usize) -> usize {
        let block_bytes = block_rows * self.row_bytes;
        match &self.source {
            Source::Matrix(_) => 0,
            Source::Patches(_) => block_bytes,
            Source::Lines(_, pieces) => pieces.count * pieces.stride,
            Source::Computed { kernel, domain, .. } => {
                block_bytes.next_multiple_of(64) + kernel.scratch_bytes(domain[domain.len() - 1])
            }
        }
    }

    /// These rows of the matrix of this number among `batch`.
    ///
    /// # Safety
    /// The frame holds what the rows come from, and `scratch` has the `scratch_bytes` for them.
    #[inline]
    pub unsafe fn block(
        &self,
        frame: &Frame,
        (batch, matrix): (&[usize], usize),
        mut rows: Range<usize>,
        scratch: *mut u8,
    ) -> Cursor {
        match &self.source {
            Source::Matrix(place) => {
                let row_stride = place.strides[batch.len()];
                let first = place
                    .part(frame, batch, matrix)
                    .wrapping_offset(rows.start as isize * row_stride);
                Cursor { first, row_stride }
            }
            // SAFETY: the caller's promise.
            Source::Patches(image) => unsafe { image.gather(frame, rows, scratch) },
            // SAFETY: the caller's promise.
            Source::Lines(image, pieces) => unsafe {
                image.gather_lines(frame, rows.start / rows.len(), pieces.stride, scratch)
            },
            Source::Computed { kernel, operands, domain } => {
                let (outer, &[height, columns]) =
                    domain.split_last_chunk().expect("a loop has rows");
                let block = Cursor { first: scratch, row_stride: self.row_bytes as isize };
                let scratch =
                    scratch.wrapping_add((rows.len() * self.row_bytes).next_multiple_of(64));
                let (mut cursors, mut target) = (Cursors::new(), block);
                while !rows.is_empty() {
                    let (part, row) = (rows.start / height, rows.start % height);
                    let count = rows.len().min(height - row);
                    cursors.clear();
                    cursors.extend(operands.cursors(frame, (outer, part), row, 0));
                    cursors[operands.formula.stores[0].0] = target;
                    let args =
                        RowArgs { rows: count, columns, operands: cursors.as_ptr(), scratch };
                    // SAFETY: the caller's promise. The only result goes to scratch.
                    unsafe { kernel.call(&args) };
                    target.first = target.first.wrapping_add(count * self.row_bytes);
                    rows.start += count;
                }
                block
            }
        }
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Left::Matrix(view) => write!(f, "product {view}"),
            Left::Patches(image) => write!(f, "convolution {image}"),
            Left::Computed(map) => write!(f, "product of {{{map}}}"),
        }
    }
}
