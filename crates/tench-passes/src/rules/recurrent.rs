//! Moves the input projection of a recurrent layer out of its loop, where it is one large product
//! instead of many thin ones.

use tench_ir::{BinaryOp, Expr, Node, Op};

use super::patterns::{as_binary, as_rows, either_order, per_channel, regrouped_rows};
use super::{require, rules};
use crate::rewriter::Rewriter;

rules![split_joined_projection, project_before_loop, bias_before_loop];

/// How far an index is traced back towards a counter.
const MAX_INDEX_DEPTH: usize = 6;

/// Whole rows of `sequence`, which a loop's counter picks.
struct Step<'b> {
    sequence: Expr<'b>,
    slice: Expr<'b>,
}

impl<'b> Step<'b> {
    fn find(f: &Rewriter, expr: Expr<'b>) -> Option<Step<'b>> {
        let slice = regrouped_rows(expr).unwrap_or(expr);
        let Op::DynamicSlice { axes } = &slice.node().op else { return None };
        let sequence = slice.arg(0);
        require(axes.len() == 1 && axes[0] + 1 < sequence.rank() && slice.dim(axes[0]).is(1))?;
        require(leaves_loop(sequence, slice))?;
        // Any other index, such as a token, may visit few of the rows.
        require(follows_counter(f, slice.arg(1), MAX_INDEX_DEPTH))?;
        Some(Step { sequence, slice })
    }

    /// The same rows of another sequence, under the shape of `like`.
    fn of(&self, sequence: Expr<'b>, like: &Node) -> Option<Expr<'b>> {
        let Op::DynamicSlice { axes } = &self.slice.node().op else { return None };
        Some(sequence.dynamic_slice(axes, &[self.slice.arg(1)], &[1.into()]).reshape(&like.ty.dims))
    }
}

/// Whether work on `invariant` is placed outside the loop that holds `inner`.
fn leaves_loop(invariant: Expr, inner: Expr) -> bool {
    invariant.depth().max(inner.builder().branch_depth()) < inner.depth()
}

fn follows_counter(f: &Rewriter, index: Expr, depth: usize) -> bool {
    let node = index.node();
    let is_simple = node.op.is_elementwise() || node.op == Op::Reshape;
    let follows = |arg: &Expr| arg.depth() < index.depth() || follows_counter(f, *arg, depth - 1);
    f.is_counter(index) || depth > 0 && is_simple && index.args().iter().all(follows)
}

/// `[x[i], h] @ w`, as TF1's cells have it, is `x[i] @ w[..n] + h @ w[n..]`, of which the first product
/// can leave the loop. Changes rounding.
fn split_joined_projection<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Dot) && node.ty.rank() == 2 && node.ty.dtype.size() >= 4)?;
    let (joined, weights) = (root.arg(0), root.arg(1));
    require(joined.node().op == Op::Concat { axis: 1 })?;
    let parts = joined.args();
    let (&input, others) = parts.split_first().filter(|(_, others)| !others.is_empty())?;
    require(leaves_loop(weights, Step::find(f, input)?.slice))?;
    let (rest, width) = (root.builder().concat(others, 1), input.dim(1));
    let recurrent = rest.matmul(weights.slice_axis(0, &width, rest.dim(1)));
    Some(input.matmul(weights.slice_axis(0, 0, width)) + recurrent)
}

/// `x[i] @ w` is `(x @ w)[i]`.
fn project_before_loop<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Dot) && node.ty.rank() == 2)?;
    let (step, weights) = (Step::find(f, root.arg(0))?, root.arg(1));
    require(leaves_loop(weights, step.slice))?;
    let mut dims = step.sequence.dims();
    *dims.last_mut()? = weights.dim(1);
    step.of(as_rows(step.sequence).matmul(weights).reshape(&dims), node)
}

/// `(x @ w)[i] + b` is `(x @ w + b)[i]`, also across one other addend, which changes rounding.
fn bias_before_loop<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(matches!(node.op, Op::Binary(BinaryOp::Add)) && root.depth() > 0)?;
    let biased = |rows: Expr<'b>, bias: Expr<'b>| {
        let (step, bias) = (Step::find(f, rows)?, per_channel(bias)?);
        let product = regrouped_rows(step.sequence).unwrap_or(step.sequence);
        require(product.node().op == Op::Dot && leaves_loop(bias.source, step.slice))?;
        require([rows, step.slice, step.sequence, product].iter().all(|&x| f.has_one_user(x)))?;
        step.of((product + bias.core()).reshape(&step.sequence.dims()), node)
    };
    either_order([root.arg(0), root.arg(1)], |x, bias| {
        biased(x, bias).or_else(|| {
            require(f.has_one_user(x) && node.ty.dtype.size() >= 4)?;
            either_order(as_binary(x, BinaryOp::Add)?, |rows, other| {
                Some(biased(rows, bias)? + other)
            })
        })
    })
}
