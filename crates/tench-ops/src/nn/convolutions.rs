//! Convolutions, and their gradients with respect to the input and to the filter.

use tench_ir::Window;

use super::sliding::{PerAxis, Sliding, channels_last};
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Conv2D", |cx| forward(cx, Kind::Dense(2))),
    Op::lowered("Conv2DBackpropInput", |cx| input_gradient(cx, Kind::Dense(2))),
    Op::lowered("Conv2DBackpropFilter", |cx| filter_gradient(cx, Kind::Dense(2))),
    Op::lowered("Conv3D", |cx| forward(cx, Kind::Dense(3))),
    Op::lowered("Conv3DBackpropInputV2", |cx| input_gradient(cx, Kind::Dense(3))),
    Op::lowered("Conv3DBackpropFilterV2", |cx| filter_gradient(cx, Kind::Dense(3))),
    Op::lowered("DepthwiseConv2dNative", |cx| forward(cx, Kind::Depthwise)),
    Op::lowered("DepthwiseConv2dNativeBackpropInput", |cx| input_gradient(cx, Kind::Depthwise)),
    Op::lowered("DepthwiseConv2dNativeBackpropFilter", |cx| filter_gradient(cx, Kind::Depthwise)),
];

/// The most taps of a depthwise filter whose gradients are summed one by one.
const MOST_SEPARATE_TAPS: usize = 49;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// With this many spatial axes. A filter with fewer channels than the input makes groups.
    Dense(usize),
    Depthwise,
}

impl Kind {
    fn rank(self) -> usize {
        if let Kind::Dense(spatial) = self { spatial + 2 } else { 4 }
    }
}

pub(super) struct Convolution {
    pub sliding: Sliding,
    pub groups: usize,
    /// The input channels of each group.
    pub inputs: usize,
    /// The output channels of each group.
    pub outputs: usize,
}

impl Convolution {
    /// `image` is channels-last.
    fn new(cx: &Lowering, kind: Kind, image: Vec<Dim>, filter: &[Dim]) -> Result<Convolution> {
        let (b, rank) = (cx.builder(), kind.rank());
        let shape = Vec::from_iter(filter.iter().map(|size| b.pin(size) as usize));
        ensure!(shape.len() == rank, "the filter must have rank {rank}, got shape {shape:?}");
        let (channels, depth, filters) =
            (b.pin(&image[rank - 1]) as usize, shape[rank - 2], shape[rank - 1]);
        let (groups, inputs, outputs) = match kind {
            Kind::Depthwise => (depth, 1, filters),
            Kind::Dense(_) => {
                let groups = channels.checked_div(depth).unwrap_or(0);
                (groups, depth, filters.checked_div(groups).unwrap_or(0))
            }
        };
        ensure!(
            groups > 0
                && groups * inputs == channels
                && (kind == Kind::Depthwise || groups * outputs == filters),
            "a filter of shape {shape:?} does not suit an input with {channels} channels"
        );
        let code = if kind == Kind::Dense(2) { Code::Unimplemented } else { Code::InvalidArgument };
        let strides = PerAxis::required(cx, "strides", rank)?.spatial("strides", code)?;
        let dilations = PerAxis::or_ones(cx, "dilations", rank)?.spatial("dilations", code)?;
        let even = kind != Kind::Depthwise || strides[0] == strides[1];
        ensure!(even, "a depthwise convolution needs equal strides, got {strides:?}");
        let sliding = Sliding::new(cx, image, &shape[..rank - 2], [&strides, &dilations])?;
        Ok(Convolution { sliding, groups, inputs, outputs })
    }

    fn result_dims(&self) -> Vec<Dim> {
        self.sliding.result_dims(Dim::from(self.groups) * self.outputs)
    }

    /// The filter's shape as the IR has it.
    pub fn filter_dims(&self) -> Vec<Dim> {
        let sizes = self.sliding.windows.iter().map(|window| window.size.into());
        sizes.chain([self.inputs.into(), Dim::from(self.groups) * self.outputs]).collect()
    }

