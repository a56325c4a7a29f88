//! Compiling a version before its first request.

use std::path::Path;
use std::time::{Duration, Instant};

use tench::{Code, Interrupt, Model, Signature, Tensor, TensorSpec};
use tench_formats::RecordReader;
use tench_protocol::Interface;
use tench_tensor::{DType, Result, bail, byte_size, ensure};
use tracing::{debug, warn};

use crate::loading::DEFAULT_SIGNATURE;

const REQUESTS_FILE: &str = "assets.extra/tf_serving_warmup_requests";

/// TF Serving's limit.
const MAX_RECORDS: usize = 1000;

/// For all of a version's calls with made-up inputs.
const GUESSING_TIME: Duration = Duration::from_secs(10);
const MAX_MADE_UP_BYTES: usize = 64 << 20;

/// A program that was compiled for a batch of one may rely on that, so two are tried as well.
const BATCH_SIZES: [usize; 2] = [1, 2];

/// Runs the version's own requests, which must succeed, or else guesses.
pub fn warm_up(interface: &Interface, folder: &Path, iterations: usize) -> Result<()> {
    let path = folder.join(REQUESTS_FILE);
    if !path.exists() {
        compile_on_guesses(interface.model(), folder);
        return Ok(());
    }
    if !path.is_file() {
        bail!(FailedPrecondition, "{}: not a regular file", path.display());
    }
    for (at, record) in RecordReader::open(&path)?.enumerate() {
        let path = path.display();
        ensure!(at < MAX_RECORDS, "{path}: it has more than {MAX_RECORDS} warm-up requests");
        let record = record?;
        let outcome = (0..iterations.max(1)).try_for_each(|_| interface.warm_up(&record));
        outcome.map_err(|error| error.context(format_args!("{path}: request {}", at + 1)))?;
    }
    Ok(())
}

/// Calls each signature that changes nothing with zeros. A failure only means a bad guess.
fn compile_on_guesses(model: &Model, folder: &Path) {
    let mut signatures = Vec::from_iter(model.signatures());
    signatures.sort_by_key(|signature| signature.name() != DEFAULT_SIGNATURE);
    signatures.retain(|signature| signature.has_side_effects() == Ok(false));
    Interrupt::at(Instant::now() + GUESSING_TIME).watch(|| {
        for signature in signatures {
            let inputs = BATCH_SIZES.iter().map_while(|&batch| made_up_inputs(signature, batch));
            let mut inputs = Vec::from_iter(inputs);
            inputs.dedup();
            let call = |inputs: Vec<Option<Tensor>>| signature.call_positional(inputs).map(drop);
            let (outcome, signature) = (inputs.into_iter().try_for_each(call), signature.name());
            match outcome {
                // Real inputs may take another branch, so this does not fail the version.
                Err(error) if error.code() == Code::Unimplemented => {
                    warn!(path = %folder.display(), signature, %error, "some calls cannot run");
                }
                Err(error) => debug!(signature, %error, "made-up inputs did not fit"),
                Ok(()) => {}
            }
        }
    });
}

fn made_up_inputs(signature: &Signature, batch: usize) -> Option<Vec<Option<Tensor>>> {
    let input = |spec: &TensorSpec| match spec.has_default() {
        true => Some(None),
        false => zeros(spec, batch).map(Some),
    };
    signature.inputs().iter().map(input).collect()
}

/// `None` if more than the batch size is open. The first call's sizes steer the compiler, so a
/// guess at an image's or a sequence's would slow every later call.
fn zeros(spec: &TensorSpec, batch: usize) -> Option<Tensor> {
    let sizes = spec.shape()?.iter().enumerate();
    let sizes = sizes.map(|(axis, size)| size.or((axis == 0).then_some(batch)));
    let (dtype, shape) = (spec.dtype()?, sizes.collect::<Option<Vec<_>>>()?);
    let stand_in = if dtype == DType::String { DType::U64 } else { dtype };
    (byte_size(stand_in, &shape).ok()? <= MAX_MADE_UP_BYTES).then_some(())?;
    tench_tensor::Tensor::zeros(dtype, &shape).ok().map(Tensor::from)
}
