//! A plain matrix product, in a shape that the Rust compiler vectorises.

use std::slice::from_raw_parts;

use super::Number;
use super::interpreter::{Block, Interpreter, TILE};
use crate::spec::{GemmArgs, GemmSpec};

/// The most rows in a tile, whose sums then take half of the vector registers.
pub const TILE_ROWS: usize = if cfg!(target_arch = "aarch64") { 8 } else { LOW_TILE_ROWS };
/// A lower tile would be no faster, since each sum waits for its own last step.
const LOW_TILE_ROWS: usize = 4;

fn tile<T: Number, B: Copy + Into<T>, const ROWS: usize, const WIDTH: usize>(
    a: [&[T]; ROWS],
    b: &[[B; WIDTH]],
) -> [[T; WIDTH]; ROWS] {
    let a = a.map(|row| &row[..b.len()]);
    let mut sums = [[T::default(); WIDTH]; ROWS];
    for (step, b) in b.iter().enumerate() {
        let b: [T; WIDTH] = std::array::from_fn(|column| b[column].into());
        for (sums, a) in sums.iter_mut().zip(a) {
            *sums = std::array::from_fn(|column| sums[column].plus_product(a[step], b[column]));
        }
    }
    sums
}

/// # Safety
/// `args` is valid for `spec`, whose dtype is `T` and whose panels are `WIDTH` elements `B` wide.
pub unsafe fn run<T: Number, B: Copy + Into<T>, const WIDTH: usize>(
    spec: &GemmSpec,
    epilogue: &Interpreter,
    args: &GemmArgs,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if spec.rows <= LOW_TILE_ROWS {
            run_tiles::<T, B, LOW_TILE_ROWS, WIDTH>(spec, epilogue, args);
        } else {
            run_tiles::<T, B, TILE_ROWS, WIDTH>(spec, epilogue, args);
        }
    }
}

/// # Safety
/// As for [`run`].
unsafe fn run_tiles<T: Number, B: Copy + Into<T>, const ROWS: usize, const WIDTH: usize>(
    spec: &GemmSpec,
    epilogue: &Interpreter,
    args: &GemmArgs,
) {
    assert!(spec.rows <= ROWS && spec.columns <= WIDTH);
    // SAFETY: the panel has `depth` rows.
    let b = unsafe { from_raw_parts(args.b.cast::<[B; WIDTH]>(), args.depth) };
    let a_row = |row: usize| {
        // SAFETY: `A` has `tiles * rows` rows of `depth` elements.
        unsafe {
            from_raw_parts(
                args.a.wrapping_offset(row as isize * args.a_stride).cast::<T>(),
                args.depth,
            )
        }
    };
    // Several tiles share one run of the epilogue, which is dear to start.
    let mut finished = [T::default(); TILE];
    let (total, together) = (args.tiles * spec.rows, TILE / WIDTH / spec.rows * spec.rows);
    for start in (0..total).step_by(together) {
        let rows = start..total.min(start + together);
        let mut room = finished.chunks_exact_mut(spec.columns);
        for first in rows.clone().step_by(spec.rows) {
            let a: [_; ROWS] = std::array::from_fn(|row| a_row(first + row.min(spec.rows - 1)));
            let sums = tile(a, b);
            for (sums, room) in sums[..spec.rows].iter().zip(&mut room) {
                room.copy_from_slice(&sums[..spec.columns]);
            }
        }
        let block =
            Block { rows, columns: 0..spec.columns, accumulators: finished.as_ptr().cast() };
        // SAFETY: the epilogue's operands cover the product.
        unsafe { epilogue.finish(args.operands, args.scratch, block) };
    }
}
