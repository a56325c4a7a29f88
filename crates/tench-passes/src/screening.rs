//! Finds the largest element of `x @ w` without reading most of `w`, as greedy decoding and
//! nearest-neighbour search need. The answer is always that of the plain `f32` product.
//!
//! An 8-bit copy of `w` gives an upper bound for each column. The columns with the highest bounds
//! are computed in `f32`. If the best of them beats every other bound it is the answer, and
//! otherwise the whole product is computed after all.

use tench_ir::{BinaryOp, CompareOp, Expr, Node, Op, Program};
use tench_tensor::{DType, Result};

use crate::precision::{LEVELS, Quantized, transposed, weighted};
use crate::rebuild::rebuild;
use crate::rewriter::Rewriter;
use crate::rules::patterns::{
    Stretched, as_binary, either_order, per_channel, splat_number, without_reshapes,
};
use crate::rules::{Rule, require};

const CANDIDATES: usize = 64;
/// With fewer columns, the candidates would be a large part of them.
const LEAST_COLUMNS: usize = 16 * CANDIDATES;
/// With more rows, the product waits for arithmetic rather than for its weights.
const MOST_ROWS: usize = 8;
/// The bound on rounding errors needs `depth * EPSILON` to be small.
const MOST_DEPTH: usize = 1 << 16;
/// More than all that a sum can lose to flushed denormals.
const TINY: f64 = 1e-30;
/// No sum of magnitudes below this overflows.
const HUGE: f64 = 1e37;

/// `program` is optimised. It is left alone unless it has a product with `least_weights` or more.
pub fn screen(program: Program, least_weights: usize) -> Result<Program> {
    let is_large = |node: &Node| {
        node.op == Op::Dot && program[node.args[1]].ty.static_count() >= Some(least_weights)
    };
    let finds_position = |node: &Node| {
        matches!(node.op, Op::Reduce { op: BinaryOp::Min, .. }) && node.ty.dtype == DType::I32
    };
    if !(program.nodes.iter().any(is_large) && program.nodes.iter().any(finds_position)) {
        return Ok(program);
    }
    Ok(rebuild(&program, &[&[Rule { name: "screened_argmax", apply: screened_argmax }]])?.0)
}

/// `x @ weights + bias`.
struct Scores<'b> {
    x: Expr<'b>,
    weights: Expr<'b>,
    bias: Option<Expr<'b>>,
}

/// What `root` finds the first largest element of in each row, counting NaN as the least, if
/// nothing else reads it.
fn as_argmax<'b>(f: &Rewriter, root: Expr<'b>) -> Option<Expr<'b>> {
    let along_rows = |op| Op::Reduce { op, axes: vec![root.rank()] };
    let operands = |expr: Expr<'b>, op: Op| (expr.node().op == op).then(|| expr.args());
    let winners = operands(root, along_rows(BinaryOp::Min))?[0];
    let [wins, positions, filler] = operands(winners, Op::Select)?.try_into().ok()?;
    let [numbers, top] = operands(wins, Op::Compare(CompareOp::Eq))?.try_into().ok()?;
    let [is_nan, least, scores] = operands(numbers, Op::Select)?.try_into().ok()?;
    require(operands(is_nan, Op::Compare(CompareOp::Ne))? == [scores, scores])?;
    require(splat_number(least)? == f64::NEG_INFINITY)?;

    let (spread, columns) = (Stretched::of_broadcast(top)?, scores.dim(root.rank()));
    let maxima = without_reshapes(spread.source);
    require(operands(maxima, along_rows(BinaryOp::Max))? == [numbers])?;
    require(spread.axes == Stretched::of(root).axes)?;
    let counter = without_reshapes(per_channel(positions)?.source);
    let Op::Iota { axis } = counter.node().op else { return None };
    require(counter.dim(axis) == columns && splat_number(filler)? >= columns.as_const()? as f64)?;

    let steps = [winners, wins, top, spread.source, maxima, is_nan];
    let is_private = steps.iter().all(|&step| f.has_one_user(step))
        && f.users(numbers) <= 2
        && f.users(scores) <= 3;
    is_private.then_some(scores)
}

