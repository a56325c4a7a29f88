//! Joining, splitting, reordering and padding.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Transpose", |cx| transpose(cx, cx.input(0)?)).moves(),
    Op::lowered("ConjugateTranspose", |cx| transpose(cx, cx.input(0)?.conj())).moves(),
    Op::lowered("Concat", |cx| concat(cx, cx.all_inputs()?.split_first())).moves(),
    Op::lowered("ConcatV2", |cx| concat(cx, cx.all_inputs()?.split_last())).moves(),
    Op::lowered("Pack", pack).moves(),
    Op::lowered("Unpack", unpack).moves(),
    Op::lowered("Split", split).moves(),
    Op::lowered("SplitV", split_unevenly).moves(),
    Op::lowered("Tile", tile).moves(),
    Op::lowered("Reverse", reverse_flagged).moves(),
    Op::lowered("ReverseV2", reverse).moves(),
    Op::lowered("ReverseSequence", reverse_sequence).moves(),
    Op::lowered("Roll", roll).moves(),
    Op::lowered("Pad", |cx| pad(cx, cx.input(0)?.like(0))).moves(),
    Op::lowered("PadV2", |cx| pad(cx, cx.input(2)?)).moves(),
    Op::lowered("MirrorPad", mirror_pad).moves(),
    Op::lowered("MirrorPadGrad", mirror_pad_gradient),
];

/// Far above what a model splits into, and low enough to refuse a corrupt count at once.
const MAX_PARTS: usize = 1 << 20;

fn transpose<'a>(cx: &Lowering<'a>, x: Expr<'a>) -> Lowered<Outputs> {
    let order = cx.input(1)?;
    expect_shape("perm", order, &[x.rank().into()])?;
    cx.outputs([x.transpose(&distinct_axes(&cx.ints_of(order)?, x.rank())?)])
}

fn concat<'a>(cx: &Lowering<'a>, inputs: Option<(&Expr<'a>, &[Expr<'a>])>) -> Lowered<Outputs> {
    let Some((&axis, parts @ [first, ..])) = inputs else {
        bail!(InvalidArgument, "there is nothing to concatenate");
    };
    let axis = axis_index(cx.int_of("the axis", axis)?, first.rank())?;
    cx.outputs([cx.builder().concat(parts, axis)])
}

fn pack<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (first, parts) = (cx.input(0)?, cx.all_inputs()?);
    parts.iter().try_for_each(|&part| expect_shape("each input", part, &first.dims()))?;
    cx.outputs([cx.builder().stack(&parts, axis_index(cx.attr_or("axis", 0)?, first.rank() + 1)?)])
}

fn part_count(cx: &Lowering, name: &str) -> Result<usize> {
    let count = cx.attr(name)?;
    ensure!(count <= MAX_PARTS, "{name} is {count}, over the limit of {MAX_PARTS}");
    Ok(count)
}

fn unpack<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x] = cx.inputs()?;
    let (axis, count) = (axis_index(cx.attr_or("axis", 0)?, x.rank())?, part_count(cx, "num")?);
    expect_shape("the input", x, &x.dims_with(axis, count))?;
    cx.outputs((0..count).map(|index| x.slice_axis(axis, index, 1).squeeze(&[axis])))
}

fn split<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [axis, x] = cx.inputs()?;
    let (axis, count) = (cx.axis_of(axis, x.rank())?, part_count(cx, "num_split")?);
    let Some(size) = divided(cx.builder(), &x.dim(axis), count) else {
        let shape = x.example_shape();
        bail!(
            InvalidArgument,
            "axis {axis} of shape {shape:?} does not split in {count} equal parts"
        );
    };
    cx.outputs((0..count).map(|index| x.slice_axis(axis, &size * index, &size)))
}

fn split_unevenly<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [x, lengths, axis]) = (cx.builder(), cx.inputs()?);
    let axis = axis_index(cx.int_of("split_dim", axis)?, x.rank())?;
    let mut lengths = cx.vector_of("size_splits", lengths, part_count(cx, "num_split")?)?;
    let asked = b.examples(&lengths);
    if let Some(rest) = lengths.iter().position(|length| b.unify(length, -1)) {
        lengths[rest] = x.dim(axis) - (Dim::sum(&lengths) - &lengths[rest]);
    }
    ensure!(
        lengths.iter().all(|length| at_most(b, 0, length))
            && b.unify(Dim::sum(&lengths), x.dim(axis)),
        "axis {axis} of shape {:?} does not split in sizes {asked:?}",
        x.example_shape()
    );
    let mut end = Dim::ZERO;
    cx.outputs(lengths.iter().map(|length| {
        end = &end + length;
        x.slice_axis(axis, &end - length, length)
    }))
}

fn tile<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, multiples] = cx.inputs()?;
    expect_shape("multiples", multiples, &[x.rank().into()])?;
    let (mut repeated, mut axes, mut tiled) = (Vec::new(), Vec::new(), Vec::new());
    for (count, size) in cx.shape_of("multiples", multiples)?.into_iter().zip(x.dims()) {
        tiled.push(&count * &size);
        if count.is(1) || size.is(1) {
            repeated.push(count * size);
        } else {
            repeated.extend([count, size]);
        }
        axes.push(repeated.len() - 1);
    }
    cx.outputs([x.broadcast(&repeated, &axes).reshape(&tiled)])
}

