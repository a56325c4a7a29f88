//! Prints programs. Nodes are numbered in the order printed.

use std::fmt::{self, Display, Formatter};

use tench_tensor::{DType, Tensor};

use crate::evaluate::{convert, integers};
use crate::{Block, Guard, Node, Op, Program, Source, Type, Value, Window};

fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The elements, with a complex one as its two parts.
fn elements(tensor: &Tensor) -> tench_tensor::Result<String> {
    let dtype = tensor.dtype().real_part();
    let parts = Tensor::from_bytes(dtype, &[tensor.bytes().len() / dtype.size()], tensor.bytes())?;
    Ok(match dtype {
        DType::U64 => joined(parts.as_slice::<u64>()?),
        DType::F64 => joined(parts.as_slice::<f64>()?.iter().map(|x| format!("{x:?}"))),
        _ if dtype.is_float() => {
            joined(convert(&parts, DType::F32)?.as_slice::<f32>()?.iter().map(|x| format!("{x:?}")))
        }
        _ => joined(integers(&parts)),
    })
}

fn write_values(f: &mut Formatter, tensor: &Tensor) -> fmt::Result {
    write!(f, " values=[{}]", elements(tensor).map_err(|_| fmt::Error)?)
}

fn write_windows(f: &mut Formatter, windows: &[Window]) -> fmt::Result {
    let each = |field: fn(&Window) -> &dyn Display| joined(windows.iter().map(field));
    write!(f, " sizes=[{}] strides=[{}]", each(|w| &w.size), each(|w| &w.stride))?;
    write!(f, " dilations=[{}] before=[{}]", each(|w| &w.dilation), each(|w| &w.pad_before))
}

/// Quotes text so that it stays on its line.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c == '"' || c == '\\' || c.is_control() => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn write_attributes(f: &mut Formatter, op: &Op) -> fmt::Result {
    match op {
        Op::Const(tensor) => write_values(f, tensor),
        Op::Dims(dims) => write!(f, " values={dims:?}"),
        Op::Iota { axis } | Op::Concat { axis } => write!(f, " axis={axis}"),
        Op::Broadcast { axes } | Op::DynamicSlice { axes } | Op::DynamicUpdate { axes } => {
            write!(f, " axes={axes:?}")
        }
        Op::Transpose { order } => write!(f, " order={order:?}"),
        Op::Slice { starts, steps } => write!(f, " starts={starts:?} steps={steps:?}"),
        Op::Pad { before, steps } => write!(f, " before={before:?} steps={steps:?}"),
        Op::Gather { axis, batch_axes } => write!(f, " axis={axis} batch_axes={batch_axes}"),
        Op::Scatter { combine: Some(op) } => write!(f, " op={}", op.name()),
        Op::Reduce { op, axes } => write!(f, " op={} axes={axes:?}", op.name()),
        Op::Scan { op, axis } => write!(f, " op={} axis={axis}", op.name()),
        Op::TopK { largest } => write!(f, " largest={largest}"),
        Op::Pool { op, windows } => write!(f, " op={}", op.name()).and(write_windows(f, windows)),
        Op::Conv { windows, groups } => {
            write_windows(f, windows).and(write!(f, " groups={groups}"))
        }
        Op::Correlate { strides, dilations } => {
            write!(f, " strides={strides:?} dilations={dilations:?}")
        }
        Op::RealFourier { length } => write!(f, " length={length}"),
        Op::Check { code, message } => write!(f, " code={code} message={}", quoted(message)),
        Op::CheckRange { name, limit } => write!(f, " name={} limit={limit}", quoted(name)),
        Op::Result(index) => write!(f, " index={index}"),
        _ => Ok(()),
    }
}

struct Printer<'p> {
    program: &'p Program,
    numbers: Vec<usize>,
    next: usize,
}

impl Printer<'_> {
    fn number(&mut self, value: Value) {
        self.numbers[value.index()] = self.next;
        self.next += 1;
    }

    /// The values' names, after a space if there are any.
    fn names(&self, values: &[Value]) -> String {
        let name = |&value: &Value| match self.program[value].op {
            Op::Input(index) => format!(" %in{index}"),
            Op::Weight(index) => format!(" %w{index}"),
            _ => format!(" %{}", self.numbers[value.index()]),
        };
        values.iter().map(name).collect::<Vec<_>>().join(",")
    }

    fn block(&mut self, f: &mut Formatter, block: &Block, indent: usize) -> fmt::Result {
        for &value in &block.nodes {
            let node = &self.program[value];
            if !matches!(node.op, Op::Input(_) | Op::Weight(_)) {
                self.node(f, value, node, indent)?;
            }
        }
        let word = if indent == 0 { "return" } else { "yield" };
        writeln!(f, "{:indent$}{word}{}", "", self.names(&block.results))
    }

    fn node(&mut self, f: &mut Formatter, value: Value, node: &Node, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}", "")?;
        if !node.op.is_effect() {
            write!(f, "%{} = ", self.next)?;
            self.number(value);
        }
        write!(f, "{}{}", node.op.name(), self.names(&node.args))?;
        write_attributes(f, &node.op)?;
        if let Op::While { state, .. } = &node.op {
            state.iter().for_each(|&part| self.number(part));
            write!(f, " state{}", self.names(state))?;
        }
        for block in node.op.blocks() {
            writeln!(f, " {{")?;
            self.block(f, block, indent + 2)?;
            write!(f, "{:indent$}}}", "")?;
        }
        if !node.op.is_effect() && !node.op.is_control_flow() {
            write!(f, " : {}", node.ty)?;
        }
        match &node.origin {
            Some(origin) => writeln!(f, " @{}", quoted(origin)),
            None => writeln!(f),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype.short_name(), self.dims)
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let symbols = self.symbols.sources.iter().zip(&self.symbols.examples);
        for (index, (source, example)) in symbols.enumerate() {
            match source {
                Source::Axis { input, axis } => {
                    write!(f, "symbol s{index} = size(%in{input}, {axis})")?
                }
                Source::Element { input, position } => {
                    write!(f, "symbol e{index} = element(%in{input}, {position})")?
                }
            }
            writeln!(f, " example {example}")?;
        }
        for (index, ty) in self.inputs.iter().enumerate() {
            writeln!(f, "input %in{index}: {ty}")?;
        }
        for (index, ty) in self.weights.iter().enumerate() {
            writeln!(f, "weight %w{index}: {ty}")?;
        }
        for guard in &self.symbols.guards {
            match guard {
                Guard::Equal(a, b) => writeln!(f, "guard {a} == {b}")?,
                Guard::NotEqual(a, b) => writeln!(f, "guard {a} != {b}")?,
                Guard::AtLeast(a, b) => writeln!(f, "guard {a} >= {b}")?,
                Guard::Pinned { input, value } => {
                    write!(f, "pinned %in{input}")?;
                    write_values(f, value)?;
                    writeln!(f, " : {}", Type::of(value))?
                }
            }
        }
        let numbers = vec![0; self.nodes.len()];
        Printer { program: self, numbers, next: 0 }.block(f, &self.root, 0)
    }
}
