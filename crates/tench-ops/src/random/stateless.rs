//! Random ops that are functions of a seed, or of a key and a counter.

use tench_numerics::random::{self, Philox};

use super::samples::{self, Fill};
use super::{PHILOX, require_philox};
use crate::host::{integers, shape_in};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("StatelessRandomGetAlg", |cx| cx.outputs([Tensor::scalar(PHILOX as i32)])),
    Op::host("StatelessRandomGetKeyCounter", key_and_counter),
    Op::host("StatelessRandomGetKeyCounterAlg", |cx| {
        let parts = key_and_counter(cx)?;
        cx.outputs(parts.into_iter().chain([Tensor::scalar(PHILOX as i32)]))
    }),
    Op::host("StatelessRandomUniform", |cx| filled(cx, random::uniform, DType::F32)),
    Op::host("StatelessRandomUniformV2", |cx| filled(cx, random::uniform, DType::F32)),
    Op::host("StatelessRandomNormal", |cx| filled(cx, random::normal, DType::F32)),
    Op::host("StatelessRandomNormalV2", |cx| filled(cx, random::normal, DType::F32)),
    Op::host("StatelessTruncatedNormal", |cx| filled(cx, random::truncated_normal, DType::F32)),
    Op::host("StatelessTruncatedNormalV2", |cx| filled(cx, random::truncated_normal, DType::F32)),
    Op::host("StatelessRandomUniformFullInt", |cx| filled(cx, random::bits, DType::U64)),
    Op::host("StatelessRandomUniformFullIntV2", |cx| filled(cx, random::bits, DType::U64)),
    Op::host("StatelessRandomUniformInt", bounded_integers),
    Op::host("StatelessRandomUniformIntV2", bounded_integers),
    Op::host("StatelessRandomGammaV2", gamma),
    Op::host("StatelessRandomGammaV3", gamma),
    Op::host("StatelessRandomPoisson", |cx| {
        let (shape, source, [rate]) = split(cx)?;
        let shape = shape_in("shape", shape)?;
        cx.outputs([samples::poisson(&|_| Ok(source), cx.attr("dtype")?, &shape, rate)?])
    }),
    Op::host("StatelessRandomBinomial", |cx| {
        let (shape, source, [counts, chances]) = split(cx)?;
        cx.outputs([samples::binomial(&|_| Ok(source), cx, [shape, counts, chances])?])
    }),
    Op::host("StatelessParameterizedTruncatedNormal", |cx| {
        let (shape, source, parameters) = split(cx)?;
        let shape = shape_in("shape", shape)?;
        cx.outputs([samples::bounded_normal(source, &shape, parameters.each_ref())?])
    }),
    Op::host("StatelessMultinomial", |cx| {
        let [logits, count, seed] = cx.inputs()?;
        cx.outputs([samples::categories(&|_| from_seed(&seed), cx, &logits, &count)?])
    }),
    Op::host("StatelessShuffle", |cx| {
        let (x, source, []) = split(cx)?;
        cx.outputs([samples::shuffled(&|_| Ok(source), x)?])
    }),
];

pub(super) fn from_seed(seed: &Tensor) -> Result<Philox> {
    ensure!(seed.shape() == [2], "seed must have shape [2], got {seed:?}");
    let words = Vec::from_iter(integers("seed", seed)?);
    Ok(Philox::scrambled(words[0] as u64, words[1] as u64))
}

/// The first input, the generator that the next one or three give, and the `N` inputs left.
fn split<'a, const N: usize>(cx: &'a Host) -> Result<(&'a Tensor, Philox, &'a [Tensor; N])> {
    match cx.all_inputs().split_last_chunk() {
        Some(([first, seed], rest)) => Ok((first, from_seed(seed)?, rest)),
        Some(([first, key, counter, algorithm], rest)) => {
            require_philox(algorithm)?;
            let (1, 1, &[key], &[low, high, ..]) =
                (key.rank(), counter.rank(), key.as_slice()?, counter.as_slice::<u64>()?)
            else {
                bail!(
                    InvalidArgument,
                    "expected a key [1] and a counter [2]: {key:?}, {counter:?}"
                );
            };
            Ok((first, Philox { key, counter: u128::from(high) << 64 | u128::from(low) }, rest))
        }
        _ => bail!(InvalidArgument, "cannot take {} inputs", cx.all_inputs().len()),
    }
}

fn key_and_counter(cx: &mut Host) -> Result<Tensors> {
    let [seed] = cx.inputs()?;
    let Philox { key, counter } = from_seed(&seed)?;
    let counter = Tensor::from_slice(&[2], &[counter as u64, (counter >> 64) as u64])?;
    cx.outputs([Tensor::from_slice(&[1], &[key])?, counter])
}

fn filled(cx: &mut Host, fill: Fill, default: DType) -> Result<Tensors> {
    let (shape, source, []) = split(cx)?;
    cx.outputs([samples::filled(&|_| Ok(source), fill, cx.attr_or("dtype", default)?, shape)?])
}

fn bounded_integers(cx: &mut Host) -> Result<Tensors> {
    let (shape, source, [low, high]) = split(cx)?;
    cx.outputs([samples::integers(&|_| Ok(source), [shape, low, high])?])
}

fn gamma(cx: &mut Host) -> Result<Tensors> {
    let (shape, source, [alpha]) = split(cx)?;
    cx.outputs([samples::gamma(&|_| Ok(source), &shape_in("shape", shape)?, alpha)?])
}
