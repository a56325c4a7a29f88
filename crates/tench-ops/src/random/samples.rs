//! What random ops draw, whatever their generator.

use tench_numerics::converted;
use tench_numerics::random::{self, Philox, TruncatedNormal};
use tench_tensor::f16;

use crate::host::{integer, shape_in};
use crate::prelude::*;
use crate::special::Arguments;

/// Gives the generator for an op that will use at most this many blocks.
pub(super) type Reserve<'a> = &'a dyn Fn(u128) -> Result<Philox>;

pub(super) type Fill = fn(Philox, DType, &[usize]) -> Result<Tensor>;

fn for_samples(reserve: Reserve, count: usize) -> Result<Philox> {
    reserve(count as u128 * random::BLOCKS_PER_SAMPLE)
}

pub(super) fn filled(reserve: Reserve, fill: Fill, dtype: DType, shape: &Tensor) -> Result<Tensor> {
    let shape = shape_in("shape", shape)?;
    fill(for_samples(reserve, shape.iter().product())?, dtype, &shape)
}

pub(super) fn integers(reserve: Reserve, [shape, low, high]: [&Tensor; 3]) -> Result<Tensor> {
    let shape = shape_in("shape", shape)?;
    let range = (integer("minval", low)?, integer("maxval", high)?);
    random::integers(for_samples(reserve, shape.iter().product())?, low.dtype(), &shape, range)
}

pub(super) fn categories(
    reserve: Reserve,
    cx: &Host,
    logits: &Tensor,
    count: &Tensor,
) -> Result<Tensor> {
    let Ok(count) = u32::try_from(integer("num_samples", count)?) else {
        bail!(InvalidArgument, "num_samples must not be negative");
    };
    let rows = logits.shape().first().map_or(0, |&rows| rows as u128);
    let words = rows * u128::from(count).next_multiple_of(4) * 2;
    let source = reserve(words * random::BLOCKS_PER_SAMPLE)?;
    let samples = random::categories(source, logits, count as usize)?;
    converted(&samples, cx.attr_or("output_dtype", DType::I64)?)
}

/// The rows in a random order.
pub(super) fn shuffled(reserve: Reserve, x: &Tensor) -> Result<Tensor> {
    let Some(&rows @ 2..) = x.shape().first().filter(|_| !x.is_empty()) else {
        return Ok(x.clone());
    };
    let order = random::permutation(reserve((rows as u128 - 1).div_ceil(4))?, rows);
    crate::rows::take_rows(x, &order)
}

/// Samples of `shape`, which ends in the parameters' shape. `fill` is called for one set of
/// parameters after the other, with the number of the samples made before.
fn by_parameters<const N: usize>(
    dtype: DType,
    shape: &[usize],
    parameters: &Arguments<N>,
    mut fill: impl FnMut([f64; N], usize, &mut dyn Iterator<Item = &mut f64>) -> Result<()>,
) -> Result<Tensor> {
    let mut samples = Tensor::for_overwrite(DType::F64, shape)?;
    if !samples.is_empty() {
        let own = &parameters.shape;
        ensure!(shape.ends_with(own), "shape {shape:?} must end in the parameters' shape {own:?}");
        let (all, sets) = (samples.as_mut_slice::<f64>()?, parameters.count());
        for (index, set) in parameters.iter().enumerate() {
            fill(set, index * (all.len() / sets), &mut all[index..].iter_mut().step_by(sets))?;
        }
    }
    converted(&samples, dtype)
}

/// As [`by_parameters`], where a sample depends on nothing but its number and its parameters.
fn independent<const N: usize>(
    dtype: DType,
    shape: &[usize],
    parameters: [&Tensor; N],
    draw: &dyn Fn(usize, [f64; N]) -> f64,
) -> Result<Tensor> {
    by_parameters(dtype, shape, &Arguments::new(parameters)?, |set, first, targets| {
        targets.enumerate().for_each(|(index, sample)| *sample = draw(first + index, set));
        Ok(())
    })
}

