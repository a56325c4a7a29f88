//! Connectionist temporal classification: decoding logits to labels, and the loss of labels.

use super::ctc_beams::Search;
use super::kit::*;
use super::sparse::{Indices, assembled};

pub(super) const OPS: &[Op] = &[
    Op::host("CTCGreedyDecoder", greedy),
    Op::host("CTCBeamSearchDecoder", beam_search),
    Op::host("CTCLoss", loss),
];

/// The logarithm of a probability of zero.
pub(super) const NEVER: f64 = f64::NEG_INFINITY;

/// Adds two probabilities that are given as logarithms. TensorFlow works out the correction in
/// `f32` even for `f64` logits.
pub(super) fn log_add(a: f64, b: f64) -> f64 {
    if a == NEVER { b } else { a.max(b) + f64::from((-(a - b).abs() as f32).exp().ln_1p()) }
}

/// Logits of shape `[time, batch, classes]`, and each sequence's length.
struct Logits {
    wide: Tensor,
    dtype: DType,
    classes: usize,
    lengths: Vec<usize>,
}

impl Logits {
    fn new(logits: &Tensor, lengths: &Tensor) -> Result<Logits> {
        let [time, batch, classes] = sizes("the logits", logits)?;
        ensure!(!logits.is_empty(), "the logits must not be empty, got {logits:?}");
        if sizes("sequence_length", lengths)? != [batch] {
            bail!(FailedPrecondition, "sequence_length must have shape [{batch}], got {lengths:?}");
        }
        let lengths = ints("sequence_length", lengths)?;
        if let Some(length) = lengths.iter().find(|&&length| length > time as i64) {
            bail!(FailedPrecondition, "a sequence of length {length} does not fit {logits:?}");
        }
        let lengths = lengths.iter().map(|&length| length.max(0) as usize).collect();
        Ok(Logits { wide: converted(logits, DType::F64)?, dtype: logits.dtype(), classes, lengths })
    }

    /// Where the classes of one step of one sequence start.
    fn start(&self, sequence: usize, step: usize) -> usize {
        (step * self.lengths.len() + sequence) * self.classes
    }

    fn steps(&self, sequence: usize) -> Result<impl Iterator<Item = &[f64]>> {
        let all = self.wide.as_slice::<f64>()?;
        let step = move |step| &all[self.start(sequence, step)..][..self.classes];
        Ok((0..self.lengths[sequence]).map(step))
    }

    fn log_probabilities(&self, sequence: usize) -> Result<Vec<f64>> {
        let mut all = Vec::new();
        for logits in self.steps(sequence)? {
            let most = logits.iter().copied().fold(NEVER, f64::max);
            let total = most + logits.iter().map(|logit| (logit - most).exp()).sum::<f64>().ln();
            all.extend(logits.iter().map(|logit| logit - total));
        }
        Ok(all)
    }

    fn narrowed(&self, shape: &[usize], values: &[f64]) -> Result<Tensor> {
        converted(&Tensor::from_slice(shape, values)?, self.dtype)
    }
}

/// Label sequences as the rows of a sparse matrix.
fn sparse_rows(rows: &[Vec<i64>]) -> Result<[Tensor; 3]> {
    let mut indices = Vec::new();
    for (row, labels) in (0..).zip(rows) {
        indices.extend((0..labels.len() as i64).flat_map(|column| [row, column]));
    }
    let longest = rows.iter().map(Vec::len).max().unwrap_or(0);
    assembled(&indices, vector(&rows.concat())?, &[rows.len() as i64, longest as i64])
}

fn greedy(cx: &mut Host) -> Result<Tensors> {
    let [logits, lengths] = cx.inputs()?;
    let (logits, merges) = (Logits::new(&logits, &lengths)?, cx.attr_or("merge_repeated", false)?);
    let (blank, classes) = (cx.attr_or("blank_index", -1i64)?, logits.classes as i64);
    ensure!(
        (-classes..classes).contains(&blank),
        "blank_index {blank} is outside {classes} classes"
    );
    let (blank, mut rows, mut costs) = (blank.rem_euclid(classes), Vec::new(), Vec::new());
    for sequence in 0..logits.lengths.len() {
        let (mut labels, mut cost) = (Vec::new(), 0.0);
        for step in logits.steps(sequence)? {
            let best =
                (1..step.len()).fold(0, |best, at| if step[at] > step[best] { at } else { best });
            labels.push(best as i64);
            cost -= step[best];
        }
        if merges {
            labels.dedup();
        }
        labels.retain(|&label| label != blank);
        rows.push(labels);
        costs.push(cost);
    }
    cx.outputs(sparse_rows(&rows)?.into_iter().chain([logits.narrowed(&[costs.len(), 1], &costs)?]))
}

fn beam_search(cx: &mut Host) -> Result<Tensors> {
    let [logits, lengths] = cx.inputs()?;
    let (logits, merges) = (Logits::new(&logits, &lengths)?, cx.attr_or("merge_repeated", true)?);
    let (width, count) = (cx.attr::<usize>("beam_width")?, output_count(cx, "top_paths")?);
    ensure!(count <= width, "top_paths = {count} is more than beam_width = {width}");
    let (mut paths, mut scores) = (vec![Vec::new(); count], Vec::new());
    for sequence in 0..logits.lengths.len() {
        let mut search = Search::new(width);
        logits
            .log_probabilities(sequence)?
            .chunks(logits.classes)
            .try_for_each(|step| search.step(step))?;
        let found = search.best_paths();
        ensure!(found.len() >= count, "top_paths is {count}, but there are only {}", found.len());
        for (rows, (mut labels, score)) in paths.iter_mut().zip(found) {
            if merges {
                labels.dedup();
            }
            rows.push(labels);
            scores.push(score);
        }
    }
    let paths = paths.iter().map(|rows| sparse_rows(rows)).collect::<Result<Vec<_>>>()?;
    let lists = (0..3).flat_map(|list| paths.iter().map(move |path| path[list].clone()));
    cx.outputs(lists.chain([logits.narrowed(&[logits.lengths.len(), count], &scores)?]))
}

