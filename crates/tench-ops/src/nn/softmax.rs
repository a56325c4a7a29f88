//! Softmax over the last axis, and the losses built on it.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Softmax", |cx| over_classes(cx, softmax)),
    Op::lowered("LogSoftmax", |cx| over_classes(cx, log_softmax)),
    Op::lowered("SoftmaxCrossEntropyWithLogits", cross_entropy),
    Op::lowered("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy),
];

fn row_total(x: Expr, op: BinaryOp) -> Expr {
    x.reduce_keeping(op, &[x.rank() - 1])
}

fn softmax(logits: Expr) -> Expr {
    let weights = (logits - row_total(logits, BinaryOp::Max)).exp();
    weights * (1.0 / row_total(weights, BinaryOp::Add))
}

fn log_softmax(logits: Expr) -> Expr {
    let shifted = logits - row_total(logits, BinaryOp::Max);
    shifted - row_total(shifted.exp(), BinaryOp::Add).log()
}

fn over_classes<'a>(cx: &Lowering<'a>, f: fn(Expr<'a>) -> Expr<'a>) -> Lowered<Outputs> {
    expect_min_rank("the logits", cx.input(0)?, 1)?;
    wide_unary(cx, f)
}

/// The loss of each row, and the gradient of that loss.
fn cross_entropy<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [given, labels] = cx.inputs()?;
    let dims = cx.builder().broadcast_dims(&[&given.dims(), &labels.dims()])?;
    let (logits, labels) = (given.widened().broadcast_to(&dims), labels.widened());
    expect_rank("the logits", logits, 2)?;
    let loss = -(labels * log_softmax(logits)).sum(&[1]);
    cx.outputs([loss, softmax(logits) - labels].map(|y| y.convert(given.dtype())))
}

fn sparse_cross_entropy<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [given, labels] = cx.inputs()?;
    let [rows, classes] = sizes("the logits", given)?;
    expect_shape("the labels", labels, &[rows])?;
    ensure!(at_most(cx.builder(), 1, &classes), "there must be at least one class");
    let (logits, labels) = (given.widened(), labels.check_range("labels", classes));
    let is_label = labels.along(0, logits).eq(logits.positions(labels.dtype(), 1));
    let loss = -log_softmax(logits).only_where(is_label).sum(&[1]);
    let gradient = softmax(logits) - is_label.convert(logits.dtype());
    cx.outputs([loss, gradient].map(|y| y.convert(given.dtype())))
}
