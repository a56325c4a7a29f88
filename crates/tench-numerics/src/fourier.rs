//! Discrete Fourier transforms, one axis after the other.

use std::sync::{Arc, Mutex, PoisonError};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};
use tench_tensor::{DType, Element, Result, Shape, Tensor, bail, ensure, error};

/// Planning takes several times this many elements of memory, and cannot fail gracefully.
const MAX_LENGTH: usize = 1 << 27;

/// Lengths may vary without end, so only the latest plans are kept.
const KEPT_PLANS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Forward,
    Inverse,
    /// From reals to the non-negative frequencies of the last axis transformed.
    RealForward,
    RealInverse,
}

/// A transform of one kind, with the plans for the lengths that it has met.
pub struct Fourier {
    kind: Kind,
    single: Plans<f32>,
    double: Plans<f64>,
}

impl Fourier {
    pub fn new(kind: Kind) -> Fourier {
        Fourier { kind, single: Plans::new(), double: Plans::new() }
    }

    /// Transforms `x` along distinct axes, each given with the signal's length. The input is cut
    /// or padded with zeros to fit.
    pub fn transform(&self, x: &Tensor, axes: &[(usize, usize)]) -> Result<Tensor> {
        let from_real = self.kind == Kind::RealForward;
        let (real, complex) = match (x.dtype(), from_real) {
            (DType::F32, true) | (DType::C64, false) => (DType::F32, DType::C64),
            (DType::F64, true) | (DType::C128, false) => (DType::F64, DType::C128),
            _ => bail!(InvalidArgument, "this transform is not defined for {x:?}"),
        };
        let Some((&(last, length), outer)) = axes.split_last() else {
            bail!(InvalidArgument, "a transform needs at least one axis");
        };
        let mut shape = Shape::from_slice(x.shape());
        for &(axis, length) in axes {
            ensure!(axis < x.rank(), "axis {axis} is out of range for {x:?}");
            if length > MAX_LENGTH {
                bail!(ResourceExhausted, "length {length} is over the limit of {MAX_LENGTH}");
            }
            shape[axis] = length;
        }
        if from_real && length > 0 {
            shape[last] = length / 2 + 1;
        }
        if x.is_empty() || shape.contains(&0) {
            let dtype = if self.kind == Kind::RealInverse { real } else { complex };
            return Tensor::zeros(dtype, &shape);
        }
        match real {
            DType::F32 => self.single.transform(self.kind, x, outer, (last, length)),
            _ => self.double.transform(self.kind, x, outer, (last, length)),
        }
    }
}

struct Cache<P: ?Sized>(Mutex<Vec<(usize, Arc<P>)>>);

impl<P: ?Sized> Cache<P> {
    fn get(&self, length: usize, plan: impl FnOnce() -> Arc<P>) -> Arc<P> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, found)) = kept.iter().find(|entry| entry.0 == length) {
            return found.clone();
        }
        kept.truncate(KEPT_PLANS - 1);
        kept.insert(0, (length, plan()));
        kept[0].1.clone()
    }
}

struct Plans<T> {
    complex: Cache<dyn Fft<T>>,
    from_real: Cache<dyn RealToComplex<T>>,
    to_real: Cache<dyn ComplexToReal<T>>,
}

