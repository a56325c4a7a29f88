//! The geometry of windows that slide over `[N, spatial.., C]`.

use tench_ir::Window;

use crate::formula::*;

/// A window's size, stride or dilation, for each axis of a channels-last image.
pub(super) struct PerAxis(pub Vec<usize>);

impl PerAxis {
    /// From values in the node's data format.
    pub fn new(cx: &Lowering, name: &str, values: Vec<i64>, rank: usize) -> Result<PerAxis> {
        ensure!(
            values.len() == rank && values.iter().all(|&n| (1..=i32::MAX.into()).contains(&n)),
            "{name} must be {rank} positive numbers, got {values:?}"
        );
        Ok(PerAxis(channels_last(cx, values.into_iter().map(|n| n as usize).collect())?))
    }

    pub fn required(cx: &Lowering, name: &str, rank: usize) -> Result<PerAxis> {
        PerAxis::new(cx, name, cx.attr(name)?, rank)
    }

    pub fn or_ones(cx: &Lowering, name: &str, rank: usize) -> Result<PerAxis> {
        PerAxis::new(cx, name, cx.attr_or(name, vec![1; rank])?, rank)
    }

    /// The spatial entries. The other two must be 1, or the error has this code.
    pub fn spatial(&self, name: &str, code: Code) -> Result<Vec<usize>> {
        match &self.0[..] {
            [1, spatial @ .., 1] => Ok(spatial.to_vec()),
            _ => Err(tench_tensor::Error::new(
                code,
                format!("{name} must be 1 on the batch and the channels"),
            )),
        }
    }
}

/// Reorders a list with an entry for each axis of the node's data format.
pub(super) fn channels_last<T>(cx: &Lowering, mut entries: Vec<T>) -> Result<Vec<T>> {
    if cx.is_channels_first()? {
        entries[1..].rotate_left(1);
    }
    Ok(entries)
}

pub(super) struct Sliding {
    pub windows: Vec<Window>,
    /// How many places the window takes along each spatial axis.
    pub positions: Vec<Dim>,
    /// The shape of the image.
    pub image: Vec<Dim>,
}

impl Sliding {
    /// Applies the node's `padding`. `steps` holds the spatial strides and dilations.
    pub fn new(
        cx: &Lowering,
        image: Vec<Dim>,
        sizes: &[usize],
        steps: [&[usize]; 2],
    ) -> Result<Self> {
        let (b, padding) = (cx.builder(), explicit_padding(cx, image.len())?);
        let (mut windows, mut positions) = (Vec::new(), Vec::new());
        for (axis, &size) in sizes.iter().enumerate() {
            let (length, stride, dilation) = (&image[axis + 1], steps[0][axis], steps[1][axis]);
            ensure!(size > 0, "the window must not be empty");
            let reach = Dim::from(size - 1) * dilation + 1;
            let (count, pad_before) = match padding.as_ref().map(|padding| padding[axis + 1]) {
                None => {
                    let count = length.ceil_div(stride);
                    let needed = ((&count - 1) * stride + reach - length).max(0);
                    (count, needed.floor_div(2))
                }
                Some([before, after]) => {
                    // TensorFlow rounds towards zero, so a window that overshoots a little fits 0 times.
                    let room = length + before + after - &reach + stride;
                    ensure!(
                        at_most(b, 1 - Dim::from(stride), &room),
                        "a window that spans {reach} does not fit in shape {:?}",
                        b.examples(&image)
                    );
                    let count =
                        if b.is_less(&room, 0) { Dim::ZERO } else { room.floor_div(stride) };
                    (count, before.into())
                }
            };
            windows.push(Window { size, stride, dilation, pad_before });
            positions.push(count);
        }
        Ok(Sliding { windows, positions, image })
    }

