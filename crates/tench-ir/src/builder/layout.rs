//! Index maps, and ops that assemble tensors.

use tench_tensor::{DType, Result, bail, ensure};

use super::expr::check_axes;
use super::{Builder, Expr};
use crate::evaluate::defined;
use crate::{BinaryOp, Dim, Op, Type};

/// With a longer step than this, the number of steps is pinned so that strides cannot overflow.
const MAX_SYMBOLIC_STEP: u64 = 1 << 24;

impl Builder {
    pub fn concat<'b>(&'b self, parts: &[Expr<'b>], axis: usize) -> Expr<'b> {
        let first = parts.first().copied().unwrap_or_else(|| self.scalar(DType::F32, 0));
        first.attempt(first.rank(), || {
            ensure!(!parts.is_empty(), "there is nothing to concatenate");
            check_axes(&[axis], first.rank())?;
            let shape_with = |size: Dim| {
                let mut dims = first.dims();
                dims[axis] = size;
                dims
            };
            for part in parts {
                first.expect_same_dtype(*part)?;
                let dims = part.dims();
                ensure!(
                    axis < dims.len() && self.unify_all(&dims, &shape_with(dims[axis].clone())),
                    "cannot concatenate shapes {:?} and {:?} along axis {axis}",
                    first.example_shape(),
                    part.example_shape()
                );
            }
            let retype = |part: &Expr<'b>| part.retyped(&shape_with(part.dim(axis)));
            let parts: Vec<_> = parts.iter().map(retype).collect();
            if let [only] = parts[..] {
                return Ok(only);
            }
            let total = parts.iter().fold(Dim::ZERO, |total, part| total + part.dim(axis));
            Ok(parts[0].derive(Op::Concat { axis }, &parts[1..], shape_with(total)))
        })
    }

    /// Joins values of one shape along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Expr<'b>], axis: usize) -> Expr<'b> {
        self.concat(&parts.iter().map(|part| part.expand(axis)).collect::<Vec<_>>(), axis)
    }

    /// Guards that `count` elements from `start` in steps of `step` lie in `0..size`, and gives the
    /// step to use.
    fn require_inside(&self, start: &Dim, count: &Dim, step: i64, size: &Dim) -> Option<i64> {
        if step.unsigned_abs() > MAX_SYMBOLIC_STEP && !self.rewriting {
            self.pin(count);
        }
        let count = self.resolve(count);
        let step = if count.is(0) || count.is(1) { 1 } else { step };
        let last = start + (&count - 1) * step;
        let (low, high) = if step > 0 { (start, &last) } else { (&last, start) };
        // These bounds hold for most empty runs too, so emptiness seldom needs a guard.
        let inside = self.example(low) >= 0 && self.example(high) < self.example(size);
        let fits = match inside && !count.is(0) {
            true => self.require_at_most(0, low) && self.require_at_most(high + 1, size),
            false => self.rewriting || self.unify(count, 0),
        };
        (fits && step != 0).then_some(step)
    }
}

