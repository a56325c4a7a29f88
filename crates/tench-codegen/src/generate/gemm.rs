//! The matrix product's microkernel. `A` is read where it lies, one broadcast element at a time.

use std::mem::offset_of;

use tench_tensor::DType;

use super::access::{Rows, Span, Tail};
use super::epilogue::finish;
use super::lanes::{Lanes, MOST_VECTORS};
use super::terms::lane_of;
use crate::lir::{Address, Cache, Function, Inst, Lane, Reg, Vector, VectorOp, Word, WordOp};
use crate::spec::{GemmArgs, GemmSpec, ListedArgs, Sweep};

const CACHE_LINE: usize = 64;

/// Evenly spaced pointers, in one register for each three and one for the stride.
struct Strided {
    bases: Vec<Reg>,
    stride: Reg,
}

impl Strided {
    fn new(f: &Function, first: Reg, stride: Reg, count: usize) -> Strided {
        let mut bases = vec![f.variable(first)];
        while 3 * bases.len() < count {
            let next = f.address_of(bases[bases.len() - 1].indexed(stride, 2));
            f.add(next, stride);
            bases.push(next);
        }
        Strided { bases, stride }
    }

    fn at(&self, number: usize) -> Address {
        match (self.bases[number / 3], number % 3) {
            (base, 0) => base.at(0),
            (base, scale) => base.indexed(self.stride, scale),
        }
    }

    fn advance(&self, f: &Function, bytes: impl Into<Word> + Copy) {
        self.bases.iter().for_each(|&base| f.add(base, bytes));
    }
}

pub fn generate(f: &Function, spec: &GemmSpec) {
    let (a, a_stride) =
        (f.argument(offset_of!(GemmArgs, a)), f.argument(offset_of!(GemmArgs, a_stride)));
    let b = f.argument(offset_of!(GemmArgs, b));
    let panel_stride = f.argument(offset_of!(GemmArgs, panel_stride));
    let depth = f.argument(offset_of!(GemmArgs, depth));
    let prefetch = f.argument(offset_of!(GemmArgs, prefetch));
    let prefetch_step = f.argument(offset_of!(GemmArgs, prefetch_step));
    let table = f.argument(offset_of!(GemmArgs, operands));
    let rows = Rows::load(f, table.at(0), &spec.epilogue.operands);
    let vectors = spec.columns.div_ceil(f.isa.lanes(spec.dtype));
    let panel_row_bytes = f.isa.panel_width(spec.dtype) * spec.stored.size();

    let partial_sums = spec.sweep.resumes.then(|| f.argument(offset_of!(GemmArgs, partial_sums)));

    f.count_down(f.argument(offset_of!(GemmArgs, tiles)), 1, || {
        prefetch_operands(f, spec, &rows);
        let sums = starting_sums(f, spec.rows, vectors, partial_sums);
        let a_rows = Strided::new(f, a, a_stride, spec.rows);
        let panels = Strided::new(f, b, panel_stride, vectors.div_ceil(f.isa.panel_vectors()));
        let add_piece = || {
            let left = f.variable(depth);
            for steps in [Sweep::UNROLL, 1] {
                f.count_down(left, steps, || {
                    for step in 0..steps {
                        multiply(f, spec, &a_rows, &panels, step, &sums);
                        let lines = (step..spec.sweep.prefetches).step_by(steps);
                        for line in lines.filter(|_| steps > 1) {
                            let address = prefetch.at(line * CACHE_LINE);
                            f.push(Inst::Prefetch { address, cache: Cache::Second });
                        }
                    }
                    if steps > 1 && spec.sweep.prefetches > 0 {
                        f.add(prefetch, prefetch_step);
                    }
                    a_rows.advance(f, steps * spec.dtype.size());
                    panels.advance(f, steps * panel_row_bytes);
                });
            }
        };
        if spec.sweep.in_pieces {
            f.count_down(f.argument(offset_of!(GemmArgs, pieces)), 1, || {
                add_piece();
                a_rows.advance(f, f.argument(offset_of!(GemmArgs, piece_gap)));
            });
        } else {
            add_piece();
        }
        finish_tile(f, spec, &rows, &sums);
        for _ in 0..spec.rows {
            rows.next();
            f.add(a, a_stride);
        }
    });
}

pub fn generate_listed(f: &Function, spec: &GemmSpec) {
    let b = f.argument(offset_of!(ListedArgs, b));
    let panel_stride = f.argument(offset_of!(ListedArgs, panel_stride));
    let offsets = f.argument(offset_of!(ListedArgs, offsets));
    let values = Strided::new(f, f.argument(offset_of!(ListedArgs, values)), panel_stride, 1);
    let table = f.argument(offset_of!(ListedArgs, operands));
    let vectors = spec.columns.div_ceil(f.isa.lanes(spec.dtype));
    let sums = starting_sums(f, 1, vectors, None);
    f.count_down(f.argument(offset_of!(ListedArgs, count)), 1, || {
        let row = f.load_word(offsets.at(0));
        f.update(WordOp::And, row, i32::MAX as usize);
        f.add(row, b);
        let panels = Strided::new(f, row, panel_stride, vectors.div_ceil(f.isa.panel_vectors()));
        multiply(f, spec, &values, &panels, 0, &sums);
        values.advance(f, spec.dtype.size());
        f.add(offsets, size_of::<u32>());
    });
    finish_tile(f, spec, &Rows::load(f, table.at(0), &spec.epilogue.operands), &sums);
}

