//! The vocabulary that the numeric lowerings share.

mod arguments;
mod idioms;

pub(crate) use arguments::*;
pub(crate) use idioms::*;
pub(crate) use tench_ir::{BinaryOp, Builder};
pub(crate) use tench_tensor::Code;

pub(crate) use crate::prelude::*;

/// An op that is a formula of its one input.
pub(crate) fn unary<'a>(cx: &Lowering<'a>, f: fn(Expr<'a>) -> Expr<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    cx.outputs([f(x)])
}

/// Like [`unary`], for a formula of several steps, which a 16-bit float should round only once.
pub(crate) fn wide_unary<'a>(cx: &Lowering<'a>, f: fn(Expr<'a>) -> Expr<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    cx.outputs([f(x.widened()).convert(x.dtype())])
}

/// An op that is a formula of its two inputs, which broadcast.
pub(crate) fn binary<'a>(
    cx: &Lowering<'a>,
    f: fn(Expr<'a>, Expr<'a>) -> Expr<'a>,
) -> Lowered<Outputs> {
    let [x, y] = cx.inputs()?;
    cx.outputs([f(x, y)])
}
