//! The pool of values that a random program grows from.

use fastrand::Rng;
use tench_tensor::{DType, Tensor};

use super::tensor;
use crate::{Builder, Dim, Expr, Type};

/// The values that calls give to each of the two symbols.
const SYMBOL_VALUES: [&[i64]; 2] = [&[0, 1, 3, 7, 17, 33], &[0, 1, 2, 3, 7]];
const LARGEST_SYMBOLS: [i64; 2] = [33, 7];
const STATIC_SIZES: &[usize] = &[1, 1, 2, 3, 3, 4, 7, 8, 16, 17, 33, 70];
const MAX_ELEMENTS: i64 = 20_000;

const DTYPES: &[DType] = {
    use DType::*;
    &[
        F32, F32, F32, F32, F32, F32, F32, F32, F64, F64, I32, I32, I64, Bool, F16, BF16, U8, I8,
        I16, U16, U32, U64,
    ]
};

/// A step adds one value, or gives up.
pub(super) type Step = for<'b> fn(&mut Generator<'b>) -> Option<Sample<'b>>;

const STEPS: &[&[Step]] =
    &[super::arithmetic::STEPS, super::layout::STEPS, super::layers::STEPS, super::control::STEPS];

/// A value, and what is known of its elements if they are floats.
#[derive(Clone, Copy)]
pub(super) struct Sample<'b> {
    pub expr: Expr<'b>,
    /// No finite element is larger.
    pub bound: f64,
    /// How far a correct implementation may be from the evaluator.
    pub error: f64,
    /// Whether there may be NaN or infinities.
    pub has_extremes: bool,
}

/// The relative error allowed to one operation.
pub(super) fn rounding(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 4.0 * f64::EPSILON,
        DType::F32 => 4.0 * f64::from(f32::EPSILON),
        DType::F16 => 1.0 / 512.0,
        DType::BF16 => 1.0 / 64.0,
        _ => 0.0,
    }
}

