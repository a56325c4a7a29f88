//! Seeded random programs, for testing passes and back ends against the evaluator.
//!
//! Each value carries a bound on its size and on how far a correct implementation may stray from
//! the evaluator. Ops that jump, such as comparisons, get only values that cannot stray at all, so
//! a mismatch is never bad luck.

mod arithmetic;
mod control;
mod generator;
mod layers;
mod layout;

use fastrand::Rng;
use tench_tensor::{DType, Result, Tensor};

use crate::evaluate::convert;
use crate::{Builder, Program, evaluate};
use generator::Generator;

/// A program, and calls that bind to it.
pub struct Case {
    pub program: Program,
    pub weights: Vec<Tensor>,
    /// Sets of inputs, with different sizes where the guards allow. Some calls fail a check.
    pub calls: Vec<Vec<Tensor>>,
    /// How far each result's elements may be from the evaluator's.
    tolerances: Vec<f64>,
}

/// The same seed always gives the same case.
pub fn case(seed: u64) -> Case {
    let builder = Builder::new();
    let mut generator = Generator::new(&builder, Rng::with_seed(seed));
    let steps = generator.rng.usize(1..14);
    generator.grow(steps);
    let results = generator.unread();
    let (values, tolerances): (Vec<_>, _) =
        results.iter().map(|x| (x.expr.value(), x.error)).unzip();
    let (weights, mut calls) = generator.finish();
    let program = builder.finish(&values).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    calls.retain(|inputs| program.bind(inputs).is_some());
    Case { program, weights, calls, tolerances }
}

impl Case {
    /// Whether `actual` is a right outcome of the call with `inputs`. If not, says how it differs.
    pub fn judge(&self, inputs: &[Tensor], actual: &Result<Vec<Tensor>>) -> Result<(), String> {
        match (evaluate(&self.program, inputs, &self.weights), actual) {
            (Ok(expected), Ok(actual)) if expected.len() == actual.len() => (0..expected.len())
                .try_for_each(|index| {
                    compare(&expected[index], &actual[index], self.tolerances[index])
                        .map_err(|difference| format!("result {index}: {difference}"))
                }),
            (Err(expected), Err(actual)) if expected.code() == actual.code() => Ok(()),
            (expected, actual) => Err(format!("expected {expected:?}, got {actual:?}")),
        }
    }
}

/// Whether floats are within `tolerance` of each other, and all else is equal. NaN matches NaN.
pub fn compare(expected: &Tensor, actual: &Tensor, tolerance: f64) -> Result<(), String> {
    if (expected.dtype(), expected.shape()) != (actual.dtype(), actual.shape()) {
        return Err(format!("expected {expected:?}, got {actual:?}"));
    }
    let dtype = expected.dtype().real_part();
    let numbers = |tensor: &Tensor| -> Result<Vec<f64>> {
        let bytes = tensor.bytes();
        let parts = Tensor::from_bytes(dtype, &[bytes.len() / dtype.size()], bytes)?;
        Ok(convert(&parts, DType::F64)?.as_slice()?.to_vec())
    };
    let [want, got] = [expected, actual].map(|tensor| numbers(tensor).map_err(|e| e.to_string()));
    let (want, got) = (want?, got?);
    let differs = |&i: &usize| match dtype.is_float() {
        true => {
            let (a, b) = (want[i], got[i]);
            !(a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance)
        }
        false => expected.integer_at(i) != actual.integer_at(i),
    };
    match (0..want.len()).find(differs) {
        None => Ok(()),
        Some(i) => Err(format!(
            "element {i} of {expected:?}: expected {} within {tolerance:.1e}, got {}",
            want[i], got[i]
        )),
    }
}

/// Floats from -2 to 2, with many ties, and integers that are mostly small. With `extremes`, also
/// NaN, infinities and integers of the full range.
pub fn tensor(rng: &mut Rng, dtype: DType, shape: &[usize], extremes: bool) -> Tensor {
    let part = dtype.real_part();
    let count = shape.iter().product::<usize>() * (dtype.size() / part.size());
    let wide = if part.is_float() {
        let element = |_| match rng.u8(..64) {
            0 if extremes => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][rng.usize(..3)],
            0..24 => f64::from(rng.i32(-4..=4)) / 2.0,
            _ => rng.f64() * 4.0 - 2.0,
        };
        Tensor::from_slice(&[count], &(0..count).map(element).collect::<Vec<_>>())
    } else {
        let element = |_| match rng.u8(..16) {
            _ if part == DType::Bool => rng.i64(0..2),
            0 if extremes => rng.i64(..),
            1 if extremes => i64::MIN >> (64 - 8 * part.size()),
            _ => rng.i64(-3..10),
        };
        Tensor::from_slice(&[count], &(0..count).map(element).collect::<Vec<_>>())
    };
    wide.and_then(|wide| Tensor::from_bytes(dtype, shape, convert(&wide, part)?.bytes()))
        .expect("a small tensor of a plain dtype")
}

/// The seeds that `TENCH_SEEDS=FIRST..END` names, or else the usual ones.
pub fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("TENCH_SEEDS") else { return usual };
    let bounds = range
        .split_once("..")
        .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.expect("TENCH_SEEDS is FIRST..END")
}
