//! The arrangements in which kernels want their weights.

use tench_codegen::{GemmSpec, Isa, winograd_filter_matrix};
use tench_tensor::{DType, Result, Tensor, bf16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Row-major, as it is.
    Plain,
    /// Matrices whose rows span this many axes, as `[matrices, panels, rows, panel width]`.
    Panels { row_axes: usize },
    /// A `[3, 3, C, F]` filter, as one matrix in panels for each point of a tile of this side.
    Winograd { side: usize },
    /// A vector, this many times over.
    Repeated { times: usize },
    /// Just a bool: whether all of its `f32`s are finite.
    AllFinite,
}

impl Packing {
    pub fn apply(self, value: Tensor, isa: Isa) -> Result<Tensor> {
        let width = isa.panel_width(GemmSpec::arithmetic_for(value.dtype()));
        match self {
            Packing::Plain => Ok(value),
            Packing::Panels { row_axes } => match value.dtype() {
                DType::F64 => panels::<f64>(&value, row_axes, width),
                DType::BF16 => panels::<bf16>(&value, row_axes, width),
                DType::I8 => panels::<i8>(&value, row_axes, width),
                _ => panels::<f32>(&value, row_axes, width),
            },
            Packing::Winograd { side } => winograd(&value, side, width),
            Packing::AllFinite => {
                let all = value.as_slice::<f32>()?.iter().fold(true, |all, x| all & x.is_finite());
                Ok(Tensor::scalar(all))
            }
            Packing::Repeated { times } => Tensor::from_bytes(
                value.dtype(),
                &[times, value.len()],
                &value.bytes().repeat(times),
            ),
        }
    }
}

fn panels<T: tench_tensor::Element + Default>(
    value: &Tensor,
    row_axes: usize,
    width: usize,
) -> Result<Tensor> {
    let (&columns, outer) = value.shape().split_last().expect("a matrix has columns");
    let (batch, rows) = outer.split_at(outer.len() - row_axes);
    let (rows, panels) = (rows.iter().product(), columns.div_ceil(width));
    let mut packed =
        Tensor::for_overwrite(T::DTYPE, &[batch.iter().product(), panels, rows, width])?;
    if packed.is_empty() {
        return Ok(packed);
    }
    let matrices = value.as_slice::<T>()?.chunks(rows * columns);
    for (matrix, target) in
        matrices.zip(packed.as_mut_slice::<T>()?.chunks_mut(panels * rows * width))
    {
        // A band of rows at a time, so that both sides touch whole stretches of memory.
        const BAND: usize = 16;
        for (band, source) in matrix.chunks(BAND * columns).enumerate() {
            for (panel, target) in target.chunks_mut(rows * width).enumerate() {
                let taken = panel * width..columns.min((panel + 1) * width);
                for (from, to) in
                    source.chunks(columns).zip(target[band * BAND * width..].chunks_mut(width))
                {
                    let (data, padding) = to.split_at_mut(taken.len());
                    data.copy_from_slice(&from[taken.clone()]);
                    padding.fill(T::default());
                }
            }
        }
    }
    Ok(packed)
}

fn winograd(filter: &Tensor, side: usize, width: usize) -> Result<Tensor> {
    // Every panel width is a multiple of this.
    const CHUNK: usize = 16;
    type Chunk = [f32; CHUNK];
    let (depth, columns) = (filter.shape()[2], filter.shape()[3]);
    let g: Vec<[f32; 3]> =
        winograd_filter_matrix(side).iter().map(|row| row.map(|x| x as f32)).collect();
    let panels = columns.div_ceil(width);
    let mut packed = Tensor::for_overwrite(DType::F32, &[g.len() * g.len(), panels, depth, width])?;
    let (source, target) = (filter.as_slice::<f32>()?, packed.as_mut_slice::<f32>()?);
    let combine = |[a, b, c]: [f32; 3], x: &[Chunk; 3]| -> Chunk {
        std::array::from_fn(|at| a * x[0][at] + b * x[1][at] + c * x[2][at])
    };
    // Bands again: each point's stretch is written whole before the next, which is far away.
    const BAND: usize = 32;
    let mut half_done: Vec<[Chunk; 3]> = Vec::new();
    for band in (0..depth).step_by(BAND).map(|first| first..depth.min(first + BAND)) {
        for panel in 0..panels {
            let mut taps: Vec<[[Chunk; 3]; 3]> = Vec::with_capacity(BAND * width / CHUNK);
            for channel in band.clone() {
                for first in (panel * width..(panel + 1) * width).step_by(CHUNK) {
                    let tap = |number: usize| {
                        let row = &source[(number * depth + channel) * columns..][..columns];
                        let rest = row.get(first..).unwrap_or_default();
                        rest.first_chunk().copied().unwrap_or_else(|| {
                            std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0.0))
                        })
                    };
                    taps.push(std::array::from_fn(|line| {
                        std::array::from_fn(|x| tap(3 * line + x))
                    }));
                }
            }
            for (across, &across_row) in g.iter().enumerate() {
                half_done.clear();
                half_done.extend(
                    taps.iter().map(|lines| lines.each_ref().map(|x| combine(across_row, x))),
                );
                for (down, &down_row) in g.iter().enumerate() {
                    let start =
                        (((across * g.len() + down) * panels + panel) * depth + band.start) * width;
                    for (to, lines) in target[start..].as_chunks_mut().0.iter_mut().zip(&half_done)
                    {
                        *to = combine(down_row, lines);
                    }
                }
            }
        }
    }
    Ok(packed)
}

/// The `[3, 3, depth, columns]` filter that was packed for tiles of this side, up to rounding.
pub fn unpack_winograd(
    packed: &[f32],
    side: usize,
    [depth, columns]: [usize; 2],
    width: usize,
) -> Result<Tensor> {
    let g = winograd_filter_matrix(side);
    // The first and last points hold one tap each, and a pair at ±p differs by the middle one.
    let middle = 1.0 / (g[1][1] - g[2][1]);
    let points: [&[(usize, f64)]; 3] =
        [&[(0, 1.0 / g[0][0])], &[(1, middle), (2, -middle)], &[(g.len() - 1, 1.0)]];
    let mut filter = Tensor::zeros(DType::F32, &[3, 3, depth, columns])?;
    for (tap, matrix) in filter.as_mut_slice::<f32>()?.chunks_mut(depth * columns).enumerate() {
        let pairs = points[tap / 3]
            .iter()
            .flat_map(|down| points[tap % 3].iter().map(move |across| (down, across)));
        for (&(down, a), &(across, b)) in pairs {
            let point =
                &packed[(across * g.len() + down) * depth * columns.next_multiple_of(width)..];
            for (at, weight) in matrix.iter_mut().enumerate() {
                let (row, column) = (at / columns, at % columns);
                *weight +=
                    (a * b) as f32 * point[(column / width * depth + row) * width + column % width];
            }
        }
    }
    Ok(filter)
}
