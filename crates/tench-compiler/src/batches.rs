//! Divides a program's batch between threads, once for the whole call. That suits a loop's trips
//! and a small network's layers, which are too short to share well one by one.

mod separation;

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;
use tench_ir::{Bindings, Block, Guard, Node, Op, Program, Source};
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
/// About a millisecond for each thread. Longer work without a loop is better shared step by step,
/// which lets a thread that is ahead take over from one that was held up.
const MOST_MULTIPLICATIONS: i64 = 1 << 27;

/// Some rows of the batch, which is the first axis of every result.
pub struct Portion {
    pub rows: Range<usize>,
    pub bindings: Bindings,
}

/// One portion for each thread, if that is possible and likely to pay.
pub fn divide(program: &Program, bindings: &Bindings, threads: usize) -> Option<Vec<Portion>> {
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
    if threads < 2 || !is_even || rows / threads < least_rows(program, bindings, threads)? {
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

/// The rows that each thread needs, if any number will do.
fn least_rows(program: &Program, bindings: &[i64], threads: usize) -> Option<usize> {
    if !program.root.nodes.iter().any(|&value| matches!(program[value].op, Op::While { .. })) {
        let products =
            program.nodes.iter().filter(|node| matches!(node.op, Op::Dot | Op::Conv { .. }));
        let work = products.clone().map(|node| multiplications(program, node, bindings));
        let is_short = work.fold(0, i64::saturating_add) / threads as i64 <= MOST_MULTIPLICATIONS;
        return (products.count() > 1 && is_short).then_some(COMPUTE_BOUND_ROWS);
    }
    let weights = |block: &Block| {
        let nodes = block.nodes.iter().map(|&value| &program[value]);
        let products = nodes.filter(|node| matches!(node.op, Op::Dot | Op::Conv { .. }));
        let right = products.map(|node| &program[node.args[1]].ty);
        right.fold(0i64, |bytes, ty| {
            bytes.saturating_add(ty.element_count().eval(bindings) * ty.dtype.size() as i64)
        })
    };
    let mut blocks = program.nodes.iter().flat_map(|node| node.op.blocks());
    Some(if blocks.any(|block| weights(block) > RESIDENT_BYTES) {
        COMPUTE_BOUND_ROWS
    } else if order(program, &program.root).paired.is_empty() {
        1
    } else {
        LEAST_PAIRED_ROWS
    })
}

fn multiplications(program: &Program, product: &Node, bindings: &[i64]) -> i64 {
    let right = &program[product.args[1]].ty.dims;
    let first = if product.op == Op::Dot { right.len() - 2 } else { 0 };
    let sizes = product.ty.dims.iter().chain(&right[first..right.len() - 1]);
    sizes.map(|size| size.eval(bindings)).fold(1, i64::saturating_mul)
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
