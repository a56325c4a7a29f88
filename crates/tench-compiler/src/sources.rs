//! Where each value's elements come from. Index maps cost nothing: they only change a layout.

use tench_ir::{Dim, Node, Op, Program, Value};

use crate::layout::Layout;

/// A value as a view of `base`, which is a value with a buffer of its own.
#[derive(Clone)]
pub struct Source {
    pub base: Value,
    pub layout: Layout,
}

pub struct Sources<'p> {
    pub program: &'p Program,
    sources: Vec<Source>,
    /// Whether a value is the same on every call, because it depends on weights and literals alone.
    fixed: Vec<bool>,
}

impl<'p> Sources<'p> {
    /// Unless `prepares`, no value counts as fixed.
    pub fn new(program: &'p Program, prepares: bool) -> Sources<'p> {
        let mut all = Sources { program, sources: Vec::new(), fixed: Vec::new() };
        for (index, node) in program.nodes.iter().enumerate() {
            let fixed =
                prepares && node.args.iter().all(|&arg| all.is_fixed(arg)) && is_static(node);
            // Weights are better rearranged once than read out of order on each call.
            let worth_it = |view: &Source| {
                !fixed || view.layout.is_contiguous() || view.layout.repeats_elements()
            };
            let source = all.view(node).filter(worth_it).unwrap_or_else(|| {
                let layout = match node.op {
                    Op::DynamicSlice { .. } if !fixed && !is_empty(node) => {
                        all[node.args[0]].layout.window(&node.ty.dims)
                    }
                    _ => Layout::dense(&node.ty.dims),
                };
                Source { base: Value(index as u32), layout }
            });
            all.fixed.push(fixed);
            all.sources.push(source);
        }
        all
    }

    fn view(&self, node: &Node) -> Option<Source> {
        let (Source { base, layout }, dims) = (&self[*node.args.first()?], &node.ty.dims);
        let layout = match &node.op {
            _ if is_empty(node) => return None,
            Op::Broadcast { axes } => layout.broadcast(axes, dims),
            Op::Transpose { order } => layout.transpose(order),
            Op::Slice { starts, steps } => layout.slice(starts, steps, dims),
            Op::Reshape => layout.reshape(dims)?,
            Op::Reduce { axes, .. } if axes.iter().all(|&axis| layout.dims[axis].is(1)) => {
                layout.reshape(dims)?
            }
            _ => return None,
        };
        Some(Source { base: *base, layout })
    }

    pub fn is_fixed(&self, value: Value) -> bool {
        self.fixed[value.index()]
    }

    /// Whether a step has to compute the value on each call.
    pub fn needs_step(&self, value: Value) -> bool {
        let node = &self.program[value];
        match node.op {
            Op::Input(_) | Op::Const(_) | Op::Dims(_) | Op::Result(_) => false,
            _ if node.op.is_effect() || node.op.is_control_flow() => true,
            _ => self[value].base == value && !self.is_fixed(value) && !is_empty(node),
        }
    }

    /// Whether the value is all of its base, in order.
    pub fn is_whole(&self, value: Value) -> bool {
        let Source { base, layout } = &self[value];
        layout.offset.is(0)
            && layout.is_contiguous()
            && layout.count() == self.program[*base].ty.element_count()
    }

    /// Whether the value is all of its base, with each element repeated `columns` times.
    pub fn is_spread(&self, value: Value, columns: &Dim) -> bool {
        let Source { base, layout } = &self[value];
        let wanted = Layout::dense(&[self.program[*base].ty.element_count()]).spread(columns);
        layout.count() == wanted.count() && layout.reshape(&wanted.dims) == Some(wanted)
    }

    /// The bytes of the one literal element that fills the value.
    pub fn as_splat(&self, value: Value) -> Option<&'p [u8]> {
        match &self.program[self[value].base].op {
            Op::Const(tensor) if tensor.len() == 1 => Some(tensor.bytes()),
            _ => None,
        }
    }

    /// The value whose memory this one lies in, looking through dynamic slices too.
    pub fn owner(&self, value: Value) -> Value {
        let mut base = self[value].base;
        while matches!(self.program[base].op, Op::DynamicSlice { .. }) && self.needs_step(base) {
            base = self[self.program[base].args[0]].base;
        }
        base
    }
}

impl std::ops::Index<Value> for Sources<'_> {
    type Output = Source;

    fn index(&self, value: Value) -> &Source {
        &self.sources[value.index()]
    }
}

/// Whether the node has no elements on any call.
pub fn is_empty(node: &Node) -> bool {
    node.ty.dims.iter().any(|size| size.is(0))
}

/// Whether the node gives the same result for the same operands on every call.
fn is_static(node: &Node) -> bool {
    if matches!(node.op, Op::Input(_) | Op::State | Op::Result(_))
        || node.op.is_effect()
        || node.op.is_control_flow()
    {
        return false;
    }
    node.dims().all(|dim| dim.as_const().is_some())
}
