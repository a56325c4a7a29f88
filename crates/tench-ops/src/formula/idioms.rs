//! Compositions that several families use.

use tench_ir::{BinaryOp, Builder};
use tench_tensor::{Code, bf16, f16};

use crate::prelude::*;

pub(crate) trait Idioms<'a> {
    /// A 16-bit float as `f32`, and anything else as it is.
    fn widened(self) -> Self;
    fn conj(self) -> Self;
    fn nan_mask(self) -> Self;
    fn finite_mask(self) -> Self;
    /// The scalar of this dtype that is lowest, or highest, without being infinite.
    fn finite_limit(self, highest: bool) -> Self;
    /// Fails the call with `INVALID_ARGUMENT` unless this holds throughout the shape `dims`.
    fn require(self, dims: &[Dim], message: &str);
    fn floor_div(self, divisor: Self) -> Self;
    fn floor_mod(self, divisor: Self) -> Self;
    fn mean(self, axes: &[usize]) -> Self;
    /// A vector laid along one axis of `like`'s shape.
    fn along(self, axis: usize, like: Self) -> Self;
    /// Each element's position along `axis`.
    fn positions(self, dtype: DType, axis: usize) -> Self;
    /// Moves the elements `distance` places up `axis`. The shape stays, and `filler` comes in.
    fn shifted(self, axis: usize, distance: usize, filler: Self) -> Self;
    /// The shape, with one size replaced.
    fn dims_with(self, axis: usize, size: impl Into<Dim>) -> Vec<Dim>;
    /// Keeps the elements where `condition` holds, and zeroes the rest.
    fn only_where(self, condition: Self) -> Self;
}

impl<'a> Idioms<'a> for Expr<'a> {
    fn widened(self) -> Self {
        match self.dtype() {
            DType::F16 | DType::BF16 => self.convert(DType::F32),
            _ => self,
        }
    }

    fn conj(self) -> Self {
        if self.dtype().is_complex() { self.real().complex(-self.imag()) } else { self }
    }

    fn nan_mask(self) -> Self {
        self.ne(self)
    }

    fn finite_mask(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    fn finite_limit(self, highest: bool) -> Self {
        let largest = match self.dtype() {
            DType::F16 => f16::MAX.to_f64(),
            DType::BF16 => bf16::MAX.to_f64(),
            DType::F32 => f32::MAX.into(),
            DType::F64 => f64::MAX,
            dtype => {
                let op = if highest { BinaryOp::Min } else { BinaryOp::Max };
                return identity(self.builder(), op, dtype);
            }
        };
        self.like(if highest { largest } else { -largest })
    }

    fn require(self, dims: &[Dim], message: &str) {
        if self.known_const().is_none_or(|holds| holds.bytes().contains(&0)) {
            self.broadcast_to(dims).check(Code::InvalidArgument, message);
        }
    }

    fn floor_div(self, divisor: Self) -> Self {
        match self.dtype() {
            dtype if dtype.is_unsigned_integer() => self / divisor,
            dtype if dtype.is_integer() => self / divisor - rounds_up(self, divisor).convert(dtype),
            _ => (self / divisor).floor(),
        }
    }

    fn floor_mod(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if self.dtype().is_unsigned_integer() {
            return remainder;
        }
        rounds_up(self, divisor).select(remainder + divisor, remainder)
    }

    fn mean(self, axes: &[usize]) -> Self {
        let count = axes.iter().fold(Dim::ONE, |count, &axis| count * self.dim(axis));
        let mean = match self.dtype() {
            DType::U64 => self.sum(axes) / count.max(1),
            dtype if dtype.is_integer() => self.convert(DType::I64).sum(axes) / count.max(1),
            _ => self.widened().sum(axes) / count,
        };
        mean.convert(self.dtype())
    }

    fn along(self, axis: usize, like: Self) -> Self {
        self.broadcast(&like.dims(), &[axis])
    }

    fn positions(self, dtype: DType, axis: usize) -> Self {
        self.builder().iota(dtype, &self.dims(), axis)
    }

    fn shifted(self, axis: usize, distance: usize, filler: Self) -> Self {
        let none = vec![Dim::ZERO; self.rank()];
        let mut before = none.clone();
        before[axis] = distance.into();
        self.pad(filler, &before, &none).slice_axis(axis, 0, self.dim(axis))
    }

    fn dims_with(self, axis: usize, size: impl Into<Dim>) -> Vec<Dim> {
        let mut dims = self.dims();
        dims[axis] = size.into();
        dims
    }

    fn only_where(self, condition: Self) -> Self {
        condition.select(self, 0)
    }
}

/// Where a quotient that rounds towards zero is above the floor. Testing the dividend's sign,
/// rather than the remainder's, lets this fold away for sizes.
fn rounds_up<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    (x % y).ne(0) & x.lt(0).ne(y.lt(0))
}

/// The scalar that a reduction of no elements gives.
pub(crate) fn identity(b: &Builder, op: BinaryOp, dtype: DType) -> Expr<'_> {
    b.zeros(dtype, &[Dim::ZERO]).reduce(op, &[0])
}

/// Powers of two, rising, whose sum is at least `size`. Sizes within a factor of 16 share them.
pub(crate) fn doublings(b: &Builder, size: &Dim) -> Vec<usize> {
    let bits = i64::BITS - b.example(size).leading_zeros();
    let bits = if size.as_const().is_some() { bits } else { bits.max(1).next_multiple_of(4) };
    b.is_less(size, 1i64 << bits.min(62));
    (0..bits.min(62)).map(|bit| 1 << bit).collect()
}

/// `[B.., M, K]` times `[B.., K, N]`, accumulated in at least `f32`.
pub(crate) fn product<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let (left, right) = (x.widened(), y.widened());
    let wide = match &x.dims()[..] {
        // One tall product reuses the shared matrix better than a batch of short ones.
        [rows @ .., depth] if rows.len() > 1 && y.rank() == 2 => {
            let tall = left.reshape(&[Dim::product(rows), depth.clone()]).matmul(right);
            tall.reshape(&[rows, &[y.dim(1)]].concat())
        }
        _ => left.matmul(right),
    };
    wide.convert(x.dtype())
}

/// Element `index` of an integer vector. Where the vector was packed, this is the packed scalar,
/// which may be known although its neighbours are not.
pub(crate) fn element(vector: Expr, index: usize) -> Expr {
    match vector.node().op {
        tench_ir::Op::Convert => return element(vector.arg(0), index).convert(vector.dtype()),
        tench_ir::Op::Concat { .. } => {
            let mut rest = index;
            for part in vector.args() {
                match part.dim(0).as_usize() {
                    Some(length) if rest < length => return element(part, rest),
                    Some(length) => rest -= length,
                    None => break,
                }
            }
        }
        _ => {}
    }
    vector.slice_axis(0, index, 1).reshape(&[])
}
