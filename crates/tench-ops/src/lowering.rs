//! What a lowering is given.

use std::ops::Deref;

use smallvec::SmallVec;
use tench_graph::Node;
use tench_ir::{Builder, Dim, Expr, Value};
use tench_tensor::{Error, Tensor, bail, ensure};

use crate::DenseList;

/// Why a node was not lowered.
#[derive(Debug)]
pub enum Stop {
    /// It needs the value of something that this segment computes. The segment ends before the
    /// node, and in the next one that value is an input, which can always be known.
    NeedsValue,
    /// The IR cannot express it, as with strings. The node runs on the host from now on.
    Host,
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Error(error)
    }
}

pub type Lowered<T> = Result<T, Stop>;

/// A TensorFlow value inside a segment.
#[derive(Clone, Debug)]
pub enum Traced {
    Tensor(Value),
    List(Box<DenseList>),
}

pub type Outputs = SmallVec<[Traced; 2]>;

/// The segment's side of a lowering. An `index` is that of one of the node's inputs.
pub trait Trace {
    /// [`Stop::Host`] for a string, or another value that cannot enter a segment.
    fn input(&self, index: usize) -> Lowered<Traced>;

    /// The input, if it is known before any call.
    fn constant(&self, index: usize) -> Option<&Tensor>;

    /// For an input made from weights alone, the same value in a form whose elements can be known.
    fn exposed(&self, index: usize) -> Option<Value>;

    /// The current value of the variable behind a handle.
    fn read(&self, index: usize) -> Lowered<Value>;

    fn assign(&self, index: usize, value: Value) -> Lowered<()>;
}

/// One node that is being lowered. It dereferences to the node, for its attributes.
///
/// The caller adds the node's name to any error, and collects the builder's sticky one.
pub struct Lowering<'a> {
    node: &'a Node,
    builder: &'a Builder,
    trace: &'a dyn Trace,
}

impl<'a> Lowering<'a> {
    pub fn new(node: &'a Node, builder: &'a Builder, trace: &'a dyn Trace) -> Lowering<'a> {
        Lowering { node, builder, trace }
    }

    pub fn builder(&self) -> &'a Builder {
        self.builder
    }

    pub fn input_count(&self) -> usize {
        self.node.inputs.len()
    }

    /// The inputs, of which there must be `N`.
    pub fn inputs<const N: usize>(&self) -> Lowered<[Expr<'a>; N]> {
        let wrong = |given: Vec<_>| {
            tench_tensor::error!(InvalidArgument, "expected {N} inputs, got {}", given.len())
        };
        Ok(self.all_inputs()?.try_into().map_err(wrong)?)
    }

    pub fn all_inputs(&self) -> Lowered<Vec<Expr<'a>>> {
        (0..self.input_count()).map(|index| self.input(index)).collect()
    }

    pub fn input(&self, index: usize) -> Lowered<Expr<'a>> {
        match self.trace.input(self.checked(index)?)? {
            Traced::Tensor(value) => Ok(self.builder.expr(value)),
            Traced::List(_) => Err(Stop::Host),
        }
    }

    pub(crate) fn list(&self, index: usize) -> Lowered<DenseList> {
        match self.trace.input(self.checked(index)?)? {
            Traced::List(list) => Ok(*list),
            Traced::Tensor(_) => bail!(InvalidArgument, "input {index} must be a TensorList"),
        }
    }

    /// The input, of any dtype, if it is known before any call.
    pub fn constant(&self, index: usize) -> Option<&'a Tensor> {
        self.trace.constant(self.checked(index).ok()?)
    }

    /// The value of the variable whose handle or reference is the input. The op must be registered
    /// with `reads` or `writes`.
    pub fn variable(&self, index: usize) -> Lowered<Expr<'a>> {
        Ok(self.builder.expr(self.trace.read(self.checked(index)?)?))
    }

    /// Gives that variable a new value, of its own dtype. The op must be registered with `writes`.
    pub fn assign(&self, index: usize, value: Expr) -> Lowered<()> {
        self.trace.assign(self.checked(index)?, value.value())
    }

    /// The elements of a small integer or bool input, unless this segment computes them from data.
    pub fn try_dims_of(&self, input: Expr) -> Option<Vec<Dim>> {
        input.as_dims().or_else(|| self.exposed(input)?.as_dims())
    }

    /// The elements of a small integer or bool input, such as a shape, in row-major order.
    pub fn dims_of(&self, input: Expr) -> Lowered<Vec<Dim>> {
        let dtype = input.dtype();
        let allowed = dtype.is_integer() || dtype == tench_tensor::DType::Bool;
        ensure!(allowed, "expected integers, got {dtype}{:?}", input.example_shape());
        self.try_dims_of(input).ok_or(Stop::NeedsValue)
    }

    /// As [`Lowering::dims_of`], but each other value makes another program. It suits axes.
    pub fn ints_of(&self, input: Expr) -> Lowered<Vec<i64>> {
        Ok(self.dims_of(input)?.iter().map(|dim| self.builder.pin(dim)).collect())
    }

    /// The value of an input of any dtype. Each other value makes another program.
    pub fn known(&self, input: Expr) -> Lowered<Tensor> {
        input.as_const().or_else(|| self.exposed(input)?.as_const()).ok_or(Stop::NeedsValue)
    }

    pub fn outputs<'b>(&self, outputs: impl IntoIterator<Item = Expr<'b>>) -> Lowered<Outputs> {
        Ok(outputs.into_iter().map(|output| Traced::Tensor(output.value())).collect())
    }

    fn exposed(&self, input: Expr) -> Option<Expr<'a>> {
        let is_it = |&index: &usize| self.input(index).is_ok_and(|found| found == input);
        Some(self.builder.expr(self.trace.exposed((0..self.input_count()).find(is_it)?)?))
    }

    fn checked(&self, index: usize) -> Lowered<usize> {
        let count = self.input_count();
        ensure!(index < count, "expected at least {} inputs, got {count}", index + 1);
        Ok(index)
    }
}

impl Deref for Lowering<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}
