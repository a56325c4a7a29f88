//! Runs calls of one signature as a batch, and gives each what it would have got alone.

mod fit;
mod rows;
mod trust;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tench::{Interrupt, Result, Signature, Tensor};

use crate::job::{self, Call, Inputs, cancelled};
use crate::lane::Lane;
use crate::settings::BatchLimits;
pub(crate) use fit::Fit;
pub(crate) use trust::Trust;
use trust::{Kind, Standing, agree};

type Outputs = Vec<Tensor>;

/// A run is overdue after this many times what was expected, and some grace.
const OVERDUE_FACTOR: u32 = 10;
const BATCH_GRACE: Duration = Duration::from_secs(1);
/// A trial may have to compile.
const TRIAL_GRACE: Duration = Duration::from_secs(30);

/// In elements, for each input of a batch.
const MOST_PADDING: usize = 1 << 22;

/// Answers calls that have the same [`Fit`].
pub(crate) fn finish(lane: &Lane, limits: &BatchLimits, mut calls: Vec<Call>) {
    if !lane.is_repeatable(&calls[0].signature) {
        return calls.into_iter().for_each(|call| call.finish(lane));
    }
    if calls.len() == 1 && limits.splits && rows_of(&calls[0].inputs) > limits.rows {
        return finish_in_pieces(lane, calls.remove(0), limits.rows);
    }
    if calls.len() == 1 {
        return finish_apart(lane, calls);
    }
    let members = Vec::from_iter(calls.iter().map(|call| &call.inputs));
    let kind = kind_of(&members);
    if kind == Kind::Padded && is_mostly_padding(&members) {
        let second = calls.split_off(calls.len() / 2);
        finish(lane, limits, calls);
        return finish(lane, limits, second);
    }
    match lane.trust.standing(kind) {
        Standing::Trusted => finish_together(lane, calls, kind),
        Standing::OnTrial => finish_on_trial(lane, calls, kind),
        Standing::Barred => finish_apart(lane, calls),
    }
}

fn finish_apart(lane: &Lane, calls: Vec<Call>) {
    for call in calls {
        lane.version.observer.batched(rows_of(&call.inputs));
        call.finish(lane);
    }
}

/// A batch that fails is halved until the bad calls are alone.
fn finish_together(lane: &Lane, mut calls: Vec<Call>, kind: Kind) {
    calls.retain(|call| !call.abandoned.load(Relaxed));
    if calls.len() <= 1 {
        return finish_apart(lane, calls);
    }
    let (members, started) = (Vec::from_iter(calls.iter().map(|it| &it.inputs)), Instant::now());
    match batch_interrupt(lane, &calls).watch(|| run_joined(&calls[0].signature, &members)) {
        Ok(Some(answers)) => {
            let took = started.elapsed();
            lane.version.observer.batched(members.iter().copied().map(rows_of).sum());
            // No member alone takes longer than all of them do.
            lane.record(&calls[0].signature, calls[0].class, took);
            calls.into_iter().zip(answers).for_each(|(call, outputs)| call.answer(Ok(outputs)));
        }
        Ok(None) => {
            judge(lane, &calls[0].signature, kind, false);
            finish_apart(lane, calls);
        }
        Err(_) => {
            let second = calls.split_off(calls.len() / 2);
            finish_together(lane, calls, kind);
            finish_together(lane, second, kind);
        }
    }
}

/// Fires once nobody waits for the batch. It also fires if the batch is overdue and somebody has
/// given up: that member may be what keeps a loop going, and the others then start again.
fn batch_interrupt(lane: &Lane, calls: &[Call]) -> Interrupt {
    let flags = Vec::from_iter(calls.iter().map(|call| call.abandoned.clone()));
    let usual = lane.pace() * calls.len() as u32;
    let overdue = Instant::now() + BATCH_GRACE + usual * OVERDUE_FACTOR;
    Interrupt::when(move || match flags.iter().filter(|flag| flag.load(Relaxed)).count() {
        0 => Ok(()),
        gone if gone < flags.len() && Instant::now() < overdue => Ok(()),
        _ => Err(cancelled()),
    })
}

/// Answers each call from a run of its own, and then sees whether a batch would have done as well.
fn finish_on_trial(lane: &Lane, calls: Vec<Call>, kind: Kind) {
    let (signature, started) = (calls[0].signature.clone(), Instant::now());
    let mut answered = Vec::new();
    for call in calls {
        lane.version.observer.batched(rows_of(&call.inputs));
        let outcome = call.run(lane, call.inputs.clone());
        answered.extend(outcome.iter().map(|outputs| (call.inputs.clone(), outputs.clone())));
        call.answer(outcome);
    }
    let (mut members, mut expected): (Vec<_>, Vec<_>) =
        answered.iter().map(|(inputs, outputs)| (inputs, outputs)).unzip();
    // Those that failed may have been what made it of its kind.
    if members.len() < 2 || kind_of(&members) != kind {
        return;
    }
    // Both ways round, since a sort or a running maximum may leave one order as it is.
    let mut passes = || {
        members.reverse();
        expected.reverse();
        let answers = run_joined(&signature, &members).ok().flatten();
        answers.is_some_and(|answers| answers.iter().zip(&expected).all(|(a, b)| agree(b, a)))
    };
    judge(lane, &signature, kind, trial_interrupt(started).watch(|| passes() && passes()));
}

