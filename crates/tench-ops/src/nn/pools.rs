//! Maximum and average pooling, and their gradients.

use super::convolutions::Convolution;
use super::sliding::{PerAxis, Sliding, channels_last};
use super::tiled_pools::Tiling;
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("MaxPool", |cx| max_pool(cx, 4)),
    Op::lowered("MaxPoolV2", |cx| max_pool(cx, 4)),
    Op::lowered("MaxPool3D", |cx| max_pool(cx, 5)),
    Op::lowered("MaxPoolWithArgmax", max_pool_with_argmax),
    Op::lowered("MaxPoolGrad", max_pool_gradient),
    Op::lowered("MaxPoolGradV2", max_pool_gradient),
    Op::lowered("MaxPool3DGrad", max_pool_3d_gradient),
    Op::lowered("MaxPoolGradWithArgmax", gradient_with_argmax),
    Op::lowered("MaxPoolGradGrad", |cx| second_gradient(cx, 4)),
    Op::lowered("MaxPoolGradGradV2", |cx| second_gradient(cx, 4)),
    Op::lowered("MaxPool3DGradGrad", |cx| second_gradient(cx, 5)),
    Op::lowered("AvgPool", |cx| average_pool(cx, 4)),
    Op::lowered("AvgPool3D", |cx| average_pool(cx, 5)),
    Op::lowered("AvgPoolGrad", |cx| average_pool_gradient(cx, 4)),
    Op::lowered("AvgPool3DGrad", |cx| average_pool_gradient(cx, 5)),
];

/// The window's sizes and strides. The `V2` ops take them as their last two inputs.
fn window(cx: &Lowering, rank: usize) -> Lowered<[PerAxis; 2]> {
    let [sizes, strides] = match cx.all_inputs()?[..] {
        [.., sizes, strides] if cx.op.ends_with("V2") => [cx.ints_of(sizes)?, cx.ints_of(strides)?],
        _ => [cx.attr("ksize")?, cx.attr("strides")?],
    };
    Ok([PerAxis::new(cx, "ksize", sizes, rank)?, PerAxis::new(cx, "strides", strides, rank)?])
}

fn sliding(cx: &Lowering, image: Vec<Dim>) -> Lowered<Sliding> {
    let [sizes, strides] = window(cx, image.len())?;
    let sizes = sizes.spatial("ksize", Code::Unimplemented)?;
    let strides = strides.spatial("strides", Code::Unimplemented)?;
    Ok(Sliding::new(cx, image, &sizes, [&strides, &vec![1; sizes.len()]])?)
}

/// The first input, channels-last, and the windows over it.
fn pooled_input<'a>(cx: &Lowering<'a>, rank: usize) -> Lowered<(Expr<'a>, Sliding)> {
    let x = cx.channels_last("the input", cx.input(0)?, rank)?;
    Ok((x, sliding(cx, x.dims())?))
}

/// An input, channels-last, that has an element for each window and channel.
fn per_window<'a>(
    cx: &Lowering<'a>,
    name: &str,
    input: usize,
    sliding: &Sliding,
) -> Lowered<Expr<'a>> {
    let x = cx.channels_last(name, cx.input(input)?, sliding.image.len())?;
    expect_shape(name, x, &sliding.result_dims(sliding.channels()))?;
    Ok(x)
}

fn max_pool<'a>(cx: &Lowering<'a>, rank: usize) -> Lowered<Outputs> {
    let [PerAxis(sizes), PerAxis(strides)] = window(cx, rank)?;
    if let [1, 1, 1, depth @ (2..)] = sizes[..] {
        let x = cx.channels_last("the input", cx.input(0)?, rank)?;
        let Some(groups) = divided(cx.builder(), &x.dim(3), depth).filter(|_| sizes == strides)
        else {
            bail!(Unimplemented, "a window over channels must equal its stride and divide them");
        };
        let grouped = x.reshape(&[x.dims_with(3, groups), vec![depth.into()]].concat());
        return cx.outputs([cx.in_data_format(grouped.reduce(BinaryOp::Max, &[4]))?]);
    }
    let (x, sliding) = pooled_input(cx, rank)?;
    let maxima = sliding.centred(cx, x)?.pool(BinaryOp::Max, &sliding.windows, &sliding.positions);
    // TensorFlow's 2-D kernel starts from the lowest finite value.
    let maxima = if rank == 4 { maxima.max(x.finite_limit(false)) } else { maxima };
    cx.outputs([cx.in_data_format(maxima)?])
}

/// The least of the `labels` at each patch's maximum. Negative labels mark padding. A patch with a
/// NaN gives its first label.
pub(super) fn first_maximum<'a>(patches: Expr<'a>, labels: Expr<'a>) -> Expr<'a> {
    let taps = [patches.rank() - 2];
    let is_maximum = !patches.lt(patches.reduce_keeping(BinaryOp::Max, &taps)) & labels.ge(0);
    is_maximum.select(labels, i64::MAX).reduce(BinaryOp::Min, &taps)
}

/// The row-major position in `x` of each window's first maximum.
fn winners<'a>(x: Expr<'a>, sliding: &Sliding) -> Expr<'a> {
    let patches = sliding.patches(x, identity(x.builder(), BinaryOp::Max, x.dtype()));
    first_maximum(patches, sliding.patch_positions(x.builder()))
}

