//! Drops checks that cannot fail.

use rustc_hash::FxHashMap;
use tench_ir::{BinaryOp, Builder, CompareOp, Dim, Expr, Node, Op, Value};

/// How many terms of a loop's condition are searched for a counter's limit.
const MAX_CONDITION_TERMS: usize = 16;

#[derive(Default)]
pub(crate) struct Checks {
    /// The checks made so far, by operand and limit.
    made: FxHashMap<(Value, Option<Dim>), Value>,
    /// Counters that are not negative in their loop's body, and what they are below there.
    counters: FxHashMap<Value, Vec<Dim>>,
}

impl Checks {
    /// Notes what `condition` says of a counter that rises by one from `start`.
    pub fn enter_body(&mut self, counter: Expr, start: Expr, condition: Expr) {
        let scalar = |expr: Expr| expr.known_dims()?.pop();
        if !scalar(start).is_some_and(|start| counter.builder().proves_at_most(0, start)) {
            return;
        }
        let mut terms = vec![condition];
        for _ in 0..MAX_CONDITION_TERMS {
            let Some(term) = terms.pop() else { return };
            match term.node().op {
                Op::Binary(BinaryOp::And) => terms.extend(term.args()),
                Op::Compare(CompareOp::Lt) if term.arg(0) == counter => {
                    self.counters.entry(counter.value()).or_default().extend(scalar(term.arg(1)))
                }
                _ => {}
            }
        }
    }

    fn is_counter_below(&self, operand: Expr, limit: &Dim) -> bool {
        let bounds = self.counters.get(&operand.value());
        bounds.into_iter().flatten().any(|bound| operand.builder().proves_at_most(bound, limit))
    }

    /// A repeated check goes whatever its message, since the first one would have failed.
    pub fn emit_unless_redundant(&mut self, builder: &Builder, check: Node) {
        let operand = builder.expr(check.args[0]);
        let limit = match &check.op {
            Op::CheckRange { limit, .. } => Some(limit.clone()),
            _ => None,
        };
        let key = (operand.value(), limit);
        let is_repeat = self.made.get(&key).is_some_and(|&first| builder.expr(first).is_visible());
        let is_counted = key.1.as_ref().is_some_and(|limit| self.is_counter_below(operand, limit));
        if !(is_repeat || is_counted || surely_passes(operand, key.1.as_ref())) {
            self.made.insert(key, builder.emit_node(check).value());
        }
    }
}

fn surely_passes(mut operand: Expr, limit: Option<&Dim>) -> bool {
    let b = operand.builder();
    while let Op::Broadcast { .. } | Op::Reshape | Op::Transpose { .. } = operand.node().op {
        operand = operand.arg(0);
    }
    if let (&Op::Iota { axis }, Some(limit)) = (&operand.node().op, limit) {
        return b.proves_at_most(operand.dim(axis), limit);
    }
    let passes = |element: &Dim| match limit {
        Some(limit) => b.proves_at_most(0, element) && b.proves_at_most(element + 1, limit),
        None => element.is(1),
    };
    operand.known_dims().is_some_and(|elements| elements.iter().all(passes))
}