impl<'b> Expr<'b> {
    /// The same bytes as `dtype`. A narrower dtype adds a last axis, and a wider one removes it.
    pub fn bitcast(self, dtype: DType) -> Expr<'b> {
        let (b, own, mut dims) = (self.builder, self.dtype(), self.dims());
        b.attempt(dtype, dims.len(), || {
            let is_bytes = |dtype: DType| dtype.is_plain() && dtype != DType::Bool;
            ensure!(is_bytes(own) && is_bytes(dtype), "cannot bitcast {own} to {dtype}");
            let mut source = self;
            if own == dtype {
                return Ok(self);
            } else if own.size() > dtype.size() {
                dims.push((own.size() / dtype.size()).into());
            } else if own.size() < dtype.size() {
                let parts = dtype.size() / own.size();
                ensure!(
                    dims.pop().is_some_and(|last| b.unify(last, parts)),
                    "to bitcast {own} to {dtype} the last axis must be {parts}, got shape {:?}",
                    self.example_shape()
                );
                source = self.retyped(&[&dims[..], &[parts.into()]].concat());
            }
            Ok(b.emit(Op::Bitcast, &[source], Type { dtype, dims }))
        })
    }

    /// Axis `i` becomes axis `axes[i]` of `dims`, and must have that size or 1. `axes` increases.
    pub fn broadcast(self, dims: &[Dim], axes: &[usize]) -> Expr<'b> {
        let (b, mut own) = (self.builder, self.dims());
        self.attempt(dims.len(), || {
            let mut fits = own.len() == axes.len() && check_axes(axes, dims.len()).is_ok();
            for (size, &axis) in own.iter_mut().zip(axes) {
                if fits && !b.resolve(&*size).is(1) && b.unify(&*size, &dims[axis]) {
                    *size = dims[axis].clone();
                } else if fits && b.unify(&*size, 1) {
                    *size = Dim::ONE;
                } else {
                    fits = false;
                }
            }
            let shapes = || format!("{:?} to {:?}", self.example_shape(), b.examples(dims));
            ensure!(fits, "cannot broadcast shape {}", shapes());
            if own == dims {
                return Ok(self.retyped(dims));
            }
            b.require_sizes(dims)?;
            Ok(self.retyped(&own).derive(Op::Broadcast { axes: axes.to_vec() }, &[], dims))
        })
    }

    /// Broadcasts as NumPy does: last axes align.
    pub fn broadcast_to(self, dims: &[Dim]) -> Expr<'b> {
        if self.node().ty.dims == dims {
            return self;
        }
        let axes: Vec<usize> = (dims.len().saturating_sub(self.rank())..dims.len()).collect();
        self.broadcast(dims, &axes)
    }

    pub fn reshape(self, dims: &[Dim]) -> Expr<'b> {
        let b = self.builder;
        self.attempt(dims.len(), || {
            b.require_sizes(dims)?;
            ensure!(
                b.unify(self.element_count(), Dim::product(dims)),
                "cannot reshape a tensor with {} values and shape {:?} to shape {:?}",
                b.example(&self.element_count()),
                self.example_shape(),
                b.examples(dims)
            );
            Ok(self.retyped(dims))
        })
    }

    pub fn flatten(self) -> Expr<'b> {
        self.retyped(&[self.element_count()])
    }

    /// Inserts an axis of size 1, which becomes axis `axis`.
    pub fn expand(self, axis: usize) -> Expr<'b> {
        let mut dims = self.dims();
        self.attempt(dims.len() + 1, || {
            check_axes(&[axis], dims.len() + 1)?;
            dims.insert(axis, Dim::ONE);
            Ok(self.retyped(&dims))
        })
    }

    /// Removes `axes`, whose sizes must be 1.
    pub fn squeeze(self, axes: &[usize]) -> Expr<'b> {
        let dims = self.dims();
        self.attempt(dims.len().saturating_sub(axes.len()), || {
            for &axis in axes {
                ensure!(
                    dims.get(axis).is_some_and(|size| self.builder.unify(size, 1)),
                    "cannot squeeze axis {axis} of shape {:?}: its size is not 1",
                    self.example_shape()
                );
            }
            let kept = dims.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
            Ok(self.retyped(&kept.map(|(_, size)| size).collect::<Vec<_>>()))
        })
    }

    /// Result axis `i` is axis `order[i]`.
    pub fn transpose(self, order: &[usize]) -> Expr<'b> {
        let dims = self.dims();
        self.attempt(dims.len(), || {
            let rank = dims.len();
            let is_order = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
            ensure!(is_order, "{order:?} is not a permutation of {rank} axes");
            if order.is_sorted() {
                return Ok(self);
            }
            let dims: Vec<_> = order.iter().map(|&axis| dims[axis].clone()).collect();
            Ok(self.derive(Op::Transpose { order: order.to_vec() }, &[], dims))
        })
    }

    /// Moves axis `from` so that it becomes axis `to`. The others keep their order.
    pub fn move_axis(self, from: usize, to: usize) -> Expr<'b> {
        self.attempt(self.rank(), || {
            check_axes(&[from.max(to)], self.rank())?;
            let mut order: Vec<usize> = (0..self.rank()).filter(|&axis| axis != from).collect();
            order.insert(to, from);
            Ok(self.transpose(&order))
        })
    }

    /// Along each axis, `sizes` elements from `starts` in `steps`, which may be negative.
    pub fn slice(self, starts: &[Dim], sizes: &[Dim], steps: &[i64]) -> Expr<'b> {
        let (b, dims) = (self.builder, self.dims());
        self.attempt(dims.len(), || {
            let rank = dims.len();
            let ranks = [starts.len(), sizes.len(), steps.len()];
            ensure!(ranks == [rank; 3], "a slice of rank {rank} needs {rank} starts and sizes");
            b.require_sizes(sizes)?;
            let step = |a: usize| b.require_inside(&starts[a], &sizes[a], steps[a], &dims[a]);
            let Some(steps) = (0..rank).map(step).collect::<Option<Vec<i64>>>() else {
                bail!(
                    InvalidArgument,
                    "a slice of size {:?} from {:?} in steps of {steps:?} is outside shape {:?}",
                    b.examples(sizes),
                    b.examples(starts),
                    self.example_shape()
                );
            };
            if sizes == dims && steps.iter().all(|&step| step == 1) {
                return Ok(self);
            }
            Ok(self.derive(Op::Slice { starts: starts.to_vec(), steps }, &[], sizes))
        })
    }

    /// `size` elements from `start` along one axis, and the whole of the others.
    pub fn slice_axis(self, axis: usize, start: impl Into<Dim>, size: impl Into<Dim>) -> Expr<'b> {
        self.stride_axis(axis, start.into(), size.into(), 1)
    }

    /// Like [`Expr::slice_axis`], with a step.
    pub fn stride_axis(self, axis: usize, start: Dim, size: Dim, step: i64) -> Expr<'b> {
        let (mut sizes, rank) = (self.dims(), self.rank());
        self.attempt(rank, || {
            check_axes(&[axis], rank)?;
            let (mut starts, mut steps) = (vec![Dim::ZERO; rank], vec![1; rank]);
            (starts[axis], sizes[axis], steps[axis]) = (start, size, step);
            Ok(self.slice(&starts, &sizes, &steps))
        })
    }

    pub fn reverse(self, axes: &[usize]) -> Expr<'b> {
        axes.iter().fold(self, |x, &axis| x.stride_axis(axis, x.dim(axis) - 1, x.dim(axis), -1))
    }

    /// Along each of `axes`, which increase, `sizes` elements from a run-time start that is clamped
    /// so that they fit.
    pub fn dynamic_slice(self, axes: &[usize], starts: &[Expr<'b>], sizes: &[Dim]) -> Expr<'b> {
        self.attempt(self.rank(), || {
            let (starts, dims) = self.dynamic_window(axes, starts, sizes)?;
            Ok(self.derive(Op::DynamicSlice { axes: axes.to_vec() }, &starts, dims))
        })
    }

    /// Replaces the part that `dynamic_slice` would take with `update`'s sizes.
    pub fn dynamic_update(self, update: Expr<'b>, axes: &[usize], starts: &[Expr<'b>]) -> Expr<'b> {
        self.attempt(self.rank(), || {
            self.expect_same_dtype(update)?;
            let sizes: Vec<_> = axes.iter().map(|&axis| update.dim(axis)).collect();
            let (mut args, dims) = self.dynamic_window(axes, starts, &sizes)?;
            ensure!(
                self.builder.unify_all(&update.dims(), &dims),
                "an update of shape {:?} does not suit shape {:?}",
                update.example_shape(),
                self.example_shape()
            );
            args.insert(0, update.retyped(&dims));
            Ok(self.derive(Op::DynamicUpdate { axes: axes.to_vec() }, &args, self.dims()))
        })
    }

    fn dynamic_window(
        self,
        axes: &[usize],
        starts: &[Expr<'b>],
        sizes: &[Dim],
    ) -> Result<(Vec<Expr<'b>>, Vec<Dim>)> {
        let (b, mut dims) = (self.builder, self.dims());
        check_axes(axes, dims.len())?;
        let one_each = [starts.len(), sizes.len()] == [axes.len(); 2];
        let scalars = starts.iter().all(|start| start.rank() == 0);
        ensure!(one_each && scalars, "each of axes {axes:?} needs a scalar start and a size");
        b.require_sizes(sizes)?;
        for (&axis, size) in axes.iter().zip(sizes) {
            ensure!(
                b.require_at_most(size, &dims[axis]),
                "{} elements do not fit in axis {axis} of shape {:?}",
                b.example(size),
                self.example_shape()
            );
            dims[axis] = size.clone();
        }
        Ok((starts.iter().map(|start| start.to_indices()).collect::<Result<_>>()?, dims))
    }

    /// Adds `before` and `after` copies of the scalar `filler` along each axis.
    pub fn pad(self, filler: impl super::Operand<'b>, before: &[Dim], after: &[Dim]) -> Expr<'b> {
        let (b, dims) = (self.builder, self.dims());
        self.attempt(dims.len(), || {
            ensure!(
                [before.len(), after.len()] == [dims.len(); 2]
                    && before.iter().chain(after).all(|amount| b.require_at_most(0, amount)),
                "paddings {:?} and {:?} must be non-negative, one for each axis of shape {:?}",
                b.examples(before),
                b.examples(after),
                self.example_shape()
            );
            let padded: Vec<_> =
                (0..dims.len()).map(|a| &before[a] + &dims[a] + &after[a]).collect();
            Ok(self.spread(self.like(filler), before, &vec![1; dims.len()], &padded))
        })
    }

    /// A tensor of shape `dims`, full of `filler` but for element `i` of `self` at
    /// `before + i * step` along each axis.
    pub fn spread(
        self,
        filler: Expr<'b>,
        before: &[Dim],
        steps: &[usize],
        dims: &[Dim],
    ) -> Expr<'b> {
        let (b, own) = (self.builder, self.dims());
        self.attempt(own.len(), || {
            let rank = own.len();
            self.expect_same_dtype(filler)?;
            ensure!(
                filler.rank() == 0,
                "the filler must be a scalar: {:?}",
                filler.example_shape()
            );
            let ranks = [before.len(), steps.len(), dims.len()];
            ensure!(ranks == [rank; 3], "padding rank {rank} needs {rank} offsets and sizes");
            b.require_sizes(dims)?;
            let step = |axis: usize| {
                let step = i64::try_from(steps[axis]).ok()?;
                Some(b.require_inside(&before[axis], &own[axis], step, &dims[axis])? as usize)
            };
            let Some(steps) = (0..rank).map(step).collect::<Option<Vec<usize>>>() else {
                bail!(
                    InvalidArgument,
                    "shape {:?} placed at {:?} in steps of {steps:?} is outside shape {:?}",
                    self.example_shape(),
                    b.examples(before),
                    b.examples(dims)
                );
            };
            if dims == own {
                return Ok(self);
            }
            Ok(self.derive(Op::Pad { before: before.to_vec(), steps }, &[filler], dims))
        })
    }

    /// See [`Op::Gather`]. Indices of any integer dtype are clamped.
    pub fn gather(self, indices: Expr<'b>, axis: usize, batch_axes: usize) -> Expr<'b> {
        let (dims, index_dims) = (self.dims(), indices.dims());
        self.attempt((dims.len() + index_dims.len()).saturating_sub(batch_axes).max(1) - 1, || {
            check_axes(&[axis], dims.len())?;
            ensure!(
                batch_axes <= axis.min(index_dims.len())
                    && self.builder.unify_all(&dims[..batch_axes], &index_dims[..batch_axes]),
                "shapes {:?} and {:?} do not share {batch_axes} batch axes before axis {axis}",
                self.example_shape(),
                indices.example_shape()
            );
            let picks = &index_dims[batch_axes..];
            let indices = indices.to_indices()?.retyped(&[&dims[..batch_axes], picks].concat());
            let result = [&dims[..axis], picks, &dims[axis + 1..]].concat();
            Ok(self.derive(Op::Gather { axis, batch_axes }, &[indices], result))
        })
    }

    /// See [`Op::Scatter`].
    pub fn scatter(self, indices: Expr<'b>, updates: Expr<'b>, combine: Option<BinaryOp>) -> Self {
        let (dims, dtype) = (self.dims(), self.dtype());
        self.attempt(dims.len(), || {
            self.expect_same_dtype(updates)?;
            if let Some(op) = combine {
                defined(op.result(dtype).filter(|&result| result == dtype), op.name(), dtype)?;
            }
            let wanted = [&indices.dims(), dims.get(1..).unwrap_or_default()].concat();
            ensure!(
                !dims.is_empty()
                    && indices.rank() == 1
                    && self.builder.unify_all(&updates.dims(), &wanted),
                "updates of shape {:?} do not suit indices of shape {:?} and shape {:?}",
                updates.example_shape(),
                indices.example_shape(),
                self.example_shape()
            );
            let args = [indices.to_indices()?, updates.retyped(&wanted)];
            Ok(self.derive(Op::Scatter { combine }, &args, dims))
        })
    }
}
