//! Partial evaluation: finding a value's elements while the program is being built.
//!
//! Each question gives `None` for a value that is only known at run time, and then leaves no guard.
//! An input itself can always be answered for, so a caller that feeds such a value to a later
//! program makes progress.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tench_tensor::{DType, Tensor};

use super::facts::FactsMark;
use super::symbolic::{Guards, Symbolic, holds_dims};
use super::table::{Known, SMALL};
use super::{Builder, Expr};
use crate::evaluate::{convert, integers};
use crate::{Dim, Guard, Node, Op, Source, Value, evaluate_node};

/// An input that a value merely depends on is followed only if it is static and this small. A
/// larger one is data, and guards on data would make every call a new program.
const SMALL_INPUT: usize = 16;

/// The most elements in a step towards a constant.
const MAX_CONSTANT: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Memo {
    dims: FxHashMap<Value, Rc<[Dim]>>,
    tensors: FxHashMap<Value, Tensor>,
    /// Values that had no dims without guards, and the facts that were known then.
    unprovable: (FxHashSet<Value>, Option<FactsMark>),
}

impl Expr<'_> {
    /// The elements of a small integer or bool value, in row-major order. It may pin the value's
    /// shape, make symbols of an input's elements, and guard on conditions.
    pub fn as_dims(self) -> Option<Vec<Dim>> {
        self.builder.tentatively(|| match (self.dtype(), &self.node().op) {
            // Not every `u64` is an `i64`, so these cannot be symbols.
            (DType::U64, Op::Const(_) | Op::Input(_)) => {
                let tensor = self.find_const(Guards::Allowed)?;
                let element = |&n: &u64| Dim::from(i64::try_from(n).unwrap_or(i64::MAX));
                Some(tensor.as_slice().ok()?.iter().map(element).collect())
            }
            _ => self.find_dims(Guards::Allowed),
        })
    }

    /// Like [`Expr::as_dims`], but only if that takes no new guard or symbol.
    pub fn known_dims(self) -> Option<Vec<Dim>> {
        self.find_dims(Guards::Forbidden)
    }

    /// The value itself. It pins the sizes and the small inputs on which it depends, so each new
    /// value of those makes a new program.
    pub fn as_const(self) -> Option<Tensor> {
        self.builder.tentatively(|| self.find_const(Guards::Allowed))
    }

    /// Like [`Expr::as_const`], but only if that takes no new guard.
    pub fn known_const(self) -> Option<Tensor> {
        self.find_const(Guards::Forbidden)
    }

    /// The one element of a constant scalar or of its broadcast.
    pub fn as_splat(self) -> Option<Tensor> {
        let mut source = self;
        while let Op::Broadcast { .. } = source.node().op {
            source = source.arg(0);
        }
        match &source.node().op {
            Op::Const(tensor) if tensor.len() == 1 => tensor.clone().reshaped(&[]).ok(),
            _ => None,
        }
    }

    fn known(self) -> Known {
        self.builder.table.borrow().entries[self.value.index()].known
    }

    /// Calls `compute` on each node that `self` depends on and that is not `done`, operands first.
    fn visit(
        self,
        done: &dyn Fn(Expr) -> bool,
        compute: &mut dyn FnMut(Expr) -> Option<()>,
    ) -> Option<()> {
        let mut pending = vec![(self, false)];
        while let Some((expr, operands_done)) = pending.pop() {
            if operands_done {
                compute(expr)?;
            } else if !done(expr) {
                pending.push((expr, true));
                pending.extend(expr.args().into_iter().rev().map(|arg| (arg, false)));
            }
        }
        Some(())
    }

    fn find_dims(self, guards: Guards) -> Option<Vec<Dim>> {
        let (b, node) = (self.builder, self.node());
        let is_given = matches!(node.op, Op::Const(_) | Op::Input(_)) && holds_dims(node.ty.dtype);
        if self.known() != Known::Symbolic && !is_given {
            return None;
        }
        let symbolic = Symbolic { builder: b, guards };
        node.ty.dims.iter().try_for_each(|size| symbolic.constant(size).map(drop))?;
        let has_failed = |expr: Expr| {
            let (values, mark) = &b.memo.borrow().unprovable;
            guards == Guards::Forbidden
                && values.contains(&expr.value)
                && *mark == Some(b.facts.borrow().mark())
        };
        let done = |expr: Expr| b.memo.borrow().dims.contains_key(&expr.value) || has_failed(expr);
        let found = self.visit(&done, &mut |expr| {
            let elements = expr.elements(&symbolic, expr == self)?;
            b.memo.borrow_mut().dims.insert(expr.value, elements.into());
            Some(())
        });
        let Some(elements) = found.and_then(|()| self.memoised_dims()) else {
            let mark = Some(b.facts.borrow().mark());
            let unprovable = &mut b.memo.borrow_mut().unprovable;
            if unprovable.1 != mark {
                *unprovable = (FxHashSet::default(), mark);
            }
            unprovable.0.insert(self.value);
            return None;
        };
        elements.iter().map(|element| symbolic.unwrapped(element, node.ty.dtype)).collect()
    }

    fn memoised_dims(self) -> Option<Vec<Dim>> {
        let elements = self.builder.memo.borrow().dims.get(&self.value)?.clone();
        Some(elements.iter().map(|element| self.builder.resolve(element)).collect())
    }

    fn elements(self, symbolic: &Symbolic, is_asked: bool) -> Option<Vec<Dim>> {
        let node = self.node();
        if let Op::Input(input) = node.op {
            return self.input_elements(input, symbolic.guards, is_asked);
        }
        let args: Option<Vec<_>> = self.args().iter().map(|arg| arg.memoised_dims()).collect();
        symbolic.evaluate(self, &args?)
    }

    fn input_elements(self, input: usize, guards: Guards, is_asked: bool) -> Option<Vec<Dim>> {
        let (b, dtype) = (self.builder, self.dtype());
        let first = Source::Element { input, position: 0 };
        let existing = b.facts.borrow().symbols.sources.iter().rposition(|source| *source == first);
        let count = self.node().ty.static_count();
        if let (Some(first), Some(count)) = (existing, count) {
            let symbols = &b.facts.borrow().symbols;
            let own = |position| {
                let source = symbols.sources.get(first + position)?;
                (*source == Source::Element { input, position })
                    .then(|| symbols.dim(first + position, dtype))
            };
            return (0..count).map(own).collect();
        }
        if guards == Guards::Forbidden || !is_asked && count? > SMALL_INPUT {
            return None;
        }
        let example = b.inputs.borrow()[input].1.clone()?;
        if count.is_none_or(|count| count > SMALL) {
            return Some(integers(&b.pin_input(input)?).into_iter().map(Dim::from).collect());
        }
        let symbol =
            |(position, value)| b.new_symbol(Source::Element { input, position }, dtype, value);
        Some(integers(&example).into_iter().enumerate().map(symbol).collect())
    }

    fn find_const(self, guards: Guards) -> Option<Tensor> {
        let b = self.builder;
        if self.known() == Known::Nothing {
            return None;
        }
        let symbolic = Symbolic { builder: b, guards };
        let remember =
            |expr: Expr, tensor| drop(b.memo.borrow_mut().tensors.insert(expr.value, tensor));
        // Going through dims pins only the elements that matter, and not a whole shape.
        let through_dims = |expr: Expr| {
            let elements = match expr == self || expr.node().ty.static_count().is_some() {
                true => expr.find_dims(guards)?,
                false => return None,
            };
            let values: Option<Vec<i64>> = elements.iter().map(|e| symbolic.constant(e)).collect();
            let shape = expr.node().ty.shape(&b.facts.borrow().symbols.examples).ok()?;
            convert(&Tensor::from_slice(&shape, &values?).ok()?, expr.dtype()).ok()
        };
        let done = |expr: Expr| {
            let is_leaf = matches!(expr.node().op, Op::Const(_) | Op::Input(_));
            let is_memoised = b.memo.borrow().tensors.contains_key(&expr.value);
            is_memoised
                || !is_leaf && through_dims(expr).map(|tensor| remember(expr, tensor)).is_some()
        };
        self.visit(&done, &mut |expr| {
            remember(expr, expr.evaluated(&symbolic, expr == self)?);
            Some(())
        })?;
        b.memo.borrow().tensors.get(&self.value).cloned()
    }

    fn evaluated(self, symbolic: &Symbolic, is_asked: bool) -> Option<Tensor> {
        let (b, node) = (self.builder, self.node());
        match &node.op {
            Op::Const(tensor) => Some(tensor.clone()),
            Op::Input(input) => {
                let is_small = node.ty.static_count().is_some_and(|count| count <= SMALL_INPUT);
                let may_pin = symbolic.guards == Guards::Allowed && (is_asked || is_small);
                may_pin.then(|| b.pin_input(*input))?
            }
            _ => {
                let node: Node = symbolic.with_constant_dims(&node)?;
                let memo = b.memo.borrow();
                let args: Vec<_> = node.args.iter().map(|arg| memo.tensors[arg].clone()).collect();
                let is_small = node.ty.static_count()? <= MAX_CONSTANT;
                is_small.then(|| evaluate_node(&node, &args, &[]).ok())?
            }
        }
    }
}

impl Builder {
    /// Keeps the guards and symbols that `find` makes only if it succeeds.
    fn tentatively<T>(&self, find: impl FnOnce() -> Option<T>) -> Option<T> {
        let (checkpoint, before) = (self.checkpoint(), self.facts.borrow().mark());
        let found = find();
        if found.is_none() && self.facts.borrow().mark() != before {
            self.restore(&checkpoint);
        }
        found
    }

    fn pin_input(&self, input: usize) -> Option<Tensor> {
        let (ty, example) = self.inputs.borrow()[input].clone();
        let value = example?.detached().ok()?;
        self.unify_all(&ty.dims, &crate::Type::of(&value).dims);
        self.facts.borrow_mut().record(Guard::Pinned { input, value: value.clone() });
        Some(value)
    }
}
