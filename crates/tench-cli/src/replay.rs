//! `tench replay`: runs the requests of a TF Serving log, one record in memory at a time.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use tench::{Error, Precision, Result};
use tench_formats::{AtomicFile, RecordReader, io_error, write_record};
use tench_protocol::{Interface, LoggedCall, Options};
use tench_tensor::error;

use crate::compare::{WHOLE_MODEL_SLACK, differences, largest_error};
use crate::console::{self, counted, printable};
use crate::options::ModelOptions;

const WRONG_COMMAND_LINE: u8 = 2;

/// Run the requests of a TF Serving log, and compare or save the responses
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench replay models/ranker production.tfrecord
  tench replay models/ranker warmup_requests --output answers.tfrecord

The requests run in order on one loaded model. A call that fails is reported, and the rest still run.
Exit status: 1 if a call fails that did not when it was logged or, without --output, differs; else 0.")]
pub struct Replay {
    #[command(flatten)]
    model: ModelOptions,

    /// A TFRecord file of PredictionLog messages, with or without responses
    log: PathBuf,

    /// Write a log with tench's responses, in place of comparing with the logged ones
    #[arg(long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Replay {
    pub fn execute(&self) -> Result<ExitCode> {
        if let (Some(Ok(output)), Ok(log)) =
            (self.output.as_deref().map(Path::canonicalize), self.log.canonicalize())
            && output == log
        {
            console::error(error!(InvalidArgument, "--output would replace the log itself"));
            return Ok(ExitCode::from(WRONG_COMMAND_LINE));
        }
        let records = RecordReader::open(&self.log)?;
        let model = Interface::new(self.model.load()?, "", 0, Options::default())?;
        let calls = records.map(|record| record.map(|record| LoggedCall::decode(&record)));
        let all_well = match &self.output {
            Some(path) => record_answers(&model, calls, path)?,
            None => compare_answers(&model, calls, self.model.precision)?,
        };
        Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// The records of a log. An outer error ends the log, and an inner one fails a single call.
trait Calls: Iterator<Item = Result<Result<LoggedCall>>> {}
impl<I: Iterator<Item = Result<Result<LoggedCall>>>> Calls for I {}

fn record_answers(model: &Interface, calls: impl Calls, path: &Path) -> Result<bool> {
    let mut file = AtomicFile::create(path)?;
    let mut all_answered = true;
    for (number, call) in calls.enumerate() {
        let call = match call {
            Ok(call) => call,
            Err(damage) if number == 0 => return Err(damage),
            // A log that a server was still writing ends in half a record.
            Err(damage) => {
                file.commit()?;
                console::note(format!(
                    "{} has the first {}",
                    path.display(),
                    counted(number, "call")
                ));
                return Err(damage);
            }
        };
        let response = call.as_ref().map_err(Clone::clone).and_then(|call| call.answer(model));
        let call = call.unwrap_or_default();
        if let Err(error) = &response {
            report(number, error, call.has_failed());
            all_answered &= call.has_failed();
        }
        let record = call.encode_with_response(response.ok().as_ref());
        write_record(&mut file, &record).map_err(|cause| io_error(path, &cause))?;
    }
    file.commit()?;
    Ok(all_answered)
}

fn compare_answers(model: &Interface, calls: impl Calls, precision: Precision) -> Result<bool> {
    let slack = if model.model().is_bare_graph() { 1.0 } else { WHOLE_MODEL_SLACK };
    let (mut matching, mut differing, mut failed, mut refused, mut unlogged) = (0, 0, 0, 0, 0);
    let (mut damage, mut worst) = (None, None);
    for (number, call) in
        calls.map_while(|call| call.map_err(|e| damage = Some(e)).ok()).enumerate()
    {
        let had_failed = call.as_ref().is_ok_and(LoggedCall::has_failed);
        let compared = call.and_then(|call| {
            let got = call.answer(model)?.tensors()?;
            let want = call.response()?;
            if let Some(want) = want.as_ref().filter(|_| precision != Precision::Float32) {
                worst = worst.into_iter().chain(largest_error(&got, want)).reduce(f64::max);
            }
            Ok(want.map(|want| differences(&got, &want, slack)))
        });
        match compared {
            Ok(None) => unlogged += 1,
            Ok(Some(lines)) if lines.is_empty() => matching += 1,
            Ok(Some(lines)) => {
                differing += 1;
                console::print(|out| {
                    lines
                        .iter()
                        .try_for_each(|how| writeln!(out, "call {number}: {}", printable(how)))
                })?;
            }
            Err(error) => {
                *(if had_failed { &mut refused } else { &mut failed }) += 1;
                report(number, &error, had_failed);
            }
        }
    }
    let total = matching + differing + failed + refused + unlogged;
    if total > 0 || damage.is_none() {
        console::print(|out| {
            write!(
                out,
                "{}: {matching} match, {differing} differ, {failed} failed",
                counted(total, "call")
            )?;
            if refused > 0 {
                write!(out, ", {refused} refused as by the server that logged them")?;
            }
            if unlogged > 0 {
                write!(out, ", {unlogged} answered with no logged response to compare")?;
            }
            writeln!(out)?;
            worst.map_or(Ok(()), |worst| {
                writeln!(out, "largest error with {precision} weights: {worst:.1e} of an output's largest value")
            })
        })?;
    }
    damage.map_or(Ok(differing + failed == 0), Err)
}

fn report(number: usize, error: &Error, had_failed: bool) {
    if had_failed {
        console::note(format!("call {number} fails, as it did when it was logged: {error}"));
    } else {
        console::error(format!("call {number}: {error}"));
    }
}
