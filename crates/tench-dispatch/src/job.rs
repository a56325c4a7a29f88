//! What waits in a queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use tench::{DType, Error, Interrupt, Result, Signature, Tensor};
use tench_tensor::{bail, error};
use tokio::sync::oneshot;

use crate::brevity::SizeClass;
use crate::lane::Lane;

pub(crate) type Inputs = Vec<Option<Tensor>>;

pub(crate) struct Job {
    /// Later jobs have higher ones.
    pub number: u64,
    pub since: Instant,
    pub bytes: usize,
    /// 0 unless it may join a batch.
    pub rows: usize,
    pub task: Task,
}

pub(crate) enum Task {
    Call(Call),
    Other(Box<dyn FnOnce() + Send>),
}

pub(crate) struct Call {
    pub signature: Signature,
    pub inputs: Inputs,
    pub class: SizeClass,
    pub deadline: Option<Instant>,
    /// Set once nobody waits for the answer.
    pub abandoned: Arc<AtomicBool>,
    pub reply: oneshot::Sender<Result<Vec<Tensor>>>,
}

impl Call {
    /// Runs it by itself on `inputs`, which are its own or copies of them.
    pub fn run(&self, lane: &Lane, inputs: Inputs) -> Result<Vec<Tensor>> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(past_deadline());
        }
        let started = Instant::now();
        let outputs = self.interrupt().watch(|| run(&self.signature, inputs))?;
        lane.record(&self.signature, self.class, started.elapsed());
        Ok(outputs)
    }

    /// Fires once nobody waits for the answer.
    pub fn interrupt(&self) -> Interrupt {
        let abandoned = self.abandoned.clone();
        Interrupt::when(move || if abandoned.load(Relaxed) { Err(cancelled()) } else { Ok(()) })
    }

    pub fn finish(mut self, lane: &Lane) {
        let inputs = std::mem::take(&mut self.inputs);
        let outcome = self.run(lane, inputs);
        self.answer(outcome);
    }

    pub fn answer(self, outcome: Result<Vec<Tensor>>) {
        // The model goes first, so that whoever has the answer can free it.
        drop(self.signature);
        _ = self.reply.send(outcome);
    }
}

pub(crate) fn run(
    signature: &Signature,
    inputs: impl IntoIterator<Item = Option<Tensor>>,
) -> Result<Vec<Tensor>> {
    contained(|| Ok(signature.call_positional(inputs)?.into_iter().collect()))
}

/// Turns a panic into an error.
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        bail!(Internal, "the call panicked: {}", text.unwrap_or("no message"))
    })
}

pub(crate) fn cancelled() -> Error {
    error!(Cancelled, "the call was cancelled")
}

pub(crate) fn past_deadline() -> Error {
    error!(DeadlineExceeded, "the call ran past its deadline")
}

pub fn bytes_of(tensor: &Tensor) -> usize {
    if tensor.dtype() != DType::String {
        return tensor.as_bytes().len();
    }
    let tensor = tench_tensor::Tensor::from(tensor.clone());
    tensor.strings().map_or(0, |all| all.bytes().len() + all.len() * size_of::<usize>())
}
