//! Lowers one node for one choice of its unknown sizes.

use std::cell::Cell;

use tench_graph::Node;
use tench_ir::{Builder, Dim, Expr, Guard, Type, Value};
use tench_ops::{DenseList, ListType, Lowered, Lowering, Op, Outputs, Stop, Trace, Traced};
use tench_tensor::{DType, Tensor};

use super::fact::{Array, Fact, List, MAX_ELEMENTS, Size, holds_sizes};

/// What stands for a string in the lowerings that only move or compare elements.
const STAND_IN: DType = DType::U64;

/// What an output's size is known to equal.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    pub constant: Option<i64>,
    pub symbols: Vec<usize>,
    pub may_be_negative: bool,
}

/// The outputs of all the calls that pass some guards.
pub(super) struct Case {
    pub guards: Vec<Guard>,
    pub outputs: Vec<Fact<Claim>>,
}

/// A node, and its inputs with their symbols numbered from 0. A variable stands as its value.
pub(super) struct Subject<'a> {
    pub node: &'a Node,
    pub op: &'static Op,
    pub inputs: Vec<Fact>,
}

impl Subject<'_> {
    /// `examples` has a value for each symbol.
    pub fn probe(&self, examples: &[i64]) -> Lowered<Case> {
        let (lower, b) = (self.op.lower.ok_or(Stop::Host)?, Builder::new());
        // An empty input carries a size without taking memory.
        let symbol = |&size: &i64| {
            let carrier = Tensor::zeros(DType::U8, &[0, size as usize])?;
            Ok(b.input(&carrier, |axis| axis == 1).dim(1))
        };
        let symbols = examples.iter().map(symbol).collect::<Lowered<Vec<Dim>>>()?;
        let mut dim = |size: &Size| match *size {
            Size::Known(size) => Dim::from(size),
            Size::Symbol(number) => symbols[number].clone(),
        };
        let mut given = Given { op: self.op, b: &b, inputs: Vec::new(), weights: Cell::new(0) };
        given.inputs = self.inputs.iter().map(|fact| given.bring(fact.map(&mut dim))).collect();

        let lowered = lower(&Lowering::new(self.node, &b, &given));
        // Each value of a pinned size is a case of its own, and they cannot all be tried.
        if b.has_pinned() {
            return Err(Stop::NeedsValue);
        }
        let outputs: Outputs = b.take_error().map_err(Stop::from).and(lowered)?;
        let has_strings =
            self.inputs.iter().any(|x| matches!(x, Fact::Array(x) if x.dtype == DType::String));
        let outputs = Vec::from_iter(outputs.iter().map(|x| described(&b, x, has_strings)));

        let symbols = Vec::from_iter(symbols.iter().map(|symbol| b.resolve(symbol)));
        let mut claim = |dim: &Dim| {
            let dim = b.resolve(dim);
            Claim {
                constant: dim.as_const(),
                symbols: (0..symbols.len()).filter(|&at| symbols[at] == dim).collect(),
                may_be_negative: !b.proves_at_most(0, &dim),
            }
        };
        let outputs = outputs.iter().map(|output| output.map(&mut claim)).collect();
        Ok(Case { guards: b.guards(), outputs })
    }
}

fn described(b: &Builder, output: &Traced, has_strings: bool) -> Fact<Dim> {
    match output {
        Traced::Tensor(value) if has_strings && b.expr(*value).dtype() == STAND_IN => {
            Fact::opaque(DType::String, b.expr(*value).dims())
        }
        Traced::Tensor(value) => {
            let (x, dtype) = (b.expr(*value), b.expr(*value).dtype());
            let is_small = x.ty().static_count().is_some_and(|count| count <= MAX_ELEMENTS);
            let elements = (is_small && holds_sizes(dtype)).then(|| x.as_dims()).flatten();
            let literal = (is_small && !holds_sizes(dtype)).then(|| x.known_const()).flatten();
            Fact::Array(Array { dtype, dims: x.dims(), elements, literal })
        }
        Traced::List(list) => {
            let ListType { dtype, length, declared } = list.ty.clone();
            let element = list.items.map(|items| b.expr(items).dims().split_off(1));
            Fact::List(List { dtype, length, declared, element })
        }
    }
}

struct Given<'a> {
    op: &'static Op,
    b: &'a Builder,
    inputs: Vec<Option<Traced>>,
    weights: Cell<usize>,
}

impl<'a> Given<'a> {
    fn bring(&self, fact: Fact<Dim>) -> Option<Traced> {
        let value = match fact {
            Fact::Array(Array { literal: Some(tensor), .. }) => self.b.constant(tensor),
            Fact::Array(Array { dtype, dims, elements: Some(elements), .. }) => {
                let shape = dims.iter().map(Dim::as_usize).collect::<Option<Vec<_>>>()?;
                self.b.dims_shaped(dtype, &shape, &elements)
            }
            Fact::Array(Array { dtype, dims, .. }) if dtype.is_plain() => self.opaque(dtype, dims),
            Fact::Array(Array { dtype: DType::String, dims, .. }) if self.op.takes_stand_ins() => {
                self.opaque(STAND_IN, dims)
            }
            Fact::List(List { dtype, length, declared, element }) => {
                let buffer = |element| self.opaque(dtype, [vec![length.clone()], element].concat());
                let items = element.map(buffer).map(Expr::value);
                let ty = ListType { dtype, length, declared };
                return Some(Traced::List(DenseList { ty, items }.into()));
            }
            _ => return None,
        };
        Some(Traced::Tensor(value.value()))
    }

    /// The builder never looks into a weight, so no example's data can decide a size.
    fn opaque(&self, dtype: DType, dims: Vec<Dim>) -> Expr<'a> {
        let number = self.weights.replace(self.weights.get() + 1);
        self.b.emit(tench_ir::Op::Weight(number), &[], Type::new(dtype, dims))
    }
}

impl Trace for Given<'_> {
    fn input(&self, index: usize) -> Lowered<Traced> {
        self.inputs[index].clone().ok_or(Stop::Host)
    }

    fn constant(&self, _: usize) -> Option<&Tensor> {
        None
    }

    fn exposed(&self, _: usize) -> Option<Value> {
        None
    }

    fn read(&self, index: usize) -> Lowered<Value> {
        match self.input(index)? {
            Traced::Tensor(value) => Ok(value),
            Traced::List(_) => Err(Stop::Host),
        }
    }

    fn assign(&self, _: usize, _: Value) -> Lowered<()> {
        Ok(())
    }
}
