//! Ops that are other ops in another spelling, or several of them fused by TensorFlow's tools.

use tench_graph::{Attr, Node, NodeId, PartialShape};

use crate::formula::*;
use crate::{LoneNode, Traced, find_op};

pub(crate) const OPS: &[Op] = &[
    Op::lowered("Conv", convolution),
    Op::lowered("Conv2DBackpropInputV2", |cx| with_shape_of(cx, "Conv2DBackpropInput", 0)),
    Op::lowered("Conv2DBackpropFilterV2", |cx| with_shape_of(cx, "Conv2DBackpropFilter", 1)),
    Op::lowered("Conv3DBackpropInput", |cx| with_shape_of(cx, "Conv3DBackpropInputV2", 0)),
    Op::lowered("Conv3DBackpropFilter", |cx| with_shape_of(cx, "Conv3DBackpropFilterV2", 1)),
    Op::lowered("FusedPadConv2D", |cx| padded_convolution(cx, cx.inputs()?)),
    Op::lowered("FusedResizeAndPadConv2D", resized_convolution),
    Op::lowered("_FusedConv2D", |cx| with_epilogue(cx, "Conv2D")),
    Op::lowered("_FusedDepthwiseConv2dNative", |cx| with_epilogue(cx, "DepthwiseConv2dNative")),
    Op::lowered("_FusedMatMul", |cx| with_epilogue(cx, "MatMul")),
    Op::lowered("MaxPoolGradGradWithArgmax", second_gradient_with_argmax),
    Op::lowered("SegmentSumV2", |cx| counted_segments(cx, "UnsortedSegmentSum")),
    Op::lowered("SegmentProdV2", |cx| counted_segments(cx, "UnsortedSegmentProd")),
    Op::lowered("SegmentMaxV2", |cx| counted_segments(cx, "UnsortedSegmentMax")),
    Op::lowered("SegmentMinV2", |cx| counted_segments(cx, "UnsortedSegmentMin")),
    Op::lowered("BatchMatrixBandPart", |cx| renamed(cx, "MatrixBandPart")),
    Op::lowered("BatchMatrixDiag", |cx| renamed(cx, "MatrixDiag")),
    Op::lowered("BatchMatrixDiagPart", |cx| renamed(cx, "MatrixDiagPart")),
    Op::lowered("BatchMatrixSetDiag", |cx| renamed(cx, "MatrixSetDiag")),
    Op::lowered("ApproxTopK", approximate_top_k),
    Op::lowered("ParallelConcat", parallel_concat),
];

/// The outputs of `op` on `inputs`, with this node's attributes and then `changed`.
fn lowered_as<'a>(
    cx: &Lowering<'a>,
    op: &str,
    inputs: &[Expr<'a>],
    changed: &[(&str, Attr)],
) -> Lowered<Vec<Expr<'a>>> {
    let with =
        |attrs: tench_graph::Attrs, (name, attr): &(&str, Attr)| attrs.with(name, attr.clone());
    let node = Node {
        op: op.to_owned(),
        inputs: vec![NodeId(0).output(0); inputs.len()],
        attrs: changed.iter().fold(cx.attrs.clone(), with),
        ..Node::default()
    };
    let given = LoneNode::new(inputs.iter().map(|input| input.value()).collect());
    let lower = find_op(op).and_then(|op| op.lower).expect("the op has a lowering");
    let tensor = |output| match output {
        Traced::Tensor(value) => Ok(cx.builder().expr(value)),
        Traced::List(_) => Err(Stop::Host),
    };
    lower(&Lowering::new(&node, cx.builder(), &given))?.into_iter().map(tensor).collect()
}

fn applied<'a>(cx: &Lowering<'a>, op: &str, inputs: &[Expr<'a>]) -> Lowered<Expr<'a>> {
    Ok(lowered_as(cx, op, inputs, &[])?[0])
}

fn renamed(cx: &Lowering, op: &str) -> Lowered<Outputs> {
    cx.outputs([applied(cx, op, &cx.all_inputs()?)?])
}

/// Integers of the same shape, in a form that a lowering can read although it sees no inputs.
fn readable<'a>(cx: &Lowering<'a>, x: Expr<'a>) -> Lowered<Expr<'a>> {
    Ok(cx.builder().dims(DType::I64, &cx.dims_of(x)?).reshape(&x.dims()))
}

/// Any number of batch axes, and two or three spatial ones.
fn convolution<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let ([x, filter], batch_axes) = (cx.inputs()?, cx.attr_or("batch_dims", 1usize)?);
    let op = match x.rank().checked_sub(batch_axes) {
        Some(3) => "Conv2D",
        Some(4) => "Conv3D",
        _ => bail!(
            InvalidArgument,
            "shape {:?} must have {batch_axes} batch axes, 2 or 3 spatial axes and channels",
            x.example_shape()
        ),
    };
    let (batch, image) = (x.dims()[..batch_axes].to_vec(), x.dims().split_off(batch_axes));
    expect_rank("the filter", filter, image.len() + 1)?;
    let channels = &image[if cx.is_channels_first()? { 0 } else { image.len() - 1 }];
    let (b, groups) = (cx.builder(), cx.attr_or("groups", 1i64)?);
    let depth = filter.dim(image.len() - 1);
    ensure!(
        b.unify(channels, &depth * groups),
        "{groups} groups of {} channels do not make {}",
        b.example(&depth),
        b.example(channels)
    );
    let ones = ("dilations", Attr::List(vec![Attr::Int(1); image.len() + 1]));
    let defaults = cx.attr_or("dilations", Vec::<i64>::new())?.is_empty().then_some(ones);
    let x = x.reshape(&[vec![Dim::product(&batch)], image].concat());
    let y = lowered_as(cx, op, &[x, filter], defaults.as_slice())?[0];
    cx.outputs([y.reshape(&[&batch, &y.dims()[1..]].concat())])
}

