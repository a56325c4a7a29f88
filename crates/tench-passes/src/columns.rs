//! Finds element-wise work that is repeated on every column of a tensor, as on a recommender's
//! features, and does it once for all of them.

use rustc_hash::{FxHashMap, FxHashSet};
use tench_ir::{Expr, Node, Op, Program, Type, Value};
use tench_tensor::DType;

/// With fewer columns, gathering them into one tensor costs more than it saves.
const MIN_COLUMNS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    Family(usize),
    Scalar(Value),
}

/// What is done alike to each column.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Recipe {
    Cut { source: Value, axis: usize },
    Compute { op: &'static str, dtype: DType, operands: Vec<Operand> },
}

struct Family {
    recipe: Recipe,
    size: usize,
    /// The columns for which some node follows the recipe.
    columns: FxHashSet<usize>,
    /// All columns, one in each row, once that is built.
    whole: Option<Value>,
}

#[derive(Default)]
pub(crate) struct Columns {
    families: Vec<Family>,
    /// The family and the column of each node that has one.
    members: FxHashMap<Value, (usize, usize)>,
}

impl Columns {
    pub fn find(program: &Program) -> Columns {
        let (mut found, mut numbers) = (Columns::default(), FxHashMap::default());
        for &value in &program.root.nodes {
            let node = &program[value];
            if node.op == Op::Reshape {
                let member = found.members.get(&node.args[0]).copied();
                found.members.extend(member.map(|member| (value, member)));
            }
            let Some((recipe, size, column)) =
                cut(program, node).or_else(|| found.computed(program, node))
            else {
                continue;
            };
            let family = *numbers.entry(recipe.clone()).or_insert_with(|| {
                found.families.push(Family {
                    recipe,
                    size,
                    columns: FxHashSet::default(),
                    whole: None,
                });
                found.families.len() - 1
            });
            found.families[family].columns.insert(column);
            found.members.insert(value, (family, column));
        }
        found
    }

    /// The recipe, size of family and column of an op on one column of each operand's family.
    fn computed(&self, program: &Program, node: &Node) -> Option<(Recipe, usize, usize)> {
        let place = |arg: &Value| {
            self.members.get(arg).map(|&(family, column)| (self.families[family].size, column))
        };
        let (size, column) =
            node.args.iter().find_map(place).filter(|_| node.op.is_elementwise())?;
        let operand = |arg: &Value| match (self.members.get(arg), &program[*arg]) {
            (Some(&(family, _)), _) => {
                (place(arg)? == (size, column)).then_some(Operand::Family(family))
            }
            (None, Node { op: Op::Broadcast { axes }, args, .. }) if axes.is_empty() => {
                Some(Operand::Scalar(args[0]))
            }
            _ => None,
        };
        let operands = node.args.iter().map(operand).collect::<Option<_>>()?;
        Some((Recipe::Compute { op: node.op.name(), dtype: node.ty.dtype, operands }, size, column))
    }

    /// What stands for `value`, if the same op is applied to every other column. `copy` gives what
    /// stands for an earlier node.
    pub fn lift<'b>(
        &mut self,
        value: Value,
        node: &Node,
        copy: &dyn Fn(Value) -> Expr<'b>,
    ) -> Option<Expr<'b>> {
        let &(number, column) = self.members.get(&value).filter(|_| node.op.is_elementwise())?;
        let (b, family) = (copy(node.args[0]).builder(), &self.families[number]);
        let Recipe::Compute { operands, .. } = &family.recipe else { return None };
        if family.columns.len() < family.size {
            return None;
        }
        let dims = [family.size.into(), node.ty.element_count()];
        let whole = |operand: &Operand| match *operand {
            Operand::Scalar(scalar) => Some(copy(scalar).broadcast_to(&dims)),
            Operand::Family(other) => match self.families[other].recipe {
                Recipe::Cut { source, axis } => {
                    Some(copy(source).move_axis(axis, 0).reshape(&dims))
                }
                Recipe::Compute { .. } => Some(b.expr(self.families[other].whole?).reshape(&dims)),
            },
        };
        let args: Vec<_> = operands.iter().map(whole).collect::<Option<_>>()?;
        let all = b.emit(node.op.clone(), &args, Type::new(node.ty.dtype, dims));
        self.families[number].whole = Some(all.value());
        Some(all.slice_axis(0, column, 1).reshape(&node.ty.dims))
    }
}

/// The recipe, size of family and column of a slice that takes one position of one axis.
fn cut(program: &Program, node: &Node) -> Option<(Recipe, usize, usize)> {
    let Op::Slice { starts, steps } = &node.op else { return None };
    let (source, sizes) = (node.args[0], &node.ty.dims);
    let all = &program[source].ty.dims;
    let mut narrowed = (0..all.len()).filter(|&axis| sizes[axis] != all[axis] || steps[axis] != 1);
    let axis = narrowed.next().filter(|&axis| sizes[axis].is(1) && narrowed.next().is_none())?;
    let size = all[axis].as_usize().filter(|&size| size >= MIN_COLUMNS)?;
    let column = starts[axis].as_usize().filter(|&column| column < size)?;
    Some((Recipe::Cut { source, axis }, size, column))
}
