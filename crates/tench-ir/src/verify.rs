//! Checks a program's structure and types.
//!
//! Sizes that an op shares with its operands must be equal structurally. Facts that rest on guards,
//! such as a slice lying inside, are checked at the symbols' example values.

use tench_scalar as scalar;
use tench_tensor::{Code, DType, Error, Result, ensure};

use crate::builder::MAX_NESTING;
use crate::{BinaryOp, Block, Dim, Guard, Node, Op, Program, Source, Type, Value, Window};

/// Fails with `INTERNAL`, naming the node, unless `program` is well formed.
pub fn verify(program: &Program) -> Result<()> {
    let count = program.nodes.len();
    let mut verifier = Verifier { program, visible: vec![false; count], seen: vec![false; count] };
    verifier
        .program()
        .map_err(|error| Error::new(Code::Internal, format!("bad IR: {}", error.message())))
}

struct Verifier<'p> {
    program: &'p Program,
    visible: Vec<bool>,
    seen: Vec<bool>,
}

impl<'p> Verifier<'p> {
    fn program(&mut self) -> Result<()> {
        let Program { symbols, inputs, weights, root, .. } = self.program;
        ensure!(symbols.sources.len() == symbols.examples.len(), "each symbol needs an example");
        for source in &symbols.sources {
            let exists = match *source {
                Source::Axis { input, axis } => {
                    inputs.get(input).is_some_and(|ty| axis < ty.rank())
                }
                Source::Element { input, position } => inputs.get(input).is_some_and(|ty| {
                    is_countable(ty.dtype) && ty.static_count().is_some_and(|n| position < n)
                }),
            };
            ensure!(exists, "{source:?} does not exist");
        }
        for guard in &symbols.guards {
            let holds =
                matches!(guard, Guard::Pinned { .. }) || guard.holds(&symbols.examples, &[]);
            ensure!(holds, "the examples fail the guard {guard:?}");
        }
        ensure!(weights.iter().all(|ty| ty.static_count().is_some()), "a weight is not static");
        self.block(root, 0, 0..self.seen.len())?;
        let stray = self.seen.iter().position(|seen| !seen);
        ensure!(stray.is_none(), "node {} is in no block", stray.unwrap_or(0));
        Ok(())
    }

