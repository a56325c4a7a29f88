//! One op over elements that are dims.
//!
//! An element stands for its value modulo the dtype's width, which addition and multiplication
//! preserve. Every other use first makes sure that it has not wrapped. Bools are 0 or 1.

use tench_tensor::{DType, Tensor};

use super::table::SMALL;
use super::{Builder, Expr};
use crate::dim::{Atom, SymbolRange};
use crate::evaluate::{integers, offset, unravel};
use crate::{BinaryOp, CompareOp, Dim, Node, Op, UnaryOp, evaluate_node};

/// An element with more atoms than this is left to run time.
const MAX_COMPLEXITY: usize = 64;

/// Sums and products of coefficients below this cannot saturate.
const MAX_COEFFICIENT: u64 = 1 << 28;

/// More undecided conditions than this in one `Select` are data rather than shape logic.
const MAX_DECISIONS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guards {
    Allowed,
    Forbidden,
}

/// Whether every element of this dtype is an `i64`.
pub(super) fn holds_dims(dtype: DType) -> bool {
    dtype == DType::Bool || dtype.is_integer() && dtype != DType::U64
}

fn range(dtype: DType) -> (i64, i64) {
    let unused = 64 - 8 * dtype.size();
    match dtype {
        DType::Bool => (0, 1),
        _ if dtype.is_signed_integer() => (i64::MIN >> unused, i64::MAX >> unused),
        _ => (0, (u64::MAX >> unused) as i64),
    }
}

fn is_modest(dim: &Dim) -> bool {
    dim.largest_coefficient() < MAX_COEFFICIENT && dim.complexity() <= MAX_COMPLEXITY
}

pub(super) struct Symbolic<'b> {
    pub builder: &'b Builder,
    pub guards: Guards,
}

