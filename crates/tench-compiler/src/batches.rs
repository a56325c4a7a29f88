//! Divides the batch of a recurrent program between threads, once for the whole call. A trip of a
//! loop is too short to share well, and each thread's rows then stay in its own cache.

mod separation;

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;
use tench_ir::{Bindings, Block, Guard, Op, Program, Source};
use tench_tensor::Result;
use tench_threads::{Pool, current_interrupt};

use crate::order::order;
use separation::is_separable;

/// Up to this size, each core keeps a loop's weights in its cache from trip to trip.
const RESIDENT_BYTES: i64 = 640 << 10;
/// With larger weights, fewer rows than this are better served by dividing the weights.
const COMPUTE_BOUND_ROWS: usize = 24;
/// Fewer rows take hardly less time for a trip, so two loops are better off side by side.
const LEAST_PAIRED_ROWS: usize = 4;

/// Some rows of the batch, which is the first axis of every result.
pub struct Portion {
    pub rows: Range<usize>,
    pub bindings: Bindings,
}

/// One portion for each thread, if that is possible and likely to pay.
pub fn divide(program: &Program, bindings: &Bindings, threads: usize) -> Option<Vec<Portion>> {
    let is_loop = |&value: &_| matches!(program[value].op, Op::While { .. });
    if threads < 2 || !program.root.nodes.iter().any(is_loop) {
        return None;
    }
    let batch = program[*program.root.results.first()?].ty.dims.first()?;
    let mut symbols = Vec::new();
    for (symbol, source) in program.symbols.sources.iter().enumerate() {
        if let &Source::Axis { input, axis: 0 } = source
            && program.inputs[input].dims[0] == *batch
        {
            symbols.push(symbol);
        }
    }
    let rows = bindings[*symbols.first()?] as usize;
    let is_even = 3 * rows.next_multiple_of(threads) <= 4 * rows;
    if !is_even || rows / threads < least_rows(program, bindings) {
        return None;
    }
    let portions = Vec::from_iter((0..threads).map(|number| {
        // The caller starts first, and so gets any spare row.
        let edge = |number: usize| (rows * number).div_ceil(threads);
        let (rows, mut bindings) = (edge(number)..edge(number + 1), bindings.clone());
        symbols.iter().for_each(|&symbol| bindings[symbol] = rows.len() as i64);
        Portion { rows, bindings }
    }));
    let suits = |portion: &Portion| {
        let holds = |guard: &Guard| {
            matches!(guard, Guard::Pinned { .. }) || guard.holds(&portion.bindings, &[])
        };
        program.symbols.guards.iter().all(holds)
            && is_separable(program, [bindings, &portion.bindings], [rows, portion.rows.len()])
    };
    let (first, last) = (&portions[0], &portions[threads - 1]);
    (suits(first) && (first.rows.len() == last.rows.len() || suits(last))).then_some(portions)
}

fn least_rows(program: &Program, bindings: &[i64]) -> usize {
    let weights = |block: &Block| {
        let nodes = block.nodes.iter().map(|&value| &program[value]);
        let products = nodes.filter(|node| matches!(node.op, Op::Dot | Op::Conv { .. }));
        let right = products.map(|node| &program[node.args[1]].ty);
        right.fold(0i64, |bytes, ty| {
            bytes.saturating_add(ty.element_count().eval(bindings) * ty.dtype.size() as i64)
        })
    };
    let mut blocks = program.nodes.iter().flat_map(|node| node.op.blocks());
    if blocks.any(|block| weights(block) > RESIDENT_BYTES) {
        COMPUTE_BOUND_ROWS
    } else if order(program, &program.root).paired.is_empty() {
        1
    } else {
        LEAST_PAIRED_ROWS
    }
}

/// Runs jobs that are long enough to be interrupted, each on a thread of its own if one is free.
pub fn at_once(pool: &Pool, jobs: usize, job: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let outcomes: SmallVec<[OnceLock<Result<()>>; 4]> =
        (0..jobs).map(|_| OnceLock::new()).collect();
    let interrupt = current_interrupt();
    pool.run(jobs, &|number| {
        outcomes[number].get_or_init(|| match &interrupt {
            Some(interrupt) => interrupt.watch(|| job(number)),
            None => job(number),
        });
    });
    outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
}
