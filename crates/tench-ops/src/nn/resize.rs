//! Resampling images, one axis after the other. Coordinates are `f32`, as TensorFlow's are.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("ResizeNearestNeighbor", |cx| {
        resize(cx, |x, axis| x.gather(axis.nearest(), axis.number, 0))
    }),
    Op::lowered("ResizeBilinear", |cx| resize(cx, interpolate)),
    Op::lowered("ResizeBicubic", |cx| resize(cx, |x, axis| axis.cubic().apply(x, axis))),
    Op::lowered("ResizeArea", |cx| resize(cx, |x, axis| axis.area().apply(x, axis))),
    Op::lowered("ResizeNearestNeighborGrad", nearest_gradient),
    Op::lowered("ResizeBilinearGrad", |cx| gradient(cx, Axis::linear)),
    Op::lowered("ResizeBicubicGrad", |cx| gradient(cx, Axis::cubic)),
];

/// TensorFlow tabulates the cubic kernel at this many steps.
const CUBIC_STEPS: f64 = 1024.0;

/// One axis, on its way from `from` to `to` elements.
struct Axis<'a> {
    b: &'a Builder,
    number: usize,
    from: Dim,
    to: Dim,
    align_corners: bool,
    half_pixel: bool,
}

/// `[to, taps]`: the elements that make each result, which are clamped, and their weights.
struct Taps<'a> {
    sources: Expr<'a>,
    weights: Expr<'a>,
}

impl<'a> Axis<'a> {
    /// The height and the width.
    fn both(cx: &Lowering<'a>, from: &[Dim], to: &[Dim]) -> Result<[Axis<'a>; 2]> {
        let b = cx.builder();
        let align_corners = cx.attr_or("align_corners", false)?;
        let half_pixel = cx.attr_or("half_pixel_centers", false)?;
        ensure!(!(align_corners && half_pixel), "align_corners excludes half_pixel_centers");
        ensure!(
            from.iter().chain(to).all(|size| at_most(b, 1, size)),
            "cannot resize from {:?} to {:?}: sizes must be positive",
            b.examples(from),
            b.examples(to)
        );
        Ok([0, 1].map(|i| Axis {
            b,
            number: i + 1,
            from: from[i].clone(),
            to: to[i].clone(),
            align_corners,
            half_pixel,
        }))
    }

    fn scale(&self) -> Expr<'a> {
        let trimmed =
            if self.align_corners { (self.to.min(&self.from) - 1).min(1) } else { Dim::ZERO };
        self.b.dim(DType::F32, &self.from - &trimmed) / (&self.to - trimmed)
    }

    /// Where each result lies, measured from the source's edge.
    fn scaled(&self) -> Expr<'a> {
        let index = self.b.iota(DType::F32, std::slice::from_ref(&self.to), 0);
        (if self.half_pixel { index + 0.5 } else { index }) * self.scale()
    }

    /// Where each result lies, measured from the first source element.
    fn centres(&self) -> Expr<'a> {
        if self.half_pixel { self.scaled() - 0.5 } else { self.scaled() }
    }

    fn clamped(&self, positions: Expr<'a>) -> Expr<'a> {
        positions.convert(DType::I32).clamp(0, &self.from - 1)
    }

    /// `[to, count]`: consecutive positions from each of `first`.
    fn run(&self, first: Expr<'a>, count: impl Into<Dim>) -> Expr<'a> {
        first.expand(1) + self.b.iota(DType::F32, &[count.into()], 0)
    }

    fn nearest(&self) -> Expr<'a> {
        let (exact, below) = (self.scaled(), self.scaled().floor());
        self.clamped(if self.align_corners {
            exact.ge(below + 0.5).select(below + 1, below)
        } else {
            below
        })
    }

    fn linear(&self) -> Taps<'a> {
        let positions = self.run(self.centres().floor(), 2);
        let weights = 1.0 - (positions - self.centres().expand(1)).abs();
        Taps { sources: self.clamped(positions), weights }
    }

    fn cubic(&self) -> Taps<'a> {
        let a = if self.half_pixel { -0.5 } else { -0.75 };
        let below = self.centres().floor();
        let fraction = ((self.centres() - below) * CUBIC_STEPS).round() / CUBIC_STEPS;
        let distance = self.run(-1.0 - fraction, 4).abs();
        let near = (distance * (a + 2.0) - (a + 3.0)) * distance.square() + 1;
        let far = ((distance * a - 5.0 * a) * distance + 8.0 * a) * distance - 4.0 * a;
        let (positions, mut weights) = (self.run(below - 1, 4), distance.le(1).select(near, far));
        if self.half_pixel {
            weights = weights.only_where(positions.ge(0) & positions.lt(&self.from));
            weights = weights / weights.reduce_keeping(BinaryOp::Add, &[1]);
        }
        Taps { sources: self.clamped(positions), weights }
    }

    fn area(&self) -> Taps<'a> {
        let index = self.b.iota(DType::F32, std::slice::from_ref(&self.to), 0);
        let (start, end) = (index * self.scale(), (index + 1) * self.scale());
        let spans = (&self.to - i64::from(self.align_corners)).max(1);
        let positions = self.run(start.floor(), self.from.ceil_div(spans) + 1);
        let overlap = (positions + 1).min(end.expand(1)) - positions.max(start.expand(1));
        Taps { sources: self.clamped(positions), weights: overlap.max(0) / self.scale() }
    }
}