/// What separates each position in `argmax` from a position in the whole batch.
fn batch_offsets<'a>(cx: &Lowering, argmax: Expr<'a>, sliding: &Sliding) -> Result<Expr<'a>> {
    let is_included = cx.attr_or("include_batch_in_index", false)?;
    let stride = if is_included { Dim::ZERO } else { Dim::product(&sliding.image[1..]) };
    Ok(argmax.positions(DType::I64, 0) * stride)
}

fn max_pool_with_argmax<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, sliding) = pooled_input(cx, 4)?;
    let winners = winners(x, &sliding);
    let argmax = winners - batch_offsets(cx, winners, &sliding)?;
    let maxima = x.pool(BinaryOp::Max, &sliding.windows, &sliding.positions);
    cx.outputs([maxima, argmax.convert(cx.attr_or("Targmax", DType::I64)?)])
}

fn max_pool_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, sliding) = pooled_input(cx, 4)?;
    per_window(cx, "orig_output", 1, &sliding)?;
    let dy = per_window(cx, "grad", 2, &sliding)?;
    let dx = match Tiling::of(cx.builder(), &sliding) {
        Some(tiling) => tiling.at_maxima(x, dy),
        None => sliding.added_at(winners(x, &sliding), dy),
    };
    cx.outputs([cx.in_data_format(dx)?])
}

/// Unlike the 2-D kernel, TensorFlow's gives the gradient to every element near the maximum.
fn max_pool_3d_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, sliding) = pooled_input(cx, 5)?;
    let (y, dy) =
        (per_window(cx, "orig_output", 1, &sliding)?, per_window(cx, "grad", 2, &sliding)?);
    let is_maximum = (sliding.patches(x, x.like(0)) - y.expand(4)).abs().lt(1e-5);
    let routed = dy.expand(4).only_where(is_maximum);
    cx.outputs(
        [cx.in_data_format(sliding.added_at(sliding.patch_positions(cx.builder()), routed))?],
    )
}

fn gradient_with_argmax<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (x, sliding) = pooled_input(cx, 4)?;
    let (dy, argmax) =
        (per_window(cx, "grad", 1, &sliding)?, per_window(cx, "argmax", 2, &sliding)?);
    let winners = argmax.convert(DType::I64) + batch_offsets(cx, argmax, &sliding)?;
    cx.outputs([sliding.added_at(winners.check_range("argmax", x.element_count()), dy)])
}

fn second_gradient<'a>(cx: &Lowering<'a>, rank: usize) -> Lowered<Outputs> {
    let (x, sliding) = pooled_input(cx, rank)?;
    let y = per_window(cx, "orig_output", 1, &sliding)?;
    let dx = cx.channels_last("grad", cx.input(2)?, rank)?;
    expect_shape("grad", dx, &x.dims())?;
    let positions = sliding.patch_positions(cx.builder());
    let matches = sliding.patches(x, x.like(0)).eq(y.expand(rank - 1)) & positions.ge(0);
    let first = matches.select(positions, i64::MAX).reduce(BinaryOp::Min, &[rank - 1]);
    cx.outputs(
        [cx.in_data_format(dx.flatten().gather(first, 0, 0).only_where(first.lt(i64::MAX)))?],
    )
}

/// Divides a value for each window by the number of its taps that lie inside the image.
fn averaged<'a>(cx: &Lowering<'a>, totals: Expr<'a>, sliding: &Sliding) -> Result<Expr<'a>> {
    if cx.attr::<&str>("padding")? == "VALID" {
        return Ok(totals / sliding.taps());
    }
    let counts = (0..sliding.windows.len()).fold(totals.like(1), |counts, axis| {
        let inside = sliding.sources(cx.builder(), axis).1.convert(totals.dtype()).sum(&[1]);
        counts * inside.broadcast(&sliding.positions, &[axis])
    });
    Ok(totals / counts.expand(counts.rank()))
}

fn average_pool<'a>(cx: &Lowering<'a>, rank: usize) -> Lowered<Outputs> {
    let (x, sliding) = pooled_input(cx, rank)?;
    let totals =
        sliding.centred(cx, x)?.widened().pool(BinaryOp::Add, &sliding.windows, &sliding.positions);
    cx.outputs([cx.in_data_format(averaged(cx, totals, &sliding)?.convert(x.dtype()))?])
}

/// The transpose of a depthwise convolution with ones.
fn average_pool_gradient<'a>(cx: &Lowering<'a>, rank: usize) -> Lowered<Outputs> {
    let (b, shape) = (cx.builder(), cx.input(0)?);
    expect_shape("orig_input_shape", shape, &[rank.into()])?;
    let sliding = sliding(cx, channels_last(cx, cx.shape_of("orig_input_shape", shape)?)?)?;
    let dy = per_window(cx, "grad", 1, &sliding)?;
    let (shares, groups) =
        (averaged(cx, dy.widened(), &sliding)?, b.pin(sliding.channels()) as usize);
    if groups == 0 {
        return cx.outputs([cx.in_data_format(b.zeros(dy.dtype(), &sliding.image))?]);
    }
    if let Some(tiling) = Tiling::of(b, &sliding) {
        return cx.outputs([cx.in_data_format(tiling.repeated(shares.convert(dy.dtype())))?]);
    }
    let conv = Convolution { sliding, groups, inputs: 1, outputs: 1 };
    let dx = conv.transposed(shares, b.full(shares.dtype(), &conv.filter_dims(), 1));
    cx.outputs([cx.in_data_format(dx.convert(dy.dtype()))?])
}
