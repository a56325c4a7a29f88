//! Computes only the rows that a later slice keeps, as when a model reads one token of its last
//! layer. The slice moves back through the products before it, and through all that lies between.

use rustc_hash::FxHashMap;
use tench_ir::{Builder, Dim, Expr, Node, Op, Program, Type, Value};

/// Part of one axis, which is seen as `[outer, length, inner]`: `count` positions of `length`.
#[derive(Clone, PartialEq)]
struct Stripe {
    axis: usize,
    outer: Dim,
    length: Dim,
    inner: Dim,
    start: Dim,
    count: Dim,
}

impl Stripe {
    /// What a slice along one axis takes of its operand.
    fn of_slice(b: &Builder, program: &Program, node: &Node) -> Option<Stripe> {
        let Op::Slice { starts, steps } = &node.op else { return None };
        let (all, sizes) = (&program[node.args[0]].ty.dims, &node.ty.dims);
        let mut narrowed = (0..all.len()).filter(|&axis| sizes[axis] != all[axis]);
        let axis = narrowed.next().filter(|_| narrowed.next().is_none())?;
        let (start, count, length) = (starts[axis].clone(), sizes[axis].clone(), all[axis].clone());
        // An empty slice may lie anywhere, but the operands need not be empty with it.
        let is_inside = b.proves_at_most(0, &start) && b.proves_at_most(&start + &count, &length);
        (is_inside && steps.iter().all(|&step| step == 1)).then_some(Stripe {
            axis,
            outer: Dim::ONE,
            length,
            inner: Dim::ONE,
            start,
            count,
        })
    }

    fn along(&self, axis: usize) -> Stripe {
        Stripe { axis, ..self.clone() }
    }

    /// The same elements in another shape, if they are part of one axis there too.
    fn reshaped(&self, from: &[Dim], to: &[Dim]) -> Option<Stripe> {
        let before = Dim::product(&from[..self.axis]) * &self.outer;
        let after = Dim::product(&from[self.axis + 1..]) * &self.inner;
        (0..to.len()).find_map(|axis| {
            let outer = before.exact_div(&Dim::product(&to[..axis]))?;
            let inner = after.exact_div(&Dim::product(&to[axis + 1..]))?;
            let fills = &outer * &self.length * &inner == to[axis];
            fills.then(|| Stripe { axis, outer, inner, ..self.clone() })
        })
    }

    /// What this part of the node's result needs of each operand. `None` there is all of it.
    fn of_operands(&self, program: &Program, node: &Node) -> Option<Vec<Option<Stripe>>> {
        let operand = &program[*node.args.first()?].ty.dims;
        let only = |stripe: Stripe| Some(vec![Some(stripe)]);
        match &node.op {
            op if op.is_elementwise() => Some(vec![Some(self.clone()); node.args.len()]),
            Op::Reshape => only(self.reshaped(&node.ty.dims, operand)?),
            Op::Transpose { order } => only(self.along(order[self.axis])),
            Op::Broadcast { axes } => {
                let axis = axes.iter().position(|&target| target == self.axis)?;
                only(self.along(Some(axis).filter(|&axis| !operand[axis].is(1))?))
            }
            Op::Reduce { axes, .. } => {
                let mut kept = (0..operand.len()).filter(|axis| !axes.contains(axis));
                only(self.along(kept.nth(self.axis)?))
            }
            Op::Dot => match node.ty.rank() - self.axis {
                1 => None,
                2 => Some(vec![Some(self.clone()), None]),
                _ => Some(vec![Some(self.clone()); 2]),
            },
            _ => None,
        }
    }

    fn narrow(&self, dims: &[Dim]) -> Vec<Dim> {
        let mut dims = dims.to_vec();
        dims[self.axis] = &self.outer * &self.count * &self.inner;
        dims
    }

    fn cut<'b>(&self, whole: Expr<'b>) -> Expr<'b> {
        let dims = whole.dims();
        let not_unit = |size: &Dim| Some(size.clone()).filter(|size| !size.is(1));
        let mut split = dims[..self.axis].to_vec();
        split.extend(not_unit(&self.outer));
        let axis = split.len();
        split.extend([Some(self.length.clone()), not_unit(&self.inner)].into_iter().flatten());
        split.extend_from_slice(&dims[self.axis + 1..]);
        let part = whole.reshape(&split).slice_axis(axis, &self.start, &self.count);
        part.reshape(&self.narrow(&dims))
    }
}

/// What a value's users read of it.
#[derive(Clone)]
enum Demand {
    Nothing,
    Part(Box<Stripe>),
    All,
}

impl Demand {
    fn add(&mut self, stripe: Option<Stripe>) {
        *self = match (&*self, stripe) {
            (Demand::Nothing, Some(stripe)) => Demand::Part(Box::new(stripe)),
            (Demand::Part(known), Some(stripe)) if **known == stripe => return,
            _ => Demand::All,
        }
    }
}

struct Narrowed {
    result: Stripe,
    operands: Vec<Option<Stripe>>,
}

/// The nodes whose copies hold only a part of them. Each of their users is another, or the slice.
pub(crate) struct Narrowing(FxHashMap<Value, Narrowed>);

impl Narrowing {
    pub fn find(b: &Builder, program: &Program) -> Narrowing {
        let mut demands = vec![Demand::Nothing; program.nodes.len()];
        for result in program.blocks().flat_map(|block| &block.results) {
            demands[result.index()] = Demand::All;
        }
        let mut candidates = Vec::new();
        for (index, node) in program.nodes.iter().enumerate().rev() {
            let narrowed = match &demands[index] {
                Demand::Part(stripe) => stripe
                    .of_operands(program, node)
                    .map(|operands| Narrowed { result: (**stripe).clone(), operands }),
                _ => None,
            };
            for (position, arg) in node.args.iter().enumerate() {
                demands[arg.index()].add(match &narrowed {
                    Some(narrowed) => narrowed.operands[position].clone(),
                    None => Stripe::of_slice(b, program, node),
                });
            }
            candidates.extend(narrowed.map(|narrowed| (Value(index as u32), narrowed)));
        }
        // Before the first product there is too little to save for the strided reads that it costs.
        let mut found = FxHashMap::default();
        for (value, narrowed) in candidates.into_iter().rev() {
            let node = &program[value];
            if node.op == Op::Dot || node.args.iter().any(|arg| found.contains_key(arg)) {
                found.insert(value, narrowed);
            }
        }
        Narrowing(found)
    }

    pub fn covers(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    /// What stands for `value`, if it or its operand is narrowed. `copy` gives what stands for an
    /// earlier node.
    pub fn lift<'b>(
        &self,
        value: Value,
        node: &Node,
        copy: &dyn Fn(Value) -> Expr<'b>,
    ) -> Option<Expr<'b>> {
        let Some(Narrowed { result, operands }) = self.0.get(&value) else {
            return node.args.first().filter(|&&arg| self.covers(arg)).map(|&arg| copy(arg));
        };
        let operand = |(&arg, stripe): (&Value, &Option<Stripe>)| match stripe {
            Some(stripe) if !self.covers(arg) => stripe.cut(copy(arg)),
            _ => copy(arg),
        };
        let args: Vec<_> = node.args.iter().zip(operands).map(operand).collect();
        let ty = Type::new(node.ty.dtype, result.narrow(&node.ty.dims));
        Some(args[0].builder().emit(node.op.clone(), &args, ty))
    }
}
