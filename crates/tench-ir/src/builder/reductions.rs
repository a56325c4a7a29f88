//! Reductions, matrix products and sliding windows.

use tench_tensor::{DType, Result, ensure};

use super::Expr;
use super::expr::check_axes;
use crate::evaluate::defined;
use crate::{BinaryOp, Dim, Op, Type, Window};

/// The largest size, stride and dilation of a window.
const MAX_WINDOW: usize = i32::MAX as usize;

impl<'b> Expr<'b> {
    /// Removes `axes`, which may come in any order and repeat.
    pub fn reduce(self, op: BinaryOp, axes: &[usize]) -> Expr<'b> {
        let (mut axes, mut dims) = (axes.to_vec(), self.dims());
        axes.sort_unstable();
        axes.dedup();
        self.attempt(dims.len().saturating_sub(axes.len()), || {
            self.expect_reducible(op)?;
            check_axes(&axes, dims.len())?;
            for &axis in axes.iter().rev() {
                dims.remove(axis);
            }
            Ok(if axes.is_empty() { self } else { self.derive(Op::Reduce { op, axes }, &[], dims) })
        })
    }

    /// Like [`Expr::reduce`], but `axes` stay, with size 1.
    pub fn reduce_keeping(self, op: BinaryOp, axes: &[usize]) -> Expr<'b> {
        let reduced = self.reduce(op, axes);
        let size = |(axis, size)| if axes.contains(&axis) { Dim::ONE } else { size };
        reduced.reshape(&self.dims().into_iter().enumerate().map(size).collect::<Vec<_>>())
    }

    pub fn sum(self, axes: &[usize]) -> Expr<'b> {
        self.reduce(BinaryOp::Add, axes)
    }

    /// The inclusive running reduction.
    pub fn scan(self, op: BinaryOp, axis: usize) -> Expr<'b> {
        self.attempt(self.rank(), || {
            self.expect_reducible(op)?;
            check_axes(&[axis], self.rank())?;
            Ok(self.derive(Op::Scan { op, axis }, &[], self.dims()))
        })
    }

    /// The `i32` positions of the `k` largest or smallest elements of the last axis, in order.
    pub fn top_k(self, k: impl Into<Dim>, largest: bool) -> Expr<'b> {
        let (b, k, mut dims) = (self.builder, k.into(), self.dims());
        b.attempt(DType::I32, dims.len(), || {
            defined(tench_scalar::sort_key(self.dtype()), "sorting", self.dtype())?;
            let fits =
                |size: Dim| b.require_at_most(&k, &size) && b.require_at_most(size, i32::MAX);
            ensure!(
                b.require_at_most(0, &k) && dims.pop().is_some_and(fits),
                "cannot take {} elements from the last axis of shape {:?}",
                b.example(&k),
                self.example_shape()
            );
            dims.push(k);
            Ok(b.emit(Op::TopK { largest }, &[self], Type::new(DType::I32, dims)))
        })
    }

    /// `[B.., M, K]` times `[B.., K, N]`, where the batch axes broadcast.
    pub fn matmul(self, other: Expr<'b>) -> Expr<'b> {
        let (b, left, right) = (self.builder, self.dims(), other.dims());
        self.attempt(left.len().max(right.len()), || {
            self.expect_same_dtype(other)?;
            self.expect_reducible(BinaryOp::Add)?;
            let mismatch = || {
                let (left, right) = (self.example_shape(), other.example_shape());
                tench_tensor::error!(
                    InvalidArgument,
                    "matrix size-incompatible: {left:?} x {right:?}"
                )
            };
            let (left_batch, [m, k]) = left.split_last_chunk().ok_or_else(mismatch)?;
            let (right_batch, [depth, n]) = right.split_last_chunk().ok_or_else(mismatch)?;
            if !b.unify(k, depth) {
                return Err(mismatch());
            }
            let k = if depth.as_const().is_some() { depth } else { k };
            let batch = b.broadcast_dims(&[left_batch, right_batch]).map_err(|_| mismatch())?;
            let shape = |batch: &[Dim], rows: &Dim, columns: &Dim| -> Vec<Dim> {
                batch.iter().chain([rows, columns]).cloned().collect()
            };
            let left = self.retyped(&shape(left_batch, m, k)).broadcast_to(&shape(&batch, m, k));
            let right = other.retyped(&shape(right_batch, k, n)).broadcast_to(&shape(&batch, k, n));
            Ok(left.derive(Op::Dot, &[right], shape(&batch, m, n)))
        })
    }

    /// Reduces `windows` over the middle axes of `[N, spatial.., C]`, at `positions` places on each.
    pub fn pool(self, op: BinaryOp, windows: &[Window], positions: &[Dim]) -> Expr<'b> {
        self.attempt(self.rank(), || {
            self.expect_reducible(op)?;
            let mut dims = self.window_positions(windows, positions)?;
            dims.push(self.dim(windows.len() + 1));
            Ok(self.derive(Op::Pool { op, windows: windows.to_vec() }, &[], dims))
        })
    }

    /// Convolves `[N, spatial.., C]` with `[window sizes.., C / groups, F]`. Pins `C` and `F`.
    pub fn conv(self, filter: Self, windows: &[Window], positions: &[Dim], groups: usize) -> Self {
        let b = self.builder;
        self.attempt(self.rank(), || {
            self.expect_same_dtype(filter)?;
            self.expect_reducible(BinaryOp::Add)?;
            let mut dims = self.window_positions(windows, positions)?;
            let (mut input_dims, last) = (self.dims(), windows.len() + 1);
            let (channels, filters) = (b.pin(&input_dims[last]), b.pin(filter.dim(last)));
            let mut filter_dims: Vec<Dim> =
                windows.iter().map(|window| window.size.into()).collect();
            filter_dims.extend([(channels as usize / groups.max(1)).into(), filters.into()]);
            ensure!(
                groups > 0
                    && [channels, filters].iter().all(|&n| (n as usize).is_multiple_of(groups))
                    && b.unify_all(&filter.dims(), &filter_dims),
                "a filter of shape {:?} in {groups} groups does not suit an input of shape {:?}",
                filter.example_shape(),
                self.example_shape()
            );
            input_dims[last] = channels.into();
            dims.push(filters.into());
            let op = Op::Conv { windows: windows.to_vec(), groups };
            Ok(self.retyped(&input_dims).derive(op, &[filter.retyped(&filter_dims)], dims))
        })
    }

    /// The gradient for the filter of a convolution in one group over this `f32` image, given
    /// `gradient` for its result. Pins the channels of both.
    pub fn correlate(self, gradient: Self, windows: &[Window]) -> Self {
        let (b, last) = (self.builder, windows.len() + 1);
        self.attempt(last + 1, || {
            self.expect_dtype("the image", &[DType::F32])?;
            self.expect_same_dtype(gradient)?;
            ensure!(gradient.rank() == last + 1, "the gradient must have rank {}", last + 1);
            let mut gradient_dims = self.window_positions(windows, &gradient.dims()[1..last])?;
            gradient_dims.push(b.pin(gradient.dim(last)).into());
            ensure!(b.unify(gradient.dim(0), self.dim(0)), "the gradient is for another batch");
            let image =
                self.retyped(&[&self.dims()[..last], &[b.pin(self.dim(last)).into()]].concat());
            let mut dims = Vec::from_iter(windows.iter().map(|window| Dim::from(window.size)));
            dims.extend([image.dim(last), gradient_dims[last].clone()]);
            let op = Op::Correlate {
                strides: windows.iter().map(|window| window.stride).collect(),
                dilations: windows.iter().map(|window| window.dilation).collect(),
            };
            let padded = image.padded_for(windows, &gradient_dims[1..last]);
            Ok(padded.derive(op, &[gradient.retyped(&gradient_dims)], dims))
        })
    }

    /// `[N, spatial.., C]`, with zeros wherever windows at `positions` places reach outside it.
    pub fn padded_for(self, windows: &[Window], positions: &[Dim]) -> Self {
        let (mut before, mut after) = (vec![Dim::ZERO; self.rank()], vec![Dim::ZERO; self.rank()]);
        for (axis, (window, count)) in (1..).zip(windows.iter().zip(positions)) {
            let reach =
                (count - 1) * window.stride + Dim::from(window.size - 1) * window.dilation + 1;
            before[axis] = window.pad_before.clone();
            after[axis] = (reach - &before[axis] - self.dim(axis)).max(0);
        }
        self.pad(0, &before, &after)
    }

    /// The real and the imaginary parts of the transform of each `f32` row, with zeros up to `length`.
    pub fn real_fourier(self, length: usize) -> [Self; 2] {
        let b = self.builder;
        let parts = self.attempt(self.rank() + 1, || {
            self.expect_dtype("the signal", &[DType::F32])?;
            let mut dims = self.dims();
            let samples = dims.pop().map(|samples| b.pin(samples) as usize);
            let samples = samples.filter(|&count| count <= length && Op::is_fourier_length(length));
            let Some(samples) = samples else {
                tench_tensor::bail!(Internal, "no transform of length {length} suits the signal");
            };
            let (rows, frequencies) = (Dim::product(&dims), Dim::from(length / 2 + 1));
            let signals = self.reshape(&[rows.clone(), samples.into()]);
            let flat = [2.into(), rows, frequencies.clone()];
            let spectra = signals.derive(Op::RealFourier { length }, &[], flat);
            Ok(spectra.reshape(&[&[2.into()], &dims[..], &[frequencies]].concat()))
        });
        [0, 1].map(|part: usize| parts.slice_axis(0, part, 1).squeeze(&[0]))
    }

    /// Checks the windows, and gives `[N, positions..]`.
    fn window_positions(self, windows: &[Window], positions: &[Dim]) -> Result<Vec<Dim>> {
        let (b, rank) = (self.builder, windows.len() + 2);
        ensure!(
            self.rank() == rank && positions.len() == windows.len(),
            "the input must have rank {rank}, got shape {:?}",
            self.example_shape()
        );
        for Window { size, stride, dilation, pad_before } in windows {
            ensure!(
                [size, stride, dilation].iter().all(|value| (1..=MAX_WINDOW).contains(value)),
                "a window's size {size}, stride {stride} and dilation {dilation} must be positive \
                 and below 2^31"
            );
            let padding = b.example(pad_before);
            ensure!(b.require_at_most(0, pad_before), "padding {padding} is negative");
        }
        b.require_sizes(positions)?;
        Ok([&[self.dim(0)], positions].concat())
    }

    fn expect_reducible(self, op: BinaryOp) -> Result<()> {
        defined(tench_scalar::fold(op, self.dtype()), op.name(), self.dtype()).map(drop)
    }
}
