//! Winograd's transforms for 3×3 convolution, F(2×2) and F(4×4).
//!
//! Filter and input are evaluated as polynomials at a few points, multiplied there, and
//! interpolated back. F(2×2) uses 0, ±1 and ∞. F(4×4) uses 0, ±A, ±B and ∞.

use std::mem::offset_of;

use tench_tensor::DType;

use super::access::{Rows, Span};
use super::epilogue::finish;
use super::lanes::Lanes;
use crate::formula::Operand;
use crate::lir::{Function, Lane};
use crate::spec::{Cursor, WinogradArgs, WinogradInputSpec, WinogradOutputSpec};

// Nearly reciprocal points keep the transforms better conditioned than the textbook's 1 and 2.
const A: f64 = 0.625;
const B: f64 = 1.5;

/// The matrix `G`, one row for each point: a filter `g` transforms to `G g Gᵀ`.
pub fn winograd_filter_matrix(side: usize) -> Vec<[f64; 3]> {
    let points: &[f64] = if side == 2 { &[0.0, 1.0, -1.0] } else { &[0.0, A, -A, B, -B] };
    let row = |&p: &f64| {
        let scale: f64 =
            points.iter().filter(|&&other| other != p).map(|other| p - other).product();
        [1.0 / scale, p / scale, p * p / scale]
    };
    points.iter().map(row).chain([[0.0, 0.0, 1.0]]).collect()
}

fn evaluate<'f>(d: &[Lanes<'f>]) -> Vec<Lanes<'f>> {
    if let [d0, d1, d2, d3] = *d {
        return vec![d2 - d0, d2 + d1, d2 - d1, d3 - d1];
    }
    let end =
        |at: usize| d[at].mul_add(A * A * B * B, d[at + 2].mul_add(-(A * A + B * B), d[at + 4]));
    let pair = |point: f64, other: f64| {
        let (even, odd) = (d[2].mul_add(-other * other, d[4]), d[1].mul_add(-other * other, d[3]));
        [odd.mul_add(point, even), odd.mul_add(-point, even)]
    };
    [&[end(0)][..], &pair(A, B), &pair(B, A), &[end(1)]].concat()
}

fn interpolate<'f>(m: &[Lanes<'f>]) -> Vec<Lanes<'f>> {
    let (even_a, odd_a) = (m[1] + m[2], m[1] - m[2]);
    if m.len() == 4 {
        return vec![m[0] + even_a, odd_a + m[3]];
    }
    let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
    vec![
        m[0] + even_a + even_b,
        odd_a.mul_add(A, odd_b * B),
        even_a.mul_add(A * A, even_b * (B * B)),
        odd_a.mul_add(A * A * A, odd_b.mul_add(B * B * B, m[5])),
    ]
}

fn column<'f>(matrix: &[Vec<Lanes<'f>>], number: usize) -> Vec<Lanes<'f>> {
    matrix.iter().map(|row| row[number]).collect()
}

/// Points are stored column by column.
pub fn generate_input(f: &Function, spec: &WinogradInputSpec) {
    let size = spec.side + 2;
    let points = f.argument(offset_of!(WinogradArgs, points));
    let point_stride = f.argument(offset_of!(WinogradArgs, point_stride));
    let table = f.argument(offset_of!(WinogradArgs, operands));
    let line = Operand { dtype: DType::F32, along_row: true, down_column: false };
    let lines = Rows::load(f, table.at(0), &vec![line; size]).pointers;
    Span::across(f, spec.channels, |span| {
        let zero = Lanes::new(f, Lane::F32, [f.constant(&[0])]);
        let transform_line = |line: usize| {
            if !spec.lines.contains(&line) {
                return vec![zero; size];
            }
            let pixel = |pixel: usize| match spec.pixels.contains(&pixel) {
                true => {
                    span.load(lines[line], pixel * spec.channels * size_of::<f32>(), DType::F32)
                }
                false => zero,
            };
            evaluate(&(0..size).map(pixel).collect::<Vec<_>>())
        };
        let half_done: Vec<_> = (0..size).map(transform_line).collect();
        let point = f.variable(points);
        for value in (0..size).flat_map(|number| evaluate(&column(&half_done, number))) {
            span.store(point, 0, DType::F32, value);
            f.add(point, point_stride);
        }
    });
}

pub fn generate_output(f: &Function, spec: &WinogradOutputSpec) {
    let (size, operands) = (spec.side + 2, &spec.epilogue.operands);
    let points = f.argument(offset_of!(WinogradArgs, points));
    let point_stride = f.argument(offset_of!(WinogradArgs, point_stride));
    let table = f.argument(offset_of!(WinogradArgs, operands));
    let lines: Vec<_> = (0..spec.lines)
        .map(|line| Rows::load(f, table.at(line * operands.len() * size_of::<Cursor>()), operands))
        .collect();
    Span::across(f, spec.channels, |span| {
        let point = f.variable(points);
        let next_point = |_| {
            let value = span.load(point, 0, DType::F32);
            f.add(point, point_stride);
            value
        };
        let transform_column = |_| interpolate(&(0..size).map(next_point).collect::<Vec<_>>());
        let half_done: Vec<_> = (0..size).map(transform_column).collect();
        for (number, rows) in lines.iter().enumerate() {
            let pixels = interpolate(&column(&half_done, number));
            finish(&spec.epilogue, rows, span, &pixels[..spec.pixels]);
        }
    });
}