    fn define(&mut self, value: Value, allowed: &std::ops::Range<usize>) -> Result<&'p Node> {
        let index = value.index();
        ensure!(allowed.contains(&index), "node {index} is out of order");
        ensure!(!std::mem::replace(&mut self.seen[index], true), "node {index} is listed twice");
        Ok(&self.program[value])
    }

    /// The types of tensors that the current block reads.
    fn types(&self, values: &[Value]) -> Result<Vec<&'p Type>> {
        let read = |&value: &Value| {
            ensure!(self.visible.get(value.index()) == Some(&true), "{} is out of scope", value.0);
            let node = &self.program[value];
            ensure!(!node.op.is_effect() && !node.op.is_control_flow(), "{} is no tensor", value.0);
            Ok(&node.ty)
        };
        values.iter().map(read).collect()
    }

    fn block(
        &mut self,
        block: &Block,
        depth: usize,
        allowed: std::ops::Range<usize>,
    ) -> Result<Vec<&'p Type>> {
        ensure!(depth <= MAX_NESTING, "blocks nest over {MAX_NESTING} deep");
        for &value in &block.nodes {
            let node = self.define(value, &allowed)?;
            let place = || format!("node {} ({})", value.0, node.op.name());
            self.node(value, node, depth).map_err(|error| error.context(place()))?;
            self.visible[value.index()] = true;
        }
        let results = self.types(&block.results)?;
        block.nodes.iter().for_each(|value| self.visible[value.index()] = false);
        Ok(results)
    }

    fn node(&mut self, value: Value, node: &'p Node, depth: usize) -> Result<()> {
        let (before, examples) = (0..value.index(), &self.program.symbols.examples);
        ensure!(node.args.iter().all(|arg| *arg < value), "an operand comes later");
        ensure!(node.ty.dtype.is_plain(), "{} is not a plain dtype", node.ty.dtype);
        ensure!(node.dims().all(|dim| dim.checked_eval(examples).is_some()), "a dim has no value");
        node.ty.shape(examples)?;
        if node.op.is_effect() || node.op.is_control_flow() {
            ensure!(node.ty == Type::nothing(), "it gives no tensor, so its type must be bool[0]");
        }
        match &node.op {
            Op::Result(index) => {
                ensure!(node.args.len() == 1 && self.visible[node.args[0].index()], "bad operand");
                let block = self.program[node.args[0]].op.blocks().pop();
                let result = block.and_then(|block| block.results.get(*index));
                ensure!(result.is_some_and(|&r| self.program[r].ty == node.ty), "no such result");
            }
            Op::While { state, condition, body } => {
                let (initial, mut declared) = (self.types(&node.args)?, Vec::new());
                for &part in state {
                    let part_node = self.define(part, &before)?;
                    ensure!(part_node.op == Op::State, "node {} is not state", part.0);
                    declared.push(&part_node.ty);
                    self.visible[part.index()] = true;
                }
                let holds = self.block(condition, depth + 1, before.clone())?;
                ensure!(holds == [&Type::new(DType::Bool, [])], "the condition is not one bool");
                let next = self.block(body, depth + 1, before)?;
                ensure!(initial == declared && next == declared, "the state changes its types");
                state.iter().for_each(|part| self.visible[part.index()] = false);
            }
            Op::Case { branches } => {
                let index = self.types(&node.args)?;
                ensure!(index == [&Type::new(DType::I32, [])], "the index is not one i32");
                let results =
                    branches.iter().map(|branch| self.block(branch, depth + 1, before.clone()));
                let results = results.collect::<Result<Vec<_>>>()?;
                ensure!(!results.is_empty(), "there are no branches");
                ensure!(results.iter().all(|types| *types == results[0]), "the branches differ");
            }
            op => {
                let args = self.types(&node.args)?;
                let typing = Typing { program: self.program, ty: &node.ty };
                ensure!(
                    typing.allows(op, &args),
                    "it cannot give {} from {}",
                    node.ty,
                    list(&args)
                );
            }
        }
        Ok(())
    }
}

fn list(types: &[&Type]) -> String {
    format!("({})", types.iter().map(|ty| ty.to_string()).collect::<Vec<_>>().join(", "))
}

fn is_countable(dtype: DType) -> bool {
    dtype.is_integer() || dtype == DType::Bool
}

fn is_index(ty: &Type) -> bool {
    matches!(ty.dtype, DType::I32 | DType::I64)
}

fn increases_below(axes: &[usize], rank: usize) -> bool {
    axes.is_sorted_by(|a, b| a < b) && axes.last().is_none_or(|&last| last < rank)
}

fn reduces(op: BinaryOp, dtype: DType) -> bool {
    scalar::fold(op, dtype).is_some()
}

fn same_but(a: &[Dim], b: &[Dim], axes: &[usize]) -> bool {
    a.len() == b.len() && (0..a.len()).all(|axis| axes.contains(&axis) || a[axis] == b[axis])
}

/// The typing rules, for a result of type `ty`.
struct Typing<'p> {
    program: &'p Program,
    ty: &'p Type,
}