impl Symbolic<'_> {
    /// The value of `dim`, pinned if need be.
    pub fn constant(&self, dim: &Dim) -> Option<i64> {
        match self.guards {
            Guards::Allowed => Some(self.builder.pin(dim)),
            Guards::Forbidden => self.builder.resolve(dim).as_const(),
        }
    }

    pub fn with_constant_dims(&self, node: &Node) -> Option<Node> {
        let (mut node, mut complete) = (node.clone(), true);
        node.for_each_dim(&mut |dim| match self.constant(dim) {
            Some(value) => *dim = value.into(),
            None => complete = false,
        });
        complete.then_some(node)
    }

    fn is_at_most(&self, a: &Dim, b: &Dim) -> Option<bool> {
        match self.guards {
            Guards::Allowed => Some(self.builder.is_at_most(a, b)),
            Guards::Forbidden if self.builder.proves_at_most(a, b) => Some(true),
            Guards::Forbidden => self.builder.proves_at_most(b + 1, a).then_some(false),
        }
    }

    /// `element` as the very number that the tensor holds.
    pub fn unwrapped(&self, element: &Dim, dtype: DType) -> Option<Dim> {
        let (element, (min, max)) = (self.builder.resolve(element), range(dtype));
        if let Some(value) = element.as_const() {
            let unused = 64 - 8 * dtype.size();
            let shifted = value << unused;
            return Some(if min < 0 { shifted >> unused } else { value & max }.into());
        }
        let (low, high) = element.bounds();
        let is_data = |atom: &Atom| matches!(atom, Atom::Symbol(s) if s.range != SymbolRange::Size);
        // Counts of elements are far from overflowing 64 bits.
        let is_count = dtype == DType::I64 && !element.any_atom(&mut |atom| is_data(atom));
        let (min_guard, max_guard) = (Dim::from(min.max(-1 << 61)), Dim::from(max.min(1 << 61)));
        let fits = dtype == DType::Bool
            || is_count && is_modest(&element)
            || (low >= min.into() || self.is_at_most(&min_guard, &element)?)
                && (high <= max.into() || self.is_at_most(&element, &max_guard)?);
        fits.then_some(element)
    }

    /// The elements of `expr`, given those of its operands.
    pub fn evaluate(&self, expr: Expr, args: &[Vec<Dim>]) -> Option<Vec<Dim>> {
        let node = expr.node();
        let count = node.ty.static_count()?;
        let dtype = node.args.last().map_or(node.ty.dtype, |&arg| self.builder.expr(arg).dtype());
        let each = |element: &dyn Fn(usize) -> Option<Dim>| (0..count).map(element).collect();
        match &node.op {
            Op::Const(tensor) => Some(integers(tensor).into_iter().map(Dim::from).collect()),
            Op::Dims(elements) => Some(elements.clone()),
            Op::Reshape => Some(args[0].clone()),
            _ if count > SMALL => None,
            Op::Unary(op) => each(&|i| self.unary(*op, &args[0][i], dtype)),
            Op::Binary(op) => each(&|i| self.binary(*op, &args[0][i], &args[1][i], dtype)),
            Op::Compare(op) => each(&|i| self.compare(*op, &args[0][i], &args[1][i], dtype)),
            Op::Convert => each(&|i| match node.ty.dtype {
                DType::Bool => self.compare(CompareOp::Ne, &args[0][i], &Dim::ZERO, dtype),
                to if to.size() < dtype.size() => Some(args[0][i].clone()),
                _ => self.unwrapped(&args[0][i], dtype),
            }),
            Op::Select => self.select(&args[0], &args[1], &args[2]),
            Op::Reduce { op, axes } => self.reduce(expr, *op, axes, &args[0]),
            Op::Scan { op, axis } => {
                let shape = node.ty.static_shape()?;
                let (mut running, step) =
                    (args[0].clone(), shape[axis + 1..].iter().product::<usize>());
                for i in (0..count).filter(|&i| unravel(i, &shape)[*axis] > 0) {
                    running[i] = self.binary(*op, &running[i - step], &running[i], dtype)?;
                }
                Some(running)
            }
            Op::Scatter { combine: Some(op) } => {
                let (mut result, rows) = (args[0].clone(), node.ty.dims[0].as_usize()?);
                let (indices, width) = (self.indices(expr.arg(1), &args[1])?, count / rows.max(1));
                for (i, update) in args[2].iter().enumerate().take(indices.len() * width) {
                    let row = indices.integer_at(i / width)? as usize;
                    if row < rows {
                        let target = &mut result[row * width + i % width];
                        *target = self.binary(*op, target, update, dtype)?;
                    }
                }
                Some(result)
            }
            Op::Iota { .. } => {
                let positions = evaluate_node(&node, &[], &[]).ok()?;
                Some(integers(&positions).into_iter().map(Dim::from).collect())
            }
            Op::Broadcast { .. } | Op::Transpose { .. } | Op::Slice { .. } => {
                self.moved(expr, args, &|_| false)
            }
            Op::Concat { .. } | Op::Pad { .. } => self.moved(expr, args, &|_| false),
            Op::DynamicSlice { .. } | Op::Gather { .. } => self.moved(expr, args, &|arg| arg >= 1),
            Op::DynamicUpdate { .. } => self.moved(expr, args, &|arg| arg >= 2),
            Op::Scatter { combine: None } => self.moved(expr, args, &|arg| arg == 1),
            _ => None,
        }
    }

    /// Runs an op that only moves elements, on tensors of their numbers.
    fn moved(
        &self,
        expr: Expr,
        args: &[Vec<Dim>],
        is_index: &dyn Fn(usize) -> bool,
    ) -> Option<Vec<Dim>> {
        let mut numbered = vec![Dim::ZERO];
        let mut tensors = Vec::new();
        for (position, (arg, elements)) in expr.args().into_iter().zip(args).enumerate() {
            tensors.push(if is_index(position) {
                self.indices(arg, elements)?
            } else {
                let numbers: Vec<i64> = (numbered.len() as i64..).take(elements.len()).collect();
                numbered.extend_from_slice(elements);
                Tensor::from_slice(&arg.node().ty.static_shape()?, &numbers).ok()?
            });
        }
        let mut node = self.with_constant_dims(&expr.node())?;
        node.ty.dtype = DType::I64;
        let numbers = integers(&evaluate_node(&node, &tensors, &[]).ok()?);
        Some(numbers.into_iter().map(|number| numbered[number as usize].clone()).collect())
    }

    fn indices(&self, expr: Expr, elements: &[Dim]) -> Option<Tensor> {
        let index = |element| self.constant(&self.unwrapped(element, expr.dtype())?);
        let values: Option<Vec<i64>> = elements.iter().map(index).collect();
        Tensor::from_slice(&expr.node().ty.static_shape()?, &values?).ok()
    }

    fn reduce(&self, expr: Expr, op: BinaryOp, axes: &[usize], source: &[Dim]) -> Option<Vec<Dim>> {
        let (from, to) = (expr.arg(0).node().ty.static_shape()?, expr.node().ty.static_shape()?);
        let identity = tench_scalar::identity(op, expr.dtype())?.integer_at(0)?;
        let mut totals: Vec<Option<Dim>> = vec![None; to.iter().product()];
        for (position, element) in source.iter().enumerate() {
            let index = unravel(position, &from).into_iter().enumerate();
            let kept = index.filter(|(axis, _)| !axes.contains(axis)).map(|(_, entry)| entry);
            let total = &mut totals[offset(kept, &to)];
            *total = Some(match total {
                Some(total) => self.binary(op, total, element, expr.dtype())?,
                None => element.clone(),
            });
        }
        Some(totals.into_iter().map(|total| total.unwrap_or(identity.into())).collect())
    }

    fn select(&self, conditions: &[Dim], if_true: &[Dim], if_false: &[Dim]) -> Option<Vec<Dim>> {
        let undecided = conditions.iter().filter(|condition| condition.as_const().is_none());
        let may_guard = self.guards == Guards::Allowed && undecided.count() <= MAX_DECISIONS;
        let choose = |(condition, (a, b)): (&Dim, (&Dim, &Dim))| match condition.as_const() {
            _ if a == b => Some(a.clone()),
            None if !may_guard => None,
            _ => Some(if self.constant(condition)? != 0 { a.clone() } else { b.clone() }),
        };
        conditions.iter().zip(if_true.iter().zip(if_false)).map(choose).collect()
    }

    fn unary(&self, op: UnaryOp, x: &Dim, dtype: DType) -> Option<Dim> {
        let x = is_modest(x).then_some(x)?;
        match op {
            UnaryOp::Neg => Some(-x),
            UnaryOp::Not if dtype == DType::Bool => Some(1 - x),
            UnaryOp::Not => Some(-1 - x),
            UnaryOp::Abs => self.unwrapped(x, dtype).map(|x| x.max(-&x)),
            UnaryOp::Sign => Some(self.unwrapped(x, dtype)?.max(-1).min(1)),
            _ => None,
        }
    }

    fn binary(&self, op: BinaryOp, a: &Dim, b: &Dim, dtype: DType) -> Option<Dim> {
        if let (Some(a), Some(b)) = (a.as_const(), b.as_const()) {
            let [a, b] = [a, b].map(|n| crate::evaluate::convert(&Tensor::scalar(n), dtype).ok());
            let (a, mut result) = (a?, Tensor::zeros(dtype, &[]).ok()?);
            tench_scalar::binary(op, dtype)?(a.bytes(), b?.bytes(), result.bytes_mut().ok()?);
            return result.integer_at(0).map(Dim::from);
        }
        let (is_bool, modest) = (dtype == DType::Bool, is_modest(a) && is_modest(b));
        let exact = || Some((self.unwrapped(a, dtype)?, self.unwrapped(b, dtype)?));
        let result = match op {
            BinaryOp::Min => exact().map(|(a, b)| a.min(b))?,
            BinaryOp::Max => exact().map(|(a, b)| a.max(b))?,
            _ if !modest => return None,
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => exact().and_then(|(a, b)| self.quotient(&a, &b))?,
            BinaryOp::Rem => exact().and_then(|(a, b)| Some(&a - self.quotient(&a, &b)? * b))?,
            BinaryOp::Pow if b.is(2) => a * a,
            BinaryOp::And if is_bool => a.min(b),
            BinaryOp::Or if is_bool => a.max(b),
            BinaryOp::Xor if is_bool => (a - b).max(b - a),
            _ => return None,
        };
        (result.complexity() <= MAX_COMPLEXITY).then_some(result)
    }

    /// Rounds towards zero.
    fn quotient(&self, a: &Dim, b: &Dim) -> Option<Dim> {
        let sign = match self.is_at_most(&Dim::ONE, b)? {
            true => 1,
            false => self.is_at_most(b, &Dim::from(-1))?.then_some(-1)?,
        };
        a.exact_div(b).or_else(|| match self.is_at_most(&Dim::ZERO, a)? {
            true => Some(a.floor_div(b * sign) * sign),
            false => Some(a.ceil_div(b * sign) * sign),
        })
    }

    /// A comparison takes no guard, since a later `And` or `Or` often makes it moot.
    fn compare(&self, op: CompareOp, a: &Dim, b: &Dim, dtype: DType) -> Option<Dim> {
        let (a, b) = (&self.unwrapped(a, dtype)?, &self.unwrapped(b, dtype)?);
        let less = |a: &Dim, b: &Dim| {
            if self.builder.proves_at_most(b, a) {
                return Some(Dim::ZERO);
            } else if self.builder.proves_at_most(a + 1, b) {
                return Some(Dim::ONE);
            }
            let gap = (is_modest(a) && is_modest(b)).then(|| b - a)?;
            Some(self.unwrapped(&gap, DType::I64)?.max(0).min(1))
        };
        match op {
            CompareOp::Lt => less(a, b),
            CompareOp::Gt => less(b, a),
            CompareOp::Le => Some(1 - less(b, a)?),
            CompareOp::Ge => Some(1 - less(a, b)?),
            CompareOp::Ne => Some(less(a, b)?.max(less(b, a)?)),
            CompareOp::Eq => Some(1 - less(a, b)?.max(less(b, a)?)),
        }
    }
}
