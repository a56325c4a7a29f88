//! The layers of neural networks.

use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[Op::lowered("Relu", relu)];

fn relu(cx: &Lowering) -> Lowered<Outputs> {
    let [features] = cx.inputs()?;
    cx.outputs([features.max(0)])
}