/// These gradients take a tensor where their twins take its shape.
fn with_shape_of<'a>(cx: &Lowering<'a>, op: &str, index: usize) -> Lowered<Outputs> {
    let mut inputs = cx.inputs::<3>()?;
    inputs[index] = cx.builder().dims(DType::I64, &inputs[index].dims());
    cx.outputs([applied(cx, op, &inputs)?])
}

fn padded_convolution<'a>(
    cx: &Lowering<'a>,
    [x, paddings, filter]: [Expr<'a>; 3],
) -> Lowered<Outputs> {
    let padded = applied(cx, "MirrorPad", &[x, readable(cx, paddings)?])?;
    cx.outputs([applied(cx, "Conv2D", &[padded, filter])?])
}

fn resized_convolution<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, size, paddings, filter] = cx.inputs()?;
    let corners = ("align_corners", Attr::Bool(cx.attr_or("resize_align_corners", false)?));
    let resized = lowered_as(cx, "ResizeBilinear", &[x, readable(cx, size)?], &[corners])?[0];
    padded_convolution(cx, [resized.convert(x.dtype()), paddings, filter])
}

/// `op` on the first two inputs, and then each of `fused_ops`, which take the other inputs in turn.
fn with_epilogue<'a>(cx: &Lowering<'a>, op: &str) -> Lowered<Outputs> {
    let mut y = applied(cx, op, &[cx.input(0)?, cx.input(1)?])?;
    let mut operands = (2..).map(|index| cx.input(index));
    let mut operand = || operands.next().expect("the range has no end");
    let channels = if cx.is_channels_first()? { 1 } else { y.rank() - 1 };
    for step in cx.attr_or("fused_ops", Vec::<&str>::new())? {
        y = match step {
            "BiasAdd" | "Add" => applied(cx, step, &[y, operand()?])?,
            "Relu" | "Relu6" | "Elu" | "Tanh" | "Sigmoid" => applied(cx, step, &[y])?,
            "LeakyRelu" => {
                let alpha = Attr::Float(cx.attr_or("leakyrelu_alpha", 0.2)?);
                lowered_as(cx, step, &[y], &[("alpha", alpha)])?[0]
            }
            "FusedBatchNorm" => {
                let given = [operand()?, operand()?, operand()?, operand()?];
                for statistic in given {
                    expect_shape("a batch norm's operand", statistic, &[y.dim(channels)])?;
                }
                let [scale, offset, mean, variance] = given.map(|x| x.along(channels, y));
                let epsilon = f64::from(cx.attr_or("epsilon", 1e-4f32)?);
                (y - mean) * (scale * (variance + epsilon).rsqrt()) + offset
            }
            other => bail!(Unimplemented, "the fused op {other} is not supported"),
        };
    }
    cx.outputs([y])
}

fn second_gradient_with_argmax<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, dx, argmax] = cx.inputs()?;
    expect_shape("grad", dx, &x.dims())?;
    expect_shape("argmax", argmax, &applied(cx, "MaxPool", &[x])?.dims())?;
    if cx.attr_or("include_batch_in_index", false)? {
        return cx.outputs([dx.flatten().gather(
            argmax.check_range("argmax", x.element_count()),
            0,
            0,
        )]);
    }
    let image = Dim::product(&x.dims()[1..]);
    let rows = dx.reshape(&[x.dim(0), image.clone()]);
    cx.outputs([rows.gather(argmax.check_range("argmax", image), 1, 1)])
}

/// TensorFlow has these only under XLA, where they are the unsorted ops.
fn counted_segments<'a>(cx: &Lowering<'a>, op: &str) -> Lowered<Outputs> {
    let [data, ids, count] = cx.inputs()?;
    expect_rank("segment_ids", ids, 1)?;
    cx.outputs([applied(cx, op, &[data, ids, readable(cx, count)?])?])
}

/// Exact, as on TensorFlow's CPU.
fn approximate_top_k<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    if !cx.attr_or("aggregate_to_topk", true)? {
        bail!(Unimplemented, "aggregate_to_topk=False is not supported");
    }
    let axis = axis_index(cx.attr_or("reduction_dimension", -1)?, x.rank())?;
    let (last, k) = (x.rank() - 1, Dim::from(cx.attr::<i64>("k")?));
    let rows = x.move_axis(axis, last);
    let positions = rows.top_k(k, cx.attr_or("is_max_k", true)?);
    let both = [rows.gather(positions, last, last), positions.convert(DType::I32)];
    cx.outputs(both.map(|y| y.move_axis(last, axis)))
}

fn parallel_concat<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (rows, declared) = (cx.all_inputs()?, cx.attr::<PartialShape>("shape")?);
    let Some(shape) = declared.to_shape().filter(|shape| shape.first() == Some(&rows.len())) else {
        bail!(InvalidArgument, "shape {declared} must be known, and have {} rows", rows.len());
    };
    let dims = Vec::from_iter([1].iter().chain(&shape[1..]).map(|&size| Dim::from(size)));
    rows.iter().try_for_each(|&row| expect_shape("each value", row, &dims))?;
    ensure!(!rows.is_empty(), "there is nothing to concatenate");
    cx.outputs([cx.builder().concat(&rows, 0)])
}