impl<'b> Scores<'b> {
    fn find(f: &Rewriter, scores: Expr<'b>) -> Option<Scores<'b>> {
        let private = |expr: Expr<'b>| (expr == scores || f.has_one_user(expr)).then_some(expr);
        let sum = private(without_reshapes(scores))?;
        let biased = as_binary(sum, BinaryOp::Add).and_then(|operands| {
            either_order(operands, |product, bias| {
                let bias = per_channel(bias).filter(|bias| f.is_fixed(bias.source))?;
                Some((product, Some(bias.core())))
            })
        });
        let (product, bias) = biased.unwrap_or((sum, None));
        let [x, weights] = weighted(f, private(product)?)?;
        let suits = x.rank() == 2
            && scores.dims().last() == Some(&weights.dim(1))
            && weights.dim(1).as_usize()? >= LEAST_COLUMNS
            && weights.dim(0).as_usize()? <= MOST_DEPTH
            && x.builder().example(&x.dim(0)) <= MOST_ROWS as i64;
        suits.then_some(Scores { x, weights, bias })
    }

    fn biased(&self, products: Expr<'b>) -> Expr<'b> {
        self.bias.map_or(products, |bias| products + bias)
    }

    /// The best of the candidates in each row, and whether each is sure to be the best of all.
    fn among_candidates(&self) -> [Expr<'b>; 2] {
        let Quantized { levels, scales } = Quantized::of(self.weights);
        let (x, depth) = (self.x, self.x.builder().example(&self.x.dim(1)) as f64);
        // In units of a column's scale: half a level for each weight, and the rounding of two sums.
        let error = 1.01 * (0.5 + LEVELS * (depth + 4.0) * f64::from(f32::EPSILON));
        let magnitude = x.abs().reduce_keeping(BinaryOp::Add, &[1]) + TINY;
        let bounds = self.biased((x.matmul(levels) + magnitude * error) * scales + TINY);

        let candidates = bounds.top_k(CANDIDATES, true);
        let columns = transposed(self.weights).gather(candidates, 0, 0);
        let mut exact = columns.matmul(x.expand(2)).squeeze(&[2]);
        if let Some(bias) = self.bias {
            exact = exact + bias.broadcast_to(&[self.weights.dim(1)]).gather(candidates, 0, 0);
        }
        let [best, position] = first_largest(exact, candidates);

        let others = bounds.gather(candidates.slice_axis(1, CANDIDATES - 1, 1), 1, 1);
        let largest_weight = scales.flatten().reduce(BinaryOp::Max, &[0]).max(1.0) * LEVELS;
        let is_sure = others.lt(best) & (magnitude * largest_weight).lt(HUGE);
        [position, is_sure.flatten().reduce(BinaryOp::And, &[0])]
    }

    /// The weights are the left operand, which is read where it lies, so they are not packed too.
    fn among_all(&self) -> Expr<'b> {
        let turn = |matrix: Expr<'b>| matrix.transpose(&[1, 0]);
        let scores = self.biased(turn(transposed(self.weights).matmul(turn(self.x))));
        let positions = scores.builder().iota(DType::I32, &[scores.dim(1)], 0);
        first_largest(scores, positions.broadcast_to(&scores.dims()))[1]
    }
}

/// The largest number in each row, and the least of the positions that have it.
fn first_largest<'b>(scores: Expr<'b>, positions: Expr<'b>) -> [Expr<'b>; 2] {
    let numbers = scores.ne(scores).select(scores.like(f64::NEG_INFINITY), scores);
    let best = numbers.reduce_keeping(BinaryOp::Max, &[1]);
    [best, numbers.eq(best).select(positions, i32::MAX).reduce(BinaryOp::Min, &[1])]
}

fn branch<'b>(
    condition: Expr<'b>,
    if_false: &dyn Fn() -> Vec<Expr<'b>>,
    if_true: &dyn Fn() -> Vec<Expr<'b>>,
) -> Vec<Expr<'b>> {
    let b = condition.builder();
    let mut open = b.begin_case(condition);
    for results in [if_false, if_true] {
        b.begin_branch();
        b.end_branch(&mut open, &results());
    }
    b.end_case(open)
}

fn screened_argmax<'b>(f: &Rewriter, root: Expr<'b>, node: &Node) -> Option<Expr<'b>> {
    require(node.ty.dtype == DType::I32)?;
    let (b, scores) = (root.builder(), Scores::find(f, as_argmax(f, root)?)?);
    let rows = scores.x.dim(0);
    let screened = || scores.among_candidates().to_vec();
    let guess = match rows.as_const() {
        Some(_) => screened(),
        None => {
            let none = || vec![b.zeros(DType::I32, &[scores.x.dim(0)]), b.scalar(DType::Bool, 0)];
            branch(b.dim(DType::I64, rows).le(MOST_ROWS as i64), &none, &screened)
        }
    };
    let positions = branch(guess[1], &|| vec![scores.among_all()], &|| vec![guess[0]]);
    Some(positions[0].reshape(&node.ty.dims))
}
