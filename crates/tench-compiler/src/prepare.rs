//! The part of a program that depends on weights alone, computed once and shared.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use tench_ir::{Bindings, Block, Node, Op, Program, Symbols, Type, Value};
use tench_tensor::{Result, Tensor};

use crate::backend::{Backend, lock};
use crate::executable::Executable;
use crate::packing::Packing;

/// How to make one prepared value: a small program whose inputs are weights, then a packing.
pub struct Recipe {
    method: Arc<Method>,
    /// The weight that each input stands for.
    weights: Vec<usize>,
}

/// The same in every program that needs the same value. The last node is the result.
#[derive(PartialEq, Eq, Hash)]
struct Method {
    nodes: Vec<(Op, Vec<Value>, Type)>,
    packing: Packing,
}

impl Recipe {
    pub fn new(program: &Program, value: Value, packing: Packing) -> Recipe {
        let (mut needed, mut pending) = (FxHashSet::from_iter([value]), vec![value]);
        while let Some(next) = pending.pop() {
            pending.extend(program[next].args.iter().filter(|&&arg| needed.insert(arg)));
        }
        let mut needed: Vec<Value> = needed.into_iter().collect();
        needed.sort_unstable();
        let renumber = |old: &Value| Value(needed.partition_point(|other| other < old) as u32);
        let mut weights = Vec::new();
        let copy = |&old: &Value| {
            let Node { op, args, ty, .. } = &program[old];
            let op = match *op {
                Op::Weight(weight) => {
                    weights.push(weight);
                    Op::Input(weights.len() - 1)
                }
                _ => op.clone(),
            };
            (op, args.iter().map(renumber).collect(), ty.clone())
        };
        let nodes = needed.iter().map(copy).collect();
        Recipe { method: Arc::new(Method { nodes, packing }), weights }
    }

    fn inputs<'w>(&self, weights: &'w [Tensor]) -> impl Iterator<Item = &'w Tensor> {
        self.weights.iter().map(|&weight| &weights[weight])
    }
}

impl Method {
    fn follow(&self, backend: &Backend, inputs: &[Tensor]) -> Result<Tensor> {
        let (.., ty) = self.nodes.last().expect("a recipe has a result");
        let is_a_weight =
            self.nodes.iter().all(|(op, ..)| matches!(op, Op::Input(_) | Op::Reshape));
        let value = match is_a_weight {
            true => inputs[0].clone().reshaped(&ty.shape(&[])?)?,
            false => {
                let executable = Executable::new(backend, self.program(), false)?;
                let mut output = [None];
                executable.run(&executable.prepare(&[])?, &Bindings::new(), inputs, &mut output)?;
                output[0].take().expect("a call that succeeds fills its outputs")
            }
        };
        self.packing.apply(value, backend.isa())
    }

    fn program(&self) -> Program {
        let node = |(op, args, ty): &(Op, Vec<Value>, Type)| Node {
            op: op.clone(),
            args: args[..].into(),
            ty: ty.clone(),
            origin: None,
        };
        let nodes: Vec<Node> = self.nodes.iter().map(node).collect();
        let order: Vec<Value> = (0..nodes.len() as u32).map(Value).collect();
        let inputs = nodes.iter().filter(|node| matches!(node.op, Op::Input(_)));
        Program {
            inputs: inputs.map(|node| node.ty.clone()).collect(),
            root: Block { results: order[order.len() - 1..].to_vec(), nodes: order },
            nodes,
            weights: Vec::new(),
            symbols: Symbols::default(),
        }
    }
}

/// A method, and the version of each of its weights.
type Key = (Arc<Method>, Vec<Option<u64>>);

/// The prepared values that some program still holds.
#[derive(Default)]
pub struct PreparedCache(Mutex<FxHashMap<Key, Weak<Tensor>>>);

/// A program's weights, folded and packed.
pub struct Prepared {
    recipes: Arc<[Recipe]>,
    values: Vec<Arc<Tensor>>,
}

impl Prepared {
    pub(crate) fn new(
        backend: &Backend,
        recipes: &Arc<[Recipe]>,
        weights: &[Tensor],
    ) -> Result<Prepared> {
        if recipes.is_empty() {
            return Ok(Prepared { recipes: recipes.clone(), values: Vec::new() });
        }
        let cache = &backend.0.prepared.0;
        lock(cache).retain(|_, value| value.strong_count() > 0);
        let prepare = |recipe: &Recipe| {
            let key =
                (recipe.method.clone(), recipe.inputs(weights).map(Tensor::version).collect());
            if let Some(value) = lock(cache).get(&key).and_then(Weak::upgrade) {
                return Ok(value);
            }
            let inputs: Vec<Tensor> = recipe.inputs(weights).cloned().collect();
            let value = Arc::new(recipe.method.follow(backend, &inputs)?);
            lock(cache).insert(key, Arc::downgrade(&value));
            Ok(value)
        };
        let results: Vec<OnceLock<Result<_>>> = recipes.iter().map(|_| OnceLock::new()).collect();
        backend.0.pool.run(recipes.len(), &|number| {
            results[number].get_or_init(|| prepare(&recipes[number]));
        });
        let values = results.into_iter().map(|result| result.into_inner().expect("every task ran"));
        Ok(Prepared { recipes: recipes.clone(), values: values.collect::<Result<_>>()? })
    }

    pub(crate) fn follows(&self, recipes: &Arc<[Recipe]>) -> bool {
        Arc::ptr_eq(&self.recipes, recipes)
    }

    pub(crate) fn bytes(&self, recipe: usize) -> &[u8] {
        self.values[recipe].bytes()
    }
}
