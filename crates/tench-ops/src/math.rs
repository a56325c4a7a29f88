//! Arithmetic.

use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[Op::lowered("AddV2", add)];

fn add(cx: &Lowering) -> Lowered<Outputs> {
    let [x, y] = cx.inputs()?;
    cx.outputs([x + y])
}