impl<T: FftNum + Element> Plans<T>
where
    Complex<T>: Element,
{
    fn new() -> Plans<T> {
        let (complex, from_real, to_real) = Default::default();
        Plans { complex: Cache(complex), from_real: Cache(from_real), to_real: Cache(to_real) }
    }

    fn transform(
        &self,
        kind: Kind,
        x: &Tensor,
        outer: &[(usize, usize)],
        last: (usize, usize),
    ) -> Result<Tensor> {
        let direction = match kind {
            Kind::Forward | Kind::RealForward => FftDirection::Forward,
            Kind::Inverse | Kind::RealInverse => FftDirection::Inverse,
        };
        let along_outer =
            |x| outer.iter().try_fold(x, |x, &axis| self.complex(&x, axis, direction));
        match kind {
            Kind::RealForward => along_outer(self.real_forward(x, last)?),
            Kind::RealInverse => self.real_inverse(&along_outer(x.clone())?, last),
            _ => along_outer(self.complex(x, last, direction)?),
        }
    }

    fn complex(&self, x: &Tensor, (axis, n): (usize, usize), way: FftDirection) -> Result<Tensor> {
        let plan = self.complex.get(n, || FftPlanner::new().plan_fft(n, way));
        let mut scratch = vec![Complex::zero(); plan.get_outofplace_scratch_len()];
        along(x, axis, (n, n), &mut |line: &mut [Complex<T>], result| {
            plan.process_outofplace_with_scratch(line, result, &mut scratch);
            if way == FftDirection::Inverse {
                let scale = reciprocal::<T>(n);
                result.iter_mut().for_each(|z| *z = z.scale(scale));
            }
            Ok(())
        })
    }

    fn real_forward(&self, x: &Tensor, (axis, n): (usize, usize)) -> Result<Tensor> {
        let plan = self.from_real.get(n, || RealFftPlanner::new().plan_fft_forward(n));
        let mut scratch = plan.make_scratch_vec();
        along(x, axis, (n, n / 2 + 1), &mut |line, result| {
            plan.process_with_scratch(line, result, &mut scratch)
        })
    }

    fn real_inverse(&self, x: &Tensor, (axis, n): (usize, usize)) -> Result<Tensor> {
        let plan = self.to_real.get(n, || RealFftPlanner::new().plan_fft_inverse(n));
        let (mut scratch, scale) = (plan.make_scratch_vec(), reciprocal::<T>(n));
        along(x, axis, (n / 2 + 1, n), &mut |line: &mut [Complex<T>], result: &mut [T]| {
            // A real signal has no phase at frequency zero, nor at Nyquist's.
            line[0].im = T::zero();
            if n % 2 == 0 {
                line[n / 2].im = T::zero();
            }
            plan.process_with_scratch(line, result, &mut scratch)?;
            result.iter_mut().for_each(|y| *y = *y * scale);
            Ok(())
        })
    }
}

fn reciprocal<T: FftNum>(n: usize) -> T {
    T::from_f64(1.0 / n as f64).unwrap_or_else(T::zero)
}

type LineFn<'a, A, B> = dyn FnMut(&mut [A], &mut [B]) -> Result<(), realfft::FftError> + 'a;

/// Maps each line along `axis`, cut or padded to `taken` elements, to a line of `made` elements.
fn along<A: Element + Zero, B: Element + Zero>(
    x: &Tensor,
    axis: usize,
    (taken, made): (usize, usize),
    map: &mut LineFn<A, B>,
) -> Result<Tensor> {
    let mut shape = Shape::from_slice(x.shape());
    let size = std::mem::replace(&mut shape[axis], made);
    let (step, kept) = (shape[axis + 1..].iter().product::<usize>(), size.min(taken));
    let mut y = Tensor::for_overwrite(B::DTYPE, &shape)?;
    let (mut line, mut result) = (vec![A::zero(); taken], vec![B::zero(); made]);
    let failed = |cause| error!(Internal, "the transform failed: {cause}");
    let targets = y.as_mut_slice::<B>()?.chunks_exact_mut(made * step);
    for (source, target) in x.as_slice::<A>()?.chunks_exact(size * step).zip(targets) {
        for first in 0..step {
            line[kept..].fill(A::zero());
            if step == 1 {
                line[..kept].copy_from_slice(&source[..kept]);
                map(&mut line, target).map_err(failed)?;
                continue;
            }
            line.iter_mut().zip(source[first..].iter().step_by(step)).for_each(|(a, b)| *a = *b);
            map(&mut line, &mut result).map_err(failed)?;
            target[first..].iter_mut().step_by(step).zip(&result).for_each(|(a, b)| *a = *b);
        }
    }
    Ok(y)
}
