//! Random ops whose node has a sequence of its own, which each run continues.

use std::sync::{Mutex, PoisonError};

use tench_numerics::random::{self, Philox};
use tench_tensor::Shape;

use super::samples::{self, Fill, Reserve};
use crate::host::shape_in;
use crate::prelude::*;
use crate::{Kernel, Resource};

pub(super) const OPS: &[Op] = &[
    Op::built("RandomUniform", |cx| kernel(cx, |cx, r| filled(cx, r, random::uniform))),
    Op::built("RandomStandardNormal", |cx| kernel(cx, |cx, r| filled(cx, r, random::normal))),
    Op::built("TruncatedNormal", |cx| kernel(cx, |cx, r| filled(cx, r, random::truncated_normal))),
    Op::built("RandomUniformInt", |cx| {
        kernel(cx, |cx, reserve| samples::integers(reserve, cx.inputs()?.each_ref()))
    }),
    Op::built("RandomShuffle", |cx| {
        kernel(cx, |cx, reserve| cx.inputs().and_then(|[x]| samples::shuffled(reserve, &x)))
    }),
    Op::host("NonDeterministicInts", |cx| {
        let ([shape], dtype) = (cx.inputs()?, cx.attr_or("dtype", DType::I64)?);
        cx.outputs([random::bits(Philox::from_entropy(), dtype, &shape_in("shape", &shape)?)?])
    }),
    Op::built("Multinomial", |cx| kernel(cx, categories)),
    Op::built("RandomGamma", |cx| kernel(cx, gamma)),
    Op::built("RandomPoisson", |cx| kernel(cx, poisson)),
    Op::built("RandomPoissonV2", |cx| kernel(cx, poisson)),
    Op::built("ParameterizedTruncatedNormal", |cx| kernel(cx, bounded_normal)),
];

/// It is a resource so that every plan that holds the node continues the same sequence.
struct Sequence(Mutex<Philox>);

impl Resource for Sequence {
    const KIND: &str = "random sequence";
}

/// The handle of a node's [`Sequence`].
pub(super) struct NodeSequence(Tensor);

impl NodeSequence {
    pub fn of(cx: &Setup) -> Result<NodeSequence> {
        let (seed, seed2) = (cx.attr_or("seed", 0i64)?, cx.attr_or("seed2", 0i64)?);
        let start = || match (seed, seed2) {
            (0, 0) => Sequence(Philox::from_entropy().into()),
            _ => Sequence(Philox::seeded(seed as u64, seed2 as u64).into()),
        };
        Ok(NodeSequence(cx.resources.handle("", &format!("{}:{seed}:{seed2}", cx.name), start)))
    }

    /// The generator for a run that will use at most this many blocks.
    pub fn reserve(&self, blocks: u128) -> Result<Philox> {
        let mut next = Sequence::of(&self.0)?.0.lock().unwrap_or_else(PoisonError::into_inner);
        let after = next.skipped(blocks);
        Ok(std::mem::replace(&mut *next, after))
    }
}

fn kernel(cx: &Setup, draw: fn(&mut Host, Reserve) -> Result<Tensor>) -> Result<Kernel> {
    let sequence = NodeSequence::of(cx)?;
    Ok(Box::new(move |cx| {
        let samples = draw(cx, &|blocks| sequence.reserve(blocks))?;
        cx.outputs([samples])
    }))
}

fn filled(cx: &mut Host, reserve: Reserve, fill: Fill) -> Result<Tensor> {
    let [shape] = cx.inputs()?;
    samples::filled(reserve, fill, cx.attr("dtype")?, &shape)
}

fn categories(cx: &mut Host, reserve: Reserve) -> Result<Tensor> {
    let [logits, count] = cx.inputs()?;
    samples::categories(reserve, cx, &logits, &count)
}

/// The shape of the samples, which the parameter's own ends, and that parameter.
fn shape_and_parameter(cx: &mut Host) -> Result<(Shape, Tensor)> {
    let [shape, parameter] = cx.inputs()?;
    let mut shape = shape_in("shape", &shape)?;
    shape.extend_from_slice(parameter.shape());
    Ok((shape, parameter))
}

fn gamma(cx: &mut Host, reserve: Reserve) -> Result<Tensor> {
    let (shape, alpha) = shape_and_parameter(cx)?;
    samples::gamma(reserve, &shape, &alpha)
}

fn poisson(cx: &mut Host, reserve: Reserve) -> Result<Tensor> {
    let (shape, rate) = shape_and_parameter(cx)?;
    let default = if cx.op == "RandomPoisson" { rate.dtype() } else { DType::I64 };
    samples::poisson(reserve, cx.attr_or("dtype", default)?, &shape, &rate)
}

fn bounded_normal(cx: &mut Host, reserve: Reserve) -> Result<Tensor> {
    let [shape, parameters @ ..] = cx.inputs::<5>()?;
    samples::bounded_normal_rows(reserve, &shape_in("shape", &shape)?, parameters.each_ref())
}
