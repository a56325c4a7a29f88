//! Applies rules to a node until none matches, and answers what rules ask about other nodes.

use tench_ir::{Expr, Op, Value};

use crate::rules::Rule;

/// How far one rewrite may lead to others. Whatever lies beyond is left to the next round.
const MAX_DEPTH: usize = 48;

#[derive(Clone, Default)]
struct Facts {
    /// What the rules have made of it.
    settled: Option<Value>,
    /// Never too few, but may be too many.
    users: u32,
    is_fixed: bool,
    is_counter: bool,
}

pub(crate) struct Rewriter {
    rules: &'static [&'static [Rule]],
    facts: Vec<Facts>,
    pub is_unfinished: bool,
}

impl Rewriter {
    pub fn new(rules: &'static [&'static [Rule]]) -> Rewriter {
        Rewriter { rules, facts: Vec::new(), is_unfinished: false }
    }

    /// Whether at most one node reads `expr`, so that rewriting that node frees it.
    pub fn has_one_user(&self, expr: Expr) -> bool {
        self.users(expr) <= 1
    }

    /// At least as many as the operands and results that `expr` is.
    pub fn users(&self, expr: Expr) -> u32 {
        self.facts[expr.value().index()].users
    }

    /// Whether `expr` follows from weights and constants alone, and so is computed only once.
    pub fn is_fixed(&self, expr: Expr) -> bool {
        self.facts[expr.value().index()].is_fixed
    }

    /// Whether `expr` is loop state that steps by one.
    pub fn is_counter(&self, expr: Expr) -> bool {
        self.facts[expr.value().index()].is_counter
    }

    pub fn mark_counter(&mut self, expr: Expr) {
        self.facts_mut(expr).is_counter = true;
    }

    pub fn add_users(&mut self, expr: Expr, users: u32) {
        self.facts_mut(expr).users += users;
    }

    fn facts_mut(&mut self, expr: Expr) -> &mut Facts {
        for index in self.facts.len()..=expr.value().index() {
            let node = expr.builder().expr(Value(index as u32)).node();
            let is_fixed = !matches!(node.op, Op::Input(_) | Op::State | Op::Result(_))
                && node.args.iter().all(|arg| self.facts[arg.index()].is_fixed)
                && node.dims().all(|dim| dim.as_const().is_some());
            self.facts.push(Facts { is_fixed, ..Facts::default() });
        }
        &mut self.facts[expr.value().index()]
    }

    pub fn settle<'b>(&mut self, expr: Expr<'b>) -> Expr<'b> {
        self.settle_within(expr, MAX_DEPTH)
    }

    fn settle_within<'b>(&mut self, expr: Expr<'b>, depth: usize) -> Expr<'b> {
        let known = self.facts_mut(expr).settled.map(|settled| expr.builder().expr(settled));
        if let Some(settled) = known.filter(|settled| *settled == expr || settled.is_visible()) {
            return settled;
        }
        let Some(depth) = depth.checked_sub(1) else {
            self.is_unfinished = true;
            self.facts_mut(expr).settled = Some(expr.value());
            return expr;
        };
        let rewritten = self.with_settled_operands(expr, depth).or_else(|| self.apply_rules(expr));
        let settled = rewritten.map_or(expr, |rewritten| self.settle_within(rewritten, depth));
        self.facts_mut(expr).settled = Some(settled.value());
        settled
    }

    /// A rule's result may rest on new nodes that no rule has seen yet.
    fn with_settled_operands<'b>(&mut self, expr: Expr<'b>, depth: usize) -> Option<Expr<'b>> {
        let (b, node) = (expr.builder(), expr.node());
        if let Op::Result(_) = node.op {
            return None;
        }
        let mut args = node.args.clone();
        args.iter_mut().for_each(|arg| *arg = self.settle_within(b.expr(*arg), depth).value());
        (args != node.args).then(|| b.emit_node(tench_ir::Node { args, ..(*node).clone() }))
    }

    fn apply_rules<'b>(&mut self, expr: Expr<'b>) -> Option<Expr<'b>> {
        let (b, node) = (expr.builder(), expr.node());
        let (rule, rewritten) = self.rules.iter().copied().flatten().find_map(|rule| {
            Some((rule, (rule.apply)(self, expr, &node).filter(|rewritten| *rewritten != expr)?))
        })?;
        if let Err(error) = b.take_error() {
            b.fail(tench_tensor::error!(Internal, "rule {}: {}", rule.name, error.message()));
            return None;
        }
        debug_assert_eq!(rewritten.ty(), node.ty, "rule {} changed the type", rule.name);
        // The result may now read past an operand that stays for its other users.
        for arg in expr.args() {
            if !self.has_one_user(arg) {
                arg.args().into_iter().for_each(|inner| self.add_users(inner, 1));
            }
        }
        Some(rewritten)
    }
}
