//! Special functions. They are computed in double precision and rounded once.

use tench_numerics::{broadcast_shape, broadcast_source, converted, special};

use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[
    Op::host("BesselI0", |cx| unary(cx, special::i0)),
    Op::host("BesselI0e", |cx| unary(cx, special::i0e)),
    Op::host("BesselI1", |cx| unary(cx, special::i1)),
    Op::host("BesselI1e", |cx| unary(cx, special::i1e)),
    Op::host("BesselJ0", |cx| unary(cx, special::j0)),
    Op::host("BesselJ1", |cx| unary(cx, special::j1)),
    Op::host("BesselK0", |cx| unary(cx, special::k0)),
    Op::host("BesselK0e", |cx| unary(cx, special::k0e)),
    Op::host("BesselK1", |cx| unary(cx, special::k1)),
    Op::host("BesselK1e", |cx| unary(cx, special::k1e)),
    Op::host("BesselY0", |cx| unary(cx, special::y0)),
    Op::host("BesselY1", |cx| unary(cx, special::y1)),
    Op::host("Betainc", betainc),
    Op::host("Dawsn", |cx| unary(cx, special::dawson)),
    Op::host("Digamma", |cx| unary(cx, special::digamma)),
    Op::host("Erfinv", |cx| unary(cx, special::erfinv)),
    Op::host("Expint", |cx| unary(cx, special::expint)),
    Op::host("FresnelCos", |cx| unary(cx, |x| special::fresnel(x).re)),
    Op::host("FresnelSin", |cx| unary(cx, |x| special::fresnel(x).im)),
    Op::host("Igamma", |cx| binary(cx, special::igamma)),
    Op::host("IgammaGradA", |cx| binary(cx, special::igamma_gradient)),
    Op::host("Igammac", |cx| binary(cx, special::igammac)),
    Op::host("Lgamma", |cx| unary(cx, special::lgamma)),
    Op::host("Ndtri", |cx| unary(cx, special::ndtri)),
    Op::host("Polygamma", |cx| binary(cx, special::polygamma)),
    Op::host("RandomGammaGrad", |cx| binary(cx, special::gamma_sample_gradient)),
    Op::host("Spence", |cx| unary(cx, special::spence)),
    Op::host("Zeta", |cx| binary(cx, special::zeta)),
];

/// Numbers that broadcast together, as doubles.
pub(crate) struct Arguments<const N: usize> {
    pub shape: tench_tensor::Shape,
    tensors: Vec<Tensor>,
}

impl<const N: usize> Arguments<N> {
    pub fn new(inputs: [&Tensor; N]) -> Result<Arguments<N>> {
        let dtype = inputs[0].dtype();
        let agree = !dtype.is_complex() && inputs.iter().all(|x| x.dtype() == dtype);
        ensure!(agree, "expected real numbers of one dtype, got {inputs:?}");
        let shape = broadcast_shape(&inputs.map(Tensor::shape))?;
        let tensors = inputs.iter().map(|x| converted(x, DType::F64)).collect::<Result<_>>()?;
        Ok(Arguments { shape, tensors })
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The numbers that meet at each position, in row-major order.
    pub fn iter(&self) -> impl Iterator<Item = [f64; N]> {
        let values: [&[f64]; N] =
            std::array::from_fn(|i| self.tensors[i].as_slice().expect("they were converted"));
        (0..self.count()).map(move |index| {
            let source = |i: usize| broadcast_source(self.tensors[i].shape(), &self.shape, index);
            std::array::from_fn(|i| values[i][source(i)])
        })
    }
}

fn mapped<const N: usize>(inputs: [Tensor; N], f: &dyn Fn([f64; N]) -> f64) -> Result<Tensor> {
    let dtype = inputs[0].dtype();
    ensure!(dtype.is_float(), "expected floats, got {dtype}");
    let arguments = Arguments::new(inputs.each_ref())?;
    let mut y = Tensor::for_overwrite(DType::F64, &arguments.shape)?;
    y.as_mut_slice()?.iter_mut().zip(arguments.iter()).for_each(|(y, x)| *y = f(x));
    converted(&y, dtype)
}

fn unary(cx: &mut Host, f: fn(f64) -> f64) -> Result<Tensors> {
    let y = mapped(cx.inputs()?, &|[x]| f(x))?;
    cx.outputs([y])
}

fn binary(cx: &mut Host, f: fn(f64, f64) -> f64) -> Result<Tensors> {
    let z = mapped(cx.inputs()?, &|[x, y]| f(x, y))?;
    cx.outputs([z])
}

fn betainc(cx: &mut Host) -> Result<Tensors> {
    let inputs = cx.inputs()?;
    let shapes = Vec::from_iter(inputs.iter().map(Tensor::shape).filter(|shape| !shape.is_empty()));
    let agree = shapes.iter().all(|shape| *shape == shapes[0]);
    ensure!(agree, "the inputs must be scalars or share one shape, got {inputs:?}");
    cx.outputs([mapped(inputs, &|[a, b, x]| special::betainc(a, b, x))?])
}
