//! Reading at indices. A bad index fails the call, as on TensorFlow's CPU, but in a function that
//! must compile it is clamped.

use tench_graph::MUST_COMPILE;

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Gather", |cx| gather(cx, cx.input(0)?, None)).moves(),
    Op::lowered("GatherV2", |cx| gather(cx, cx.input(0)?, Some(cx.input(2)?))).moves(),
    Op::lowered("ResourceGather", |cx| gather(cx, cx.variable(0)?, None)).reads().moves(),
    Op::lowered("GatherNd", |cx| gather_nd(cx, cx.input(0)?)).moves(),
    Op::lowered("ResourceGatherNd", |cx| gather_nd(cx, cx.variable(0)?)).reads().moves(),
];

fn gather<'a>(cx: &Lowering<'a>, x: Expr<'a>, axis: Option<Expr<'a>>) -> Lowered<Outputs> {
    let (mut indices, batch_dims) = (cx.input(1)?, cx.attr_or("batch_dims", 0i64)?);
    let rank = indices.rank() as i64;
    ensure!((-rank..=rank).contains(&batch_dims), "batch_dims {batch_dims} is outside rank {rank}");
    let batch_axes = if batch_dims < 0 { batch_dims + rank } else { batch_dims };
    let axis = match axis {
        Some(axis) => cx.axis_of(axis, x.rank())?,
        None => axis_index(batch_axes, x.rank())?,
    };
    // TensorFlow does not look at the indices of empty slices.
    let (b, dims) = (cx.builder(), x.dims());
    if !clamps(cx, &x.dim(axis))?
        && !b.is_equal(Dim::product(&dims[axis + 1..]), 0)
        && !b.unify(Dim::product(&dims[..axis]), 0)
    {
        indices = indices.check_range("indices", x.dim(axis));
    }
    cx.outputs([x.gather(indices, axis, batch_axes as usize)])
}

/// An empty axis has no position to clamp to.
fn clamps(cx: &Lowering, size: &Dim) -> Result<bool> {
    Ok(cx.attr_or(MUST_COMPILE, false)? && cx.builder().is_at_most(1, size))
}

/// A tensor seen as a list of rows, each of which one tuple of indices names.
pub(super) struct Rows<'a> {
    pub table: Expr<'a>,
    /// The row of each tuple, or -1 for a bad tuple that the node ignores.
    pub picks: Expr<'a>,
    pub ignores_bad: bool,
}

impl<'a> Rows<'a> {
    /// `tuples` has its coordinates along the last axis.
    pub fn new(cx: &Lowering<'a>, x: Expr<'a>, tuples: Expr<'a>) -> Result<Rows<'a>> {
        let ignores_bad = match cx.attr_or("bad_indices_policy", "")? {
            // XLA drops an update that has no place.
            "" | "DEFAULT" | "ERROR" => {
                cx.op.contains("Scatter") && cx.attr_or(MUST_COMPILE, false)?
            }
            "IGNORE" => true,
            other => bail!(InvalidArgument, "unknown bad_indices_policy '{other}'"),
        };
        expect_min_rank("the indexed tensor", x, 1)?;
        expect_min_rank("the indices", tuples, 1)?;
        let (b, dims, last) = (cx.builder(), x.dims(), tuples.rank() - 1);
        let depth = b.pin(tuples.dim(last)) as usize;
        ensure!(depth <= x.rank(), "shape {:?} cannot take {depth} indices", x.example_shape());
        let mut picks = b.zeros(DType::I64, &tuples.dims()[..last]);
        let mut valid = b.scalar(DType::Bool, true);
        for (axis, size) in dims[..depth].iter().enumerate() {
            let mut index = tuples.slice_axis(last, axis, 1).squeeze(&[last]).convert(DType::I64);
            if ignores_bad {
                valid = valid & index.ge(0) & index.lt(size);
            } else if cx.op.contains("Gather") && clamps(cx, size)? {
                index = index.max(0).min(size - 1);
            } else {
                index.check_range(&format!("coordinate {axis} of indices"), size);
            }
            picks = if axis == 0 { index } else { picks * size + index };
        }
        let table = x.reshape(&[&[Dim::product(&dims[..depth])], &dims[depth..]].concat());
        let picks = if ignores_bad { valid.select(picks, -1) } else { picks };
        Ok(Rows { table, picks, ignores_bad })
    }
}

fn gather_nd<'a>(cx: &Lowering<'a>, x: Expr<'a>) -> Lowered<Outputs> {
    let (b, Rows { table, picks, ignores_bad }) = (cx.builder(), Rows::new(cx, x, cx.input(1)?)?);
    let has_entries = b.dim(DType::I64, x.element_count()).gt(0);
    has_entries.require(&picks.dims(), "cannot gather from an empty tensor");
    let rows = table.gather(picks, 0, 0);
    if !ignores_bad {
        return cx.outputs([rows]);
    }
    cx.outputs([
        rows.only_where(picks.ge(0).broadcast(&rows.dims(), &Vec::from_iter(0..picks.rank())))
    ])
}