/// Zeros, or the next tile's worth of partial sums.
fn starting_sums(
    f: &Function,
    rows: usize,
    vectors: usize,
    partial: Option<Reg>,
) -> Vec<Vec<Vector>> {
    let start = |number: usize| match partial {
        Some(sums) => f.load(sums.at(number * f.isa.vector_bytes())),
        None => f.apply(VectorOp::Copy, &[f.constant(&[0])]),
    };
    let row = |row: usize| (row * vectors..(row + 1) * vectors).map(start).collect();
    let sums = (0..rows).map(row).collect();
    if let Some(partial) = partial {
        f.add(partial, rows * vectors * f.isa.vector_bytes());
    }
    sums
}

/// A tile's rows are far apart, so the hardware does not see them coming.
fn prefetch_operands(f: &Function, spec: &GemmSpec, rows: &Rows) {
    let mut ahead = rows.clone();
    for row in 0..spec.rows {
        if row > 0 {
            ahead = ahead.following();
        }
        for (operand, pointer) in spec.epilogue.operands.iter().zip(&ahead.pointers) {
            if operand.along_row && operand.down_column {
                for offset in (0..spec.columns * operand.dtype.size()).step_by(CACHE_LINE) {
                    f.push(Inst::Prefetch { address: pointer.at(offset), cache: Cache::First });
                }
            }
        }
    }
}

/// Adds the outer product of one column of `A` and one row of `B`.
fn multiply(
    f: &Function,
    spec: &GemmSpec,
    a: &Strided,
    b: &Strided,
    step: usize,
    sums: &[Vec<Vector>],
) {
    let (size, per_panel, vectors) = (spec.dtype.size(), f.isa.panel_vectors(), sums[0].len());
    let load_a = |row| f.splat(a.at(row).plus(step * size), size);
    let load_b = |vector: usize| {
        let bytes = f.isa.lanes(spec.dtype) * spec.stored.size();
        let from = b.at(vector / per_panel).plus((step * per_panel + vector % per_panel) * bytes);
        widened(f, f.vector(|to| Inst::Load { to, from, bytes, mask: None }), spec.stored)
    };
    let add = |sum, a, b| f.assign(sum, VectorOp::MulAdd(lane_of(spec.dtype)), &[a, b, sum]);
    // The shorter side stays in registers while the other streams past.
    if vectors <= spec.rows {
        let held: Vec<_> = (0..vectors).map(load_b).collect();
        for (row, sums) in sums.iter().enumerate() {
            let a = load_a(row);
            sums.iter().zip(&held).for_each(|(&sum, &b)| add(sum, a, b));
        }
    } else {
        let held: Vec<_> = (0..spec.rows).map(load_a).collect();
        for vector in 0..vectors {
            let b = load_b(vector);
            sums.iter().zip(&held).for_each(|(sums, &a)| add(sums[vector], a, b));
        }
    }
}

fn widened(f: &Function, weights: Vector, stored: DType) -> Vector {
    let finish = match stored {
        DType::BF16 => VectorOp::ShiftLeft(Lane::I32, 16),
        DType::I8 => VectorOp::Convert(Lane::I32, Lane::F32),
        _ => return weights,
    };
    let extend = VectorOp::Extend { bytes: stored.size(), signed: true };
    f.apply(finish, &[f.apply(extend, &[weights])])
}

fn finish_tile<'f>(f: &'f Function, spec: &GemmSpec, rows: &Rows<'f>, sums: &[Vec<Vector>]) {
    let lanes = f.isa.lanes(spec.dtype);
    let (whole, ragged) = (spec.columns / lanes, spec.columns % lanes);
    let parts = (0..whole)
        .step_by(MOST_VECTORS)
        .map(|first| (first..whole.min(first + MOST_VECTORS), None));
    for (part, tail) in
        parts.chain((ragged > 0).then(|| (whole..whole + 1, Some(Tail::fixed(f, ragged)))))
    {
        let span =
            Span { f, lanes, index: None, offset: part.start * lanes, vectors: part.len(), tail };
        let of_row =
            |sums: &Vec<Vector>| Lanes::new(f, lane_of(spec.dtype), sums[part.clone()].to_vec());
        finish(&spec.epilogue, rows, span, &sums.iter().map(of_row).collect::<Vec<_>>());
    }
}
