//! Reading shapes, changing them, and arithmetic on shape vectors.

use tench_graph::PartialShape;

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Shape", shapes).moves(),
    Op::lowered("ShapeN", shapes).moves(),
    Op::lowered("Size", size).moves(),
    Op::lowered("Rank", |cx| unary(cx, |x| x.builder().dim(DType::I32, x.rank()))).moves(),
    Op::lowered("EnsureShape", ensure_shape).moves(),
    Op::lowered("Reshape", reshape).moves(),
    Op::lowered("ExpandDims", expand_dims).moves(),
    Op::lowered("Squeeze", squeeze).moves(),
    Op::lowered("BroadcastTo", broadcast_to).moves(),
    Op::lowered("BroadcastArgs", broadcast_args),
    Op::lowered("BroadcastGradientArgs", broadcast_gradient_args),
    Op::lowered("ConcatOffset", concat_offset),
    Op::lowered("InvertPermutation", invert_permutation),
    Op::lowered("UnravelIndex", unravel_index),
    Op::lowered("DataFormatDimMap", data_format_dim_map),
    Op::lowered("DataFormatVecPermute", data_format_vec_permute),
];

fn shapes<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let dtype = cx.attr_or("out_type", DType::I32)?;
    cx.outputs(cx.all_inputs()?.iter().map(|x| cx.builder().dims(dtype, &x.dims())))
}

fn size<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    cx.outputs([cx.builder().dim(cx.attr_or("out_type", DType::I32)?, x.element_count())])
}

fn ensure_shape<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let shape: &PartialShape = cx.attr("shape")?;
    let agrees =
        |(wanted, size): (&Option<usize>, Dim)| wanted.is_none_or(|n| cx.builder().unify(size, n));
    let fits = |dims: &[_]| dims.len() == x.rank() && dims.iter().zip(x.dims()).all(agrees);
    ensure!(shape.dims().is_none_or(fits), "expected shape {shape}, got {:?}", x.example_shape());
    cx.outputs([x])
}

fn reshape<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [x, shape]) = (cx.builder(), cx.inputs()?);
    ensure!(shape.rank() <= 1, "the shape must be a vector, got shape {:?}", shape.example_shape());
    let mut dims = cx.dims_of(shape)?;
    let asked = b.examples(&dims);
    if let Some(unknown) = asked.iter().position(|&size| size < 0) {
        let valid =
            b.unify(dims.remove(unknown), -1) && dims.iter().all(|size| at_most(b, 0, size));
        ensure!(valid, "shape {asked:?} may have one size of -1, and no other negative size");
        let Some(size) = missing_size(x, &dims) else {
            bail!(InvalidArgument, "cannot reshape shape {:?} to {asked:?}", x.example_shape());
        };
        dims.insert(unknown, size);
    }
    cx.outputs([x.reshape(&dims)])
}

/// The size that makes `others` hold all of `x`. If they hold nothing, zeros are left out of both.
fn missing_size(x: Expr, others: &[Dim]) -> Option<Dim> {
    let (b, product) = (x.builder(), Dim::product(others));
    if b.example(&product) > 0 {
        return divided(b, &x.element_count(), product);
    }
    let nonzero = |dims: &[Dim]| Dim::product(dims.iter().filter(|&size| !b.is_equal(size, 0)));
    Some(nonzero(&x.dims()).floor_div(nonzero(others)))
}

fn expand_dims<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, axis] = cx.inputs()?;
    let [axis] = cx.ints_of(axis)?[..] else {
        bail!(InvalidArgument, "the axis must be one number, got shape {:?}", axis.example_shape());
    };
    cx.outputs([x.expand(axis_index(axis, x.rank() + 1)?)])
}

fn squeeze<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let listed: Vec<i64> = cx.attr_or("squeeze_dims", Vec::new())?;
    let axes: Vec<usize> = if listed.is_empty() {
        (0..x.rank()).filter(|&axis| cx.builder().is_equal(x.dim(axis), 1)).collect()
    } else {
        listed.into_iter().map(|axis| axis_index(axis, x.rank())).collect::<Result<_>>()?
    };
    cx.outputs([x.squeeze(&axes)])
}

fn broadcast_to<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, shape] = cx.inputs()?;
    cx.outputs([x.broadcast_to(&cx.shape_of("the shape", shape)?)])
}

fn two_shapes(cx: &Lowering) -> Lowered<(DType, [Vec<Dim>; 2])> {
    let [x, y] = cx.inputs()?;
    expect_rank("s0", x, 1)?;
    expect_rank("s1", y, 1)?;
    Ok((x.dtype(), [cx.dims_of(x)?, cx.dims_of(y)?]))
}