fn loss(cx: &mut Host) -> Result<Tensors> {
    let [inputs, indices, values, lengths] = cx.inputs()?;
    let [time, batch, _] = sizes("the logits", &inputs)?;
    expect_shape("sequence_length", &lengths, &[batch])?;
    indices_below("sequence_length", &ints("sequence_length", &lengths)?, time + 1)?;

    let logits = Logits::new(&inputs, &lengths)?;
    let (merges, blank) = (cx.attr_or("ctc_merge_repeated", true)?, logits.classes - 1);
    let (mut losses, mut gradient) = (vec![0.0; batch], vec![0.0; inputs.len()]);
    for (sequence, mut labels) in label_rows(&indices, &values, batch)?.into_iter().enumerate() {
        let (given, length) = (labels.len(), logits.lengths[sequence]);
        ensure!(given > 0, "sequence {sequence} has no labels");
        if cx.attr_or("preprocess_collapse_repeated", false)? {
            labels.dedup();
        }
        // Labels from the blank on only mark the end.
        while labels.pop_if(|label| *label >= blank as i64).is_some() {}
        let labels = indices_below("the labels", &labels, blank)?;
        if given > length {
            let is_ignored = cx.attr_or("ignore_longer_outputs_than_inputs", false)?;
            ensure!(is_ignored, "sequence {sequence} has {given} labels but only {length} steps");
        }
        if length == 0 || given > length {
            continue;
        }
        let mut steps = logits.log_probabilities(sequence)?;
        losses[sequence] = align(&mut steps, logits.classes, &labels, merges)?;
        for (step, row) in steps.chunks(logits.classes).enumerate() {
            gradient[logits.start(sequence, step)..][..row.len()].copy_from_slice(row);
        }
    }
    cx.outputs([logits.narrowed(&[batch], &losses)?, logits.narrowed(inputs.shape(), &gradient)?])
}

fn label_rows(indices: &Tensor, values: &Tensor, batch: usize) -> Result<Vec<Vec<i64>>> {
    let indices = Indices::new(indices)?;
    ensure!(indices.rank == 2, "the labels must be a sparse matrix, got rank {}", indices.rank);
    expect_shape("labels_values", values, &[indices.count])?;
    let is_ordered = indices.all().is_sorted_by(|a, b| a < b) && indices.all().all(|at| at[1] >= 0);
    ensure!(is_ordered, "the labels' indices must be distinct and in row-major order");
    let mut rows = vec![Vec::new(); batch];
    for (entry, (at, &label)) in indices.all().zip(&*ints("labels_values", values)?).enumerate() {
        rows[index("labels_indices", entry, at[0], batch)?].push(label);
    }
    Ok(rows)
}

/// The loss of `labels`, by the forward-backward algorithm. `steps` holds logarithms of
/// probabilities, and is left holding the gradient by the logits.
fn align(steps: &mut [f64], classes: usize, labels: &[usize], merges: bool) -> Result<f64> {
    let (blank, time) = (classes - 1, steps.len() / classes);
    let states = Vec::from_iter(labels.iter().flat_map(|&label| [blank, label]).chain([blank]));
    let count = states.len();
    // The sum over all paths that arrive at each state at each step, before that step's own term.
    let arrivals = |states: &[usize], rows: &mut dyn Iterator<Item = &[f64]>| {
        let mut sums = repeated(NEVER, time * count)?;
        sums[..count.min(2)].fill(0.0);
        for (step, row) in rows.take(time - 1).enumerate() {
            let (before, after) = sums[step * count..].split_at_mut(count);
            for (to, &label) in states.iter().enumerate() {
                let from = |state: usize| before[state] + row[states[state]];
                let stays = (merges || label == blank).then_some(to);
                let skips = to
                    .checked_sub(2)
                    .filter(|&state| label != blank && !(merges && states[state] == label));
                let sources = [stays, to.checked_sub(1), skips].into_iter().flatten();
                after[to] = sources.map(from).fold(NEVER, log_add);
            }
        }
        Result::<_>::Ok(sums)
    };
    let forward = arrivals(&states, &mut steps.chunks(classes))?;
    let reversed = Vec::from_iter(states.iter().rev().copied());
    let backward = arrivals(&reversed, &mut steps.chunks(classes).rev())?;
    let through = |step: usize, state: usize, row: &[f64]| {
        let at = step * count + state;
        forward[at] + row[states[state]] + backward[backward.len() - 1 - at]
    };
    let total = (0..count).map(|state| through(0, state, steps)).fold(NEVER, log_add);
    let mut shares = vec![NEVER; classes];
    for (step, row) in steps.chunks_mut(classes).enumerate() {
        for (state, &label) in states.iter().enumerate() {
            shares[label] = log_add(shares[label], through(step, state, row));
        }
        for (value, share) in row.iter_mut().zip(&mut shares) {
            let share = std::mem::replace(share, NEVER);
            let expected = if total == NEVER { 0.0 } else { ((share - total) as f32).exp() };
            *value = value.exp() - f64::from(expected);
        }
    }
    Ok(-total)
}