impl Typing<'_> {
    fn example(&self, dim: &Dim) -> i64 {
        dim.eval(&self.program.symbols.examples)
    }

    fn allows(&self, op: &Op, args: &[&Type]) -> bool {
        let (ty, Type { dtype, dims }) = (self.ty, self.ty);
        match (op, args) {
            (Op::Input(index), []) => self.program.inputs.get(*index) == Some(ty),
            (Op::Weight(index), []) => self.program.weights.get(*index) == Some(ty),
            (Op::Const(tensor), []) => Type::of(tensor) == *ty,
            (Op::Dims(all), []) => is_countable(*dtype) && ty.static_count() == Some(all.len()),
            (Op::Iota { axis }, []) => is_index(ty) && *axis < ty.rank(),
            (Op::Unary(op), [x]) => op.result(x.dtype) == Some(*dtype) && x.dims == *dims,
            (Op::Binary(op), [a, b]) => {
                a == b && op.result(a.dtype) == Some(*dtype) && a.dims == *dims
            }
            (Op::Compare(op), [a, b]) => {
                let is_defined = scalar::compare(*op, a.dtype).is_some();
                a == b && is_defined && *dtype == DType::Bool && a.dims == *dims
            }
            (Op::Select, [c, a, b]) => {
                c.dtype == DType::Bool && c.dims == *dims && *a == ty && *b == ty
            }
            (Op::Convert, [x]) => x.dims == *dims,
            (Op::Bitcast, [x]) => {
                let (wide, narrow) =
                    if x.dtype.size() > dtype.size() { (*x, ty) } else { (ty, *x) };
                let parts = wide.dtype.size() / narrow.dtype.size();
                let last = (parts > 1).then(|| Dim::from(parts));
                ![x.dtype, *dtype].contains(&DType::Bool)
                    && wide.dims.iter().chain(&last).eq(&narrow.dims)
            }
            (Op::TopK { .. }, [x]) => {
                let last = x.rank().checked_sub(1);
                *dtype == DType::I32
                    && scalar::sort_key(x.dtype).is_some()
                    && last.is_some_and(|last| self.fits_within(dims, &x.dims, &[last]))
            }
            (Op::Check { .. }, [x]) => x.dtype == DType::Bool,
            (Op::CheckRange { .. }, [x]) => is_index(x),
            (_, [x, others @ ..]) => x.dtype == *dtype && self.allows_shape(op, &x.dims, others),
            _ => false,
        }
    }

    /// For ops whose result has the dtype of their first operand, whose shape is `x`.
    fn allows_shape(&self, op: &Op, x: &[Dim], others: &[&Type]) -> bool {
        let (Type { dtype, dims }, rank) = (self.ty, x.len());
        let are_starts = |starts: &[&Type], axes: &[usize]| {
            starts.len() == axes.len() && starts.iter().all(|s| is_index(s) && s.rank() == 0)
        };
        match (op, others) {
            (Op::Broadcast { axes }, []) => {
                axes.len() == rank
                    && increases_below(axes, dims.len())
                    && x.iter().zip(axes).all(|(size, &axis)| size.is(1) || *size == dims[axis])
            }
            (Op::Reshape, []) => {
                self.example(&Dim::product(x)) == self.example(&Dim::product(dims))
            }
            (Op::Transpose { order }, []) => {
                order.len() == rank
                    && (0..rank).all(|axis| order.contains(&axis))
                    && order.iter().map(|&axis| &x[axis]).eq(dims)
            }
            (Op::Slice { starts, steps }, []) => self.lies_inside(dims, x, starts, steps),
            (Op::DynamicSlice { axes }, starts) => {
                are_starts(starts, axes) && self.fits_within(dims, x, axes)
            }
            (Op::DynamicUpdate { axes }, [update, starts @ ..]) => {
                let fits = self.fits_within(&update.dims, x, axes);
                x == dims && update.dtype == *dtype && are_starts(starts, axes) && fits
            }
            (Op::Concat { axis }, _) => {
                *axis < rank
                    && same_but(x, dims, &[*axis])
                    && others.iter().all(|o| o.dtype == *dtype && same_but(&o.dims, x, &[*axis]))
                    && self.example(&(Dim::sum(others.iter().map(|o| &o.dims[*axis])) + &x[*axis]))
                        == self.example(&dims[*axis])
            }
            (Op::Pad { before, steps }, [filler]) => {
                let steps: Vec<i64> = steps.iter().map(|&step| step as i64).collect();
                **filler == Type::new(*dtype, []) && self.lies_inside(x, dims, before, &steps)
            }
            (&Op::Gather { axis, batch_axes }, [indices]) => {
                is_index(indices)
                    && axis < rank
                    && batch_axes <= axis
                    && indices.dims.starts_with(&x[..batch_axes])
                    && [&x[..axis], &indices.dims[batch_axes..], &x[axis + 1..]].concat() == *dims
            }
            (Op::Scatter { combine }, [indices, updates]) => {
                (x == dims && rank > 0 && is_index(indices) && indices.rank() == 1)
                    && combine.is_none_or(|op| op.result(*dtype) == Some(*dtype))
                    && **updates == Type::new(*dtype, [&indices.dims, &x[1..]].concat())
            }
            (Op::Reduce { op, axes }, []) => {
                let kept = (0..rank).filter(|axis| !axes.contains(axis)).map(|axis| &x[axis]);
                reduces(*op, *dtype) && increases_below(axes, rank) && kept.eq(dims)
            }
            (Op::Scan { op, axis }, []) => reduces(*op, *dtype) && *axis < rank && x == dims,
            (Op::Pool { op, windows }, []) => {
                reduces(*op, *dtype) && self.slides(x, windows) && x.last() == dims.last()
            }
            (Op::Dot, [right]) => {
                (rank >= 2 && right.dtype == *dtype && reduces(BinaryOp::Add, *dtype))
                    && same_but(x, dims, &[rank - 1])
                    && right.dims == [&x[..rank - 2], &x[rank - 1..], &dims[rank - 1..]].concat()
            }
            (Op::Conv { windows, groups }, [filter]) => {
                let per_group =
                    |dims: &[Dim]| dims.last()?.exact_div(&(*groups).into())?.as_const();
                let sizes = windows.iter().map(|window| Dim::from(window.size));
                let features = per_group(x).map(Dim::from).into_iter().chain(dims.last().cloned());
                (filter.dtype == *dtype
                    && reduces(BinaryOp::Add, *dtype)
                    && self.slides(x, windows))
                    && per_group(x).and(per_group(dims)).is_some()
                    && filter.dims.iter().cloned().eq(sizes.chain(features))
            }
            (Op::Correlate { strides, dilations }, [gradient]) => {
                let (spatial, positions) = (strides.len(), &gradient.dims);
                let lies_inside = |axis: usize| {
                    let reach = (&positions[axis + 1] - 1) * strides[axis]
                        + (&dims[axis] - 1) * dilations[axis];
                    self.example(&positions[axis + 1]) == 0
                        || self.example(&reach) < self.example(&x[axis + 1])
                };
                [*dtype, gradient.dtype] == [DType::F32; 2]
                    && [rank, positions.len(), dims.len(), dilations.len() + 2] == [spatial + 2; 4]
                    && x[0] == positions[0]
                    && dims[spatial..] == [x[spatial + 1].clone(), positions[spatial + 1].clone()]
                    && dims.iter().all(|size| size.as_const().is_some())
                    && (0..spatial).all(lies_inside)
            }
            (&Op::RealFourier { length }, []) => {
                (*dtype == DType::F32 && rank == 2 && Op::is_fourier_length(length))
                    && x[1].as_usize().is_some_and(|samples| samples <= length)
                    && *dims == [2.into(), x[0].clone(), (length / 2 + 1).into()]
            }
            _ => false,
        }
    }

    fn fits_within(&self, part: &[Dim], whole: &[Dim], axes: &[usize]) -> bool {
        increases_below(axes, whole.len())
            && same_but(part, whole, axes)
            && axes.iter().all(|&axis| self.example(&part[axis]) <= self.example(&whole[axis]))
    }

    fn lies_inside(&self, part: &[Dim], whole: &[Dim], starts: &[Dim], steps: &[i64]) -> bool {
        let is_inside = |axis: usize| {
            let last = &starts[axis] + (&part[axis] - 1) * steps[axis];
            let all = 0..self.example(&whole[axis]);
            all.contains(&self.example(&starts[axis])) && all.contains(&self.example(&last))
        };
        [part.len(), starts.len(), steps.len()] == [whole.len(); 3]
            && !steps.contains(&0)
            && (part.iter().any(|size| self.example(size) == 0) || (0..whole.len()).all(is_inside))
    }

    fn slides(&self, x: &[Dim], windows: &[Window]) -> bool {
        let is_valid = |w: &Window| {
            w.size.min(w.stride).min(w.dilation) > 0 && self.example(&w.pad_before) >= 0
        };
        [x.len(), self.ty.rank()] == [windows.len() + 2; 2]
            && x[0] == self.ty.dims[0]
            && windows.iter().all(is_valid)
    }
}
