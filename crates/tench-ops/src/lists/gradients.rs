//! Sums and zeros of lists and optionals, which the gradients of loops and branches take.

use tench_ir::BinaryOp;
use tench_tensor::{Limit, check_limit};

use super::list::{List, merge};
use super::optionals::Optional;
use crate::prelude::*;
use crate::rows::combined;

/// The host kernel of `AddN`.
pub(crate) fn add_variants(cx: &mut Host) -> Result<Tensors> {
    let Some((first, others)) = cx.all_inputs().split_first() else {
        bail!(InvalidArgument, "expected at least one input");
    };
    cx.outputs([others.iter().try_fold(first.clone(), |total, next| sum(&total, next, 0))?])
}

/// The host kernel of `ZerosLike`.
pub(crate) fn zeros_like_objects(cx: &mut Host) -> Result<Tensors> {
    let [x] = cx.inputs()?;
    cx.outputs([zeros_like(&x, 0)?])
}

fn deeper(depth: usize) -> Result<usize> {
    check_limit(Limit::Nesting, depth as u64 + 1, "the variant")?;
    Ok(depth + 1)
}

fn sum(x: &Tensor, y: &Tensor, depth: usize) -> Result<Tensor> {
    let depth = deeper(depth)?;
    ensure!(x.dtype() == y.dtype() && x.shape() == y.shape(), "cannot add {x:?} and {y:?}");
    if x.dtype() != DType::Variant {
        return combined(BinaryOp::Add, x, y);
    }
    if let Ok(Optional { values: left, .. }) = Optional::of(x) {
        let values = match (left, &Optional::of(y)?.values) {
            (None, None) => None,
            (Some(left), Some(right)) if left.len() == right.len() => {
                Some(left.iter().zip(right).map(|(x, y)| sum(x, y, depth)).collect::<Result<_>>()?)
            }
            _ => bail!(InvalidArgument, "the optionals have unequal numbers of components"),
        };
        return Optional::tensor(values);
    }
    let (mut total, other) = (List::of(x)?.clone(), List::of(y)?);
    total.require_dtype(other.dtype)?;
    let (left, right) = (total.items.len(), other.items.len());
    ensure!(left == right, "cannot add lists of {left} and {right} elements");
    total.shape = merge(&total.shape, &other.shape)?;
    for (item, other) in total.items.iter_mut().zip(&other.items) {
        *item = match (item.take(), other) {
            (Some(x), Some(y)) => Some(sum(&x, y, depth)?),
            (x, y) => x.or_else(|| y.clone()),
        };
    }
    Ok(total.into_tensor())
}

fn zeros_like(x: &Tensor, depth: usize) -> Result<Tensor> {
    let depth = deeper(depth)?;
    if x.dtype() != DType::Variant {
        return Tensor::zeros(x.dtype(), x.shape());
    }
    if let Ok(Optional { values, .. }) = Optional::of(x) {
        let zeros = |values: &Vec<_>| values.iter().map(|value| zeros_like(value, depth)).collect();
        return Optional::tensor(values.as_ref().map(zeros).transpose()?);
    }
    let mut list = List::of(x)?.clone();
    for item in list.items.iter_mut().flatten() {
        *item = zeros_like(item, depth)?;
    }
    Ok(list.into_tensor())
}
