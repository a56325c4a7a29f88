//! The reference evaluator: slow, plain, and the judge of every pass and back end.

mod layout;
mod reductions;

use tench_scalar as scalar;
use tench_tensor::{DType, Error, Result, Tensor, bail, error};

use crate::{Block, Node, Op, Program, Value};
pub(crate) use layout::{offset, unravel};

/// Runs `program`. Fails with `INVALID_ARGUMENT` if it does not bind to these inputs.
pub fn evaluate(program: &Program, inputs: &[Tensor], weights: &[Tensor]) -> Result<Vec<Tensor>> {
    let Some(bindings) = program.bind(inputs) else {
        bail!(InvalidArgument, "inputs {inputs:?} do not fit the program's types and guards");
    };
    let described = program.weights.iter().zip(weights).filter(|(ty, w)| ty.describes(w, &[]));
    if described.count() != program.weights.len() {
        bail!(InvalidArgument, "weights {weights:?} do not fit the program's types");
    }
    let values = vec![Vec::new(); program.nodes.len()];
    Evaluator { program, inputs, weights, bindings: &bindings, values }.block(&program.root)
}

struct Evaluator<'a> {
    program: &'a Program,
    inputs: &'a [Tensor],
    weights: &'a [Tensor],
    bindings: &'a [i64],
    /// What each node gave when it last ran.
    values: Vec<Vec<Tensor>>,
}

impl Evaluator<'_> {
    fn read(&self, values: &[Value]) -> Vec<Tensor> {
        values.iter().map(|value| self.values[value.index()][0].clone()).collect()
    }

    fn block(&mut self, block: &Block) -> Result<Vec<Tensor>> {
        for &value in &block.nodes {
            self.values[value.index()] = self.node(&self.program[value])?;
        }
        Ok(self.read(&block.results))
    }

    fn node(&mut self, node: &Node) -> Result<Vec<Tensor>> {
        let tensor = match &node.op {
            Op::Input(index) => self.inputs[*index].clone(),
            Op::Weight(index) => self.weights[*index].clone(),
            Op::Result(index) => self.values[node.args[0].index()][*index].clone(),
            Op::While { state, condition, body } => {
                let mut current = self.read(&node.args);
                loop {
                    for (part, tensor) in state.iter().zip(&current) {
                        self.values[part.index()] = vec![tensor.clone()];
                    }
                    if integers(&self.block(condition)?[0]) == [0] {
                        return Ok(current);
                    }
                    current = self.block(body)?;
                }
            }
            Op::Case { branches } => {
                let index = integers(&self.read(&node.args)[0])[0] as usize;
                return self.block(&branches[index.min(branches.len() - 1)]);
            }
            _ => evaluate_node(node, &self.read(&node.args), self.bindings)?,
        };
        Ok(vec![tensor])
    }
}

/// Runs one well-typed node that needs nothing but its operands. A check that holds gives an empty
/// tensor.
pub fn evaluate_node(node: &Node, args: &[Tensor], bindings: &[i64]) -> Result<Tensor> {
    compute(node, args, bindings).map_err(|error| match &node.origin {
        Some(origin) => error.context(origin),
        None => error,
    })
}

