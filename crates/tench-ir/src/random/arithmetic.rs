//! Random element-wise ops, reductions and checks.

use tench_tensor::{Code, DType};

use super::generator::{Generator, Sample, Step};
use crate::{BinaryOp, CompareOp, Dim, UnaryOp};

pub(super) const STEPS: &[Step] = &[
    smooth_unary,
    smooth_unary,
    exact_unary,
    float_binary,
    float_binary,
    float_binary,
    exact_binary,
    exact_binary,
    comparison,
    selection,
    conversion,
    complex_detour,
    sizes,
    reduction,
    reduction,
    top_k,
    checked,
];

fn smooth_unary<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    use UnaryOp::*;
    let x = g.pick(Sample::is_float)?;
    let (e, size) = (x.expr, x.bound + x.error);
    Some(match g.rng.u8(..6) {
        0 | 1 => x.mapped(e.unary(g.one_of(&[Tanh, Logistic, Erf, Erfc, Atan])), 2.0, 1.2),
        2 => x.mapped(e.unary(g.one_of(&[Sin, Cos, Asinh])), size.max(1.0), 1.0),
        3 => x.mapped(e.unary(g.one_of(&[Exp, Expm1, Sinh, Cosh])), size.exp(), size.exp()),
        4 => {
            let positive = x.mapped(e.abs() + 1.5, size + 1.5, 1.0);
            positive.mapped(
                positive.expr.unary(g.one_of(&[Sqrt, Rsqrt, Log, Log1p, Acosh])),
                size + 1.5,
                1.0,
            )
        }
        _ => x.mapped(e.clamp(-0.5, 0.5).unary(g.one_of(&[Tan, Asin, Acos, Atanh])), 2.2, 1.4),
    })
}

fn exact_unary<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    use UnaryOp::*;
    let op = g.one_of(&[Neg, Neg, Abs, Sign, Not, Not, PopCount, Floor, Ceil, Round]);
    let is_continuous = matches!(op, Neg | Abs);
    let x = g.pick(|x| op.result(x.expr.dtype()).is_some() && (is_continuous || x.is_exact()))?;
    Some(Sample { bound: x.bound.ceil(), ..x.moved(x.expr.unary(op)) })
}

fn float_binary<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(Sample::is_float)?;
    let y = g.partner(x.expr.dtype(), &x.expr.dims())?;
    let (x, y) = if g.one_in(3) { (y, x) } else { (x, y) };
    let (a, b) = (x.expr, y.expr);
    let at_least_one = |y: Sample<'b>| y.mapped(y.expr.abs() + 1, y.bound + 1.0, 1.0);
    match g.rng.u8(..12) {
        0..3 => Some(x.summed(y, a + b)),
        3 => Some(x.summed(y, a - b)),
        4..7 => x.multiplied(y, a * b, 1.0),
        7 => Some(x.mixed(y, a.max(b))),
        8 => Some(x.mixed(y, a.min(b))),
        9 if g.rng.bool() => Some(x.mapped(a / g.one_of(&[1.0, 4.0, -3.0]), x.bound, 1.0)),
        9 | 10 => {
            let divisor = at_least_one(y);
            let op = g.one_of(&[BinaryOp::Div, BinaryOp::Div, BinaryOp::Atan2]);
            let inverse = Sample { bound: 1.0, ..divisor };
            Sample { bound: x.bound.max(2.0), ..x }.multiplied(
                inverse,
                a.binary(op, divisor.expr),
                1.0,
            )
        }
        _ => {
            let (base, exponent) = (at_least_one(x), g.one_of(&[2.0, 3.0, 0.5, -1.0, 1.0, 1.7]));
            let bound = base.bound.powf(f64::max(exponent, 1.0));
            Some(base.mapped(base.expr.pow(exponent), 4.0 * bound, 3.0 * bound))
        }
    }
}

fn exact_binary<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (op, x) = (g.one_of(BinaryOp::ALL), g.pick(Sample::is_exact)?);
    let dtype = op.result(x.expr.dtype()).filter(|_| !x.is_float() || op == BinaryOp::Rem)?;
    let y = g.partner(dtype, &x.expr.dims()).filter(Sample::is_exact)?;
    Some(Sample { has_extremes: x.is_float(), ..x.moved(x.expr.binary(op, y.expr)) })
}

fn comparison<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (op, x) = (g.one_of(CompareOp::ALL), g.pick(Sample::is_exact)?);
    tench_scalar::compare(op, x.expr.dtype())?;
    let y = g.partner(x.expr.dtype(), &x.expr.dims()).filter(Sample::is_exact)?;
    Some(Sample::exact(x.expr.compare(op, y.expr), 1.0))
}

