//! Copies a program into a builder, applying rules to each node on the way.

use tench_ir::{Block, Builder, Expr, Node, Op, Program, Value};
use tench_tensor::Result;

use crate::checks::Checks;
use crate::columns::Columns;
use crate::loop_state::{self, Part};
use crate::narrowing::Narrowing;
use crate::rewriter::Rewriter;
use crate::rules::Rule;
use crate::siblings::Siblings;
use crate::subsampling::Subsampling;

const NOT_COPIED: Value = Value(u32::MAX);

/// Gives the new program, and whether some nodes were left without trying the rules.
pub(crate) fn rebuild(old: &Program, rules: &'static [&'static [Rule]]) -> Result<(Program, bool)> {
    let builder = Builder::rewriting(old);
    let narrowing = Narrowing::find(&builder, old);
    let siblings = Siblings::find(old, |value| narrowing.covers(value));
    let mut rebuild = Rebuild {
        old,
        builder: &builder,
        rewriter: Rewriter::new(rules),
        checks: Checks::default(),
        columns: Columns::find(old),
        narrowing,
        siblings: &siblings,
        subsampling: Subsampling::find(&builder, old),
        users: count_users(old),
        copies: vec![NOT_COPIED; old.nodes.len()],
        results: Default::default(),
    };
    let results: Vec<_> = rebuild.block(&old.root).into_iter().map(Expr::value).collect();
    let is_unfinished = rebuild.rewriter.is_unfinished;
    Ok((builder.finish(&results)?, is_unfinished))
}

fn count_users(program: &Program) -> Vec<u32> {
    let mut users = vec![0; program.nodes.len()];
    let mut count = |values: &[Value]| values.iter().for_each(|value| users[value.index()] += 1);
    count(&program.root.results);
    for node in &program.nodes {
        count(&node.args);
        node.op.blocks().iter().for_each(|block| count(&block.results));
    }
    users
}

struct Rebuild<'a> {
    old: &'a Program,
    builder: &'a Builder,
    rewriter: Rewriter,
    checks: Checks,
    columns: Columns,
    narrowing: Narrowing,
    siblings: &'a Siblings,
    subsampling: Subsampling,
    users: Vec<u32>,
    /// What stands for each old node.
    copies: Vec<Value>,
    /// What stands for the results of each old loop and case.
    results: rustc_hash::FxHashMap<Value, Vec<Expr<'a>>>,
}

impl<'a> Rebuild<'a> {
    fn copies(&self, values: &[Value]) -> Vec<Expr<'a>> {
        values.iter().map(|value| self.builder.expr(self.copies[value.index()])).collect()
    }

    fn set_copy(&mut self, old: Value, copy: Expr) {
        self.copies[old.index()] = copy.value();
        self.rewriter.add_users(copy, self.users[old.index()]);
    }

    fn block(&mut self, block: &Block) -> Vec<Expr<'a>> {
        for &value in &block.nodes {
            let node = &self.old[value];
            self.builder.set_origin(node.origin.clone());
            match &node.op {
                Op::While { state, condition, body } => {
                    let results = self.while_loop(node, state, condition, body);
                    self.results.insert(value, results);
                }
                Op::Case { branches } => {
                    let results = self.case(node, branches);
                    self.results.insert(value, results);
                }
                Op::Result(part) => self.set_copy(value, self.results[&node.args[0]][*part]),
                _ if self.copies[value.index()] != NOT_COPIED => {}
                _ => self.plain(value, node),
            }
        }
        self.copies(&block.results)
    }

    fn plain(&mut self, value: Value, node: &Node) {
        let family = self.siblings.family_of(value);
        for weight in family.iter().flat_map(|family| family.weights()) {
            self.copy_early(weight);
        }
        let copy = |old: Value| self.builder.expr(self.copies[old.index()]);
        let lifted = (self.narrowing.lift(value, node, &copy))
            .or_else(|| self.subsampling.lift(value, node, &copy))
            .or_else(|| Some(family?.part(value, &copy)))
            .or_else(|| self.columns.lift(value, node, &copy));
        if let Some(lifted) = lifted {
            let copy = self.rewriter.settle(lifted);
            return self.set_copy(value, copy);
        }
        let mut node = node.clone();
        node.args.iter_mut().for_each(|arg| *arg = self.copies[arg.index()]);
        if node.op.is_effect() {
            self.checks.emit_unless_redundant(self.builder, node);
        } else {
            let copy = self.rewriter.settle(self.builder.emit_node(node));
            self.set_copy(value, copy);
        }
    }

    /// Copies a value that follows from weights alone ahead of its turn.
    fn copy_early(&mut self, value: Value) {
        if self.copies[value.index()] == NOT_COPIED {
            let node = &self.old[value];
            node.args.iter().for_each(|&arg| self.copy_early(arg));
            self.plain(value, node);
        }
    }

    /// A case on a constant is just its chosen branch.
    fn case(&mut self, node: &Node, branches: &[Block]) -> Vec<Expr<'a>> {
        let (b, index) = (self.builder, self.copies(&node.args)[0]);
        if let Some(chosen) = index.as_splat().and_then(|index| index.integer_at(0)) {
            return self.block(&branches[(chosen as usize).min(branches.len() - 1)]);
        }
        let mut open = b.begin_case(index);
        for branch in branches {
            b.begin_branch();
            b.end_branch(&mut open, &self.block(branch));
        }
        b.set_origin(node.origin.clone());
        b.end_case(open)
    }

    fn while_loop(
        &mut self,
        node: &Node,
        state: &[Value],
        condition: &Block,
        body: &Block,
    ) -> Vec<Expr<'a>> {
        let (b, initial) = (self.builder, self.copies(&node.args));
        let starts: Vec<Value> = initial.iter().map(|initial| initial.value()).collect();
        let parts = loop_state::classify(self.old, &node.args, &starts, state, body);
        let carried: Vec<usize> = (0..parts.len()).filter(|&i| parts[i] == Part::Like(i)).collect();
        let narrow = |all: &[Expr<'a>]| carried.iter().map(|&i| all[i]).collect::<Vec<_>>();
        let widen = |kept: &[Expr<'a>]| -> Vec<Expr<'a>> {
            let value = |(part, &initial)| match part {
                &Part::Like(first) => kept[carried.partition_point(|&i| i < first)],
                Part::Invariant => initial,
            };
            parts.iter().zip(&initial).map(value).collect()
        };

        let mut open = b.begin_loop(&narrow(&initial));
        let current: Vec<_> = open.state().iter().map(|&part| b.expr(part)).collect();
        let mut rising = Vec::new();
        for (part, copy) in widen(&current).into_iter().enumerate() {
            self.set_copy(state[part], copy);
            if let Some(step) = loop_state::counter_step(self.old, state[part], body.results[part])
            {
                self.rewriter.mark_counter(copy);
                rising.extend((step > 0).then_some((copy, initial[part])));
            }
        }
        let continues = self.block(condition)[0];
        b.begin_body(&mut open, continues);
        for (counter, start) in rising {
            self.checks.enter_body(counter, start, continues);
        }
        let next = narrow(&self.block(body));
        b.set_origin(node.origin.clone());
        widen(&b.end_loop(open, &next))
    }
}
