//! Random layers of neural networks, with the chains that passes and back ends fuse.

use super::generator::{Generator, Sample, Step};
use crate::{BinaryOp, Dim, Window};

pub(super) const STEPS: &[Step] =
    &[dense, dense, batched_product, convolution, convolution, pooling, softmax, layer_norm];

/// The most multiplications in one product, which keeps the evaluator quick.
const MAX_WORK: f64 = 1e6;

fn is_numeric(x: &Sample) -> bool {
    BinaryOp::Add.result(x.expr.dtype()).is_some() && x.expr.rank() > 0
}

/// Some of: a bias, batch normalization, a residual and an activation.
pub(super) fn epilogue<'b>(g: &mut Generator<'b>, mut x: Sample<'b>) -> Option<Sample<'b>> {
    let (dtype, dims) = (x.expr.dtype(), x.expr.dims());
    for _ in 0..g.rng.usize(..5) {
        let channels = g.parameter(dtype, &dims[dims.len() - 1..])?;
        x = match g.rng.u8(..7) {
            0 | 1 => x.summed(channels, x.expr + channels.expr),
            2 => x.summed(channels, x.expr - channels.expr),
            3 => x.multiplied(channels, channels.expr * x.expr, 1.0)?,
            4 => {
                g.typed(dtype, &dims).map(|residual| x.summed(residual, x.expr + residual.expr))?
            }
            5 if x.is_float() => x.mapped(x.expr * x.expr.logistic(), 2.0 * x.bound, 1.1),
            _ => x.moved(x.expr.max(0)),
        };
    }
    Some(x)
}

fn product<'b>(g: &mut Generator<'b>, x: Sample<'b>, y: Sample<'b>) -> Option<Sample<'b>> {
    let (expr, depth) = (x.expr.matmul(y.expr), g.largest(&x.expr.dim(x.expr.rank() - 1)));
    let is_quick = g.largest(&expr.element_count()) * depth <= MAX_WORK;
    let result = x.multiplied(y, expr, depth).filter(|_| is_quick)?;
    epilogue(g, result)
}

fn dense<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| is_numeric(x) && x.expr.rank() > 1)?;
    let dims = [x.expr.dim(x.expr.rank() - 1), g.static_size().into()];
    let weights = g.parameter(x.expr.dtype(), &dims)?;
    product(g, x, weights)
}

fn batched_product<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = g.pick(|x| is_numeric(x) && x.expr.rank() > 1)?;
    let (mut dims, last) = (x.expr.dims(), x.expr.rank() - 1);
    dims[last - 1] = g.size();
    let is_transposed = g.rng.bool();
    if !is_transposed {
        dims.swap(last - 1, last);
    }
    let y = g.typed(x.expr.dtype(), &dims)?;
    product(g, x, if is_transposed { y.moved(y.expr.move_axis(last, last - 1)) } else { y })
}

/// An input `[N, spatial.., C]` whose `C` is static, perhaps rectified and padded.
fn image<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let x = if g.rng.bool() {
        g.pick(|x| (3..=5).contains(&x.expr.rank()))?
    } else {
        let (dtype, spatial) = (g.dtype(), g.one_of(&[1, 2, 2, 2, 2, 3]));
        let mut dims = g.shape(spatial + 1);
        dims.push(g.static_size().into());
        g.input(dtype, &dims)?
    };
    let rank = x.expr.rank();
    x.expr.dim(rank - 1).as_const().filter(|&channels| channels > 0 && is_numeric(&x))?;
    if !g.one_in(4) {
        return Some(x);
    }
    let mut amounts = || -> Vec<Dim> {
        (0..rank)
            .map(|axis| g.rng.usize(..if axis % (rank - 1) == 0 { 1 } else { 3 }).into())
            .collect()
    };
    Some(x.moved(x.expr.max(0).pad(0, &amounts(), &amounts())))
}

