//! Computes only the pixels that strided 1×1 windows read, as at the end of each stage of a
//! residual network. The stride moves back to the nearest wider window.

use rustc_hash::FxHashMap;
use tench_ir::{Builder, Dim, Expr, Node, Op, Program, Type, Value, Window};

/// Beyond this a stride could overflow when it is multiplied.
const MOST_STRIDE: usize = 1 << 15;

/// Every few pixels of an image, from the first: the stride and the count along each spatial axis.
#[derive(Clone, PartialEq)]
struct Grid(Vec<(usize, Dim)>);

fn windows(op: &Op) -> Option<&[Window]> {
    match op {
        Op::Conv { windows, .. } | Op::Pool { windows, .. } => Some(windows),
        _ => None,
    }
}

fn with_strides(op: &Op, stride: impl Fn(usize, usize) -> usize) -> Op {
    let mut op = op.clone();
    if let Op::Conv { windows, .. } | Op::Pool { windows, .. } = &mut op {
        for (axis, window) in windows.iter_mut().enumerate() {
            window.stride = stride(axis, window.stride);
        }
    }
    op
}

impl Grid {
    /// What a node with windows of one element reads of its image, if none of that is padding.
    fn read_by(b: &Builder, program: &Program, node: &Node) -> Option<Grid> {
        let (windows, image) = (windows(&node.op)?, &program[node.args[0]].ty.dims);
        let along = |(axis, window): (usize, &Window)| {
            let count = &node.ty.dims[axis + 1];
            let is_plain = window.size == 1 && window.pad_before.is(0);
            (is_plain
                && window.stride <= MOST_STRIDE
                && b.proves_at_most((count - 1) * window.stride + 1, &image[axis + 1]))
            .then(|| (window.stride, count.clone()))
        };
        windows.iter().enumerate().map(along).collect::<Option<_>>().map(Grid)
    }

    fn skips_pixels(&self) -> bool {
        self.0.iter().any(|&(stride, _)| stride > 1)
    }

    fn dims(&self, whole: &[Dim]) -> Vec<Dim> {
        let mut dims = whole.to_vec();
        dims[1..].iter_mut().zip(&self.0).for_each(|(size, (_, count))| *size = count.clone());
        dims
    }

    fn cut<'b>(&self, whole: Expr<'b>) -> Expr<'b> {
        let strides = self.0.iter().map(|&(stride, _)| stride as i64);
        let steps: Vec<i64> = [1].into_iter().chain(strides).chain([1]).collect();
        whole.slice(&vec![Dim::ZERO; steps.len()], &self.dims(&whole.dims()), &steps)
    }
}

/// What a value's users read of it.
#[derive(Clone, PartialEq)]
enum Demand {
    Nothing,
    Part(Grid),
    All,
}

/// The nodes whose copies hold only a grid of their pixels. Each of their users reads that grid.
#[derive(Default)]
pub(crate) struct Subsampling(FxHashMap<Value, Grid>);

impl Subsampling {
    pub fn find(b: &Builder, program: &Program) -> Subsampling {
        let read_by = |node: &Node| Grid::read_by(b, program, node);
        if !program.nodes.iter().filter_map(read_by).any(|grid| grid.skips_pixels()) {
            return Subsampling::default();
        }
        let mut demands = vec![Demand::Nothing; program.nodes.len()];
        for result in program.blocks().flat_map(|block| &block.results) {
            demands[result.index()] = Demand::All;
        }
        for (index, node) in program.nodes.iter().enumerate().rev() {
            let own = read_by(node);
            let keeps_pixels =
                node.op.is_elementwise() || own.as_ref().is_some_and(|grid| !grid.skips_pixels());
            let passed_on = match (&demands[index], own) {
                (Demand::Part(grid), _) if keeps_pixels => Demand::Part(grid.clone()),
                (Demand::All, Some(own)) if !keeps_pixels => Demand::Part(own),
                _ => Demand::All,
            };
            for (position, arg) in node.args.iter().enumerate() {
                let demand = &mut demands[arg.index()];
                let is_image = position == 0 || node.op.is_elementwise();
                let agrees = *demand == Demand::Nothing || *demand == passed_on;
                *demand = if is_image && agrees { passed_on.clone() } else { Demand::All };
            }
        }
        // Before the first window there is too little to save for the strided reads that it costs.
        let mut found = FxHashMap::default();
        for (index, (node, demand)) in program.nodes.iter().zip(demands).enumerate() {
            let Demand::Part(grid) = demand else { continue };
            let saves = match windows(&node.op) {
                Some(windows) => windows.iter().all(|window| window.stride <= MOST_STRIDE),
                None => {
                    node.op.is_elementwise() && node.args.iter().any(|arg| found.contains_key(arg))
                }
            };
            if saves {
                found.insert(Value(index as u32), grid);
            }
        }
        Subsampling(found)
    }

    /// What stands for `value`, if it or its image is subsampled. `copy` gives what stands for an
    /// earlier node.
    pub fn lift<'b>(
        &self,
        value: Value,
        node: &Node,
        copy: &dyn Fn(Value) -> Expr<'b>,
    ) -> Option<Expr<'b>> {
        let (own, reads_grid) = (self.0.get(&value), self.0.contains_key(node.args.first()?));
        let op = match own {
            _ if reads_grid => with_strides(&node.op, |_, _| 1),
            Some(grid) => with_strides(&node.op, |axis, stride| stride * grid.0[axis].0),
            None => return None,
        };
        let operand = |&arg: &Value| match own {
            Some(grid) if node.op.is_elementwise() && !self.0.contains_key(&arg) => {
                grid.cut(copy(arg))
            }
            _ => copy(arg),
        };
        let args: Vec<_> = node.args.iter().map(operand).collect();
        let dims = own.map_or_else(|| node.ty.dims.to_vec(), |grid| grid.dims(&node.ty.dims));
        Some(args[0].builder().emit(op, &args, Type::new(node.ty.dtype, dims)))
    }
}