fn selection<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.any()?;
    let condition = match x.is_exact() && g.rng.bool() {
        true => x.expr.ne(1),
        false => g.partner(DType::Bool, &x.expr.dims())?.expr,
    };
    let y = g.partner(x.expr.dtype(), &x.expr.dims())?;
    Some(x.mixed(y, condition.select(x.expr, y.expr)))
}

fn conversion<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (x, dtype) = (g.any()?, g.dtype());
    let from = x.expr.dtype();
    if from.is_integer() && dtype.is_integer() && g.one_in(3) {
        let narrow = x.expr.bitcast(DType::U8);
        return Some(x.moved(if g.rng.bool() { narrow } else { (narrow ^ 1).bitcast(from) }));
    }
    match (x.is_float(), dtype.is_float()) {
        (true, true) if !x.is_exact() => Some(x.mapped(x.expr.convert(dtype), x.bound, 1.0)),
        (true, true) => Some(x.moved(x.expr.convert(dtype))),
        (false, true) if from.is_integer() => Some(Sample::exact((x.expr % 5).convert(dtype), 4.0)),
        _ => x.is_exact().then(|| Sample::exact(x.expr.convert(dtype), 1.0)),
    }
}

fn complex_detour<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.is_float() && x.expr.dtype().size() >= 4 && !x.has_extremes)?;
    let y = g.typed(x.expr.dtype(), &x.expr.dims()).filter(|y| !y.has_extremes)?;
    let (z, parts) = (x.expr.complex(y.expr), x.mixed(y, x.expr));
    let (product, terms) = match z.rank() {
        2 if g.largest(&z.dim(0)) < 40.0 => (z.matmul(z.transpose(&[1, 0])), g.largest(&z.dim(1))),
        _ => (z * -z, 1.0),
    };
    let part = product.unary(g.one_of(&[UnaryOp::Real, UnaryOp::Imag, UnaryOp::Abs]));
    parts.multiplied(parts, part, 3.0 * terms)
}

/// Positions, or arithmetic on sizes.
fn sizes<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (b, dtype, rank) =
        (g.builder, g.one_of(&[DType::I32, DType::I64, DType::F32]), g.rng.usize(1..4));
    let dims = g.shape(rank);
    let expr = match g.rng.u8(..3) {
        0 => b.iota(dtype, &dims, g.rng.usize(..rank)),
        1 => b.dims(dtype, &dims),
        _ => {
            use BinaryOp::*;
            let (sizes, other) = (b.dims(DType::I32, &dims) - g.rng.i32(0..3), g.size());
            let combined = sizes.binary(g.one_of(&[Add, Sub, Div, Rem, Max, Min]), other + 1);
            combined.lt(2).select(combined + 1, combined).convert(dtype)
        }
    };
    Some(Sample::exact(expr, 150.0))
}

fn reduction<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    use BinaryOp::*;
    let (op, x) = (g.one_of(&[Add, Add, Add, Mul, Max, Max, Min, And, Or]), g.any()?);
    tench_scalar::fold(op, x.expr.dtype())?;
    let (is_scan, axis) = (g.one_in(4), g.axis(x)?);
    let axes = if is_scan || g.rng.bool() { vec![axis] } else { g.axes(x.expr.rank()) };
    let count = g.largest(&Dim::product(&axes.iter().map(|&a| x.expr.dim(a)).collect::<Vec<_>>()));
    // Factors of at most 1 cannot overflow in any order.
    let source = if op == Mul && x.is_float() { x.expr.clamp(-1, 1) } else { x.expr };
    let expr = match g.rng.bool() {
        _ if is_scan => source.scan(op, axis),
        true => source.reduce(op, &axes),
        false => source.reduce_keeping(op, &axes),
    };
    Some(match op {
        _ if !x.is_float() => x.moved(expr),
        Add => x.mapped(expr, x.bound * count * (1.0 + count / 32.0), count),
        Mul => x.mapped(expr, count, count),
        // The maximum of nothing is infinite.
        _ => Sample { has_extremes: true, ..x.moved(expr) },
    })
}

fn top_k<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.is_exact() && x.expr.rank() > 0)?.expr;
    tench_scalar::sort_key(x.dtype())?;
    let k = x.dim(x.rank() - 1).min(g.one_of(&[1, 1, 3, 100]));
    Some(Sample::exact(x.top_k(k, g.rng.bool()), 0.0))
}

fn checked<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| x.expr.dtype().is_integer())?;
    let (indices, limit) = (x.expr & 7, g.one_of(&[8, 8, 8, 7]));
    if g.rng.bool() {
        indices.check_range("indices", limit);
    } else {
        indices.lt(limit).check(Code::OutOfRange, "an index is \"too\" large");
    }
    Some(x.moved(indices))
}
