//! Turns what was built into a program, without the parts that nothing needs.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tench_tensor::{Result, bail};

use super::Builder;
use super::table::Entry;
use crate::{Block, Op, Program, Value};

/// The nodes that matter, and for each loop and case the parts of its results that do.
struct Liveness {
    nodes: Vec<bool>,
    parts: FxHashSet<(Value, usize)>,
}

impl Liveness {
    fn find(entries: &[Entry], results: &[Value]) -> Liveness {
        let mut pending = results.to_vec();
        let mut owners = FxHashMap::default();
        let mut has_effect = vec![false; entries.len()];
        for (index, Entry { node, .. }) in entries.iter().enumerate() {
            let value = Value(index as u32);
            let mut inner = node.op.blocks().into_iter().flat_map(|block| &block.nodes);
            has_effect[index] = node.op.is_effect() || inner.any(|inner| has_effect[inner.index()]);
            pending.extend(has_effect[index].then_some(value));
            if let Op::While { state, .. } = &node.op {
                owners
                    .extend(state.iter().enumerate().map(|(part, &state)| (state, (value, part))));
            }
        }
        let mut live = Liveness { nodes: vec![false; entries.len()], parts: FxHashSet::default() };
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut live.nodes[value.index()], true) {
                continue;
            }
            let node = &entries[value.index()].node;
            match &node.op {
                Op::While { condition, .. } => pending.extend(&condition.results),
                _ => pending.extend(&node.args),
            }
            let part = match node.op {
                Op::Result(part) => Some((node.args[0], part)),
                Op::State => owners.get(&value).copied(),
                _ => None,
            };
            let Some((owner, part)) = part.filter(|&part| live.parts.insert(part)) else {
                continue;
            };
            let owner = &entries[owner.index()].node;
            match &owner.op {
                Op::While { state, body, .. } => {
                    pending.extend([state[part], owner.args[part], body.results[part]])
                }
                op => pending.extend(op.blocks().iter().map(|branch| branch.results[part])),
            }
        }
        live
    }

    /// The entries of `values` that stand for live parts of `owner`.
    fn live_parts(&self, owner: Value, values: &[Value]) -> Vec<Value> {
        let live =
            values.iter().enumerate().filter(|&(part, _)| self.parts.contains(&(owner, part)));
        live.map(|(_, &value)| value).collect()
    }
}

impl Builder {
    /// The program that gives `results` and makes every check.
    pub fn finish(self, results: &[Value]) -> Result<Program> {
        self.take_error()?;
        let (table, facts) = (self.table.into_inner(), self.facts.into_inner());
        if !table.scopes.is_empty() || !results.iter().all(|&result| table.is_visible(result)) {
            bail!(Internal, "a program was finished from inside a block");
        }
        let live = Liveness::find(&table.entries, results);
        let mut renamed = vec![Value(u32::MAX); table.len()];
        let (mut nodes, mut root) = (Vec::with_capacity(table.len()), Block::default());
        for (index, Entry { node, depth, .. }) in table.entries.into_iter().enumerate() {
            if !live.nodes[index] {
                continue;
            }
            let (value, mut node) = (Value(index as u32), Rc::unwrap_or_clone(node));
            if node.dims().any(|dim| dim.checked_eval(&facts.symbols.examples).is_none()) {
                let place = node.origin.as_deref().unwrap_or(node.op.name());
                bail!(InvalidArgument, "{place}: a size overflows 64 bits");
            }
            let rename =
                |values: &mut [Value]| values.iter_mut().for_each(|v| *v = renamed[v.index()]);
            match &mut node.op {
                Op::While { state, body, .. } => {
                    node.args = live.live_parts(value, &node.args).into();
                    body.results = live.live_parts(value, &body.results);
                    *state = live.live_parts(value, state);
                    rename(state);
                }
                Op::Case { branches } => {
                    branches.iter_mut().for_each(|b| b.results = live.live_parts(value, &b.results))
                }
                Op::Result(part) => {
                    *part = (0..*part).filter(|&p| live.parts.contains(&(node.args[0], p))).count()
                }
                Op::State if depth == 0 => bail!(Internal, "a value from a failed op was used"),
                _ => {}
            }
            rename(&mut node.args);
            for block in node.op.blocks_mut() {
                block.nodes.retain(|inner| live.nodes[inner.index()]);
                rename(&mut block.nodes);
                rename(&mut block.results);
            }
            renamed[index] = Value(nodes.len() as u32);
            root.nodes.extend((depth == 0).then_some(renamed[index]));
            nodes.push(node);
        }
        root.results = results.iter().map(|result| renamed[result.index()]).collect();
        let mut inputs: Vec<_> = self.inputs.into_inner().into_iter().map(|(ty, _)| ty).collect();
        inputs.iter_mut().flat_map(|ty| &mut ty.dims).for_each(|dim| facts.resolve_in_place(dim));
        let weights = self.weights.into_inner();
        Ok(Program { nodes, root, inputs, weights, symbols: facts.symbols })
    }
}