/// Windows over `x` with SAME or VALID padding, and the number of their positions.
fn windows(g: &mut Generator, x: Sample) -> (Vec<Window>, Vec<Dim>) {
    let (is_same, is_square) = (g.rng.bool(), !g.one_in(4));
    let mut draw = || {
        (g.one_of(&[1, 1, 2, 3, 3, 3, 5, 17]), g.one_of(&[1, 1, 1, 2, 3]), g.one_of(&[1, 1, 1, 2]))
    };
    let square: (usize, usize, usize) = draw();
    let window = |length: &Dim| {
        let (size, stride, dilation) = if is_square { square } else { draw() };
        let reach = (size - 1) * dilation + 1;
        let count =
            if is_same { length.clone() } else { (length + 1 - reach).max(0) }.ceil_div(stride);
        let padding =
            if is_same { ((&count - 1) * stride + reach - length).max(0) } else { Dim::ZERO };
        (Window { size, stride, dilation, pad_before: padding.floor_div(2) }, count)
    };
    x.expr.dims()[1..x.expr.rank() - 1].iter().map(window).unzip()
}

fn convolution<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    // A fast algorithm may spread an infinity to neighbouring outputs.
    let x = image(g).filter(|x| !x.has_extremes)?;
    let ((windows, positions), channels) = (windows(g, x), x.expr.dims().last()?.as_usize()?);
    let (groups, filters) = match g.rng.u8(..6) {
        0 | 1 => (channels, channels * g.one_of(&[1, 1, 1, 2])),
        2 if channels.is_multiple_of(2) => (2, 2 * g.static_size()),
        _ => (1, g.static_size()),
    };
    let mut dims: Vec<Dim> = windows.iter().map(|window| window.size.into()).collect();
    dims.push((channels / groups).into());
    let depth = g.largest(&Dim::product(&dims));
    dims.push(filters.into());
    let filter = g.parameter(x.expr.dtype(), &dims)?;
    let expr = x.expr.conv(filter.expr, &windows, &positions, groups);
    let is_quick = g.largest(&expr.element_count()) * depth <= MAX_WORK / 4.0;
    // Winograd's transforms cost some accuracy.
    let result = x.multiplied(filter, expr, 4.0 * depth).filter(|_| is_quick)?;
    epilogue(g, Sample { bound: result.bound / 4.0, ..result })
}

fn pooling<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (x, op) =
        (image(g)?, g.one_of(&[BinaryOp::Add, BinaryOp::Max, BinaryOp::Max, BinaryOp::Min]));
    let (windows, positions) = windows(g, x);
    let taps = windows.iter().map(|window| window.size as f64).product::<f64>();
    let expr = x.expr.pool(op, &windows, &positions);
    let result = match op {
        BinaryOp::Add => x.mapped(expr, x.bound * taps, taps),
        // A dilated window may see only padding.
        _ => Sample { has_extremes: x.is_float(), ..x.moved(expr) },
    };
    (g.largest(&expr.element_count()) * taps <= MAX_WORK / 4.0).then_some(result)
}

/// A float, and mostly its last axis.
fn rows<'b>(g: &mut Generator<'b>) -> Option<(Sample<'b>, usize)> {
    let x = g.pick(Sample::is_float)?;
    let axis = g.axis(x)?;
    Some((x, if g.one_in(4) { axis } else { x.expr.rank() - 1 }))
}

fn softmax<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (x, axis) = rows(g)?;
    let shifted = x.summed(x, x.expr - x.expr.reduce_keeping(BinaryOp::Max, &[axis]));
    let powers = shifted.expr.exp();
    let expr = powers / powers.reduce_keeping(BinaryOp::Add, &[axis]);
    Some(Sample { bound: 1.0, ..shifted.mapped(expr, 8.0, 2.0) })
}

fn layer_norm<'b>(g: &mut Generator<'b>) -> Option<Sample<'b>> {
    let (x, axis) = rows(g)?;
    let mean = |x: crate::Expr<'b>| x.reduce_keeping(BinaryOp::Add, &[axis]) / x.dim(axis);
    let count = g.largest(&x.expr.dim(axis));
    // Larger sums of squares could overflow a 16-bit float.
    (x.bound * x.bound * count < 1e4 || x.expr.dtype().size() > 2).then_some(())?;
    let centered = x.mapped(x.expr - mean(x.expr), 4.0 * x.bound, 2.0);
    let expr = centered.expr * (mean(centered.expr.square()) + 1).rsqrt();
    let bound = count.sqrt().min(2.0 * x.bound);
    epilogue(g, Sample { bound, ..centered.mapped(expr, 4.0 * bound, 1.0 + bound) })
}