fn finish_in_pieces(lane: &Lane, call: Call, most_rows: usize) {
    let (signature, inputs) = (call.signature.clone(), call.inputs.clone());
    let in_pieces = || run_split(&signature, &inputs, most_rows).ok().flatten();
    match lane.trust.standing(Kind::Split) {
        Standing::Trusted => match call.interrupt().watch(in_pieces) {
            Some(outputs) => {
                let pieces = piece_sizes(rows_of(&inputs), most_rows);
                pieces.into_iter().for_each(|rows| lane.version.observer.batched(rows));
                call.answer(Ok(outputs));
            }
            // An error should count rows as the caller does.
            None => finish_apart(lane, vec![call]),
        },
        Standing::OnTrial => {
            let started = Instant::now();
            lane.version.observer.batched(rows_of(&inputs));
            let outcome = call.run(lane, inputs.clone());
            call.answer(outcome.clone());
            if let Ok(whole) = outcome {
                let outputs = trial_interrupt(started).watch(in_pieces);
                judge(lane, &signature, Kind::Split, outputs.is_some_and(|it| agree(&whole, &it)));
            }
        }
        Standing::Barred => finish_apart(lane, vec![call]),
    }
}

fn judge(lane: &Lane, signature: &Signature, kind: Kind, has_passed: bool) {
    lane.trust.judge(kind, has_passed);
    if !has_passed {
        lane.version.observer.unbatched(signature.name(), kind == Kind::Padded);
    }
}

/// Nobody waits for a trial, so nobody would cancel one that never ends.
fn trial_interrupt(started: Instant) -> Interrupt {
    Interrupt::at(Instant::now() + TRIAL_GRACE + started.elapsed() * OVERDUE_FACTOR)
}

/// Each member's outputs. `None` if some output lacks the batch's axis.
fn run_joined(signature: &Signature, members: &[&Inputs]) -> Result<Option<Vec<Outputs>>> {
    let join = |at: usize| {
        let parts: Option<Vec<_>> = members.iter().map(|inputs| inputs[at].as_ref()).collect();
        parts.map(|parts| rows::join(&parts)).transpose()
    };
    let inputs: Inputs = (0..members[0].len()).map(join).collect::<Result<_>>()?;
    let sizes = Vec::from_iter(members.iter().copied().map(rows_of));
    let mut answers = vec![Outputs::new(); members.len()];
    for output in job::run(signature, inputs)? {
        let Some(parts) = rows::cut(&output, &sizes)? else { return Ok(None) };
        answers.iter_mut().zip(parts).for_each(|(answer, part)| answer.push(part));
    }
    Ok(Some(answers))
}

/// `None` if the pieces' outputs do not make a whole.
fn run_split(signature: &Signature, inputs: &Inputs, most_rows: usize) -> Result<Option<Outputs>> {
    let sizes = piece_sizes(rows_of(inputs), most_rows);
    let cut = |input: &Option<Tensor>| input.as_ref().map_or(Ok(None), |it| rows::cut(it, &sizes));
    let inputs: Vec<_> = inputs.iter().map(cut).collect::<Result<_>>()?;
    let run = |piece: usize| {
        job::run(signature, inputs.iter().map(|parts| Some(parts.as_ref()?[piece].clone())))
    };
    let answers: Vec<Outputs> = (0..sizes.len()).map(run).collect::<Result<_>>()?;
    let join = |at: usize| {
        let parts = Vec::from_iter(answers.iter().map(|outputs| &outputs[at]));
        let rest = parts[0].shape().get(1..).unwrap_or_default();
        let fits = |(part, rows): (&&Tensor, &usize)| {
            fit::can_be_cut(part.dtype()) && part.shape().split_first() == Some((rows, rest))
        };
        parts.iter().zip(&sizes).all(fits).then(|| rows::join(&parts)).transpose()
    };
    (0..signature.outputs().len()).map(join).collect()
}

fn piece_sizes(rows: usize, most_rows: usize) -> Vec<usize> {
    (0..rows).step_by(most_rows).map(|start| most_rows.min(rows - start)).collect()
}

fn rows_of(inputs: &Inputs) -> usize {
    inputs.iter().flatten().next().map_or(0, |input| input.shape()[0])
}

/// One long member would otherwise multiply its size by the number of the others.
fn is_mostly_padding(members: &[&Inputs]) -> bool {
    (0..members[0].len()).any(|at| {
        let parts = Vec::from_iter(members.iter().filter_map(|inputs| inputs[at].as_ref()));
        let count = |shape: &[usize]| shape.iter().copied().fold(1, usize::saturating_mul);
        let own: usize = parts.iter().map(|part| count(part.shape())).sum();
        !parts.is_empty() && count(&rows::joined_shape(&parts)) > own + MOST_PADDING
    })
}

fn kind_of(members: &[&Inputs]) -> Kind {
    let (first, others) = (members[0], &members[1..]);
    let needs_padding = |other: &&Inputs| {
        let mut pairs = first.iter().flatten().zip(other.iter().flatten());
        pairs.any(|(a, b)| a.shape()[1..] != b.shape()[1..])
    };
    if others.iter().any(needs_padding) {
        Kind::Padded
    } else if others.iter().all(|&other| other == first) {
        Kind::EqualMembers
    } else {
        Kind::Mixed
    }
}