fn compute(node: &Node, args: &[Tensor], bindings: &[i64]) -> Result<Tensor> {
    let (dtype, shape) = (node.ty.dtype, &*node.ty.shape(bindings)?);
    let eval = |dims: &[crate::Dim]| dims.iter().map(|dim| dim.eval(bindings)).collect::<Vec<_>>();
    if shape.contains(&0) && !node.op.is_effect() {
        return Tensor::zeros(dtype, shape);
    }
    match &node.op {
        Op::Const(tensor) => Ok(tensor.clone()),
        Op::Dims(dims) => convert(&Tensor::from_slice(shape, &eval(dims))?, dtype),
        Op::Iota { axis } => layout::iota(dtype, shape, *axis),
        Op::Unary(op) => {
            let run = defined(scalar::unary(*op, args[0].dtype()), op.name(), args[0].dtype())?;
            filled(dtype, shape, |out| run(args[0].bytes(), out))
        }
        Op::Binary(op) => {
            let run = defined(scalar::binary(*op, args[0].dtype()), op.name(), args[0].dtype())?;
            filled(dtype, shape, |out| run(args[0].bytes(), args[1].bytes(), out))
        }
        Op::Compare(op) => {
            let run = defined(scalar::compare(*op, args[0].dtype()), op.name(), args[0].dtype())?;
            filled(dtype, shape, |out| run(args[0].bytes(), args[1].bytes(), out))
        }
        Op::Select => filled(dtype, shape, |out| {
            scalar::select(dtype)(args[0].bytes(), args[1].bytes(), args[2].bytes(), out)
        }),
        Op::Convert => convert(&args[0], dtype),
        Op::Bitcast => Tensor::from_bytes(dtype, shape, args[0].bytes()),
        Op::Broadcast { axes } => layout::broadcast(&args[0], shape, axes),
        Op::Reshape => args[0].clone().reshaped(shape),
        Op::Transpose { order } => layout::transpose(&args[0], order),
        Op::Slice { starts, steps } => layout::slice(&args[0], shape, &eval(starts), steps),
        Op::DynamicSlice { axes } => {
            let starts = layout::clamped_starts(args[0].shape(), shape, axes, &args[1..])?;
            layout::slice(&args[0], shape, &starts, &vec![1; shape.len()])
        }
        Op::DynamicUpdate { axes } => {
            let starts = layout::clamped_starts(shape, args[1].shape(), axes, &args[2..])?;
            layout::place(args[0].clone(), &args[1], &starts, &vec![1; shape.len()])
        }
        Op::Concat { axis } => layout::concat(args, shape, *axis),
        Op::Pad { before, steps } => {
            layout::place(layout::broadcast(&args[1], shape, &[])?, &args[0], &eval(before), steps)
        }
        Op::Gather { axis, batch_axes } => {
            layout::gather(&args[0], &args[1], shape, *axis, *batch_axes)
        }
        Op::Scatter { combine } => layout::scatter(&args[0], &args[1], &args[2], *combine),
        Op::Reduce { op, axes } => reductions::reduce(&args[0], *op, axes),
        Op::Scan { op, axis } => reductions::scan(&args[0], *op, *axis),
        Op::TopK { largest } => reductions::top_k(&args[0], shape, *largest),
        Op::Pool { op, windows } => reductions::pool(&args[0], shape, *op, windows, bindings),
        Op::Dot => reductions::dot(&args[0], &args[1])?.reshaped(shape),
        Op::Conv { windows, groups } => {
            reductions::conv(&args[0], &args[1], shape, windows, *groups, bindings)
        }
        Op::Correlate { strides, dilations } => {
            reductions::correlate(&args[0], &args[1], shape, [strides, dilations])
        }
        Op::RealFourier { length } => reductions::real_fourier(&args[0], *length),
        Op::Check { code, message } => match args[0].bytes().contains(&0) {
            true => Err(Error::new(*code, &**message)),
            false => Tensor::zeros(dtype, shape),
        },
        Op::CheckRange { name, limit } => {
            check_range(&args[0], name, limit.eval(bindings))?;
            Tensor::zeros(dtype, shape)
        }
        Op::Input(_)
        | Op::Weight(_)
        | Op::State
        | Op::While { .. }
        | Op::Case { .. }
        | Op::Result(_) => bail!(Internal, "{:?} cannot be evaluated alone", node.op),
    }
}

fn check_range(indices: &Tensor, name: &str, limit: i64) -> Result<()> {
    let values = integers(indices);
    let Some(position) = values.iter().position(|value| !(0..limit).contains(value)) else {
        return Ok(());
    };
    let index: Vec<_> = unravel(position, indices.shape()).iter().map(usize::to_string).collect();
    let place = if index.is_empty() { String::new() } else { format!("[{}]", index.join(",")) };
    bail!(InvalidArgument, "{name}{place} = {} is not in [0, {limit})", values[position])
}

pub(crate) fn convert(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    if tensor.dtype() == dtype {
        return Ok(tensor.clone());
    }
    let run = defined(scalar::convert(tensor.dtype(), dtype), "this conversion", tensor.dtype())?;
    filled(dtype, tensor.shape(), |out| run(tensor.bytes(), out))
}

/// The elements of an integer or bool tensor.
pub(crate) fn integers(tensor: &Tensor) -> Vec<i64> {
    (0..tensor.len()).filter_map(|position| tensor.integer_at(position)).collect()
}

fn filled(dtype: DType, shape: &[usize], fill: impl FnOnce(&mut [u8])) -> Result<Tensor> {
    let mut tensor = Tensor::zeros(dtype, shape)?;
    if !tensor.is_empty() {
        fill(tensor.bytes_mut()?);
    }
    Ok(tensor)
}

pub(crate) fn defined<T>(found: Option<T>, name: &str, dtype: DType) -> Result<T> {
    found.ok_or_else(|| error!(InvalidArgument, "{name} is not defined for {dtype}"))
}
