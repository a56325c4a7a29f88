//! The samplers of negative classes behind sampled softmax and noise-contrastive losses.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use tench_numerics::random::Draws;

use super::sequence::NodeSequence;
use crate::prelude::*;
use crate::rows::{repeated, reserved};
use crate::{Kernel, Resource};

pub(super) const OPS: &[Op] = &[
    Op::built("AllCandidateSampler", |cx| sampler(cx, Law::Every)),
    Op::built("UniformCandidateSampler", |cx| sampler(cx, Law::Uniform)),
    Op::built("LogUniformCandidateSampler", |cx| sampler(cx, Law::LogUniform)),
    Op::built("FixedUnigramCandidateSampler", |cx| sampler(cx, Law::Fixed(Aliases::of(cx)?))),
    Op::built("LearnedUnigramCandidateSampler", learning_sampler),
    Op::built("ThreadUnsafeUnigramCandidateSampler", learning_sampler),
    Op::host("ComputeAccidentalHits", accidental_hits),
];

/// The generator's blocks that a run sets aside for each candidate.
const BLOCKS_PER_CANDIDATE: u128 = 512;

/// Draws for distinct candidates give up here, as some classes may be all but impossible.
const MAX_TRIES: usize = 1 << 28;

/// How likely each class is.
enum Law {
    /// Each class once, in order.
    Every,
    Uniform,
    LogUniform,
    Fixed(Aliases),
    /// In proportion to one more than the times that the class has been true.
    Learned(Tally),
}

impl Law {
    fn draw(&self, draws: &mut Draws, range: usize, number: usize) -> usize {
        match self {
            Law::Every => number,
            Law::Uniform => draws.wide_below(range as u64) as usize,
            Law::LogUniform => {
                ((draws.double() * (range as f64).ln_1p()).exp() as usize - 1) % range
            }
            Law::Fixed(aliases) => {
                let (chance, class) = (draws.single(), draws.below(range as u32) as usize);
                let (kept, other) = aliases.cells[class];
                if chance < kept { class } else { other }
            }
            Law::Learned(tally) => tally.class_at(draws.below(tally.before(range))),
        }
    }

    fn probability(&self, class: usize, range: usize) -> f32 {
        match self {
            Law::Every | Law::Uniform => (1.0 / range as f64) as f32,
            Law::LogUniform => {
                let class = class as f64;
                (((class + 2.0) / (class + 1.0)).ln() / (range as f64).ln_1p()) as f32
            }
            Law::Fixed(aliases) => aliases.weights[class] / aliases.total,
            Law::Learned(tally) => {
                (tally.before(class + 1) - tally.before(class)) as f32 / tally.before(range) as f32
            }
        }
    }
}

/// Walker's alias table: each cell keeps its own class with some chance, and else gives another.
struct Aliases {
    weights: Vec<f32>,
    total: f32,
    cells: Vec<(f32, usize)>,
}

impl Aliases {
    fn of(cx: &Setup) -> Result<Aliases> {
        let weights = shard_weights(cx)?;
        let (count, sum) = (weights.len(), weights.iter().copied().map(f64::from).sum::<f64>());
        let range: usize = cx.attr("range_max")?;
        ensure!(count == range, "range_max is {range}, but there are {count} weights");
        let valid = weights.iter().all(|&weight| weight >= 0.0) && sum > 0.0 && sum.is_finite();
        ensure!(valid, "the weights must be finite, not negative, and not all zero");
        let possible = weights.iter().filter(|&&weight| weight > 0.0).count();
        let wanted: usize = cx.attr("num_sampled")?;
        let enough = possible >= wanted || !cx.attr("unique")?;
        ensure!(enough, "cannot draw {wanted} distinct classes of the {possible} with a weight");

        let mut shares = Vec::from_iter(weights.iter().map(|w| f64::from(w * count as f32) / sum));
        let (mut short, mut long): (Vec<_>, Vec<_>) = (0..count).partition(|&at| shares[at] < 1.0);
        let mut cells = Vec::from_iter((0..count).map(|class| (1.0, class)));
        while let Some((taker, giver)) = short.pop().zip(long.pop()) {
            cells[taker] = (shares[taker] as f32, giver);
            shares[giver] -= 1.0 - shares[taker];
            if shares[giver] < 1.0 { &mut short } else { &mut long }.push(giver);
        }
        Ok(Aliases { total: weights.iter().sum(), weights, cells })
    }
}

