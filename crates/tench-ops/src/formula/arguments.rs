//! Reading and validating arguments. Each failure is `INVALID_ARGUMENT`.

use tench_ir::Builder;

use crate::prelude::*;

/// An axis that may count from the end.
pub(crate) fn axis_index(axis: i64, rank: usize) -> Result<usize> {
    let count = rank as i64;
    ensure!((-count..count).contains(&axis), "axis {axis} is out of range for rank {rank}");
    Ok(axis.rem_euclid(count) as usize)
}

/// Axes that may count from the end, and may not repeat.
pub(crate) fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for &axis in axes {
        let index = axis_index(axis, rank)?;
        ensure!(!found.contains(&index), "axes {axes:?} name axis {index} twice");
        found.push(index);
    }
    Ok(found)
}

/// Guards that `a <= b`, or gives `false` for the caller to fail with.
pub(crate) fn at_most(b: &Builder, low: impl Into<Dim>, high: impl Into<Dim>) -> bool {
    let (low, high) = (low.into(), high.into());
    b.example(&low) <= b.example(&high) && b.is_at_most(low, high)
}

/// `size / divisor`, if that is whole.
pub(crate) fn divided(b: &Builder, size: &Dim, divisor: impl Into<Dim>) -> Option<Dim> {
    let divisor = divisor.into();
    let quotient = at_most(b, 1, &divisor).then(|| size.floor_div(&divisor))?;
    b.unify(size, &quotient * divisor).then_some(quotient)
}

pub(crate) fn expect_rank(name: &str, x: Expr, rank: usize) -> Result<()> {
    ensure!(x.rank() == rank, "{name} must have rank {rank}, got shape {:?}", x.example_shape());
    Ok(())
}

pub(crate) fn expect_min_rank(name: &str, x: Expr, rank: usize) -> Result<()> {
    let shape = || x.example_shape();
    ensure!(x.rank() >= rank, "{name} must have rank {rank} or more, got shape {:?}", shape());
    Ok(())
}

/// The sizes of a value of rank `N`.
pub(crate) fn sizes<const N: usize>(name: &str, x: Expr) -> Result<[Dim; N]> {
    expect_rank(name, x, N)?;
    Ok(std::array::from_fn(|axis| x.dim(axis)))
}

pub(crate) fn expect_shape(name: &str, x: Expr, dims: &[Dim]) -> Result<()> {
    let b = x.builder();
    ensure!(
        b.unify_all(&x.dims(), dims),
        "{name} must have shape {:?}, got {:?}",
        b.examples(dims),
        x.example_shape()
    );
    Ok(())
}

/// A value of one element as a scalar. Old graphs give scalars as vectors.
pub(crate) fn single<'a>(name: &str, x: Expr<'a>) -> Result<Expr<'a>> {
    let is_single = x.rank() <= 1 && x.builder().unify(x.element_count(), 1);
    ensure!(is_single, "{name} must be a scalar, got shape {:?}", x.example_shape());
    Ok(x.reshape(&[]))
}

impl<'a> Lowering<'a> {
    /// The value of an integer scalar, which may stay symbolic.
    pub(crate) fn dim_of(&self, name: &str, x: Expr<'a>) -> Lowered<Dim> {
        single(name, x)?;
        Ok(self.dims_of(x)?.remove(0))
    }

    /// Like [`Lowering::dim_of`], for an op that refuses a vector of one element.
    pub(crate) fn strict_dim_of(&self, name: &str, x: Expr<'a>) -> Lowered<Dim> {
        expect_rank(name, x, 0)?;
        self.dim_of(name, x)
    }

    /// The value of an integer scalar, pinned.
    pub(crate) fn int_of(&self, name: &str, x: Expr<'a>) -> Lowered<i64> {
        Ok(self.builder().pin(self.dim_of(name, x)?))
    }

    pub(crate) fn axis_of(&self, x: Expr<'a>, rank: usize) -> Lowered<usize> {
        Ok(axis_index(self.builder().pin(self.strict_dim_of("the axis", x)?), rank)?)
    }

    /// The elements of an integer vector that must have `length` of them.
    pub(crate) fn vector_of(&self, name: &str, x: Expr<'a>, length: usize) -> Lowered<Vec<Dim>> {
        expect_shape(name, x, &[length.into()])?;
        self.dims_of(x)
    }

    /// The sizes that a shape vector holds.
    pub(crate) fn shape_of(&self, name: &str, x: Expr<'a>) -> Lowered<Vec<Dim>> {
        ensure!(x.rank() <= 1, "{name} must be a vector, got shape {:?}", x.example_shape());
        let (b, dims) = (self.builder(), self.dims_of(x)?);
        let valid = dims.iter().all(|size| at_most(b, 0, size));
        ensure!(valid, "{name} must not be negative, got {:?}", b.examples(&dims));
        Ok(dims)
    }

    /// The two columns of a `[rows, 2]` table of amounts, such as paddings.
    pub(crate) fn margins_of(
        &self,
        name: &str,
        x: Expr<'a>,
        rows: usize,
    ) -> Lowered<[Vec<Dim>; 2]> {
        expect_shape(name, x, &[rows.into(), 2.into()])?;
        let (b, amounts) = (self.builder(), self.dims_of(x)?);
        let valid = amounts.iter().all(|amount| at_most(b, 0, amount));
        ensure!(valid, "{name} must not be negative, got {:?}", b.examples(&amounts));
        Ok([0, 1].map(|column| amounts.iter().skip(column).step_by(2).cloned().collect()))
    }

    /// Whether `data_format` puts the channels on axis 1 rather than last.
    pub(crate) fn is_channels_first(&self) -> Result<bool> {
        match self.attr_or("data_format", "NHWC")? {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(false),
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(true),
            "NCHW_VECT_C" => bail!(Unimplemented, "the data format NCHW_VECT_C is not supported"),
            other => bail!(InvalidArgument, "unknown data format '{other}'"),
        }
    }

    /// An image in the node's `data_format`, with its channels moved last.
    pub(crate) fn channels_last(&self, name: &str, x: Expr<'a>, rank: usize) -> Result<Expr<'a>> {
        expect_rank(name, x, rank)?;
        Ok(if self.is_channels_first()? { x.move_axis(1, rank - 1) } else { x })
    }

    /// Undoes [`Lowering::channels_last`].
    pub(crate) fn in_data_format(&self, x: Expr<'a>) -> Result<Expr<'a>> {
        Ok(if self.is_channels_first()? { x.move_axis(x.rank() - 1, 1) } else { x })
    }
}
