//! Random ops whose state is a variable, as `tf.random.Generator` keeps it: the counter's two
//! words, then the key.

use tench_numerics::random::{self, BLOCKS_PER_SAMPLE, Philox};

use super::require_philox;
use super::samples::{self, Fill};
use crate::host::integer;
use crate::prelude::*;
use crate::{Resource, Variable};

pub(super) const OPS: &[Op] = &[
    Op::host("RngReadAndSkip", |cx| skip(cx).and_then(|before| cx.outputs([before]))).writes(),
    Op::host("RngSkip", |cx| skip(cx).and_then(|_| cx.outputs([]))).writes(),
    Op::host("StatefulUniform", |cx| filled(cx, random::uniform, DType::F32)).writes(),
    Op::host("StatefulUniformFullInt", |cx| filled(cx, random::bits, DType::U64)).writes(),
    Op::host("StatefulStandardNormal", |cx| filled(cx, random::normal, DType::F32)).writes(),
    Op::host("StatefulStandardNormalV2", |cx| filled(cx, random::normal, DType::F32)).writes(),
    Op::host("StatefulTruncatedNormal", |cx| filled(cx, random::truncated_normal, DType::F32))
        .writes(),
    Op::host("StatefulUniformInt", |cx| {
        let (handle, inputs) = split(cx)?;
        cx.outputs([samples::integers(&|blocks| advance(handle, blocks), inputs.each_ref())?])
    })
    .writes(),
    Op::host("StatefulRandomBinomial", |cx| {
        let (handle, inputs) = split(cx)?;
        cx.outputs([samples::binomial(&|blocks| advance(handle, blocks), cx, inputs.each_ref())?])
    })
    .writes(),
];

/// The variable's handle, and the `N` inputs after it and the algorithm.
fn split<'a, const N: usize>(cx: &'a Host) -> Result<(&'a Tensor, &'a [Tensor; N])> {
    match cx.all_inputs().split_last_chunk() {
        Some(([handle], rest)) => Ok((handle, rest)),
        Some(([handle, algorithm], rest)) => require_philox(algorithm).map(|()| (handle, rest)),
        _ => bail!(InvalidArgument, "cannot take {} inputs", cx.all_inputs().len()),
    }
}

/// The generator in the variable, which then moves on by `blocks`.
fn advance(handle: &Tensor, blocks: u128) -> Result<Philox> {
    let mut variable = Variable::of(handle)?.lock();
    let mut state = variable.value()?.clone();
    let is_state = state.dtype() == DType::I64 && matches!(state.shape(), [3..=usize::MAX]);
    ensure!(is_state, "a generator's state must be an int64 vector of 3 or more, got {state:?}");
    let words = state.as_mut_slice::<i64>()?;
    let counter = u128::from(words[1] as u64) << 64 | u128::from(words[0] as u64);
    let source = Philox { key: words[2] as u64, counter };
    words[..3].copy_from_slice(&state_of(source.skipped(blocks)));
    variable.replace(Some(state));
    Ok(source)
}

fn state_of(Philox { key, counter }: Philox) -> [i64; 3] {
    [counter as i64, (counter >> 64) as i64, key as i64]
}

/// Gives the state as it was before.
fn skip(cx: &mut Host) -> Result<Tensor> {
    let (handle, [delta]) = split(cx)?;
    let blocks = (integer("delta", delta)? as u64).wrapping_mul(BLOCKS_PER_SAMPLE as u64);
    Tensor::from_slice(&[3], &state_of(advance(handle, blocks.into())?))
}

fn filled(cx: &mut Host, fill: Fill, default: DType) -> Result<Tensors> {
    let ((handle, [shape]), dtype) = (split(cx)?, cx.attr_or("dtype", default)?);
    cx.outputs([samples::filled(&|blocks| advance(handle, blocks), fill, dtype, shape)?])
}