/// The weights of the classes that belong to this node's shard. Reserved classes weigh nothing.
fn shard_weights(cx: &Setup) -> Result<Vec<f32>> {
    let (file, mut given) =
        (cx.attr_or::<&[u8]>("vocab_file", b"")?, cx.attr_or("unigrams", Vec::<f32>::new())?);
    ensure!(file.is_empty() != given.is_empty(), "expected either vocab_file or unigrams");
    if !file.is_empty() {
        let text = cx.resources.files.read(crate::files::path_in(file)?)?;
        for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
            let weight = line.rsplit(',').next().and_then(|last| last.trim().parse().ok());
            let wrong = || error!(InvalidArgument, "'{line}' in vocab_file must end in a weight");
            given.push(weight.ok_or_else(wrong)?);
        }
    }
    let (shard, shards) = (cx.attr_or("shard", 0usize)?, cx.attr_or("num_shards", 1usize)?);
    ensure!(shard < shards, "there is no shard {shard} of {shards}");
    let (unused, power) = (cx.attr_or("num_reserved_ids", 0usize)?, cx.attr_or("distortion", 1.0)?);
    let mut weights = repeated(0.0, unused.saturating_sub(shard).div_ceil(shards))?;
    let own = (weights.len()..).zip(given).filter(|(class, _)| class % shards == shard);
    weights.extend(own.map(|(_, weight)| weight.powf(power)));
    Ok(weights)
}

/// Counts in a Fenwick tree, whose entry `i` sums those of the `lowest_bit(i)` classes before `i`.
struct Tally(Vec<u32>);

fn lowest_bit(x: usize) -> usize {
    x & x.wrapping_neg()
}

impl Tally {
    fn ones(range: usize) -> Result<Tally> {
        ensure!(range <= 1 << 30, "range_max must be at most 2^30, got {range}");
        let mut sums = reserved(range + 1)?;
        sums.extend((0..=range).map(|entry| lowest_bit(entry) as u32));
        Ok(Tally(sums))
    }

    fn before(&self, class: usize) -> u32 {
        let earlier = |&entry: &usize| (entry > 0).then(|| entry - lowest_bit(entry));
        std::iter::successors(Some(class), earlier).map(|entry| self.0[entry]).sum()
    }

    fn class_at(&self, mut position: u32) -> usize {
        let mut class = 0;
        for step in (0..=self.0.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(sum) = self.0.get(class + step).filter(|&&sum| sum <= position) {
                (class, position) = (class + step, position - sum);
            }
        }
        class
    }

    /// Counting stops when the total reaches the limit of `int32`.
    fn count(&mut self, classes: &[usize]) {
        let room = i32::MAX as u32 - self.before(self.0.len() - 1);
        for class in classes.iter().take(room as usize) {
            let mut entry = class + 1;
            while let Some(sum) = self.0.get_mut(entry) {
                *sum += 1;
                entry += lowest_bit(entry);
            }
        }
    }
}

/// It is a resource so that every plan that holds the node learns the same counts.
struct Learning(Mutex<Law>);

impl Resource for Learning {
    const KIND: &str = "candidate sampler";
}

fn sampler(cx: &Setup, law: Law) -> Result<Kernel> {
    let sequence = NodeSequence::of(cx)?;
    Ok(Box::new(move |cx| sample(cx, &law, &sequence).map(|(outputs, _)| outputs)))
}

