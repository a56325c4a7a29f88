//! XLA's slices, whose starts are data and are clamped so that the slice fits.

use crate::formula::*;

pub(super) const OPS: &[Op] =
    &[Op::lowered("XlaDynamicSlice", slice), Op::lowered("XlaDynamicUpdateSlice", update)];

/// The axes on which a part with these sizes can move, and its start on each.
fn placed<'a>(x: Expr<'a>, starts: Expr<'a>, part: &[Dim]) -> Result<(Vec<usize>, Vec<Expr<'a>>)> {
    let (b, dims) = (x.builder(), x.dims());
    expect_shape("the start indices", starts, &[x.rank().into()])?;
    let fits = |(size, whole): (&Dim, &Dim)| at_most(b, 0, size) && at_most(b, size, whole);
    ensure!(
        part.len() == dims.len() && part.iter().zip(&dims).all(fits),
        "a slice of shape {:?} does not fit in shape {:?}",
        b.examples(part),
        x.example_shape()
    );
    let axes = (0..x.rank()).filter(|&axis| !b.is_equal(&part[axis], &dims[axis]));
    Ok(axes.map(|axis| (axis, element(starts, axis))).unzip())
}

fn slice(cx: &Lowering) -> Lowered<Outputs> {
    let [x, starts, sizes] = cx.inputs()?;
    let sizes = cx.vector_of("size_indices", sizes, x.rank())?;
    let (axes, starts) = placed(x, starts, &sizes)?;
    let sizes = Vec::from_iter(axes.iter().map(|&axis| sizes[axis].clone()));
    cx.outputs([if axes.is_empty() { x } else { x.dynamic_slice(&axes, &starts, &sizes) }])
}

fn update(cx: &Lowering) -> Lowered<Outputs> {
    let [x, part, starts] = cx.inputs()?;
    let (axes, starts) = placed(x, starts, &part.dims())?;
    cx.outputs([if axes.is_empty() { part } else { x.dynamic_update(part, &axes, &starts) }])
}
