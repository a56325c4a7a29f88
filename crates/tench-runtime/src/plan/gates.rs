//! TF1 conditionals. Whether a node is dead is worked out beside its values, as its *gate*.
//!
//! A `Switch` leaves its data where it is, and only opens one of its gates. So constants and
//! handles stay known inside a branch, and a constant predicate leaves no trace of the other one.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tench_graph::{Node, NodeId, Output};
use tench_ops::{Role, find_op};
use tench_tensor::{Result, Tensor, bail, ensure};

use super::translate::{Slots, Translator, pick};
use super::{Action, Home, Slot, Step};
use crate::control::{missing_output, switched_side};

/// How far up the enclosing branches to look. Past it, a needless step joins two gates.
const MAX_SEARCH: usize = 64;
/// Far above the branches of any real `_SwitchN`.
const MAX_SIDES: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Gate {
    Open,
    Shut,
    /// Open in the calls that fill this slot.
    When(Slot),
}

/// The gates within one body.
#[derive(Default)]
pub(super) struct Gates {
    /// Those of the nodes that are not always open.
    nodes: FxHashMap<NodeId, Gate>,
    /// The gate of each output of a `Switch`.
    sides: FxHashMap<NodeId, Vec<Gate>>,
    /// The `Switch` nodes with one predicate and one gate share their sides.
    by_predicate: FxHashMap<(Slot, Gate, usize), Vec<Gate>>,
    /// For each side: the gate of its `Switch`, its first sibling, and how many sides there are.
    origins: FxHashMap<Gate, (Gate, Gate, usize)>,
    joined: FxHashMap<(Gate, Gate), Gate>,
}

impl Gates {
    fn of_node(&self, node: NodeId) -> Gate {
        self.nodes.get(&node).copied().unwrap_or(Gate::Open)
    }

    fn of(&self, output: Output) -> Gate {
        let side = self.sides.get(&output.node).and_then(|all| all.get(output.index as usize));
        side.copied().unwrap_or_else(|| self.of_node(output.node))
    }

    /// Whether `outer` is open whenever `inner` is.
    fn encloses(&self, outer: Gate, inner: Gate) -> bool {
        let chain = std::iter::successors(Some(inner), |gate| Some(self.origins.get(gate)?.0));
        outer == Gate::Open || inner == Gate::Shut || chain.take(MAX_SEARCH).any(|g| g == outer)
    }

    /// The gate that is open just when one of `gates` is, if there is one already.
    fn either(&self, gates: &[Gate]) -> Option<Gate> {
        if gates.contains(&Gate::Open) {
            return Some(Gate::Open);
        }
        let origin @ &(outer, _, count) = self.origins.get(&gates[0])?;
        let are_siblings = gates.iter().all(|gate| self.origins.get(gate) == Some(origin));
        let distinct = rustc_hash::FxHashSet::from_iter(gates).len();
        (are_siblings && distinct == count).then_some(outer)
    }
}

/// Puts those of `steps` that have no gate of their own behind `gate`.
fn put_behind(gate: Gate, steps: &mut [Step]) {
    if let Gate::When(slot) = gate {
        steps.iter_mut().for_each(|step| step.gate = step.gate.or(Some(slot)));
    }
}

