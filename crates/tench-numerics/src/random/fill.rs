//! Whole tensors of samples.

use tench_tensor::{DType, Element, Result, Tensor, bail, ensure};

use super::philox::joined;
use super::{BLOCKS_PER_SAMPLE, Philox};
use crate::converted;

fn filled<T: Element, const N: usize>(
    shape: &[usize],
    mut next: impl FnMut() -> [T; N],
) -> Result<Tensor> {
    let mut samples = Tensor::for_overwrite(T::DTYPE, shape)?;
    let (groups, rest) = samples.as_mut_slice::<T>()?.as_chunks_mut::<N>();
    groups.fill_with(&mut next);
    rest.copy_from_slice(&next()[..rest.len()]);
    Ok(samples)
}

fn floats(
    mut source: Philox,
    dtype: DType,
    shape: &[usize],
    singles: impl Fn(&mut Philox) -> [f32; 4],
    doubles: impl Fn(&mut Philox) -> [f64; 2],
) -> Result<Tensor> {
    ensure!(dtype.is_float(), "the samples must be floats, not {dtype}");
    match dtype {
        DType::F64 => filled(shape, || doubles(&mut source)),
        _ => converted(&filled(shape, || singles(&mut source))?, dtype),
    }
}

/// Floats in `[0, 1)`.
pub fn uniform(source: Philox, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    floats(source, dtype, shape, |source| source.uniform_singles(dtype), Philox::uniform_doubles)
}

pub fn normal(source: Philox, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    floats(source, dtype, shape, Philox::normal_singles, Philox::normal_doubles)
}

/// Standard normal floats that lie within two deviations.
pub fn truncated_normal(source: Philox, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let singles = |source: &mut Philox| within_two(source, Philox::normal_singles);
    floats(source, dtype, shape, singles, |source| within_two(source, Philox::normal_doubles))
}

fn within_two<T: Copy + Default + Into<f64>, const N: usize>(
    source: &mut Philox,
    draw: fn(&mut Philox) -> [T; N],
) -> [T; N] {
    let mut own = *source;
    *source = source.skipped(N as u128 * BLOCKS_PER_SAMPLE / 4);
    let draws = std::iter::repeat_with(|| draw(&mut own)).flatten();
    let mut kept = draws.filter(|&x| x.into().abs() < 2.0);
    std::array::from_fn(|_| kept.next().unwrap_or_default())
}

fn long_words(source: &mut Philox) -> [u64; 2] {
    let [a, b, c, d] = source.block();
    [joined(a, b), joined(c, d)]
}

/// Integers over their dtype's whole range.
pub fn bits(mut source: Philox, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let unsigned = match dtype {
        DType::I32 | DType::U32 => filled(shape, || source.block()),
        DType::I64 | DType::U64 => filled(shape, || long_words(&mut source)),
        _ => bail!(InvalidArgument, "the samples must be 32- or 64-bit integers, not {dtype}"),
    };
    converted(&unsigned?, dtype)
}

/// Integers in `low..high`.
pub fn integers(
    mut source: Philox,
    dtype: DType,
    shape: &[usize],
    (low, high): (i64, i64),
) -> Result<Tensor> {
    if shape.contains(&0) {
        return Tensor::zeros(dtype, shape);
    }
    ensure!(low < high, "minval must be below maxval, got {low} and {high}");
    let place = |bits: u64| low.wrapping_add_unsigned(bits % high.abs_diff(low));
    match dtype {
        DType::I32 => filled(shape, || source.block().map(|bits| place(bits.into()) as i32)),
        DType::I64 => filled(shape, || long_words(&mut source).map(place)),
        _ => bail!(InvalidArgument, "the samples must be int32 or int64, not {dtype}"),
    }
}

/// `0..count` in a random order. It takes `count - 1` words.
pub fn permutation(source: Philox, count: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    for (index, word) in (0..count.saturating_sub(1)).zip(source.words()) {
        order.swap(index, index + word as usize % (count - index));
    }
    order
}

/// For each row of `logits`, `count` classes as `int64`. A logit that is not finite never wins.
pub fn categories(mut source: Philox, logits: &Tensor, count: usize) -> Result<Tensor> {
    let &[rows, classes @ 1..=usize::MAX] = logits.shape() else {
        bail!(InvalidArgument, "logits must be a matrix with at least one class, got {logits:?}");
    };
    let mut samples = Tensor::for_overwrite(DType::I64, &[rows, count])?;
    if samples.is_empty() {
        return Ok(samples);
    }
    let mut logits = converted(logits, DType::F64)?;
    let mut draws = std::iter::repeat_with(|| source.uniform_doubles()).flatten();
    let targets = samples.as_mut_slice::<i64>()?.chunks_exact_mut(count);
    for (row, target) in logits.as_mut_slice::<f64>()?.chunks_exact_mut(classes).zip(targets) {
        let largest = row.iter().copied().filter(|x| x.is_finite()).fold(f64::MIN, f64::max);
        let mut total = 0.0;
        for x in row.iter_mut() {
            total += if x.is_finite() { (*x - largest).exp() } else { 0.0 };
            *x = total;
        }
        for (sample, u) in target.iter_mut().zip(&mut draws) {
            *sample = row.partition_point(|&sum| sum <= u * total) as i64;
        }
    }
    Ok(samples)
}