    /// The gradient of a filter for each channel: each tap's is a sum over a shifted image.
    fn gradient_by_taps<'a>(&self, x: Expr<'a>, dy: Expr<'a>) -> Expr<'a> {
        let Sliding { windows, positions, .. } = &self.sliding;
        if positions.iter().any(|count| x.builder().is_equal(count, 0)) {
            return x.builder().zeros(x.dtype(), &self.filter_dims());
        }
        let mut taps = vec![x.padded_for(windows, positions)];
        for (axis, (window, count)) in (1..).zip(windows.iter().zip(positions)) {
            let shifted = |x: Expr<'a>, tap: usize| {
                let start = Dim::from(tap) * window.dilation;
                x.stride_axis(axis, start, count.clone(), window.stride as i64)
            };
            let all = |x| (0..window.size).map(move |tap| shifted(x, tap));
            taps = taps.into_iter().flat_map(all).collect();
        }
        let pixels = Vec::from_iter(0..=windows.len());
        x.builder().stack(&Vec::from_iter(taps.into_iter().map(|tap| (tap * dy).sum(&pixels))), 0)
    }

    /// The gradient of any filter, as a matrix product over patches.
    fn gradient_by_patches<'a>(&self, x: Expr<'a>, dy: Expr<'a>) -> Expr<'a> {
        let (places, taps) = (Dim::product(&self.sliding.result_dims(1)), self.sliding.taps());
        let [groups, inputs, outputs] = [self.groups, self.inputs, self.outputs].map(Dim::from);
        let patches = self.sliding.patches(x, x.like(0));
        let patches = patches.reshape(&[&places, &taps, &groups, &inputs].map(Dim::clone));
        let left = patches.transpose(&[2, 1, 3, 0]).reshape(&[
            groups.clone(),
            taps * inputs,
            places.clone(),
        ]);
        let right = dy.reshape(&[places, groups, outputs]).move_axis(1, 0);
        product(left, right).move_axis(0, 1)
    }

    /// The transposed convolution. Each phase of a stride has its own taps, so one convolution with
    /// stride 1 gives all the phases as channels, and no product has an inserted zero.
    pub fn transposed<'a>(&self, dy: Expr<'a>, filter: Expr<'a>) -> Expr<'a> {
        let Sliding { windows, image, .. } = &self.sliding;
        let spatial = windows.len();
        let [groups, inputs, outputs] = [self.groups, self.inputs, self.outputs].map(Dim::from);
        let (mut padded, mut spacing) = (self.filter_dims(), vec![1; spatial + 2]);
        let (mut by_phase, mut phases, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut backwards, mut positions) = (Vec::new(), Vec::new());
        for (axis, window) in windows.iter().enumerate() {
            // A strided axis spells its dilation out in the filter.
            let (stride, dilation) =
                (window.stride, if window.stride == 1 { window.dilation } else { 1 });
            spacing[axis] = window.dilation / dilation;
            let size = (window.size - 1).saturating_mul(spacing[axis]) / stride + 1;
            padded[axis] = Dim::from(size) * stride;
            by_phase.extend([size, stride].map(Dim::from));
            phases.push(Dim::from(stride));
            let reach = Dim::from(size - 1) * dilation;
            let skipped = window.pad_before.floor_div(stride).min(&reach);
            offsets.push(&window.pad_before - &skipped * stride);
            positions.push((&offsets[axis] + &image[axis + 1]).ceil_div(stride));
            backwards.push(Window { size, stride: 1, dilation, pad_before: reach - skipped });
        }
        let evens = Vec::from_iter((0..spatial).map(|axis| 2 * axis));
        let odds = Vec::from_iter(evens.iter().map(|axis| axis + 1));
        let channel_axes = [inputs.clone(), groups.clone(), outputs.clone()];
        let mut kernel_dims = Vec::from_iter(backwards.iter().map(|window| Dim::from(window.size)));
        kernel_dims.extend([outputs, &groups * Dim::product(&phases) * &inputs]);
        let kernel = filter
            .reshape(&self.filter_dims())
            .spread(filter.like(0), &vec![Dim::ZERO; spatial + 2], &spacing, &padded)
            .reshape(&[&by_phase[..], &channel_axes].concat())
            .reverse(&evens)
            .transpose(
                &[&evens[..], &[2 * spatial + 2, 2 * spatial + 1], &odds, &[2 * spatial]].concat(),
            )
            .reshape(&kernel_dims);

        let split = [&image[..1], &positions, &[groups], &phases, &[inputs]].concat();
        let pairs = (1..=spatial).flat_map(|axis| [axis, spatial + 1 + axis]);
        let order =
            Vec::from_iter([0].into_iter().chain(pairs).chain([spatial + 1, 2 * spatial + 2]));
        let mut whole = image.clone();
        (0..spatial).for_each(|axis| whole[axis + 1] = &positions[axis] * &phases[axis]);
        let phased = dy.conv(kernel, &backwards, &positions, self.groups).reshape(&split);
        (0..spatial).fold(phased.transpose(&order).reshape(&whole), |dx, axis| {
            dx.slice_axis(axis + 1, &offsets[axis], &image[axis + 1])
        })
    }
}

