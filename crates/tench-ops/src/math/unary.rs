//! Element-wise functions of one tensor, and the gradients that have their own ops.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Abs", |cx| unary(cx, Expr::abs)),
    Op::lowered("Acos", |cx| unary(cx, Expr::acos)),
    Op::lowered("Acosh", |cx| unary(cx, Expr::acosh)),
    Op::lowered("Angle", |cx| unary(cx, |z| z.imag().atan2(z.real()))),
    Op::lowered("Asin", |cx| unary(cx, Expr::asin)),
    Op::lowered("Asinh", |cx| unary(cx, Expr::asinh)),
    Op::lowered("Atan", |cx| unary(cx, Expr::atan)),
    Op::lowered("Atanh", |cx| unary(cx, Expr::atanh)),
    Op::lowered("Ceil", |cx| unary(cx, Expr::ceil)),
    Op::lowered("CheckNumerics", check_numerics),
    Op::lowered("CheckNumericsV2", check_numerics),
    Op::lowered("ComplexAbs", |cx| unary(cx, Expr::abs)),
    Op::lowered("Conj", |cx| unary(cx, Expr::conj)),
    Op::lowered("Cos", |cx| unary(cx, Expr::cos)),
    Op::lowered("Cosh", |cx| unary(cx, Expr::cosh)),
    Op::lowered("Erf", |cx| unary(cx, Expr::erf)),
    Op::lowered("Erfc", |cx| unary(cx, Expr::erfc)),
    Op::lowered("Exp", |cx| unary(cx, Expr::exp)),
    Op::lowered("Expm1", |cx| unary(cx, Expr::expm1)),
    Op::lowered("Floor", |cx| unary(cx, Expr::floor)),
    Op::lowered("Imag", |cx| unary(cx, Expr::imag)),
    Op::lowered("Inv", |cx| unary(cx, |x| 1.0 / x)),
    Op::lowered("Invert", |cx| unary(cx, |x| !x)),
    Op::lowered("IsFinite", |cx| unary(cx, Expr::finite_mask)),
    Op::lowered("IsInf", |cx| unary(cx, |x| x.abs().eq(f64::INFINITY))),
    Op::lowered("IsNan", |cx| unary(cx, Expr::nan_mask)),
    Op::lowered("Log", |cx| unary(cx, Expr::log)),
    Op::lowered("Log1p", |cx| unary(cx, Expr::log1p)),
    Op::lowered("LogicalNot", |cx| unary(cx, |x| !x)),
    Op::lowered("Neg", |cx| unary(cx, |x| -x)),
    Op::lowered("PopulationCount", |cx| unary(cx, |x| x.popcount().convert(DType::U8))),
    Op::lowered("Real", |cx| unary(cx, Expr::real)),
    Op::lowered("Reciprocal", |cx| unary(cx, |x| 1.0 / x)),
    Op::lowered("Rint", |cx| unary(cx, Expr::round)),
    Op::lowered("Round", |cx| unary(cx, round)),
    Op::lowered("Rsqrt", |cx| unary(cx, Expr::rsqrt)),
    Op::lowered("Sigmoid", |cx| unary(cx, Expr::logistic)),
    Op::lowered("Sign", |cx| unary(cx, Expr::sign)),
    Op::lowered("Sin", |cx| unary(cx, Expr::sin)),
    Op::lowered("Sinh", |cx| unary(cx, Expr::sinh)),
    Op::lowered("Sqrt", |cx| unary(cx, Expr::sqrt)),
    Op::lowered("Square", |cx| unary(cx, Expr::square)),
    Op::lowered("Tan", |cx| unary(cx, Expr::tan)),
    Op::lowered("Tanh", |cx| unary(cx, Expr::tanh)),
    // A zero gradient stays zero at a pole.
    Op::lowered("InvGrad", |cx| gradient(cx, reciprocal_gradient)),
    Op::lowered("ReciprocalGrad", |cx| gradient(cx, reciprocal_gradient)),
    Op::lowered("RsqrtGrad", |cx| {
        gradient(cx, |y, dy| (dy * (y * y.square()).conj() * -0.5).only_where(dy.ne(0)))
    }),
    Op::lowered("SqrtGrad", |cx| gradient(cx, |y, dy| (dy * 0.5 / y.conj()).only_where(dy.ne(0)))),
    Op::lowered("SigmoidGrad", |cx| gradient(cx, |y, dy| dy * y * (1.0 - y))),
    Op::lowered("TanhGrad", |cx| gradient(cx, |y, dy| dy * (1.0 - y.square()))),
];

/// A gradient from the function's result and the gradient of that result.
fn gradient<'a>(cx: &Lowering<'a>, f: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Lowered<Outputs> {
    let [y, dy] = cx.inputs()?;
    cx.outputs([f(y.widened(), dy.widened().reshape(&y.dims())).convert(y.dtype())])
}

fn reciprocal_gradient<'a>(y: Expr<'a>, dy: Expr<'a>) -> Expr<'a> {
    (-dy * y.conj().square()).only_where(dy.ne(0))
}

/// TensorFlow's kernel gives zeros for integers, which `tf.round` never sends to it.
fn round(x: Expr) -> Expr {
    if x.dtype().is_integer() { x.full_like(0) } else { x.round() }
}

fn check_numerics<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let message = String::from_utf8_lossy(cx.attr("message")?);
    (!x.nan_mask()).require(&x.dims(), &format!("{message} : Tensor had NaN values"));
    x.finite_mask().require(&x.dims(), &format!("{message} : Tensor had Inf values"));
    cx.outputs([x])
}
