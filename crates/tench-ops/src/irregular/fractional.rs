//! Pooling over cells of random sizes, which shrinks an image by any ratio.

use std::ops::Range;

use tench_numerics::random::{Draws, Philox, permutation};

use super::kit::*;
use crate::Kernel;

pub(super) const OPS: &[Op] = &[
    Op::built("FractionalMaxPool", |cx| pool(cx, maxima)),
    Op::built("FractionalAvgPool", |cx| pool(cx, averages)),
    Op::host("FractionalMaxPoolGrad", maximum_gradient),
    Op::host("FractionalAvgPoolGrad", average_gradient),
];

/// The cells that divide each image of a batch.
struct Grid {
    image: [usize; 4],
    /// The rows of each band, and the columns of each.
    bands: [Vec<Range<usize>>; 2],
}

impl Grid {
    fn new(cx: &Setup, image: [usize; 4], edges: [&Tensor; 2]) -> Result<Grid> {
        let overlap = usize::from(cx.attr_or("overlapping", false)?);
        let bands = |axis: usize| {
            let (name, length) = ("the pooling sequence", image[axis + 1]);
            let edges = indices_below(name, &int_vector(name, edges[axis])?, length + 1)?;
            ensure!(edges.is_sorted_by(|a, b| a < b), "{name} must rise, got {edges:?}");
            Ok(edges.windows(2).map(|pair| pair[0]..length.min(pair[1] + overlap)).collect())
        };
        Ok(Grid { image, bands: [bands(0)?, bands(1)?] })
    }

    fn shape(&self) -> [usize; 4] {
        [self.image[0], self.bands[0].len(), self.bands[1].len(), self.image[3]]
    }

    /// The pixels of each cell, numbered through the batch.
    fn cells(&self) -> impl Iterator<Item = impl Iterator<Item = usize> + Clone> {
        let [images, bands, across, _] = self.shape();
        let [_, height, width, _] = self.image;
        (0..images * bands * across).map(move |cell| {
            let (image, columns) = (cell / across / bands, &self.bands[1][cell % across]);
            self.bands[0][cell / across % bands].clone().flat_map(move |row| {
                columns.clone().map(move |column| (image * height + row) * width + column)
            })
        })
    }

    fn memberships(&self) -> Result<(Vec<Move>, Tensor)> {
        let moves = |(to, pixels): (usize, _)| Iterator::map(pixels, move |from| Move { from, to });
        let sizes = Vec::from_iter(self.cells().map(|pixels| pixels.count() as i64));
        Ok((self.cells().enumerate().flat_map(moves).collect(), vector(&sizes)?))
    }

    /// The position of the first maximum in each cell and channel.
    fn winners(&self, x: &Tensor) -> Result<Vec<usize>> {
        match x.dtype().is_integer() {
            true => Ok(self.winners_among(&ints("the input", x)?)),
            false => Ok(self.winners_among(converted(x, DType::F64)?.as_slice::<f64>()?)),
        }
    }

    fn winners_among<T: PartialOrd>(&self, values: &[T]) -> Vec<usize> {
        let (channels, mut winners) = (self.image[3], Vec::new());
        for pixels in self.cells() {
            winners.extend((0..channels).filter_map(|channel| {
                let positions = pixels.clone().map(|pixel| pixel * channels + channel);
                positions.reduce(|best, next| if values[next] > values[best] { next } else { best })
            }));
        }
        winners
    }
}

/// Edges that divide `length` into `count` parts, whose sizes differ by at most one.
fn edges(source: &mut Philox, length: usize, count: usize, regular: bool) -> Result<Tensor> {
    let (least, mut edges) = (length / count, vec![0; count + 1]);
    if regular {
        let ratio = length as f64 / count as f64;
        let at_start = (least + 2) as f64 / ratio - 1.0;
        let at_end = (length + 1 - least) as f64 / ratio - (count - 1) as f64;
        let phase = Draws::new(*source).double() * at_start.min(at_end);
        for (part, edge) in edges.iter_mut().enumerate().skip(1) {
            *edge = (ratio * (part as f64 + phase)).ceil() as i64 - 1;
        }
        edges[count] = length as i64;
    } else {
        for (part, rank) in permutation(*source, count).into_iter().enumerate() {
            edges[part + 1] = edges[part] + least as i64 + i64::from(rank < length % count);
        }
    }
    *source = source.skipped(if regular { 1 } else { count.div_ceil(4) as u128 });
    vector(&edges)
}

