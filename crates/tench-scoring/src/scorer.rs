//! The second stage: calls the model, and finds the rows that it refuses.

use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender};

use tench::TensorSpec;
use tench_tensor::{Code, DType, Error, Result, Shape, Tensor, bail};
use tench_values::Scalar;

use crate::batch::{Batch, Input, Piece, Scored, take_rows};
use crate::function::Function;
use crate::layout::Layout;
use crate::packer::abandoned;

pub struct Scorer {
    function: Function,
    fixed_rows: Option<usize>,
    /// 2 for a model that fails on one row, as when it squeezes the batch axis away.
    least_rows: usize,
    is_row_by_row: bool,
    /// Whether a batch's answers have been compared with those of rows by themselves.
    is_probed: bool,
    /// For each output, whether its first axis has always been the rows.
    has_rows: Vec<bool>,
    refused: u64,
    queue: SyncSender<Piece<Scored>>,
}

impl Scorer {
    pub fn new(function: Function, layout: &Layout, queue: SyncSender<Piece<Scored>>) -> Scorer {
        let may_have_rows = |spec: &TensorSpec| match spec.shape() {
            Some(&[Some(rows), ..]) => rows == layout.fixed_rows.unwrap_or(1),
            other => other != Some(&[]),
        };
        let outputs = function.signature.outputs().iter().zip(&function.is_part);
        let has_rows = outputs.map(|(spec, is_part)| !is_part && may_have_rows(spec)).collect();
        let Layout { fixed_rows, is_row_by_row, .. } = *layout;
        Scorer {
            function,
            fixed_rows,
            least_rows: 1,
            is_row_by_row,
            is_probed: false,
            has_rows,
            refused: 0,
            queue,
        }
    }

    pub fn run(mut self, batches: Receiver<Piece<Batch>>) {
        let outcome = batches.into_iter().try_for_each(|piece| match piece {
            Piece::Rows(batch) => self.score(&batch, 0..batch.rows.count),
            Piece::Bad(bad) => self.send(Piece::Bad(bad)),
            Piece::Note(note) => self.send(Piece::Note(note)),
            Piece::End(outcome) => self.send(Piece::End(outcome)),
        });
        if outcome.is_err() {
            let _ = self.send(Piece::End(outcome));
        }
    }

    fn send(&self, piece: Piece<Scored>) -> Result<()> {
        self.queue.send(piece).map_err(abandoned)
    }

    /// A signature with side effects goes row by row, so no row of it is ever run twice.
    fn score(&mut self, batch: &Batch, rows: Range<usize>) -> Result<()> {
        let is_alone = rows.len() == 1;
        if self.is_row_by_row && !is_alone {
            return rows.into_iter().try_for_each(|row| self.score(batch, row..row + 1));
        }
        let locate = |error: Error| error.context(batch.rows.place(rows.start));
        let outputs = match self.call(batch, rows.clone()) {
            Ok(outputs) => outputs,
            Err(cause) if is_alone && is_about_data(&cause) => {
                self.refused += 1;
                return self.send(Piece::Bad(batch.rows.bad(rows.start, cause)));
            }
            Err(cause)
                if !is_alone
                    && (is_about_data(&cause) || cause.code() == Code::ResourceExhausted) =>
            {
                return self.bisect(batch, rows, &cause);
            }
            Err(cause) => return Err(locate(cause)),
        };
        let outputs = match self.by_row(batch, &rows, outputs).map_err(locate)? {
            Ok(outputs) if is_alone || self.is_probed => outputs,
            Ok(outputs) => match self.probe(batch, &rows, &outputs).map_err(locate)? {
                None => outputs,
                Some(reason) => {
                    return self.stop_batching(&reason).and_then(|()| self.score(batch, rows));
                }
            },
            Err(reason) => {
                return self.stop_batching(&reason).and_then(|()| self.score(batch, rows));
            }
        };
        self.send(Piece::Rows(Scored { rows: batch.rows.clone(), range: rows, outputs }))
    }

    fn bisect(&mut self, batch: &Batch, rows: Range<usize>, cause: &Error) -> Result<()> {
        let (middle, refused) = (rows.start.midpoint(rows.end), self.refused);
        self.score(batch, rows.start..middle)?;
        self.score(batch, middle..rows.end)?;
        let no_batch_works = rows.len() == 2 && self.refused == refused && !self.is_probed;
        if no_batch_works && self.fixed_rows.is_none() && !self.is_row_by_row {
            self.stop_batching(&format!(
                "the model refuses two rows at once ({})",
                cause.message()
            ))?;
        }
        Ok(())
    }