impl<'a> Taps<'a> {
    fn apply(&self, x: Expr<'a>, axis: &Axis) -> Expr<'a> {
        let taken = x.convert(DType::F32).gather(self.sources, axis.number, 0);
        let weights = self.weights.broadcast(&taken.dims(), &[axis.number, axis.number + 1]);
        (taken * weights).sum(&[axis.number + 1])
    }

    fn transpose(&self, dy: Expr<'a>, axis: &Axis) -> Expr<'a> {
        let rows = dy.move_axis(axis.number, 0);
        let shares =
            rows.expand(1) * self.weights.expand(2).expand(2).expand(2).convert(dy.dtype());
        let shares = shares.reshape(&rows.dims_with(0, self.sources.element_count()));
        added_rows(self.sources.flatten(), shares, axis)
    }
}

/// Zeros with `axis.from` elements along the axis, to which `rows` are added at `targets`.
fn added_rows<'a>(targets: Expr<'a>, rows: Expr<'a>, axis: &Axis) -> Expr<'a> {
    let zeros = rows.builder().zeros(rows.dtype(), &rows.dims_with(0, &axis.from));
    zeros.scatter(targets, rows, Some(BinaryOp::Add)).move_axis(0, axis.number)
}

fn interpolate<'a>(x: Expr<'a>, axis: &Axis<'a>) -> Expr<'a> {
    let centres = axis.centres();
    let [low, high] = [centres.floor(), centres.ceil()]
        .map(|positions| x.gather(axis.clamped(positions), axis.number, 0).convert(DType::F32));
    low + (high - low) * (centres - centres.floor()).along(axis.number, low)
}

fn resize<'a>(
    cx: &Lowering<'a>,
    resample: fn(Expr<'a>, &Axis<'a>) -> Expr<'a>,
) -> Lowered<Outputs> {
    let [x, size] = cx.inputs()?;
    let [_, height, width, channels] = sizes("the images", x)?;
    ensure!(at_most(cx.builder(), 1, channels), "the images must have at least one channel");
    let [rows, columns] = Axis::both(cx, &[height, width], &cx.vector_of("size", size, 2)?)?;
    cx.outputs([resample(resample(x, &columns), &rows)])
}

fn gradient<'a>(cx: &Lowering<'a>, taps: fn(&Axis<'a>) -> Taps<'a>) -> Lowered<Outputs> {
    let [dy, x] = cx.inputs()?;
    expect_rank("grads", dy, 4)?;
    expect_rank("original_image", x, 4)?;
    let axes = Axis::both(cx, &x.dims()[1..3], &dy.dims()[1..3])?;
    let dy = dy.convert(if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 });
    cx.outputs([axes.iter().fold(dy, |dy, axis| taps(axis).transpose(dy, axis)).convert(x.dtype())])
}

fn nearest_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [dy, size] = cx.inputs()?;
    expect_rank("grads", dy, 4)?;
    let axes = Axis::both(cx, &cx.vector_of("size", size, 2)?, &dy.dims()[1..3])?;
    let gather_back = |dy: Expr<'a>, axis: &Axis<'a>| {
        added_rows(axis.nearest(), dy.move_axis(axis.number, 0), axis)
    };
    cx.outputs([axes.iter().fold(dy.widened(), gather_back).convert(dy.dtype())])
}