fn pool(cx: &Setup, reduce: fn(&Grid, &Tensor) -> Result<Tensor>) -> Result<Kernel> {
    let ratios: Vec<f32> = cx.attr("pooling_ratio")?;
    let valid = ratios.len() == 4 && ratios.iter().all(|&ratio| ratio >= 1.0);
    ensure!(valid, "pooling_ratio must be four numbers from 1 up, got {ratios:?}");
    if [ratios[0], ratios[3]] != [1.0; 2] {
        bail!(Unimplemented, "pooling_ratio must be 1 on the batch and the channels");
    }
    let seeds = (cx.attr_or("seed", 0i64)? as u64, cx.attr_or("seed2", 0i64)? as u64);
    let fixed = match (cx.attr_or("deterministic", false)?, seeds) {
        (false, (0, 0)) => None,
        (false, _) => bail!(InvalidArgument, "seeds need deterministic to be set"),
        (true, (0, 0)) => Some(Philox::from_entropy()),
        (true, (seed, seed2)) => Some(Philox::seeded(seed, seed2)),
    };
    let regular = cx.attr_or("pseudo_random", false)?;
    Ok(Box::new(move |cx| {
        let ([x], mut source) = (cx.inputs()?, fixed.unwrap_or_else(Philox::from_entropy));
        let image: [usize; 4] = sizes("the input", &x)?;
        let counts = [0, 1, 2, 3].map(|axis| (image[axis] as f32 / ratios[axis]) as usize);
        ensure!(!counts.contains(&0), "{x:?} is too small for pooling_ratio {ratios:?}");
        let rows = edges(&mut source, image[1], counts[1], regular)?;
        let columns = edges(&mut source, image[2], counts[2], regular)?;
        cx.outputs([reduce(&Grid::new(cx, image, [&rows, &columns])?, &x)?, rows, columns])
    }))
}

fn maxima(grid: &Grid, x: &Tensor) -> Result<Tensor> {
    take(x, 1, &grid.winners(x)?, &grid.shape())
}

fn averages(grid: &Grid, x: &Tensor) -> Result<Tensor> {
    let (moves, sizes) = grid.memberships()?;
    let totals = reduce_rows(BinaryOp::Add, x, grid.image[3], &moves, &grid.shape())?;
    scale_rows(BinaryOp::Div, totals, &sizes)
}

fn maximum_gradient(cx: &mut Host) -> Result<Tensors> {
    let [x, y, dy, rows, columns] = cx.inputs()?;
    let grid = Grid::new(cx, sizes("orig_input", &x)?, [&rows, &columns])?;
    ensure!(!x.is_empty(), "orig_input must not be empty, got {x:?}");
    expect_shape("orig_output", &y, &grid.shape())?;
    expect_shape("out_backprop", &dy, &grid.shape())?;
    cx.outputs([reduce_rows(BinaryOp::Add, &dy, 1, &moves_to(grid.winners(&x)?), x.shape())?])
}

/// Integers are divided as doubles too, and rounded only at the end.
fn average_gradient(cx: &mut Host) -> Result<Tensors> {
    let [shape, dy, rows, columns] = cx.inputs()?;
    expect_shape("orig_input_tensor_shape", &shape, &[4])?;
    let image = shape_of("orig_input_tensor_shape", &ints("the shape", &shape)?)?;
    ensure!(!image.contains(&0), "the input must not be empty, got shape {image:?}");
    tench_tensor::byte_size(DType::F64, &image)?;
    let grid = Grid::new(cx, [0, 1, 2, 3].map(|axis| image[axis]), [&rows, &columns])?;
    expect_shape("out_backprop", &dy, &grid.shape())?;
    let (mut moves, sizes) = grid.memberships()?;
    moves.iter_mut().for_each(|step| *step = Move { from: step.to, to: step.from });
    let shares = scale_rows(BinaryOp::Div, converted(&dy, DType::F64)?, &sizes)?;
    let dx = reduce_rows(BinaryOp::Add, &shares, image[3], &moves, &image)?;
    cx.outputs([converted(&dx, dy.dtype())?])
}
