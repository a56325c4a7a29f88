//! Merges the products of one matrix with several weights, such as attention's queries, keys and
//! values, into one wider product. Only those whose results go on to other products or into a
//! cache are merged, since element-wise work after a slice could no longer be an epilogue.

use rustc_hash::FxHashMap;
use tench_ir::{BinaryOp, Dim, Expr, Op, Program, Value};

/// How many nodes deep a weight's expression may be. It bounds the recursion that copies one early.
const MAX_WEIGHT_DEPTH: usize = 8;
/// Finding each part's columns takes time in proportion to the parts before it.
const MAX_SIBLINGS: usize = 64;

/// `left @ weights + bias`.
struct Layer {
    result: Value,
    weights: Value,
    bias: Option<Value>,
}

pub(crate) struct Family {
    left: Value,
    layers: Vec<Layer>,
}

impl Family {
    /// The nodes that the merged product needs. Some come after the first of its parts.
    pub fn weights(&self) -> Vec<Value> {
        self.layers.iter().flat_map(|layer| [Some(layer.weights), layer.bias]).flatten().collect()
    }

    /// What stands for one layer's result. `copy` gives what stands for any other node.
    pub fn part<'b>(&self, result: Value, copy: &dyn Fn(Value) -> Expr<'b>) -> Expr<'b> {
        let (left, layers) = (copy(self.left), &self.layers);
        let (b, width) = (left.builder(), |layer: &Layer| copy(layer.weights).dim(1));
        let weights: Vec<_> = layers.iter().map(|layer| copy(layer.weights)).collect();
        let mut whole = left.matmul(b.concat(&weights, 1));
        if layers.iter().any(|layer| layer.bias.is_some()) {
            let bias = |layer: &Layer| match layer.bias {
                Some(bias) => copy(bias).flatten(),
                None => b.zeros(left.dtype(), &[width(layer)]),
            };
            whole = whole + b.concat(&layers.iter().map(bias).collect::<Vec<_>>(), 0);
        }
        let at = layers.iter().position(|layer| layer.result == result).expect("it is a sibling");
        let start = layers[..at].iter().fold(Dim::ZERO, |start, layer| start + width(layer));
        whole.slice_axis(1, start, width(&layers[at]))
    }
}

#[derive(Default)]
pub(crate) struct Siblings {
    families: Vec<Family>,
    /// The family of each layer's result.
    members: FxHashMap<Value, usize>,
}

impl Siblings {
    pub fn find(program: &Program, is_taken: impl Fn(Value) -> bool) -> Siblings {
        let (uses, mut found) = (Uses::new(program), Siblings::default());
        for block in program.blocks() {
            let mut open: FxHashMap<Value, usize> = FxHashMap::default();
            for &value in block.nodes.iter().filter(|&&value| !is_taken(value)) {
                let Some(layer) = uses.layer(value).filter(|layer| !is_taken(layer.result)) else {
                    continue;
                };
                let left = program[value].args[0];
                let number = *open.entry(left).or_insert_with(|| {
                    found.families.push(Family { left, layers: Vec::new() });
                    found.families.len() - 1
                });
                found.members.insert(layer.result, number);
                found.families[number].layers.push(layer);
                if found.families[number].layers.len() == MAX_SIBLINGS {
                    open.remove(&left);
                }
            }
        }
        found
    }

    pub fn family_of(&self, result: Value) -> Option<&Family> {
        Some(&self.families[*self.members.get(&result)?]).filter(|family| family.layers.len() > 1)
    }
}

struct Uses<'p> {
    program: &'p Program,
    /// For a value that follows from weights and constants alone, the depth of its expression.
    fixed_depths: Vec<Option<usize>>,
    /// How often a value is read, and one of its readers.
    readers: Vec<(usize, Option<Value>)>,
    /// Whether all that reads a value, through any index maps, can read it with a stride.
    suits_strides: Vec<bool>,
    /// A number for each node's block.
    blocks: Vec<usize>,
}

impl<'p> Uses<'p> {
    fn new(program: &'p Program) -> Uses<'p> {
        let count = program.nodes.len();
        let mut uses = Uses {
            program,
            fixed_depths: Vec::with_capacity(count),
            readers: vec![(0, None); count],
            suits_strides: vec![true; count],
            blocks: vec![0; count],
        };
        for node in &program.nodes {
            let is_static = !matches!(node.op, Op::Input(_) | Op::State | Op::Result(_))
                && node.dims().all(|dim| dim.as_const().is_some());
            let deeper =
                |depth: usize, arg: &Value| Some(depth.max(uses.fixed_depths[arg.index()]? + 1));
            uses.fixed_depths.push(node.args.iter().try_fold(0, deeper).filter(|_| is_static));
        }
        for (number, block) in program.blocks().enumerate() {
            block.nodes.iter().for_each(|value| uses.blocks[value.index()] = number);
            for result in &block.results {
                uses.readers[result.index()].0 += 1;
                uses.suits_strides[result.index()] = false;
            }
        }
        for (index, node) in program.nodes.iter().enumerate().rev() {
            let suits = match node.op {
                Op::Reshape | Op::Transpose { .. } | Op::Slice { .. } => uses.suits_strides[index],
                Op::Dot | Op::Concat { .. } | Op::DynamicUpdate { .. } => true,
                _ => false,
            };
            for arg in &node.args {
                let readers = &mut uses.readers[arg.index()];
                *readers = (readers.0 + 1, Some(Value(index as u32)));
                uses.suits_strides[arg.index()] &= suits;
            }
        }
        uses
    }

    fn is_weight(&self, value: Value) -> bool {
        self.fixed_depths[value.index()].is_some_and(|depth| depth <= MAX_WEIGHT_DEPTH)
    }

    fn layer(&self, product: Value) -> Option<Layer> {
        let node = &self.program[product];
        let (Op::Dot, &[left, weights], 2) = (&node.op, &node.args[..], node.ty.rank()) else {
            return None;
        };
        if self.fixed_depths[left.index()].is_some() || !self.is_weight(weights) {
            return None;
        }
        let (result, bias) =
            self.biased(product).map_or((product, None), |(sum, b)| (sum, Some(b)));
        self.suits_strides[result.index()].then_some(Layer { result, weights, bias })
    }

    /// The sum that alone reads `product`, and the weight for each column that it adds.
    fn biased(&self, product: Value) -> Option<(Value, Value)> {
        let (program, (1, Some(sum))) = (self.program, self.readers[product.index()]) else {
            return None;
        };
        let is_beside = self.blocks[sum.index()] == self.blocks[product.index()];
        let mut bias = *program[sum].args.iter().find(|&&arg| arg != product)?;
        if matches!(&program[bias].op, Op::Broadcast { axes } if axes.last() == Some(&1)) {
            bias = program[bias].args[0];
        }
        let (ty, columns) = (&program[bias].ty, &program[product].ty.dims[1]);
        let is_a_row = ty.dims.last() == Some(columns) && ty.element_count() == *columns;
        (program[sum].op == Op::Binary(BinaryOp::Add)
            && is_beside
            && is_a_row
            && self.is_weight(bias))
        .then_some((sum, bias))
    }
}
