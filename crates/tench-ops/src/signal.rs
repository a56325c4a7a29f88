//! Fourier transforms.

use tench_numerics::fourier::{Fourier, Kind};

use crate::Kernel;
use crate::formula::{BinaryOp, distinct_axes};
use crate::host::integers;
use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[
    Op::built("FFT", |_| innermost(Kind::Forward, 1)),
    Op::built("FFT2D", |_| innermost(Kind::Forward, 2)),
    Op::built("FFT3D", |_| innermost(Kind::Forward, 3)),
    Op::built("FFTND", |_| chosen_axes(Kind::Forward)),
    Op::built("IFFT", |_| innermost(Kind::Inverse, 1)),
    Op::built("IFFT2D", |_| innermost(Kind::Inverse, 2)),
    Op::built("IFFT3D", |_| innermost(Kind::Inverse, 3)),
    Op::built("IFFTND", |_| chosen_axes(Kind::Inverse)),
    Op::lowered("RFFT", short_real).or_built(|_| innermost(Kind::RealForward, 1)),
    Op::built("RFFT2D", |_| innermost(Kind::RealForward, 2)),
    Op::built("RFFT3D", |_| innermost(Kind::RealForward, 3)),
    Op::built("RFFTND", |_| chosen_axes(Kind::RealForward)),
    Op::built("IRFFT", |_| innermost(Kind::RealInverse, 1)),
    Op::built("IRFFT2D", |_| innermost(Kind::RealInverse, 2)),
    Op::built("IRFFT3D", |_| innermost(Kind::RealInverse, 3)),
    Op::built("IRFFTND", |_| chosen_axes(Kind::RealInverse)),
];

/// The frames of a spectrogram are compiled in. Other lengths, and mistakes, are for the host.
fn short_real(cx: &Lowering) -> Lowered<Outputs> {
    let [x, lengths] = cx.inputs()?;
    let suits = x.dtype() == DType::F32 && x.rank() > 0 && lengths.dims() == [Dim::ONE];
    let length = lengths.known_dims().filter(|_| suits).and_then(|all| all[0].as_usize());
    let Some(length) = length.filter(|&length| tench_ir::Op::is_fourier_length(length)) else {
        return Err(Stop::Host);
    };
    let last = x.rank() - 1;
    if cx.builder().is_less(x.dim(last), length) {
        return Err(Stop::Host);
    }
    let [real, imaginary] = x.slice_axis(last, 0, length).real_fourier(length);
    cx.outputs([real.binary(BinaryOp::Complex, imaginary)])
}

/// A transform over the last `count` axes. It may cut its input, but does not pad it.
fn innermost(kind: Kind, count: usize) -> Result<Kernel> {
    let fourier = Fourier::new(kind);
    Ok(Box::new(move |cx| {
        let (x, lengths) = match kind {
            Kind::Forward | Kind::Inverse => cx.inputs().map(|[x]| (x, None))?,
            _ => cx.inputs().map(|[x, lengths]| (x, Some(lengths)))?,
        };
        ensure!(x.rank() >= count, "the input must have rank {count} or more, got {x:?}");
        let axes = x.rank() - count..x.rank();
        let axes = match lengths {
            Some(lengths) => with_lengths(axes, &lengths)?,
            None => axes.map(|axis| (axis, x.shape()[axis])).collect(),
        };
        for &(axis, length) in &axes {
            let is_halved = kind == Kind::RealInverse && axis + 1 == x.rank();
            let (size, needed) = (x.shape()[axis], if is_halved { length / 2 + 1 } else { length });
            ensure!(size == 0 || size >= needed, "axis {axis} of {x:?} needs {needed} elements");
        }
        cx.outputs([fourier.transform(&x, &axes)?])
    }))
}

fn chosen_axes(kind: Kind) -> Result<Kernel> {
    let fourier = Fourier::new(kind);
    Ok(Box::new(move |cx| {
        let [x, lengths, axes] = cx.inputs()?;
        let axes = distinct_axes(&Vec::from_iter(integers("axes", &axes)?), x.rank())?;
        cx.outputs([fourier.transform(&x, &with_lengths(axes.into_iter(), &lengths)?)?])
    }))
}

fn with_lengths(
    axes: impl ExactSizeIterator<Item = usize>,
    lengths: &Tensor,
) -> Result<Vec<(usize, usize)>> {
    let count = axes.len();
    ensure!(lengths.shape() == [count], "fft_length must have shape [{count}], got {lengths:?}");
    Ok(axes.zip(crate::host::shape_in("fft_length", lengths)?).collect())
}
