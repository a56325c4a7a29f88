//! Finds the parts of a loop's state that need not be carried.

use rustc_hash::FxHashMap;
use tench_ir::{BinaryOp, Block, Op, Program, Value};

/// Past this many refinements, no parts are merged. It keeps the work linear.
const MAX_REFINEMENTS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// It keeps its initial value.
    Invariant,
    /// It always equals this part, which is the first of those that do. That may be itself.
    Like(usize),
}

/// `initial` are the loop's operands, and `starts` are equal wherever those are known to be.
pub(crate) fn classify(
    program: &Program,
    initial: &[Value],
    starts: &[Value],
    state: &[Value],
    body: &Block,
) -> Vec<Part> {
    let is_invariant = |i: usize| [state[i], initial[i]].contains(&body.results[i]);
    let firsts = equal_parts(program, starts, state, body);
    let part = |i: usize| match is_invariant(i) || is_invariant(firsts[i]) {
        true => Part::Invariant,
        false => Part::Like(firsts[i]),
    };
    (0..state.len()).map(part).collect()
}

/// For each key, the position of the first equal one.
fn first_equal<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut firsts = FxHashMap::default();
    keys.enumerate().map(|(position, key)| *firsts.entry(key).or_insert(position)).collect()
}

/// Supposes that parts which start equal stay so, and splits those that a trip then tells apart.
#[expect(clippy::mutable_key_type, reason = "a tensor's version is no part of its hash")]
fn equal_parts(program: &Program, starts: &[Value], state: &[Value], body: &Block) -> Vec<usize> {
    let distinct: Vec<usize> = (0..state.len()).collect();
    let mut firsts = first_equal(starts.iter());
    for _ in 0..MAX_REFINEMENTS {
        if firsts == distinct {
            break;
        }
        let mut same: FxHashMap<Value, Value> =
            state.iter().zip(&firsts).map(|(&part, &first)| (part, state[first])).collect();
        let mut seen = FxHashMap::default();
        for &value in &body.nodes {
            let node = &program[value];
            let args: Vec<Value> =
                node.args.iter().map(|arg| *same.get(arg).unwrap_or(arg)).collect();
            same.insert(value, *seen.entry((&node.op, args, &node.ty)).or_insert(value));
        }
        let next = body.results.iter().map(|result| *same.get(result).unwrap_or(result));
        let refined = first_equal(firsts.iter().zip(next));
        if refined == firsts {
            return firsts;
        }
        firsts = refined;
    }
    distinct
}

/// The step of a scalar part of the state that goes up or down by one on each trip.
pub(crate) fn counter_step(program: &Program, part: Value, next: Value) -> Option<i64> {
    let step = |from: Value, by: Value| match &program[by].op {
        Op::Const(step) if from == part && step.rank() == 0 => {
            step.integer_at(0).filter(|step| matches!(step, 1 | -1))
        }
        _ => None,
    };
    match (&program[next].op, &program[next].args[..]) {
        (Op::Binary(BinaryOp::Add), &[a, b]) => step(a, b).or(step(b, a)),
        (Op::Binary(BinaryOp::Sub), &[a, b]) => step(a, b).map(|step| -step),
        _ => None,
    }
}
