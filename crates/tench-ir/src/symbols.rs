//! Where a call's symbols come from, and the guards that they must pass.

use smallvec::SmallVec;
use tench_tensor::{DType, Tensor};

use crate::dim::{Atom, Symbol, SymbolRange};
use crate::{Dim, Program};

/// The value of each symbol in one call.
pub type Bindings = SmallVec<[i64; 32]>;

/// The largest size that a symbol can stand for. A longer axis has a constant size.
pub(crate) const MAX_SYMBOLIC_SIZE: usize = i32::MAX as usize;

/// Where a symbol's value is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The size of an input's axis.
    Axis { input: usize, axis: usize },
    /// An element, in row-major order, of an integer or bool input of static shape.
    Element { input: usize, position: usize },
}

/// A condition on a call, under which a program is right.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    Equal(Dim, Dim),
    NotEqual(Dim, Dim),
    /// The first is at least the second.
    AtLeast(Dim, Dim),
    /// An input has exactly this shape and these bytes.
    Pinned {
        input: usize,
        value: Tensor,
    },
}

impl Guard {
    pub fn holds(&self, bindings: &[i64], inputs: &[Tensor]) -> bool {
        let order =
            |a: &Dim, b: &Dim| Some(a.checked_eval(bindings)?.cmp(&b.checked_eval(bindings)?));
        match self {
            Guard::Equal(a, b) => order(a, b).is_some_and(|order| order.is_eq()),
            Guard::NotEqual(a, b) => order(a, b).is_some_and(|order| order.is_ne()),
            Guard::AtLeast(a, b) => order(a, b).is_some_and(|order| order.is_ge()),
            Guard::Pinned { input, value } => inputs.get(*input) == Some(value),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// Each symbol's source.
    pub sources: Vec<Source>,
    /// Each symbol's value in the call that was traced. `dim.eval(&examples)` is a typical size.
    pub examples: Vec<i64>,
    pub guards: Vec<Guard>,
}

impl Symbols {
    /// A new symbol. `dtype` is that of its input.
    pub(crate) fn add(&mut self, source: Source, dtype: DType, example: i64) -> Dim {
        self.sources.push(source);
        self.examples.push(example);
        self.dim(self.sources.len() - 1, dtype)
    }

    /// The symbol of this number. `dtype` is that of its input.
    pub(crate) fn dim(&self, index: usize, dtype: DType) -> Dim {
        let range = match self.sources[index] {
            Source::Axis { .. } => SymbolRange::Size,
            Source::Element { .. } if dtype == DType::I32 || dtype.size() < 4 => SymbolRange::I32,
            Source::Element { .. } => SymbolRange::I64,
        };
        Atom::Symbol(Symbol { index: index as u32, range }).into()
    }
}

impl Program {
    /// The symbols' values for these inputs, or `None` if the program is not for them.
    pub fn bind(&self, inputs: &[Tensor]) -> Option<Bindings> {
        if inputs.len() != self.inputs.len() {
            return None;
        }
        let mut bindings = Bindings::new();
        for source in &self.symbols.sources {
            bindings.push(match *source {
                Source::Axis { input, axis } => {
                    let size = *inputs.get(input)?.shape().get(axis)?;
                    (size <= MAX_SYMBOLIC_SIZE).then_some(size as i64)?
                }
                Source::Element { input, position } => inputs.get(input)?.integer_at(position)?,
            });
        }
        let fits = self.inputs.iter().zip(inputs).all(|(ty, input)| ty.describes(input, &bindings))
            && self.symbols.guards.iter().all(|guard| guard.holds(&bindings, inputs));
        fits.then_some(bindings)
    }
}
