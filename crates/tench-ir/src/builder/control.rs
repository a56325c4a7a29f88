//! Loops and cases. Their blocks are opened and closed by calls, and nodes land in the open block.

use std::rc::Rc;

use tench_tensor::{DType, Result, ensure, error};

use super::table::{Known, Scope};
use super::{Builder, Expr};
use crate::{Block, Node, Op, Type, Value};

/// Blocks nest no deeper than this, since every later stage recurses into them.
pub(crate) const MAX_NESTING: usize = 128;

/// A `While` whose condition, and then body, is being built.
pub struct OpenLoop {
    initial: Vec<Value>,
    state: Vec<Value>,
    condition: Block,
}

impl OpenLoop {
    /// The state at the start of a trip.
    pub fn state(&self) -> &[Value] {
        &self.state
    }
}

/// A `Case` whose branches are being built.
pub struct OpenCase {
    index: Value,
    branches: Vec<Block>,
}

impl Builder {
    /// Opens a loop's condition. Continue with `begin_body` and then `end_loop`.
    pub fn begin_loop(&self, initial: &[Expr]) -> OpenLoop {
        let (first_state, depth) = (self.node_count(), self.depth() + 1);
        let declare = |initial: &Expr| {
            let origin = self.origin.borrow().clone();
            let node = Node { op: Op::State, args: Default::default(), ty: initial.ty(), origin };
            self.table.borrow_mut().push(Rc::new(node), depth, Known::Nothing)
        };
        let state = initial.iter().map(declare).collect();
        self.open_block(Some(first_state));
        let initial = initial.iter().map(|initial| initial.value).collect();
        OpenLoop { initial, state, condition: Block::default() }
    }

    /// Closes the condition with a bool of one element, and opens the body.
    pub fn begin_body(&self, open: &mut OpenLoop, condition: Expr) {
        let condition = condition.attempt(0, || {
            condition.expect_dtype("a loop's condition", &[DType::Bool])?;
            Ok(condition.reshape(&[]))
        });
        let first_state = self.table.borrow().scopes.last().and_then(|scope| scope.first_state);
        open.condition = self.close_block(&[condition]);
        self.open_block(first_state);
    }

    /// Closes the body with the next state, whose types must be those of the initial one. Gives the
    /// final state.
    pub fn end_loop(&self, open: OpenLoop, next: &[Expr]) -> Vec<Expr<'_>> {
        let OpenLoop { initial, state, condition } = open;
        let body = self.close_block(&self.conformed("a loop's state", next, &state));
        let initial: Vec<_> = initial.into_iter().map(|value| self.expr(value)).collect();
        let node = self.emit(Op::While { state, condition, body }, &initial, Type::nothing());
        self.results(node, &initial)
    }

    /// Starts a case on a scalar: an `i32` index, or a bool, for which false is 0 and true is 1.
    /// Build each branch between `begin_branch` and `end_branch`, and then call `end_case`.
    pub fn begin_case(&self, index: Expr) -> OpenCase {
        let index = index.attempt(0, || {
            index.expect_dtype("a branch index", &[DType::I32, DType::Bool])?;
            Ok(index.reshape(&[]).convert(DType::I32))
        });
        OpenCase { index: index.value, branches: Vec::new() }
    }

    pub fn begin_branch(&self) {
        self.open_block(None);
    }

    /// Closes a branch with its results, whose types must be those of the first branch.
    pub fn end_branch(&self, open: &mut OpenCase, results: &[Expr]) {
        let results = match open.branches.first() {
            Some(first) => self.conformed("the results of a branch", results, &first.results),
            None => results.iter().map(|result| self.expr(result.value)).collect(),
        };
        open.branches.push(self.close_block(&results));
    }

    pub fn end_case(&self, OpenCase { index, branches }: OpenCase) -> Vec<Expr<'_>> {
        let Some(first) = branches.first() else {
            self.fail(error!(InvalidArgument, "a case needs at least one branch"));
            return Vec::new();
        };
        let like: Vec<_> = first.results.iter().map(|&value| self.expr(value)).collect();
        let node = self.emit(Op::Case { branches }, &[self.expr(index)], Type::nothing());
        self.results(node, &like)
    }

    /// How many blocks are open, besides the root.
    pub fn depth(&self) -> usize {
        self.table.borrow().scopes.len()
    }

    /// The depth of the innermost open branch, or 0. No new node is placed further out.
    pub fn branch_depth(&self) -> usize {
        self.table.borrow().branch_depth()
    }

    fn results(&self, node: Expr, like: &[Expr]) -> Vec<Expr<'_>> {
        let result =
            |(index, like): (usize, &Expr)| self.emit(Op::Result(index), &[node], like.ty());
        like.iter().enumerate().map(result).collect()
    }

    /// `values` under the types of `like`.
    fn conformed(&self, role: &str, values: &[Expr], like: &[Value]) -> Vec<Expr<'_>> {
        let like = like.iter().map(|&value| self.expr(value));
        let check = || -> Result<()> {
            let (expected, actual) = (like.len(), values.len());
            ensure!(expected == actual, "{role} must be {expected} values, got {actual}");
            for (value, like) in values.iter().zip(like.clone()) {
                ensure!(
                    value.dtype() == like.dtype() && self.unify_all(&value.dims(), &like.dims()),
                    "{role} must keep the type {}{:?}, got {}{:?}",
                    like.dtype(),
                    like.example_shape(),
                    value.dtype(),
                    value.example_shape()
                );
            }
            Ok(())
        };
        if let Err(error) = check() {
            self.fail(error);
            return like.collect();
        }
        values
            .iter()
            .zip(like)
            .map(|(value, like)| self.expr(value.value).retyped(&like.dims()))
            .collect()
    }

    fn open_block(&self, first_state: Option<usize>) {
        if self.depth() >= MAX_NESTING {
            self.fail(error!(InvalidArgument, "control flow nests over {MAX_NESTING} deep"));
        }
        let first_node = self.node_count();
        self.table.borrow_mut().scopes.push(Scope { first_node, first_state });
    }

    fn close_block(&self, results: &[Expr]) -> Block {
        let mut table = self.table.borrow_mut();
        let results: Vec<Value> = results.iter().map(|result| result.value).collect();
        let (visible, depth) = (results.iter().all(|&r| table.is_visible(r)), table.scopes.len());
        let Some(scope) = table.scopes.pop().filter(|_| visible) else {
            self.fail(error!(Internal, "a block was closed out of turn"));
            return Block { nodes: Vec::new(), results };
        };
        let own =
            (scope.first_node..table.len()).filter(|&node| table.entries[node].depth == depth);
        Block { nodes: own.map(|node| Value(node as u32)).collect(), results }
    }
}