fn forward<'a>(cx: &Lowering<'a>, kind: Kind) -> Lowered<Outputs> {
    let [given, filter] = cx.inputs()?;
    let x = cx.channels_last("the input", given, kind.rank())?;
    let conv = Convolution::new(cx, kind, x.dims(), &filter.dims())?;
    let Sliding { windows, positions, .. } = &conv.sliding;
    let filter = filter.widened().reshape(&conv.filter_dims());
    let y = conv.sliding.centred(cx, x)?.widened().conv(filter, windows, positions, conv.groups);
    cx.outputs([cx.in_data_format(y.convert(given.dtype()))?])
}

fn input_gradient<'a>(cx: &Lowering<'a>, kind: Kind) -> Lowered<Outputs> {
    let ([shape, filter, dy], rank) = (cx.inputs()?, kind.rank());
    let dy = cx.channels_last("out_backprop", dy, rank)?;
    let image = match &cx.shape_of("input_sizes", shape)?[..] {
        [height, width] if kind == Kind::Dense(2) => {
            vec![dy.dim(0), height.clone(), width.clone(), filter.dim(2)]
        }
        _ => channels_last(cx, cx.vector_of("input_sizes", shape, rank)?)?,
    };
    let conv = Convolution::new(cx, kind, image, &filter.dims())?;
    expect_shape("out_backprop", dy, &conv.result_dims())?;
    let dx = conv.transposed(dy.widened(), filter.widened());
    cx.outputs([cx.in_data_format(dx.convert(dy.dtype()))?])
}

fn filter_gradient<'a>(cx: &Lowering<'a>, kind: Kind) -> Lowered<Outputs> {
    let [x, shape, dy] = cx.inputs()?;
    let x = cx.channels_last("the input", x, kind.rank())?;
    let dy = cx.channels_last("out_backprop", dy, kind.rank())?;
    let filter_dims = cx.shape_of("filter_sizes", shape)?;
    let conv = Convolution::new(cx, kind, x.dims(), &filter_dims)?;
    expect_shape("out_backprop", dy, &conv.result_dims())?;
    let has_few_taps =
        conv.sliding.taps().as_usize().is_some_and(|taps| taps <= MOST_SEPARATE_TAPS);
    let (image, gradient) = (x.widened(), dy.widened());
    let filter = match (conv.groups, conv.inputs, conv.outputs) {
        (1, ..) if image.dtype() == DType::F32 => image.correlate(gradient, &conv.sliding.windows),
        (_, 1, 1) if has_few_taps => conv.gradient_by_taps(image, gradient),
        _ => conv.gradient_by_patches(image, gradient),
    };
    cx.outputs([filter.convert(x.dtype()).reshape(&filter_dims)])
}