    fn stop_batching(&mut self, reason: &str) -> Result<()> {
        if let Some(rows) = self.fixed_rows {
            let fix = "give each row the whole inputs of a call";
            bail!(
                FailedPrecondition,
                "the inputs' first axis of {rows} is no batch, since {reason}; {fix}"
            );
        }
        (self.is_row_by_row, self.least_rows) = (true, 1);
        self.send(Piece::Note(format!("{reason}, so each row gets a call of its own")))
    }

    /// How many a call has for these rows. Copies of the last one make up the number.
    fn padded(&self, rows: &Range<usize>) -> usize {
        self.fixed_rows.unwrap_or(rows.len().max(self.least_rows))
    }

    fn call(&self, batch: &Batch, rows: Range<usize>) -> Result<Vec<Tensor>> {
        let count = self.padded(&rows);
        let feed = |Input { tensor, has_rows }: &Input| match has_rows {
            true => take_rows(tensor, rows.clone(), count).map(tench::Tensor::from),
            false => Ok(tensor.clone().into()),
        };
        let inputs = batch.inputs.iter().map(|input| input.as_ref().map(feed).transpose());
        let outputs =
            self.function.signature.call_positional(inputs.collect::<Result<Vec<_>>>()?)?;
        let checked = |(name, output): (&str, &tench::Tensor)| match output.dtype() {
            dtype if dtype == DType::String || (dtype.is_plain() && !dtype.is_complex()) => {
                Ok(output.clone().into())
            }
            dtype => bail!(Unimplemented, "'{name}' is {dtype}, which rows cannot hold"),
        };
        outputs.iter().map(checked).collect()
    }

    /// Gives each output the rows as its first axis, or says why that cannot be done.
    fn by_row(
        &mut self,
        batch: &Batch,
        rows: &Range<usize>,
        mut outputs: Vec<Tensor>,
    ) -> Result<Result<Vec<Tensor>, String>> {
        let is_batch = batch.inputs.iter().flatten().any(|input| input.has_rows);
        let count = if is_batch { self.padded(rows) } else { 1 };
        for (has_rows, output) in self.has_rows.iter_mut().zip(&outputs).filter(|_| is_batch) {
            *has_rows &= output.shape().first() == Some(&count);
        }
        for (at, output) in outputs.iter_mut().enumerate() {
            *output = match is_batch && self.has_rows[at] {
                true => take_rows(output, 0..rows.len(), rows.len())?,
                false if count == 1 => {
                    let shape = Shape::from_iter([1].iter().chain(output.shape()).copied());
                    output.clone().reshaped(&shape)?
                }
                false => return Ok(Err(format!("{} has no batch axis", self.title(at)))),
            };
        }
        Ok(Ok(outputs))
    }

    /// Scores the first and the last row alone, and says how the answers differ if they do.
    fn probe(
        &mut self,
        batch: &Batch,
        rows: &Range<usize>,
        outputs: &[Tensor],
    ) -> Result<Option<String>> {
        self.is_probed = true;
        for offset in [0, rows.len() - 1] {
            let row = rows.start + offset..rows.start + offset + 1;
            let alone = match self.call(batch, row.clone()) {
                Ok(alone) => self.by_row(batch, &row, alone)?,
                Err(cause) if is_about_data(&cause) && self.least_rows == 1 => {
                    self.least_rows = 2;
                    return self.probe(batch, rows, outputs);
                }
                Err(cause) => return Err(cause),
            };
            for (at, output) in outputs.iter().enumerate() {
                let together = take_rows(output, offset..offset + 1, 1)?;
                let agrees = alone.as_ref().is_ok_and(|alone| {
                    let has_shape = self.has_rows[at] && alone[at].shape() == together.shape();
                    has_shape && (self.function.is_random || is_close(&alone[at], &together))
                });
                if !agrees {
                    return Ok(Some(format!(
                        "{} depends on the other rows of a batch",
                        self.title(at)
                    )));
                }
            }
        }
        Ok(None)
    }

    fn title(&self, output: usize) -> String {
        format!("output '{}'", self.function.signature.outputs()[output].name())
    }
}

/// Whether a row can be to blame, rather than the model or the machine.
fn is_about_data(error: &Error) -> bool {
    matches!(error.code(), Code::InvalidArgument | Code::OutOfRange)
}

/// Whether they differ by no more than the rounding of another order of summation.
fn is_close(a: &Tensor, b: &Tensor) -> bool {
    if !a.dtype().is_float() {
        return a == b;
    }
    let floats = |tensor| Scalar::all(tensor).filter_map(Scalar::real);
    let largest = floats(a).map(f64::abs).filter(|value| value.is_finite()).fold(0.0, f64::max);
    let slack = largest * if a.dtype().size() == 2 { 0.05 } else { 1e-3 } + 1e-6;
    floats(a)
        .zip(floats(b))
        .all(|(a, b)| a == b || (a - b).abs() <= slack || (a.is_nan() && b.is_nan()))
}