impl Translator<'_> {
    /// Translates a node so that it runs only where it is live.
    pub(super) fn gated_node(
        &mut self,
        steps: &mut Vec<Step>,
        gates: &mut Gates,
        (id, node): (NodeId, &Node),
        inputs: Slots,
        wanted: &[usize],
    ) -> Result<Slots> {
        let op = find_op(&node.op);
        let (role, keeps_refs) = (op.map(|op| op.role), op.is_some_and(|op| op.ref_inputs > 0));
        let (gate, outputs) = if let Some(Role::Merge) = role {
            self.merge(steps, gates, node, &inputs, keeps_refs, wanted)?
        } else {
            let gate = self.gate_of(steps, gates, node);
            let (start, outer) = (steps.len(), self.in_branch);
            self.in_branch |= gate != Gate::Open;
            let outputs = match (gate, role) {
                (Gate::Shut, _) => self.never_filled(wanted),
                (_, Some(Role::Switch)) => {
                    let &[data, predicate] = &inputs[..] else {
                        bail!(InvalidArgument, "expected 2 inputs, got {}", inputs.len());
                    };
                    let sides = self.sides(steps, gates, node, predicate, gate)?;
                    if let Some(&last) = wanted.last().filter(|&&last| last >= sides.len()) {
                        return Err(missing_output(last, sides.len()));
                    }
                    gates.sides.insert(id, sides);
                    let data = if keeps_refs { data } else { self.value(steps, data)? };
                    smallvec![data; wanted.len()]
                }
                _ => self.node(steps, node, inputs, wanted)?,
            };
            self.in_branch = outer;
            put_behind(gate, &mut steps[start..]);
            (gate, outputs)
        };
        if gate != Gate::Open {
            gates.nodes.insert(id, gate);
        }
        Ok(outputs)
    }

    /// Adds a step that fails the call if `result`, a result of the body, is dead.
    pub(super) fn require_live(
        &mut self,
        steps: &mut Vec<Step>,
        gates: &Gates,
        node: &Node,
        result: Output,
    ) {
        let gate = match gates.of(result) {
            Gate::Open => return,
            Gate::Shut => self.slot(Home::Frame),
            Gate::When(slot) => slot,
        };
        self.push(steps, node, Action::RequireLive, smallvec![gate], Vec::new(), &[]);
    }

    fn never_filled(&mut self, wanted: &[usize]) -> Slots {
        wanted.iter().map(|_| self.slot(Home::Frame)).collect()
    }

    /// A node is live if all that it depends on is.
    fn gate_of(&mut self, steps: &mut Vec<Step>, gates: &mut Gates, node: &Node) -> Gate {
        if gates.sides.is_empty() || node.op == "ControlTrigger" {
            return Gate::Open;
        }
        let controls = node.control_inputs.iter().map(|&id| gates.of_node(id));
        let all = Vec::from_iter(node.inputs.iter().map(|&input| gates.of(input)).chain(controls));
        all.into_iter().fold(Gate::Open, |first, second| match (first, second) {
            _ if gates.encloses(first, second) => second,
            (_, Gate::When(slot)) if !gates.encloses(second, first) => {
                *gates.joined.entry((first, second)).or_insert_with(|| {
                    // Behind the first gate, this hands on the second.
                    let (action, start) = (Action::Merge(vec![Some(slot)]), steps.len());
                    let both = self.push(steps, node, action, smallvec![slot], Vec::new(), &[0]);
                    put_behind(first, &mut steps[start..]);
                    Gate::When(both[0])
                })
            }
            _ => first,
        })
    }

    fn sides(
        &mut self,
        steps: &mut Vec<Step>,
        gates: &mut Gates,
        node: &Node,
        predicate: Slot,
        gate: Gate,
    ) -> Result<Vec<Gate>> {
        let count = node.attr_or("num_outs", 2)?;
        ensure!((1..=MAX_SIDES).contains(&count), "num_outs must be in [1, {MAX_SIDES}]");
        let predicate = self.value(steps, predicate)?;
        let known = self.homes[predicate.index()].constant();
        if let Some(taken) = known.and_then(|known| switched_side(known, count).ok()) {
            return Ok((0..count).map(|at| if at == taken { gate } else { Gate::Shut }).collect());
        }
        let sides = gates.by_predicate.entry((predicate, gate, count)).or_insert_with(|| {
            let (inputs, all) = (smallvec![predicate], Vec::from_iter(0..count));
            let slots = self.push(steps, node, Action::Switch, inputs, Vec::new(), &all);
            let sides = Vec::from_iter(slots.into_iter().map(Gate::When));
            gates.origins.extend(sides.iter().map(|&side| (side, (gate, sides[0], count))));
            sides
        });
        Ok(sides.clone())
    }

    fn merge(
        &mut self,
        steps: &mut Vec<Step>,
        gates: &Gates,
        node: &Node,
        inputs: &[Slot],
        keeps_refs: bool,
        wanted: &[usize],
    ) -> Result<(Gate, Slots)> {
        ensure!(!inputs.is_empty(), "expected at least 1 input, got 0");
        let (mut values, mut sources) = (Slots::new(), Vec::new());
        for (&input, &slot) in node.inputs.iter().zip(inputs) {
            let (gate, start) = (gates.of(input), steps.len());
            let is_read = !keeps_refs && gate != Gate::Shut;
            values.push(if is_read { self.value(steps, slot)? } else { slot });
            put_behind(gate, &mut steps[start..]);
            sources.push(gate);
        }
        let live = Vec::from_iter((0..sources.len()).filter(|&at| sources[at] != Gate::Shut));
        match live[..] {
            [] => return Ok((Gate::Shut, self.never_filled(wanted))),
            [only] => {
                let index = self.slot(Home::Constant(Tensor::scalar(only as i32)));
                return Ok((sources[only], pick(&[values[only], index], wanted)?));
            }
            _ => {}
        }
        let known = gates.either(&Vec::from_iter(live.iter().map(|&at| sources[at])));
        let sources = Vec::from_iter(sources.into_iter().map(|gate| match gate {
            Gate::Open => None,
            Gate::Shut => Some(self.slot(Home::Frame)),
            Gate::When(slot) => Some(slot),
        }));
        let captures = sources.iter().flatten().copied().collect();
        let outputs = self.push(steps, node, Action::Merge(sources), values, captures, &[0, 1]);
        if keeps_refs {
            self.references.insert(outputs[0], node.name.clone());
        }
        Ok((known.unwrap_or(Gate::When(outputs[1])), pick(&outputs, wanted)?))
    }
}
