//! `tench replay`: runs the requests of a TF Serving log, one record in memory at a time.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use tench::{Model, Precision, Result};
use tench_formats::{AtomicFile, RecordReader, io_error, write_record};
use tench_protocol::{LoggedCall, LoggedRequest};
use tench_tensor::{Tensor, ensure, error};

use crate::compare::{WHOLE_MODEL_SLACK, differences, largest_error};
use crate::console::{self, counted, printable};
use crate::options::{DEFAULT_SIGNATURE, ModelOptions, distinct};

const WRONG_COMMAND_LINE: u8 = 2;

type Named = Vec<(String, Tensor)>;

/// Run the requests of a TF Serving log, and compare or save the responses
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench replay models/ranker production.tfrecord
  tench replay models/ranker warmup_requests --output answers.tfrecord

The requests run in order on one loaded model. A call that fails is reported, and the rest still run.
Exit status: 0 if every call was answered (and, without --output, none differs from the log), else 1.")]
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
        let model = self.model.load()?;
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

fn record_answers(model: &Model, calls: impl Calls, path: &Path) -> Result<bool> {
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
        let answered = call.as_ref().map_err(Clone::clone).and_then(|call| {
            let outputs = answer(model, call.request()?)?;
            call.encode_with(Some(&outputs))
        });
        let record = answered.or_else(|error| {
            console::error(format!("call {number}: {error}"));
            all_answered = false;
            call.unwrap_or_default().encode_with(None)
        })?;
        write_record(&mut file, &record).map_err(|cause| io_error(path, &cause))?;
    }
    file.commit()?;
    Ok(all_answered)
}

fn compare_answers(model: &Model, calls: impl Calls, precision: Precision) -> Result<bool> {
    let slack = if model.is_bare_graph() { 1.0 } else { WHOLE_MODEL_SLACK };
    let (mut matching, mut differing, mut failed, mut unlogged) = (0, 0, 0, 0);
    let (mut damage, mut worst) = (None, None);
    for (number, call) in
        calls.map_while(|call| call.map_err(|e| damage = Some(e)).ok()).enumerate()
    {
        let compared = call.and_then(|call| {
            let got = answer(model, call.request()?)?;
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
                failed += 1;
                console::error(format!("call {number}: {error}"));
            }
        }
    }
    let total = matching + differing + failed + unlogged;
    if total > 0 || damage.is_none() {
        console::print(|out| {
            write!(
                out,
                "{}: {matching} match, {differing} differ, {failed} failed",
                counted(total, "call")
            )?;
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

/// Dtypes are not converted here: a request that TF Serving refuses is refused.
fn answer(model: &Model, request: LoggedRequest) -> Result<Named> {
    let LoggedRequest { signature, inputs, output_filter } = request;
    let inputs = inputs.into_iter().map(|(name, tensor)| (name, tench::Tensor::from(tensor)));
    let outputs = if model.is_bare_graph() {
        ensure!(!output_filter.is_empty(), "for a bare graph, output_filter must list the fetches");
        model.run(&distinct(&output_filter), inputs)?
    } else {
        let name = if signature.is_empty() { DEFAULT_SIGNATURE } else { &signature };
        match model.signature(name)? {
            whole if output_filter.is_empty() => whole.call(inputs)?,
            whole => {
                let selected = whole.select(&output_filter);
                selected.map_err(|error| error.context("output_filter"))?.call(inputs)?
            }
        }
    };
    Ok(outputs.iter().map(|(name, tensor)| (name.to_owned(), tensor.clone().into())).collect())
}
