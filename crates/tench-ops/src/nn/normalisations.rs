//! Per-channel shifts and scales: biases, batch norm and local response norm.

use tench_ir::Window;

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("BiasAdd", bias_add),
    Op::lowered("BiasAddV1", bias_add),
    Op::lowered("BiasAddGrad", bias_gradient),
    Op::lowered("FusedBatchNorm", |cx| batch_norm(cx, 5)),
    Op::lowered("FusedBatchNormV2", |cx| batch_norm(cx, 5)),
    Op::lowered("FusedBatchNormV3", |cx| batch_norm(cx, 6)),
    Op::lowered("FusedBatchNormGrad", batch_norm_gradient),
    Op::lowered("FusedBatchNormGradV2", batch_norm_gradient),
    Op::lowered("FusedBatchNormGradV3", batch_norm_gradient),
    Op::lowered("BatchNormWithGlobalNormalization", global_batch_norm),
    Op::lowered("LRN", local_response),
    Op::lowered("LRNGrad", local_response_gradient),
];

/// The channel axis of `x`, and all the others.
fn channel_axis(cx: &Lowering, x: Expr) -> Result<(usize, Vec<usize>)> {
    expect_min_rank("the input", x, 2)?;
    let axis = if cx.is_channels_first()? { 1 } else { x.rank() - 1 };
    Ok((axis, (0..x.rank()).filter(|&other| other != axis).collect()))
}

fn bias_add<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, bias] = cx.inputs()?;
    let (axis, _) = channel_axis(cx, x)?;
    expect_shape("the bias", bias, &[x.dim(axis)])?;
    cx.outputs([x + bias.along(axis, x)])
}

fn bias_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [dy] = cx.inputs()?;
    cx.outputs([dy.widened().sum(&channel_axis(cx, dy)?.1).convert(dy.dtype())])
}

/// Like [`channel_axis`], and checks the vectors that have an element for each channel.
fn batch_norm_axes(
    cx: &Lowering,
    x: Expr,
    vectors: &[(&str, Expr)],
) -> Result<(usize, Vec<usize>)> {
    ensure!(matches!(x.rank(), 4 | 5), "x must have rank 4 or 5, got {:?}", x.example_shape());
    let axes = channel_axis(cx, x)?;
    vectors.iter().try_for_each(|&(name, vector)| expect_shape(name, vector, &[x.dim(axes.0)]))?;
    Ok(axes)
}

fn inverse_deviation<'a>(cx: &Lowering, variance: Expr<'a>) -> Result<Expr<'a>> {
    Ok((variance + f64::from(cx.attr_or("epsilon", 1e-4f32)?)).rsqrt())
}

/// Gives the result, the running mean and variance, the statistics that were used, and a scalar
/// that only GPUs fill.
fn batch_norm<'a>(cx: &Lowering<'a>, outputs: usize) -> Lowered<Outputs> {
    let [given, scale, offset, old_mean, old_variance] = cx.inputs()?;
    let is_training = cx.attr_or("is_training", true)?;
    let share = f64::from(cx.attr_or("exponential_avg_factor", 1f32)?);
    let vectors =
        [("scale", scale), ("offset", offset), ("mean", old_mean), ("variance", old_variance)];
    expect_rank("mean", old_mean, 1)?;
    expect_rank("variance", old_variance, 1)?;
    let reads_old = !is_training || share != 1.0;
    let (axis, others) = batch_norm_axes(cx, given, &vectors[..if reads_old { 4 } else { 2 }])?;

    let x = given.convert(scale.dtype());
    let (mut mean, mut variance, mut running) = (old_mean, old_variance, [old_mean, old_variance]);
    if is_training {
        mean = x.mean(&others);
        variance = (x - mean.along(axis, x)).square().mean(&others);
        let count = Dim::product(&x.dims_with(axis, 1));
        let fresh = [mean, variance * (x.like(&count) / (count - 1).max(1))];
        let blend = |i: usize| running[i] * (1.0 - share) + fresh[i] * share;
        running = if reads_old { [0, 1].map(blend) } else { fresh };
    }
    let factor = inverse_deviation(cx, variance)? * scale;
    let y = (x - mean.along(axis, x)) * factor.along(axis, x) + offset.along(axis, x);
    let all = [y.convert(given.dtype()), running[0], running[1], mean, variance, x.like(0)];
    cx.outputs(all.into_iter().take(outputs))
}

