//! Moves of spatial blocks to and from the batch and the channels.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("SpaceToDepth", space_to_depth).moves(),
    Op::lowered("DepthToSpace", depth_to_space).moves(),
    Op::lowered("SpaceToBatch", |cx| space_to_batch(cx, square_block(cx)?, cx.input(1)?)),
    Op::lowered("SpaceToBatchND", |cx| space_to_batch(cx, block_shape(cx)?, cx.input(2)?)),
    Op::lowered("BatchToSpace", |cx| batch_to_space(cx, square_block(cx)?, cx.input(1)?)),
    Op::lowered("BatchToSpaceND", |cx| batch_to_space(cx, block_shape(cx)?, cx.input(2)?)),
];

fn block_size(cx: &Lowering) -> Result<Dim> {
    let size: i32 = cx.attr("block_size")?;
    ensure!(size >= 2, "block_size must be 2 or more, got {size}");
    Ok(size.into())
}

fn square_block(cx: &Lowering) -> Lowered<Vec<Dim>> {
    expect_rank("the input", cx.input(0)?, 4)?;
    Ok(vec![block_size(cx)?; 2])
}

fn block_shape(cx: &Lowering) -> Lowered<Vec<Dim>> {
    let block = cx.input(1)?;
    expect_rank("block_shape", block, 1)?;
    let sizes = cx.ints_of(block)?;
    ensure!(sizes.iter().all(|&size| size >= 1), "block_shape must be positive, got {sizes:?}");
    expect_min_rank("the input", cx.input(0)?, 1 + sizes.len())?;
    Ok(sizes.into_iter().map(Dim::from).collect())
}

fn blocks(b: &Builder, name: &str, size: &Dim, block: &Dim) -> Result<Dim> {
    let uneven =
        || error!(InvalidArgument, "{name} {} is not a multiple of {block}", b.example(size));
    divided(b, size, block).ok_or_else(uneven)
}

/// Splits `x` into six axes, swaps the middle two, and joins them as `result`.
fn swap_middle<'a>(x: Expr<'a>, split: [&Dim; 6], result: [Dim; 4]) -> Expr<'a> {
    x.reshape(&split.map(Dim::clone)).move_axis(2, 3).reshape(&result)
}

fn space_to_depth<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, side) = (cx.builder(), &block_size(cx)?);
    let x = cx.channels_last("the input", cx.input(0)?, 4)?;
    let [n, h, w, c] = &sizes("the input", x)?;
    let (rows, columns) = (&blocks(b, "height", h, side)?, &blocks(b, "width", w, side)?);
    let result = [n.clone(), rows.clone(), columns.clone(), c * side * side];
    cx.outputs([cx.in_data_format(swap_middle(x, [n, rows, side, columns, side, c], result))?])
}

fn depth_to_space<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let side = &block_size(cx)?;
    let x = cx.channels_last("the input", cx.input(0)?, 4)?;
    let [n, h, w, c] = &sizes("the input", x)?;
    let depth = &blocks(cx.builder(), "depth", c, &(side * side))?;
    let result = [n.clone(), h * side, w * side, depth.clone()];
    cx.outputs([cx.in_data_format(swap_middle(x, [n, h, w, side, side, depth], result))?])
}

fn space_to_batch<'a>(cx: &Lowering<'a>, block: Vec<Dim>, paddings: Expr<'a>) -> Lowered<Outputs> {
    let (x, spatial) = (cx.input(0)?, block.len());
    let [before, after] = cx.margins_of("paddings", paddings, spatial)?.map(|mut amounts| {
        amounts.insert(0, Dim::ZERO);
        amounts.resize(x.rank(), Dim::ZERO);
        amounts
    });
    let x = x.pad(0, &before, &after);
    let (mut split, mut result) = (vec![x.dim(0)], x.dims_with(0, x.dim(0) * Dim::product(&block)));
    for (size, side) in result[1..].iter_mut().zip(block) {
        *size = blocks(cx.builder(), "padded size", size, &side)?;
        split.extend([size.clone(), side]);
    }
    split.push(Dim::product(&result[1 + spatial..]));
    let (sides, counts) = ((1..=spatial).map(|i| 2 * i), (0..=spatial).map(|i| 2 * i + 1));
    let order = Vec::from_iter(sides.chain([0]).chain(counts));
    cx.outputs([x.reshape(&split).transpose(&order).reshape(&result)])
}

fn batch_to_space<'a>(cx: &Lowering<'a>, block: Vec<Dim>, crops: Expr<'a>) -> Lowered<Outputs> {
    let (x, spatial) = (cx.input(0)?, block.len());
    let [before, after] = cx.margins_of("crops", crops, spatial)?;
    let mut whole =
        x.dims_with(0, blocks(cx.builder(), "batch", &x.dim(0), &Dim::product(&block))?);
    let split = [&block, &whole[..=spatial], &[Dim::product(&whole[1 + spatial..])]].concat();
    whole[1..].iter_mut().zip(block).for_each(|(size, side)| *size = &*size * side);
    let pairs = (0..spatial).flat_map(|i| [spatial + 1 + i, i]);
    let order = Vec::from_iter([spatial].into_iter().chain(pairs).chain([2 * spatial + 1]));
    let uncropped = x.reshape(&split).transpose(&order).reshape(&whole);
    cx.outputs([(0..spatial).fold(uncropped, |x, i| {
        x.slice_axis(i + 1, &before[i], &whole[i + 1] - &before[i] - &after[i])
    })])
}
