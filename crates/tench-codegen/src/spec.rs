//! The kinds of kernel: what is fixed when one is made, and what each call passes.
//!
//! Strides are in bytes. Generated code reads the argument blocks by their field offsets.

use std::ops::Range;
use std::sync::Arc;

use tench_tensor::DType;

use crate::Formula;

/// Where an operand of a formula lies.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Cursor {
    pub first: *mut u8,
    pub row_stride: isize,
}

/// Applies a [`Formula`] to each row in turn.
#[repr(C)]
pub struct RowArgs {
    pub rows: usize,
    pub columns: usize,
    pub operands: *const Cursor,
    pub scratch: *mut u8,
}

/// Tiles of `A × B`, one below the other, each passed through an epilogue.
///
/// `B` is packed in panels of [`crate::Isa::panel_width`] columns, each stored row by row and padded
/// with zeros. Each sum runs in the order of the depth, so no result depends on the tiling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GemmSpec {
    /// `F32` or `F64`.
    pub dtype: DType,
    pub rows: usize,
    /// May span several panels.
    pub columns: usize,
    pub epilogue: Arc<Formula>,
}

#[repr(C)]
pub struct GemmArgs {
    pub tiles: usize,
    pub depth: usize,
    pub a: *const u8,
    pub a_stride: isize,
    pub b: *const u8,
    pub panel_stride: usize,
    /// Memory to draw into the cache meanwhile: one line for every four steps of depth, each
    /// `prefetch_step` after the last. It need not be valid.
    pub prefetch: *const u8,
    pub prefetch_step: usize,
    pub operands: *const Cursor,
    pub scratch: *mut u8,
}

/// What a window does with the elements under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Taps {
    /// A depthwise convolution.
    Weighted,
    Sum,
    Max,
}

/// Runs of neighbouring `f32` output pixels of a window that slides over each channel on its own.
/// For the epilogue, a pixel is a row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowSpec {
    pub taps: Taps,
    pub channels: usize,
    pub width: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Output pixels in one run.
    pub pixels: usize,
    /// The input pixels that exist, counted from the run's first tap. The others are padding.
    pub inside: Range<usize>,
    pub epilogue: Arc<Formula>,
}

impl WindowSpec {
    /// The taps of this output pixel of a run that are not over padding.
    pub(crate) fn taps_inside(&self, output: usize) -> Range<usize> {
        let before = |edge: usize| {
            edge.saturating_sub(output * self.stride).div_ceil(self.dilation).min(self.width)
        };
        before(self.inside.start)..before(self.inside.end)
    }
}

#[repr(C)]
pub struct WindowArgs {
    pub runs: usize,
    /// The window's lines that lie inside the image.
    pub lines: usize,
    /// The first pixel of `inside`, on the first of those lines.
    pub input: *const u8,
    pub line_stride: isize,
    /// `[lines, width, channels]`.
    pub weights: *const u8,
    pub operands: *const Cursor,
    pub scratch: *mut u8,
}

/// Transforms the `f32` input pixels under one square tile of a 3×3 convolution's output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WinogradInputSpec {
    /// The output tile's side, 2 or 4. The input tile is two larger.
    pub side: usize,
    pub channels: usize,
    /// The lines and pixels of the input tile that exist. The others are zeros.
    pub lines: Range<usize>,
    pub pixels: Range<usize>,
}

/// Transforms one tile's products back into output pixels, which are the epilogue's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WinogradOutputSpec {
    pub side: usize,
    pub channels: usize,
    /// How much of the tile lies inside the image.
    pub lines: usize,
    pub pixels: usize,
    pub epilogue: Arc<Formula>,
}

#[repr(C)]
pub struct WinogradArgs {
    /// The channels of the tile's first point. Each further point is `point_stride` on.
    pub points: *mut u8,
    pub point_stride: usize,
    /// For each line of the tile, the input's cursor or the epilogue's cursors.
    pub operands: *const Cursor,
}