fn batch_norm_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (given, scale, mean, variance) = (cx.input(1)?, cx.input(2)?, cx.input(3)?, cx.input(4)?);
    let (dy, x) = (cx.input(0)?.convert(scale.dtype()), given.convert(scale.dtype()));
    expect_shape("y_backprop", dy, &x.dims())?;
    let vectors = [("scale", scale), ("the mean", mean), ("the variance", variance)];
    let (axis, others) = batch_norm_axes(cx, x, &vectors)?;
    let spread = |vector: Expr<'a>| vector.along(axis, x);

    let inverse = inverse_deviation(cx, variance)?;
    let centred = x - spread(mean);
    let (d_scale, d_offset) = ((dy * centred).sum(&others) * inverse, dy.sum(&others));
    let mut unscaled = dy;
    if cx.attr_or("is_training", true)? {
        let count = &Dim::product(&x.dims_with(axis, 1));
        unscaled = dy - spread(d_offset / count) - centred * spread(d_scale * inverse / count);
    }
    let dx = (unscaled * spread(scale * inverse)).convert(given.dtype());
    let unused = cx.builder().zeros(scale.dtype(), &[Dim::ZERO]);
    cx.outputs([dx, d_scale, d_offset, unused, unused])
}

/// The batch norm of the first frozen graphs, such as Inception's.
fn global_batch_norm(cx: &Lowering) -> Lowered<Outputs> {
    let [x, mean, variance, offset, scale] = cx.inputs()?;
    batch_norm_axes(cx, x, &[("m", mean), ("v", variance), ("beta", offset), ("gamma", scale)])?;
    let inverse = (variance + cx.attr::<f64>("variance_epsilon")?).rsqrt();
    let factor = if cx.attr("scale_after_normalization")? { inverse * scale } else { inverse };
    cx.outputs([(x - mean) * factor + offset])
}

/// Each pixel is divided by `(bias + alpha * sum of squares of nearby channels) ^ beta`.
struct LocalResponse {
    radius: usize,
    bias: f64,
    alpha: f64,
    beta: f64,
}

impl LocalResponse {
    fn of(cx: &Lowering) -> Result<LocalResponse> {
        Ok(LocalResponse {
            radius: cx.attr_or("depth_radius", 5)?,
            bias: cx.attr_or("bias", 1.0)?,
            alpha: cx.attr_or("alpha", 1.0)?,
            beta: cx.attr_or("beta", 0.5)?,
        })
    }

    fn nearby_sum<'a>(&self, x: Expr<'a>) -> Expr<'a> {
        let (size, pad_before) = (2 * self.radius + 1, self.radius.into());
        let window = Window { size, stride: 1, dilation: 1, pad_before };
        let pixels = x.reshape(&[Dim::product(&x.dims()[..3]), x.dim(3), Dim::ONE]);
        pixels.pool(BinaryOp::Add, &[window], &[x.dim(3)]).reshape(&x.dims())
    }

    fn energy<'a>(&self, x: Expr<'a>) -> Result<Expr<'a>> {
        expect_rank("the input", x, 4)?;
        Ok(self.nearby_sum(x.square()) * self.alpha + self.bias)
    }
}

fn local_response<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let ([x], norm) = (cx.inputs()?, LocalResponse::of(cx)?);
    cx.outputs([(x.widened() * norm.energy(x.widened())?.pow(-norm.beta)).convert(x.dtype())])
}

fn local_response_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let ([dy, x, y], norm) = (cx.inputs()?.map(Expr::widened), LocalResponse::of(cx)?);
    expect_shape("input_grads", dy, &x.dims())?;
    expect_shape("output_image", y, &x.dims())?;
    let energy = norm.energy(x)?;
    let through_neighbours = x * norm.nearby_sum(dy * y / energy) * (2.0 * norm.alpha * norm.beta);
    cx.outputs([(dy * energy.pow(-norm.beta) - through_neighbours).convert(cx.input(0)?.dtype())])
}