fn broadcast_args<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, (dtype, [x, y])) = (cx.builder(), two_shapes(cx)?);
    cx.outputs([b.dims(dtype, &b.broadcast_dims(&[&x, &y])?)])
}

/// For each operand, the axes over which its gradient is summed.
fn broadcast_gradient_args<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, (dtype, [x, y])) = (cx.builder(), two_shapes(cx)?);
    if b.unify_all(&x, &y) {
        return cx.outputs([b.dims(dtype, &[]); 2]);
    }
    let rank = b.broadcast_dims(&[&x, &y])?.len();
    cx.outputs([x, y].map(|dims| {
        let added = rank - dims.len();
        let axes = (0..rank).filter(|&axis| axis < added || b.is_equal(&dims[axis - added], 1));
        b.dims(dtype, &Vec::from_iter(axes.map(Dim::from)))
    }))
}

fn concat_offset<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, first) = (cx.builder(), cx.input(1)?);
    let mut common = cx.dims_of(first)?;
    let axis = cx.axis_of(cx.input(0)?, common.len())?;
    let (mut offset, mut offsets) = (vec![Dim::ZERO; common.len()], Vec::new());
    for &shape in &cx.all_inputs()?[1..] {
        let dims = cx.vector_of("each shape", shape, common.len())?;
        common[axis] = dims[axis].clone();
        ensure!(b.unify_all(&dims, &common), "the shapes may differ only along axis {axis}");
        offsets.push(b.dims(first.dtype(), &offset));
        offset[axis] = &offset[axis] + &dims[axis];
    }
    cx.outputs(offsets)
}

fn invert_permutation<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let [length] = sizes("the permutation", x)?;
    let order = x.check_range("x", length);
    let inverse = x.full_like(-1).scatter(order, x.positions(x.dtype(), 0), None);
    inverse.ge(0).require(&x.dims(), "an index is repeated in the permutation");
    cx.outputs([inverse])
}

fn unravel_index<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [indices, shape]) = (cx.builder(), cx.inputs()?);
    ensure!(indices.rank() <= 1, "the indices must be a scalar or a vector");
    ensure!(at_most(b, 1, indices.element_count()), "the indices must not be empty");
    expect_rank("dims", shape, 1)?;
    let dims = cx.shape_of("dims", shape)?;
    let indices = indices.check_range("indices", Dim::product(&dims));
    let coordinate = |axis: usize| indices / Dim::product(&dims[axis + 1..]) % &dims[axis];
    cx.outputs([b.stack(&Vec::from_iter((0..dims.len()).map(coordinate)), 0)])
}

/// The node's two formats, which must be permutations of each other.
fn formats(cx: &Lowering) -> Result<[Vec<u8>; 2]> {
    let (source, target) = (cx.attr_or("src_format", "NHWC")?, cx.attr_or("dst_format", "NCHW")?);
    ensure!(
        matches!(source.len(), 4 | 5)
            && source.len() == target.len()
            && source.chars().all(|letter| target.matches(letter).count() == 1)
            && target.chars().all(|letter| source.contains(letter)),
        "formats '{source}' and '{target}' must be permutations of 4 or 5 letters"
    );
    Ok([source, target].map(Vec::from))
}

/// The position in `within` of each of `letters`.
fn letter_positions<'a>(b: &'a Builder, letters: &[u8], within: &[u8]) -> Expr<'a> {
    let positions = letters.iter().filter_map(|letter| within.iter().position(|l| l == letter));
    b.dims(DType::I32, &Vec::from_iter(positions.map(Dim::from)))
}

fn data_format_dim_map<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let ([x], [source, target]) = (cx.inputs()?, formats(cx)?);
    let table = letter_positions(cx.builder(), &source, &target).convert(x.dtype());
    cx.outputs([table.gather(x.floor_mod(x.like(source.len())), 0, 0)])
}

fn data_format_vec_permute<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [x], mut formats) = (cx.builder(), cx.inputs()?, formats(cx)?);
    expect_min_rank("x", x, 1)?;
    if b.is_less(x.dim(0), formats[0].len()) {
        formats.iter_mut().for_each(|format| format.retain(|letter| b"DHW".contains(letter)));
    }
    let [source, target] = formats;
    expect_shape("x", x, &[source.len().into(), 2.into()][..x.rank().min(2)])?;
    cx.outputs([x.gather(letter_positions(b, &target, &source), 0, 0)])
}
