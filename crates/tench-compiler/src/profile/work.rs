//! What a step computes and moves, going by its IR nodes.

use rustc_hash::FxHashSet;
use tench_ir::{Dim, Node, Op, Origin, Program, Type, Value};
use tench_tensor::DType;

use crate::sources::Sources;

/// The part of a program that a step stands for.
#[derive(Clone, Default)]
pub struct Coverage {
    /// What the step's errors are blamed on.
    pub origin: Option<Origin>,
    pub nodes: Vec<Value>,
    /// What the step writes, if it only copies on behalf of those nodes.
    pub copied: Option<Type>,
}

/// A step's work for any sizes.
#[derive(Default)]
pub struct Work {
    /// A sum of products.
    operations: Vec<Vec<Dim>>,
    reads: Vec<Type>,
    writes: Vec<Type>,
}

impl Work {
    /// Those of the direct method, with a multiply-add as two and any other function as one.
    pub fn operations(&self, bindings: &[i64]) -> f64 {
        self.operations.iter().map(|factors| product(factors, bindings)).sum()
    }

    /// Each operand and result counts once, however often it is fetched.
    pub fn bytes(&self, bindings: &[i64]) -> f64 {
        let bytes = |ty: &Type| ty.dtype.size() as f64 * product(&ty.dims, bindings);
        self.reads.iter().chain(&self.writes).map(bytes).sum()
    }

    /// Such as `f32[8,64] f32[64,10] -> f32[8,10]`.
    pub fn shapes(&self, bindings: &[i64]) -> String {
        let show = |ty: &Type| show_type(ty.dtype, &ty.shape(bindings).unwrap_or_default());
        let mut words = Vec::from_iter(self.reads.iter().map(show));
        words.extend(self.writes.first().map(|_| "->".to_owned()));
        words.extend(self.writes.iter().map(show));
        words.join(" ")
    }
}

pub fn show_type(dtype: DType, shape: &[usize]) -> String {
    let sizes = Vec::from_iter(shape.iter().map(usize::to_string));
    format!("{}[{}]", dtype.short_name(), sizes.join(","))
}

fn product(dims: &[Dim], bindings: &[i64]) -> f64 {
    dims.iter().map(|dim| dim.eval(bindings) as f64).product()
}

/// Who reads what in one program.
pub struct Analysis<'p> {
    sources: Sources<'p>,
    /// For each value, the nodes that compute from it. `None` stands for the end of a block.
    readers: Vec<Vec<Option<Value>>>,
}

impl<'p> Analysis<'p> {
    pub fn new(program: &'p Program) -> Analysis<'p> {
        let sources = Sources::new(program, true);
        let mut readers = vec![Vec::new(); program.nodes.len()];
        for (reader, node) in (0..).map(Value).zip(&program.nodes) {
            if sources[reader].base == reader {
                let bases = node.args.iter().map(|&arg| sources[arg].base);
                bases.for_each(|base| readers[base.index()].push(Some(reader)));
            }
        }
        for &result in program.blocks().flat_map(|block| &block.results) {
            readers[sources[result].base.index()].push(None);
        }
        Analysis { sources, readers }
    }

    pub fn work(&self, coverage: &Coverage) -> Work {
        if let Some(ty) = &coverage.copied {
            return Work { reads: vec![ty.clone()], writes: vec![ty.clone()], ..Work::default() };
        }
        let program = self.sources.program;
        let inside = FxHashSet::from_iter(coverage.nodes.iter().copied());
        let (mut work, mut seen) = (Work::default(), Vec::new());
        for &value in &coverage.nodes {
            let node = &program[value];
            let mut args = &node.args[..];
            match node.op {
                // Other steps do their work.
                Op::While { .. } | Op::Case { .. } => continue,
                Op::DynamicSlice { .. } | Op::DynamicUpdate { .. } => continue,
                // These touch only the rows that their indices name.
                Op::Gather { .. } => {
                    work.reads.push(node.ty.clone());
                    args = &args[1..];
                }
                Op::Scatter { .. } => args = &args[1..],
                _ => {}
            }
            work.operations.extend(operations(program, node));
            for &arg in args {
                let source = &self.sources[arg];
                let is_free = inside.contains(&source.base) || self.sources.as_splat(arg).is_some();
                if !is_free && !seen.contains(&(source.base, &source.layout)) {
                    seen.push((source.base, &source.layout));
                    work.reads.push(self.stored(arg));
                }
            }
            let is_outside = |reader: &Option<Value>| reader.is_none_or(|r| !inside.contains(&r));
            match node.op {
                Op::Scatter { .. } => work.writes.push(program[node.args[2]].ty.clone()),
                _ if self.readers[value.index()].iter().any(is_outside) => {
                    work.writes.push(node.ty.clone())
                }
                _ => {}
            }
        }
        work
    }

    /// The value's type, less the axes along which it only repeats.
    fn stored(&self, value: Value) -> Type {
        let layout = &self.sources[value].layout;
        let axes = layout.dims.iter().zip(&layout.strides);
        let kept = axes.filter(|(size, stride)| size.is(1) || !stride.is(0));
        let dims = Vec::from_iter(kept.map(|(size, _)| size.clone()));
        Type::new(self.sources.program[value].ty.dtype, dims)
    }

    /// The names of the IR ops, in order.
    pub fn ops(&self, coverage: &Coverage) -> Vec<&'static str> {
        coverage.nodes.iter().map(|&value| self.sources.program[value].op.name()).collect()
    }

    /// Where the nodes came from, in order and once each.
    pub fn origins(&self, coverage: &Coverage) -> Vec<String> {
        let nodes = coverage.nodes.iter().map(|&value| &self.sources.program[value]);
        let origins = coverage.origin.iter().chain(nodes.filter_map(|node| node.origin.as_ref()));
        let mut seen = FxHashSet::default();
        origins.filter(|&origin| seen.insert(origin)).map(ToString::to_string).collect()
    }
}

/// The factors of a node's count of floating-point operations.
fn operations(program: &Program, node: &Node) -> Option<Vec<Dim>> {
    let operand = |number: usize| &program[node.args[number]].ty;
    let for_each_result = |factors: &[Dim]| [&node.ty.dims, factors].concat();
    let factors = match &node.op {
        Op::Dot => for_each_result(&[2.into(), operand(0).dims.last()?.clone()]),
        Op::Conv { .. } | Op::Correlate { .. } => {
            for_each_result(&[&[2.into()], operand(1).dims.split_last()?.1].concat())
        }
        Op::Pool { windows, .. } => {
            for_each_result(&Vec::from_iter(windows.iter().map(|window| window.size.into())))
        }
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Reduce { .. } | Op::Scan { .. } => {
            operand(0).dims.clone()
        }
        _ => return None,
    };
    operand(0).dtype.is_float().then_some(factors)
}
