mod builder;
mod control;
mod dims;
mod evaluator;
mod partial;
mod text;

use tench_ir::{Builder, Dim, Expr};
use tench_tensor::{DType, Tensor};

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(DType::F32, shape).unwrap()
}

fn ints(values: &[i32]) -> Tensor {
    Tensor::from_slice(&[values.len()], values).unwrap()
}

/// An `f32` input whose every axis is a symbol.
fn symbolic<'b>(b: &'b Builder, example: &[usize]) -> Expr<'b> {
    b.input(&zeros(example), |_| true)
}

fn sizes(values: &[i64]) -> Vec<Dim> {
    values.iter().map(|&value| value.into()).collect()
}
