//! Shapes and the moving of elements.

use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[Op::lowered("Fill", fill)];

fn fill(cx: &Lowering) -> Lowered<Outputs> {
    let [dims, value] = cx.inputs()?;
    ensure!(value.rank() == 0, "value must be a scalar, got shape {:?}", value.example_shape());
    cx.outputs([value.broadcast_to(&cx.dims_of(dims)?)])
}
