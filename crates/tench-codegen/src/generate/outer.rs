//! Sums of outer products over the pixels of two images. Both are read where they lie.

use std::mem::offset_of;

use tench_tensor::DType;

use super::access::{Span, Tail};
use super::lanes::Lanes;
use crate::lir::{Function, Lane, Vector, VectorOp};
use crate::spec::{OuterArgs, OuterSpec};

pub fn generate(f: &Function, spec: &OuterSpec) {
    let lanes = f.isa.lanes(DType::F32);
    let span = |offset: usize| {
        let tail = (spec.columns - offset < lanes).then(|| Tail::fixed(f, spec.columns - offset));
        Span { f, lanes, index: None, offset, vectors: 1, tail }
    };
    let spans: Vec<Span> = (0..spec.columns).step_by(lanes).map(span).collect();
    let zero = |_| f.apply(VectorOp::Copy, &[f.constant(&[0])]);
    let sums: Vec<Vec<Vector>> =
        spec.offsets.iter().map(|_| spans.iter().map(zero).collect()).collect();

    let (a_line, b) = (f.argument(offset_of!(OuterArgs, a)), f.argument(offset_of!(OuterArgs, b)));
    let line_stride = f.argument(offset_of!(OuterArgs, a_line_stride));
    let pixels = f.argument(offset_of!(OuterArgs, pixels));
    f.count_down(f.argument(offset_of!(OuterArgs, lines)), 1, || {
        let a = f.variable(a_line);
        f.count_down(f.variable(pixels), 1, || {
            let held = Vec::from_iter(spans.iter().map(|span| span.load(b, 0, DType::F32)));
            for (&offset, sums) in spec.offsets.iter().zip(&sums) {
                let element = f.splat(a.at(offset), size_of::<f32>());
                for (&sum, b) in sums.iter().zip(&held) {
                    f.assign(sum, VectorOp::MulAdd(Lane::F32), &[element, b.vector(0), sum]);
                }
            }
            f.advance(a, spec.a_step);
            f.advance(b, spec.b_step);
        });
        f.add(a_line, line_stride);
    });

    let totals = f.argument(offset_of!(OuterArgs, totals));
    for (row, sums) in sums.iter().enumerate() {
        for (span, &sum) in spans.iter().zip(sums) {
            let so_far = span.load(totals, row * spec.b_step, DType::F32);
            let total = so_far + Lanes::new(f, Lane::F32, [sum]);
            span.store(totals, row * spec.b_step, DType::F32, total);
        }
    }
}
