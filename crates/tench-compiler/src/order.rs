//! Brings loops that do not depend on each other side by side, so that each can have a core.
//!
//! This may change which of several failing checks is reported, as TensorFlow's own executor may.

use rustc_hash::FxHashSet;
use tench_ir::{Block, Op, Program, Value};

pub struct Order {
    pub nodes: Vec<Value>,
    /// Loops that may run at the same time as the loop right after them.
    pub paired: Vec<Value>,
}

pub fn order(program: &Program, block: &Block) -> Order {
    let mut order = Order { nodes: Vec::with_capacity(block.nodes.len()), paired: Vec::new() };
    // Where the last unpaired loop stands, and the values that need it.
    let mut waiting: Option<(usize, FxHashSet<Value>)> = None;
    for &value in &block.nodes {
        let is_loop = matches!(program[value].op, Op::While { .. });
        let depends = waiting.as_ref().is_some_and(|(_, later)| reads_any(program, value, later));
        match (waiting.take(), is_loop) {
            (Some((at, later)), true) if !depends => {
                let since = order.nodes.split_off(at);
                let (put_off, free): (Vec<_>, Vec<_>) =
                    since.iter().partition(|node| later.contains(node));
                order.paired.push(put_off[0]);
                order.nodes.extend([&free, &[put_off[0], value][..], &put_off[1..]].concat());
                continue;
            }
            (_, true) => waiting = Some((order.nodes.len(), FxHashSet::from_iter([value]))),
            (Some((at, mut later)), false) => {
                later.extend(depends.then_some(value));
                waiting = Some((at, later));
            }
            (None, false) => {}
        }
        order.nodes.push(value);
    }
    order
}

/// Whether the node, or anything in its blocks, reads one of `values`.
fn reads_any(program: &Program, node: Value, values: &FxHashSet<Value>) -> bool {
    let in_block = |block: &&Block| {
        block.results.iter().any(|result| values.contains(result))
            || block.nodes.iter().any(|&inner| reads_any(program, inner, values))
    };
    program[node].args.iter().any(|arg| values.contains(arg))
        || program[node].op.blocks().iter().any(in_block)
}