pub(super) fn gamma(reserve: Reserve, shape: &[usize], alpha: &Tensor) -> Result<Tensor> {
    let source = for_samples(reserve, tench_tensor::element_count(shape)?)?;
    independent(alpha.dtype(), shape, [alpha], &|index, [a]| random::gamma(source, index, a))
}

pub(super) fn poisson(
    reserve: Reserve,
    dtype: DType,
    shape: &[usize],
    rate: &Tensor,
) -> Result<Tensor> {
    let source = for_samples(reserve, tench_tensor::element_count(shape)?)?;
    let highest = match dtype {
        DType::F16 => f16::MAX.into(),
        DType::I32 => i32::MAX.into(),
        DType::I64 => i64::MAX as f64,
        _ => f64::INFINITY,
    };
    independent(dtype, shape, [rate], &|index, [rate]| {
        random::poisson(source, index, rate, highest)
    })
}

pub(super) fn binomial(
    reserve: Reserve,
    cx: &Host,
    [shape, counts, chances]: [&Tensor; 3],
) -> Result<Tensor> {
    let shape = shape_in("shape", shape)?;
    let sets = tench_numerics::broadcast_shape(&[counts.shape(), chances.shape()])?;
    let sets = sets.iter().product::<usize>() as u128;
    // TensorFlow's own estimate, which fixes where a generator's next op starts.
    let outputs = 50 * (shape.iter().product::<usize>() as u128 + 3 * sets);
    let source = reserve(outputs * random::BLOCKS_PER_SAMPLE)?;
    let rounded: fn(f64) -> f64 = match counts.dtype() {
        DType::F16 => |x| f16::from_f64(x).into(),
        DType::F32 => |x| (x as f32).into(),
        _ => |x| x,
    };
    let draw = |index, [count, p]: [f64; 2]| random::binomial(source, index, count, p, rounded);
    independent(cx.attr_or("dtype", DType::I64)?, &shape, [counts, chances], &draw)
}

/// The parameters are the means, deviations, minima and maxima, for the last axes of `shape`.
pub(super) fn bounded_normal(
    mut source: Philox,
    shape: &[usize],
    parameters: [&Tensor; 4],
) -> Result<Tensor> {
    let dtype = parameters[0].dtype();
    by_parameters(dtype, shape, &Arguments::new(parameters)?, |set, _, targets| {
        TruncatedNormal::new(set)?.fill(&mut source, dtype, targets)
    })
}

/// As [`bounded_normal`], with the parameters for the first axis.
pub(super) fn bounded_normal_rows(
    reserve: Reserve,
    shape: &[usize],
    parameters: [&Tensor; 4],
) -> Result<Tensor> {
    /// Where all rows share their parameters, TensorFlow regroups the samples in rows of this many.
    const REGROUPED: usize = 100;
    let Some(&rows) = shape.first() else { bail!(InvalidArgument, "shape must not be empty") };
    let fit = parameters.iter().all(|x| matches!(x.shape(), [] | [1]) || x.shape() == [rows]);
    ensure!(fit, "each parameter must have 1 or {rows} elements, got {parameters:?}");
    let (dtype, parameters) = (parameters[0].dtype(), Arguments::new(parameters)?);
    let mut samples = Tensor::for_overwrite(DType::F64, shape)?;
    if !samples.is_empty() {
        let width = if parameters.count() == 1 { REGROUPED } else { samples.len() / rows };
        let attempts = (samples.len().div_ceil(width) * random::MAX_ATTEMPTS) as u128;
        let mut source = reserve(attempts * 2 * (width as u128 + 3) / 4)?;
        let sets = Vec::from_iter(parameters.iter());
        for (row, &set) in samples.as_mut_slice()?.chunks_mut(width).zip(sets.iter().cycle()) {
            TruncatedNormal::new(set)?.fill(&mut source, dtype, &mut row.iter_mut())?;
        }
    }
    converted(&samples, dtype)
}
