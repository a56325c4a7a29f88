//! Folds per-channel arithmetic, such as batch normalization, into the weights of the product or
//! convolution beside it. These rules change rounding, so they leave 16-bit floats alone.

use tench_ir::{BinaryOp, Expr, Node, Op};
use tench_tensor::DType;

use super::patterns::{as_binary, either_order, per_channel, regrouped_rows, splat_number};
use super::{require, rules};
use crate::rewriter::Rewriter;

rules![
    scale_into_weights,
    shift_into_bias,
    input_scale_into_weights,
    divide_after_product,
    scale_before_transpose
];

/// `product + bias`, perhaps reshaped, of which nothing else reads any step.
struct Affine<'b> {
    product: Expr<'b>,
    bias: Option<Expr<'b>>,
}

impl<'b> Affine<'b> {
    fn find(f: &Rewriter, expr: Expr<'b>) -> Option<Affine<'b>> {
        let unshared = |expr: Expr<'b>| {
            let source = regrouped_rows(expr).unwrap_or(expr);
            (f.has_one_user(expr) && f.has_one_user(source)).then_some(source)
        };
        let product =
            |expr| unshared(expr).filter(|x| matches!(x.node().op, Op::Dot | Op::Conv { .. }));
        if let Some(product) = product(expr) {
            return Some(Affine { product, bias: None });
        }
        either_order(as_binary(unshared(expr)?, BinaryOp::Add)?, |x, bias| {
            Some(Affine { product: product(x)?, bias: Some(fixed_per_channel(f, bias)?) })
        })
    }

    fn build(self, like: &Node) -> Expr<'b> {
        self.bias.map_or(self.product, |bias| self.product + bias).reshape(&like.ty.dims)
    }
}

/// The vector or scalar that `expr` repeats for every row, if it follows from weights alone.
fn fixed_per_channel<'b>(f: &Rewriter, expr: Expr<'b>) -> Option<Expr<'b>> {
    per_channel(expr).filter(|channels| f.is_fixed(channels.source)).map(|channels| channels.core())
}

fn is_precise(node: &Node) -> bool {
    matches!(node.ty.dtype, DType::F32 | DType::F64)
}

/// `(x @ w + b) * s` is `x @ (w * s) + b * s`.
fn scale_into_weights<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Binary(BinaryOp::Mul)) && is_precise(node))?;
    either_order([root.arg(0), root.arg(1)], |x, scale| {
        let Affine { product, bias } = Affine::find(f, x)?;
        require(f.is_fixed(product.arg(1)))?;
        let scale = fixed_per_channel(f, scale)?;
        let args = [product.arg(0), product.arg(1) * scale];
        root.builder().set_origin(product.node().origin.clone());
        let product = root.builder().emit(product.node().op.clone(), &args, product.ty());
        root.builder().set_origin(node.origin.clone());
        Some(Affine { product, bias: bias.map(|bias| bias * scale) }.build(node))
    })
}

/// `(x @ w + b) + c` is `x @ w + (b + c)`, and likewise for `- c`.
fn shift_into_bias<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    let Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)) = node.op else { return None };
    require(is_precise(node))?;
    let fold = |x: Expr<'b>, shift| {
        let Affine { product, bias } = Affine::find(f, x)?;
        require(product != x || op == BinaryOp::Sub)?;
        let shift = fixed_per_channel(f, shift)?;
        let shift = if op == BinaryOp::Sub { -shift } else { shift };
        Some(Affine { product, bias: Some(bias.map_or(shift, |bias| bias + shift)) }.build(node))
    };
    match op {
        BinaryOp::Add => either_order([root.arg(0), root.arg(1)], fold),
        _ => fold(root.arg(0), root.arg(1)),
    }
}

/// `(x * s) @ w` is `x @ (s * w)`, and likewise for division by a constant.
fn input_scale_into_weights<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Dot | Op::Conv { groups: 1, .. }) && is_precise(node))?;
    let (input, weights) = (root.arg(0), root.arg(1));
    let scaled = regrouped_rows(input).unwrap_or(input);
    require(f.is_fixed(weights) && !f.is_fixed(input))?;
    require(f.has_one_user(input) && f.has_one_user(scaled))?;
    let (x, weights) = match as_binary(scaled, BinaryOp::Div) {
        Some([x, by]) => (x, weights / splat_number(by).filter(|by| (1e-9..1e9).contains(by))?),
        None => either_order(as_binary(scaled, BinaryOp::Mul)?, |x, scale| {
            let scale = fixed_per_channel(f, scale)?;
            Some((x, weights * scale.expand(scale.rank())))
        })?,
    };
    Some(root.builder().emit(node.op.clone(), &[x.reshape(&input.dims()), weights], root.ty()))
}

/// The operand of a transpose or reshape that nothing else reads.
fn rearranged<'b>(f: &Rewriter, expr: Expr<'b>) -> Option<Expr<'b>> {
    let moves = matches!(expr.node().op, Op::Reshape | Op::Transpose { .. });
    (moves && f.has_one_user(expr)).then(|| expr.arg(0))
}

/// Whether `expr` is a product with any bias, through a few transposes and reshapes.
fn follows_product(f: &Rewriter, expr: Expr, suits: impl Fn(&Affine) -> bool) -> bool {
    let mut sources = std::iter::successors(Some(expr), |&expr| rearranged(f, expr)).take(4);
    sources.any(|source| Affine::find(f, source).is_some_and(|affine| suits(&affine)))
}

/// `(x @ y) / c` is `(x @ y) * (1 / c)` for a constant. The sum has rounded more than this does.
fn divide_after_product<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Binary(BinaryOp::Div)) && is_precise(node))?;
    let divisor = splat_number(root.arg(1)).filter(|by| (1e-9..1e9).contains(&by.abs()))?;
    follows_product(f, root.arg(0), |_| true).then(|| root.arg(0) * divisor.recip())
}

/// `transpose(x @ w + b) * c` is `transpose((x @ w + b) * c)`, and likewise for a reshape. The
/// constant then folds into the weights, as where attention scales its queries head by head.
fn scale_before_transpose<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Binary(BinaryOp::Mul)) && is_precise(node))?;
    either_order([root.arg(0), root.arg(1)], |x, scale| {
        let (source, scale) = (rearranged(f, x)?, splat_number(scale)?);
        require(follows_product(f, source, |affine| f.is_fixed(affine.product.arg(1))))?;
        Some(root.builder().emit(x.node().op.clone(), &[source * scale], root.ty()))
    })
}