impl<'b> Sample<'b> {
    pub fn exact(expr: Expr<'b>, bound: f64) -> Sample<'b> {
        Sample { expr, bound, error: 0.0, has_extremes: false }
    }

    /// A value made of the same elements.
    pub fn moved(self, expr: Expr<'b>) -> Sample<'b> {
        Sample { expr, ..self }
    }

    /// A value whose every element comes from `self` or `other`.
    pub fn mixed(self, other: Sample, expr: Expr<'b>) -> Sample<'b> {
        let (bound, error) = (self.bound.max(other.bound), self.error.max(other.error));
        Sample { expr, bound, error, has_extremes: self.has_extremes || other.has_extremes }
    }

    /// A rounded function of `self`, whose slope is at most `slope`.
    pub fn mapped(self, expr: Expr<'b>, bound: f64, slope: f64) -> Sample<'b> {
        let error = self.error * slope + rounding(expr.dtype()) * bound.max(0.01);
        Sample { expr, bound, error, ..self }
    }

    /// `self + other`, or their difference.
    pub fn summed(self, other: Sample, expr: Expr<'b>) -> Sample<'b> {
        let inputs = Sample { error: self.error + other.error, ..self.mixed(other, expr) };
        inputs.mapped(expr, self.bound + other.bound, 1.0)
    }

    /// A sum of `terms` products of elements of `self` and `other`.
    pub fn multiplied(self, other: Sample, expr: Expr<'b>, terms: f64) -> Option<Sample<'b>> {
        // An infinity would magnify any doubt about whether its factor is zero.
        if self.has_extremes && other.error > 0.0 || other.has_extremes && self.error > 0.0 {
            return None;
        }
        let error = self.error * other.bound + other.error * (self.bound + self.error);
        let inputs = Sample { error, ..self.mixed(other, expr) };
        Some(inputs.mapped(expr, self.bound * other.bound * terms, terms))
    }

    pub fn is_float(&self) -> bool {
        self.expr.dtype().is_float()
    }

    pub fn is_exact(&self) -> bool {
        self.error == 0.0
    }

    /// Whether a test of it would still tell right from wrong.
    fn is_telling(&self) -> bool {
        let limit = if self.expr.dtype().size() == 2 { 0.5 } else { 0.01 };
        !self.is_float() || self.bound <= 4000.0 && self.error <= limit
    }
}

pub(super) struct Generator<'b> {
    pub builder: &'b Builder,
    pub rng: Rng,
    /// The values in scope, and whether a step has read each.
    pub pool: Vec<(Sample<'b>, bool)>,
    /// The two symbols from which every size is made.
    symbols: Vec<Dim>,
    /// Each input's type, and whether it holds extreme values.
    inputs: Vec<(Type, bool)>,
    weights: Vec<Tensor>,
    allows_extremes: bool,
}

impl<'b> Generator<'b> {
    pub fn new(builder: &'b Builder, mut rng: Rng) -> Generator<'b> {
        let shape = SYMBOL_VALUES.map(|values| values[rng.usize(1..values.len())] as usize);
        let first = builder.input(&tensor(&mut rng, DType::F32, &shape, false), |_| true);
        let (symbols, inputs, allows_extremes) =
            (first.dims(), vec![(first.ty(), false)], rng.u8(..4) == 0);
        let pool = vec![(Sample::exact(first, 2.0), true)];
        Generator { builder, rng, pool, symbols, inputs, weights: Vec::new(), allows_extremes }
    }

    /// The weights, and some sets of inputs. The first has the example's sizes.
    pub fn finish(mut self) -> (Vec<Tensor>, Vec<Vec<Tensor>>) {
        let mut bindings = vec![self.builder.examples(&self.symbols)];
        bindings.extend((0..2).map(|_| SYMBOL_VALUES.map(|values| self.one_of(values)).to_vec()));
        let mut call = |bindings: &Vec<i64>| {
            let input = |(ty, extremes): &(Type, bool)| {
                Some(tensor(&mut self.rng, ty.dtype, &ty.shape(bindings).ok()?, *extremes))
            };
            self.inputs.iter().map(input).collect::<Option<Vec<_>>>()
        };
        let calls = bindings.iter().filter_map(&mut call).collect();
        (self.weights, calls)
    }

    /// Adds `count` values to the pool. A step that gives up leaves no trace.
    pub fn grow(&mut self, count: usize) {
        let wanted = self.pool.len() + count;
        while self.pool.len() < wanted {
            let (checkpoint, pool) = (self.builder.checkpoint(), self.pool.clone());
            let family = STEPS[self.one_of(&[0, 0, 0, 0, 1, 1, 1, 2, 2, 3])];
            let sample = self.one_of(family)(self);
            self.builder.take_error().expect("each step is well typed");
            match sample.filter(|x| {
                x.is_telling() && self.largest(&x.expr.element_count()) <= MAX_ELEMENTS as f64
            }) {
                Some(sample) => self.pool.push((sample, false)),
                None => {
                    self.builder.rollback(&checkpoint);
                    self.inputs.truncate(self.builder.input_count());
                    self.weights.truncate(self.builder.weight_count());
                    self.pool = pool;
                }
            }
        }
    }

    /// The values that nothing reads, and a few that something does.
    pub fn unread(&mut self) -> Vec<Sample<'b>> {
        let wanted = self.pool.iter().filter(|(_, is_read)| !is_read || self.rng.u8(..8) == 0);
        wanted.map(|(sample, _)| *sample).collect()
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    /// About the most that `dim` is in any call, and at least 1.
    pub fn largest(&self, dim: &Dim) -> f64 {
        dim.eval(&LARGEST_SYMBOLS).max(1) as f64
    }

    pub fn dtype(&mut self) -> DType {
        self.one_of(DTYPES)
    }

    pub fn static_size(&mut self) -> usize {
        self.one_of(STATIC_SIZES)
    }

    pub fn size(&mut self) -> Dim {
        match self.rng.usize(..60) {
            choice @ ..20 => self.builder.resolve(&self.symbols[choice % 2]),
            20 => Dim::ZERO,
            _ => self.static_size().into(),
        }
    }

    pub fn shape(&mut self, rank: usize) -> Vec<Dim> {
        (0..rank).map(|_| self.size()).collect()
    }

    /// Some axes of a tensor of this rank, in order.
    pub fn axes(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|_| self.rng.bool()).collect()
    }

    pub fn axis(&mut self, x: Sample) -> Option<usize> {
        (x.expr.rank() > 0).then(|| self.rng.usize(..x.expr.rank()))
    }

    /// A value that passes `test`: often the latest, else an earlier one or a new input.
    pub fn pick(&mut self, test: impl Fn(&Sample<'b>) -> bool) -> Option<Sample<'b>> {
        let index = match self.rng.u8(..8) {
            ..4 if self.pool.len() > 1 => self.pool.len() - 1,
            4..7 if self.pool.len() > 1 => self.rng.usize(..self.pool.len()),
            _ => {
                let (dtype, rank) = (self.dtype(), self.one_of(&[0, 1, 1, 2, 2, 2, 3, 3, 4]));
                let dims = self.shape(rank);
                return self.input(dtype, &dims).filter(test);
            }
        };
        self.pool[index].1 = true;
        Some(self.pool[index].0).filter(test)
    }

    pub fn any(&mut self) -> Option<Sample<'b>> {
        self.pick(|_| true)
    }

    fn example(&mut self, dtype: DType, dims: &[Dim]) -> Option<Tensor> {
        let fits = dims.iter().map(|dim| self.largest(dim)).product::<f64>() <= MAX_ELEMENTS as f64;
        let shape: Vec<_> = self.builder.examples(dims).into_iter().map(|n| n as usize).collect();
        fits.then(|| tensor(&mut self.rng, dtype, &shape, false))
    }

    pub fn input(&mut self, dtype: DType, dims: &[Dim]) -> Option<Sample<'b>> {
        let example = self.example(dtype, dims)?;
        let expr = self.builder.input(&example, |axis| dims[axis].as_const().is_none());
        self.builder.unify_all(&expr.dims(), dims);
        let has_extremes = self.allows_extremes && self.rng.bool();
        self.inputs.push((Type::new(dtype, dims), has_extremes));
        Some(Sample { has_extremes: has_extremes && dtype.is_float(), ..Sample::exact(expr, 2.0) })
    }

    /// A weight or a literal, or a finite input if the shape is not static.
    pub fn parameter(&mut self, dtype: DType, dims: &[Dim]) -> Option<Sample<'b>> {
        if dims.iter().any(|dim| dim.as_const().is_none()) {
            return self.input(dtype, dims).filter(|input| !input.has_extremes);
        }
        let value = self.example(dtype, dims)?;
        if value.len() <= 16 && self.one_in(3) {
            return Some(Sample::exact(self.builder.constant(value), 2.0));
        }
        self.weights.push(value.clone());
        Some(Sample::exact(self.builder.weight(&value), 2.0))
    }

    /// A value that broadcasts to `dims`.
    pub fn partner(&mut self, dtype: DType, dims: &[Dim]) -> Option<Sample<'b>> {
        let suits = |x: &Sample| {
            let own = x.expr.dims();
            let fits = own.iter().rev().zip(dims.iter().rev()).all(|(a, b)| a.is(1) || a == b);
            x.expr.dtype() == dtype && own.len() <= dims.len() && fits
        };
        let suitable: Vec<usize> =
            (0..self.pool.len()).filter(|&i| suits(&self.pool[i].0)).collect();
        if !suitable.is_empty() && self.rng.bool() {
            let index = self.one_of(&suitable);
            self.pool[index].1 = true;
            return Some(self.pool[index].0);
        }
        let mut smaller = dims[self.rng.usize(..=dims.len())..].to_vec();
        smaller.iter_mut().filter(|_| self.rng.u8(..3) == 0).for_each(|size| *size = Dim::ONE);
        match self.rng.u8(..5) {
            0 => {
                let value = self.one_of(&[0.0, 1.0, 2.0, 0.5, -1.0]);
                Some(Sample::exact(self.builder.scalar(dtype, value), 2.0))
            }
            1 => self.parameter(dtype, &smaller),
            2 => self.input(dtype, &smaller),
            _ => self.input(dtype, dims),
        }
    }

    /// A value of exactly this type.
    pub fn typed(&mut self, dtype: DType, dims: &[Dim]) -> Option<Sample<'b>> {
        self.partner(dtype, dims).map(|x| x.moved(x.expr.broadcast_to(dims)))
    }

    /// Indices, some of them out of range.
    pub fn indices(&mut self, dims: &[Dim]) -> Option<Expr<'b>> {
        let dtype = self.one_of(&[DType::I32, DType::I64]);
        Some(self.typed(dtype, dims)?.expr)
    }
}