    /// `x` from its first window on. Where `SAME` with long strides leaves elements over,
    /// TensorFlow's forward 3-D kernels skip half of them at the start.
    pub fn centred<'a>(&self, cx: &Lowering, mut x: Expr<'a>) -> Result<Expr<'a>> {
        if self.windows.len() != 3 || cx.attr::<&str>("padding")? != "SAME" {
            return Ok(x);
        }
        for (axis, Window { size, stride, dilation, .. }) in self.windows.iter().enumerate() {
            if *stride > size + 1 && *dilation == 1 {
                let (length, covered) =
                    (x.dim(axis + 1), (&self.positions[axis] - 1) * *stride + *size);
                let skipped = (&length - covered).max(0).floor_div(2).min(&length);
                x = x.slice_axis(axis + 1, &skipped, length - &skipped);
            }
        }
        Ok(x)
    }

    pub fn result_dims(&self, channels: impl Into<Dim>) -> Vec<Dim> {
        [&self.image[..1], &self.positions, &[channels.into()]].concat()
    }

    pub fn channels(&self) -> Dim {
        self.image[self.image.len() - 1].clone()
    }

    pub fn taps(&self) -> Dim {
        self.windows.iter().fold(Dim::ONE, |taps, window| taps * window.size)
    }

    /// `[positions, size]`: the element that each tap reads along one spatial axis, and whether
    /// that lies inside the image.
    pub fn sources<'a>(&self, b: &'a Builder, axis: usize) -> (Expr<'a>, Expr<'a>) {
        let Window { size, stride, dilation, pad_before } = &self.windows[axis];
        let dims = [self.positions[axis].clone(), Dim::from(*size)];
        let source = b.iota(DType::I64, &dims, 0) * *stride
            + b.iota(DType::I64, &dims, 1) * *dilation
            - pad_before;
        (source, source.ge(0) & source.lt(&self.image[axis + 1]))
    }

    /// `[N, positions.., taps, C]`: what each window covers.
    pub fn patches<'a>(&self, mut x: Expr<'a>, filler: Expr<'a>) -> Expr<'a> {
        let spatial = self.windows.len();
        for axis in (0..spatial).rev() {
            let (source, inside) = self.sources(x.builder(), axis);
            let taken = x.gather(source, axis + 1, 0);
            x = inside.broadcast(&taken.dims(), &[axis + 1, axis + 2]).select(taken, filler);
        }
        let (places, taps) = ((0..spatial).map(|i| 2 * i + 1), (1..=spatial).map(|i| 2 * i));
        let order =
            Vec::from_iter([0].into_iter().chain(places).chain(taps).chain([2 * spatial + 1]));
        x.transpose(&order)
            .reshape(&[self.result_dims(self.taps()), vec![self.channels()]].concat())
    }

    /// The row-major position in the image of each element of the patches, or -1 for padding.
    pub fn patch_positions<'a>(&self, b: &'a Builder) -> Expr<'a> {
        let positions = b.iota(DType::I64, &[Dim::product(&self.image)], 0).reshape(&self.image);
        self.patches(positions, positions.like(-1))
    }

    /// An image of zeros, with each of `values` added at its row-major position.
    pub fn added_at<'a>(&self, positions: Expr<'a>, values: Expr<'a>) -> Expr<'a> {
        let zeros = values.builder().zeros(values.dtype(), &[Dim::product(&self.image)]);
        zeros
            .scatter(positions.flatten(), values.flatten(), Some(BinaryOp::Add))
            .reshape(&self.image)
    }
}

/// The amounts before and after each channels-last axis, or `None` for `SAME`.
fn explicit_padding(cx: &Lowering, rank: usize) -> Result<Option<Vec<[i64; 2]>>> {
    let amounts: Vec<i64> = match cx.attr("padding")? {
        "SAME" => return Ok(None),
        "VALID" => vec![0; 2 * rank],
        "EXPLICIT" => cx.attr_or("explicit_paddings", Vec::new())?,
        other => bail!(InvalidArgument, "unknown padding '{other}'"),
    };
    ensure!(
        amounts.len() == 2 * rank && amounts.iter().all(|&amount| amount >= 0),
        "explicit_paddings must be {} numbers that are not negative, got {amounts:?}",
        2 * rank
    );
    let pairs = channels_last(cx, amounts.as_chunks().0.to_vec())?;
    ensure!(pairs[0] == [0; 2] && pairs[rank - 1] == [0; 2], "only spatial axes can be padded");
    Ok(Some(pairs))
}