fn learning_sampler(cx: &Setup) -> Result<Kernel> {
    let (sequence, range) = (NodeSequence::of(cx)?, cx.attr("range_max")?);
    let fresh = Learning(Law::Learned(Tally::ones(range)?).into());
    let handle = cx.resources.handle("", &format!("{}:{range}", cx.name), || fresh);
    Ok(Box::new(move |cx| {
        let mut law = Learning::of(&handle)?.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (outputs, seen) = sample(cx, &law, &sequence)?;
        if let Law::Learned(tally) = &mut *law {
            tally.count(&seen);
        }
        Ok(outputs)
    }))
}

fn true_classes<'a>(cx: &Setup, classes: &'a Tensor) -> Result<&'a [i64]> {
    let columns: usize = cx.attr("num_true")?;
    let fits = classes.rank() == 2 && classes.shape()[1] == columns;
    ensure!(fits, "true_classes must be a matrix of {columns} columns, got {classes:?}");
    classes.as_slice()
}

/// The op's outputs, and the true classes.
fn sample(cx: &mut Host, law: &Law, sequence: &NodeSequence) -> Result<(Tensors, Vec<usize>)> {
    let ([given], count) = (cx.inputs()?, cx.attr::<usize>("num_sampled")?);
    let range: usize = if matches!(law, Law::Every) { count } else { cx.attr("range_max")? };
    let distinct: bool = cx.attr("unique")?;
    ensure!(count > 0 && range > 0, "num_sampled and range_max must be positive");
    ensure!(!distinct || count <= range, "cannot draw {count} distinct classes of {range}");
    let mut truths = Vec::new();
    for &class in true_classes(cx, &given)? {
        ensure!((0..range as i64).contains(&class), "true class {class} is not in [0, {range})");
        truths.push(class as usize);
    }

    let mut draws = Draws::new(sequence.reserve(count as u128 * BLOCKS_PER_CANDIDATE)?);
    let (mut picks, mut taken, mut tries) = (reserved(count)?, FxHashSet::default(), 0);
    while picks.len() < count {
        let class = law.draw(&mut draws, range, tries);
        picks.extend((!distinct || taken.insert(class)).then_some(class));
        tries += 1;
        ensure!(tries < count + MAX_TRIES, "{tries} draws gave no {count} distinct classes");
    }
    let expected = |&class: &usize| match law.probability(class, range) {
        _ if matches!(law, Law::Every) => 1.0,
        chance if tries == count => chance * count as f32,
        chance => -(tries as f32 * (-chance).ln_1p()).exp_m1(),
    };
    let outputs = cx.outputs([
        Tensor::from_slice(&[count], &Vec::from_iter(picks.iter().map(|&class| class as i64)))?,
        Tensor::from_slice(given.shape(), &Vec::from_iter(truths.iter().map(expected)))?,
        Tensor::from_slice(&[count], &Vec::from_iter(picks.iter().map(expected)))?,
    ])?;
    Ok((outputs, truths))
}

/// The row and the candidate's position wherever a candidate is one of a row's true classes.
fn accidental_hits(cx: &mut Host) -> Result<Tensors> {
    let [given, candidates] = cx.inputs()?;
    let truths = true_classes(cx, &given)?;
    ensure!(candidates.rank() == 1, "sampled_candidates must be a vector, got {candidates:?}");
    let positions = FxHashMap::from_iter(candidates.as_slice::<i64>()?.iter().zip(0i64..));
    let hit = |(at, class)| Some(((at / given.shape()[1]) as i32, *positions.get(class)?));
    let (rows, hits): (Vec<i32>, Vec<i64>) = truths.iter().enumerate().filter_map(hit).unzip();
    let shape = [rows.len()];
    cx.outputs([
        Tensor::from_slice(&shape, &rows)?,
        Tensor::from_slice(&shape, &hits)?,
        Tensor::from_slice(&shape, &vec![f32::MIN; rows.len()])?,
    ])
}
