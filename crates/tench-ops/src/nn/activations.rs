//! Activation functions.

use crate::formula::*;

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_FLOOR: f64 = 1.758_099_340_847_376_8;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Relu", |cx| unary(cx, |x| x.max(0))),
    Op::lowered("Relu6", |cx| unary(cx, |x| x.clamp(0, 6))),
    Op::lowered("LeakyRelu", |cx| leaky(cx, cx.input(0)?, cx.input(0)?)),
    Op::lowered("Elu", |cx| wide_unary(cx, |x| x.lt(0).select(x.exp() - 1, x))),
    Op::lowered("Selu", |cx| wide_unary(cx, selu)),
    Op::lowered("Softplus", |cx| wide_unary(cx, |x| x.max(0) + (-x.abs()).exp().log1p())),
    Op::lowered("Softsign", |cx| wide_unary(cx, |x| x / (x.abs() + 1))),
    Op::lowered("ReluGrad", |cx| gradient(cx, |x| x.gt(0).convert(x.dtype()))),
    Op::lowered("Relu6Grad", |cx| gradient(cx, |x| (x.gt(0) & x.lt(6)).convert(x.dtype()))),
    Op::lowered("LeakyReluGrad", |cx| leaky(cx, cx.input(0)?, cx.input(1)?)),
    Op::lowered("EluGrad", |cx| gradient(cx, |y| y.lt(0).select(y + 1, 1))),
    Op::lowered("SeluGrad", |cx| gradient(cx, |y| y.lt(0).select(y + SELU_FLOOR, SELU_SCALE))),
    Op::lowered("SoftplusGrad", |cx| gradient(cx, Expr::logistic)),
    Op::lowered("SoftsignGrad", |cx| gradient(cx, |x| 1.0 / (x.abs() + 1).square())),
];

fn selu(x: Expr) -> Expr {
    x.lt(0).select((x.exp() - 1) * SELU_FLOOR, x * SELU_SCALE)
}

/// `values`, scaled down where `features` is not positive.
fn leaky<'a>(cx: &Lowering<'a>, values: Expr<'a>, features: Expr<'a>) -> Lowered<Outputs> {
    expect_shape("the gradients", values, &features.dims())?;
    let alpha = f64::from(cx.attr_or("alpha", 0.2f32)?);
    cx.outputs([features.gt(0).select(values, values * alpha)])
}

/// `slope` takes the activation's input or its result, whichever the op is given.
fn gradient<'a>(cx: &Lowering<'a>, slope: fn(Expr<'a>) -> Expr<'a>) -> Lowered<Outputs> {
    let [dy, at] = cx.inputs()?;
    expect_shape("the gradients", dy, &at.dims())?;
    cx.outputs([(dy.widened() * slope(at.widened())).convert(dy.dtype())])
}
