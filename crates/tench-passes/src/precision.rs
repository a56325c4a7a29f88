//! Stores the weights of matrix products in fewer bits. The back end widens a converted weight
//! inside its kernel, so all the arithmetic stays `f32`.

use std::fmt;
use std::str::FromStr;

use tench_ir::{BinaryOp, Dim, Expr, Node, Op, Program};
use tench_tensor::{DType, Error, Result, error};

use crate::rebuild::rebuild;
use crate::rewriter::Rewriter;
use crate::rules::Rule;
use crate::rules::patterns::without_reshapes;

/// A smaller matrix stays in the first-level cache, so narrowing it would only add error.
const LEAST_ELEMENTS: usize = 4096;
/// The largest magnitude of a quantized weight.
pub(crate) const LEVELS: f64 = 127.0;

/// How the weights of large `f32` matrix products are stored. The arithmetic is `f32` in each case.
///
/// Fewer bits are faster where a call waits for its weights, and change the results. A precision
/// displays and parses as `f32`, `bf16` or `int8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// As they are.
    #[default]
    Float32,
    /// Rounded to 8 significant bits.
    Bfloat16,
    /// Rounded to 255 even levels, which span the largest magnitude of each output column.
    Int8,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Precision::Float32 => "f32",
            Precision::Bfloat16 => "bf16",
            Precision::Int8 => "int8",
        })
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Precision> {
        let all = [Precision::Float32, Precision::Bfloat16, Precision::Int8];
        let known = all.into_iter().find(|known| known.to_string().eq_ignore_ascii_case(name));
        known.ok_or_else(|| error!(InvalidArgument, "{name:?} is not f32, bf16 or int8"))
    }
}

/// `program` is optimised. No other rule runs, since one would fold the scales back in.
pub fn store_weights(program: Program, precision: Precision) -> Result<Program> {
    let rules: &[&[Rule]] = match precision {
        Precision::Float32 => return Ok(program),
        Precision::Bfloat16 => &[&[Rule { name: "bfloat16", apply: bfloat16 }]],
        Precision::Int8 => &[&[Rule { name: "int8", apply: int8 }]],
    };
    Ok(rebuild(&program, rules)?.0)
}

/// The operands of an `f32` product whose right one is a large weight that is not narrow yet.
pub(crate) fn weighted<'b>(f: &Rewriter, product: Expr<'b>) -> Option<[Expr<'b>; 2]> {
    let node = product.node();
    let weights = (node.op == Op::Dot && node.ty.dtype == DType::F32).then(|| product.arg(1))?;
    let suits = f.is_fixed(weights)
        && !f.is_fixed(product)
        && weights.ty().static_count() >= Some(LEAST_ELEMENTS)
        && match weights.node().op {
            Op::Convert => !matches!(weights.arg(0).dtype(), DType::BF16 | DType::I8),
            Op::Broadcast { .. } => false,
            _ => true,
        };
    suits.then(|| [product.arg(0), weights])
}

/// The matrix that `weights` is the transpose of. Working on that needs no `f32` copy.
fn as_transpose(weights: Expr<'_>) -> Option<Expr<'_>> {
    let [rows, columns] = <[Dim; 2]>::try_from(weights.dims()).ok()?;
    let turned = without_reshapes(weights);
    let Op::Transpose { order } = &turned.node().op else { return None };
    let axes = order.iter().zip(turned.dims()).filter(|(_, size)| !size.is(1));
    let [(first, height), (second, _)] = <[_; 2]>::try_from(Vec::from_iter(axes)).ok()?;
    (first > second && height == rows).then(|| turned.arg(0).reshape(&[columns, rows]))
}

pub(crate) fn transposed(weights: Expr<'_>) -> Expr<'_> {
    as_transpose(weights).unwrap_or_else(|| weights.transpose(&[1, 0]))
}

/// Weights as `levels * scales`, to within half a level.
pub(crate) struct Quantized<'b> {
    /// Whole numbers, converted from `i8`.
    pub levels: Expr<'b>,
    /// One for each column.
    pub scales: Expr<'b>,
}

impl<'b> Quantized<'b> {
    pub fn of(weights: Expr<'b>) -> Quantized<'b> {
        let along = |weights: Expr<'b>, axis| {
            let largest = weights.abs().reduce_keeping(BinaryOp::Max, &[axis]);
            let scales = (largest / LEVELS).max(f64::from(f32::MIN_POSITIVE));
            [(weights / scales).round().convert(DType::I32).convert(DType::I8), scales]
        };
        let [levels, scales] = match as_transpose(weights) {
            Some(source) => along(source, 1).map(|part| part.transpose(&[1, 0])),
            None => along(weights, weights.rank() - 2),
        };
        Quantized { levels: levels.convert(DType::F32), scales }
    }
}

fn bfloat16<'b>(f: &Rewriter, root: Expr<'b>, _: &Node) -> Option<Expr<'b>> {
    let [x, weights] = weighted(f, root)?;
    let narrow = match as_transpose(weights) {
        Some(source) => source.convert(DType::BF16).transpose(&[1, 0]),
        None => weights.convert(DType::BF16),
    };
    Some(x.matmul(narrow.convert(DType::F32)))
}

fn int8<'b>(f: &Rewriter, root: Expr<'b>, _: &Node) -> Option<Expr<'b>> {
    let [x, weights] = weighted(f, root)?;
    let Quantized { levels, scales } = Quantized::of(weights);
    Some(x.matmul(levels) * scales)
}
