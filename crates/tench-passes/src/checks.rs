//! Drops checks that cannot fail.

use rustc_hash::FxHashMap;
use tench_ir::{Builder, Dim, Expr, Node, Op, Value};

/// The checks made so far, by operand and limit.
#[derive(Default)]
pub(crate) struct Checks(FxHashMap<(Value, Option<Dim>), Value>);

impl Checks {
    /// Gives whether `check` was emitted. A repeated check goes whatever its message, since the
    /// first one would have failed.
    pub fn emit_unless_redundant(&mut self, builder: &Builder, check: Node) -> bool {
        let operand = builder.expr(check.args[0]);
        let limit = match &check.op {
            Op::CheckRange { limit, .. } => Some(limit.clone()),
            _ => None,
        };
        let key = (operand.value(), limit);
        let is_repeat = self.0.get(&key).is_some_and(|&first| builder.expr(first).is_visible());
        if is_repeat || surely_passes(operand, key.1.as_ref()) {
            return false;
        }
        self.0.insert(key, builder.emit_node(check).value());
        true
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