fn reverse_flagged<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, flags] = cx.inputs()?;
    expect_shape("dims", flags, &[x.rank().into()])?;
    let flags = cx.known(flags)?;
    cx.outputs([x.reverse(&Vec::from_iter((0..x.rank()).filter(|&axis| flags.bytes()[axis] != 0)))])
}

fn reverse<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, axes] = cx.inputs()?;
    if x.rank() == 0 {
        return cx.outputs([x]);
    }
    expect_rank("the axis", axes, 1)?;
    cx.outputs([x.reverse(&distinct_axes(&cx.ints_of(axes)?, x.rank())?)])
}

fn reverse_sequence<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [x, lengths] = cx.inputs()?;
    let (batch, time): (usize, usize) = (cx.attr_or("batch_dim", 0)?, cx.attr("seq_dim")?);
    distinct_axes(&[batch as i64, time as i64], x.rank())?;
    expect_shape("seq_lengths", lengths, &[x.dim(batch)])?;
    let lengths = lengths.check_range("seq_lengths", x.dim(time) + 1);
    let step = cx.builder().iota(lengths.dtype(), &[x.dim(batch), x.dim(time)], 1);
    let length = lengths.along(0, step);
    let source = step.lt(length).select(length - 1 - step, step);
    let reversed = x.move_axis(batch, 0).gather(source, time + usize::from(time < batch), 1);
    cx.outputs([reversed.move_axis(0, batch)])
}

fn roll<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, [mut x, shifts, axes]) = (cx.builder(), cx.inputs()?);
    expect_min_rank("the input", x, 1)?;
    ensure!(axes.rank() <= 1, "the axis must be a scalar or a vector");
    expect_shape("the shift", shifts, &axes.dims())?;
    for (axis, shift) in cx.ints_of(axes)?.into_iter().zip(cx.dims_of(shifts)?) {
        let axis = axis_index(axis, x.rank())?;
        let size = x.dim(axis);
        x = if shift.as_const().is_some() && size.as_const().is_some() {
            let moved = shift.floor_mod(size.max(1));
            let kept = size - &moved;
            b.concat(&[x.slice_axis(axis, &kept, moved), x.slice_axis(axis, 0, kept)], axis)
        } else {
            let source = b.iota(DType::I64, &[x.dim(axis)], 0) - shift;
            x.gather(source.floor_mod(source.like(size)), axis, 0)
        };
    }
    cx.outputs([x])
}

fn pad<'a>(cx: &Lowering<'a>, filler: Expr<'a>) -> Lowered<Outputs> {
    let x = cx.input(0)?;
    let [before, after] = cx.margins_of("paddings", cx.input(1)?, x.rank())?;
    cx.outputs([x.pad(filler, &before, &after)])
}

/// Checks that `size` elements can be mirrored so far. Gives how many the mirror leaves out at
/// each edge.
fn mirror_gap(cx: &Lowering, size: &Dim, before: &Dim, after: &Dim) -> Result<i64> {
    let gap = match cx.attr("mode")? {
        "REFLECT" => 1,
        "SYMMETRIC" => 0,
        other => bail!(InvalidArgument, "the mode must be REFLECT or SYMMETRIC, got '{other}'"),
    };
    let b = cx.builder();
    ensure!(
        at_most(b, before + gap, size) && at_most(b, after + gap, size),
        "paddings {} and {} are too large to mirror {} elements",
        b.example(before),
        b.example(after),
        b.example(size)
    );
    Ok(gap)
}

fn mirror_pad<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [mut x, paddings] = cx.inputs()?;
    let [before, after] = cx.margins_of("paddings", paddings, x.rank())?;
    for (axis, (before, after)) in before.into_iter().zip(after).enumerate() {
        let size = x.dim(axis);
        let gap = mirror_gap(cx, &size, &before, &after)?;
        let head = x.stride_axis(axis, &before + (gap - 1), before, -1);
        let tail = x.stride_axis(axis, size - (gap + 1), after, -1);
        let parts = [head, x, tail].into_iter().filter(|&part| part == x || !part.dim(axis).is(0));
        x = cx.builder().concat(&Vec::from_iter(parts), axis);
    }
    cx.outputs([x])
}

fn mirror_pad_gradient<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let [mut dy, paddings] = cx.inputs()?;
    let rank = dy.rank();
    let [before, after] = cx.margins_of("paddings", paddings, rank)?;
    for (axis, (before, after)) in before.into_iter().zip(after).enumerate() {
        let size = dy.dim(axis) - &before - &after;
        let gap = mirror_gap(cx, &size, &before, &after)?;
        let mut sum = dy.slice_axis(axis, &before, &size);
        let tail = (&before + &size, &after, &size - &after - gap);
        for (start, length, target) in [(Dim::ZERO, &before, gap.into()), tail] {
            let mut offsets = vec![Dim::ZERO; rank];
            offsets[axis] = target;
            let margin = dy.slice_axis(axis, start, length).reverse(&[axis]);
            sum = sum + margin.spread(dy.like(0), &offsets, &vec![1; rank], &sum.dims());
        }
        dy = sum;
    }
    cx.outputs([dy])
}
