//! A request's way through one version: decode, call, encode, and now and then log.

use std::time::Instant;

use tench::{Error, Result, Tensor};
use tench_dispatch::{OFFLOAD_BYTES, contained};
use tench_protocol::{Call, Interface, Request, Verb};
use tench_tensor::error;

use crate::body::Received;
use crate::observe::{Api, Entrypoint, ModelMetrics};
use crate::state::{Attached, Version};

/// Room for most small answers, so that they are not grown step by step.
const ANSWER_BYTES: usize = 512;

/// Counts a request once: as cancelled, if it is dropped before it is finished.
pub struct Tally<'a> {
    metrics: Option<&'a ModelMetrics>,
    api: Api,
    entrypoint: Entrypoint,
    started: Instant,
}

impl Tally<'_> {
    pub fn new(version: &Version, api: Api, entrypoint: Entrypoint, started: Instant) -> Tally<'_> {
        Tally { metrics: Some(&version.attached().metrics), api, entrypoint, started }
    }

    pub fn finish(mut self, error: Option<&Error>) {
        if let Some(metrics) = self.metrics.take() {
            metrics.finished(self.api, self.entrypoint, self.started, error);
        }
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        if let Some(metrics) = self.metrics {
            let error = error!(Cancelled, "the client left before the answer");
            metrics.finished(self.api, self.entrypoint, self.started, Some(&error));
        }
    }
}

/// Decodes or encodes about `bytes` bytes: here if that is short, and otherwise on another thread.
async fn convert<T: Send + 'static>(
    version: &Version,
    bytes: usize,
    work: impl FnOnce(&Interface) -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < OFFLOAD_BYTES {
        return contained(|| work(version.interface()));
    }
    let held = version.clone();
    Box::pin(version.attached().lanes.offload(bytes, move || work(held.interface()))).await
}

fn size_of_all(tensors: &[Tensor]) -> usize {
    tensors.iter().map(tench_dispatch::bytes_of).sum()
}

async fn run(
    version: &Version,
    api: Api,
    call: Call,
    deadline: Option<Instant>,
) -> Result<Vec<Tensor>> {
    let Attached { lanes, metrics } = version.attached();
    let started = Instant::now();
    let outputs = lanes.call(&call.signature, call.inputs, deadline).await?;
    metrics.ran(api, started);
    Ok(outputs)
}

pub async fn json(
    version: &Version,
    api: Api,
    verb: Verb,
    body: Received,
    deadline: Option<Instant>,
) -> Result<Vec<u8>> {
    version.attached().lanes.admit()?;
    let sample = version.sample();
    let body_bytes = body.bytes.len();
    let (call, reply, logged) = convert(version, body_bytes, move |interface| {
        let body = body;
        let (call, reply) = interface.decode_json(verb, &body.bytes)?;
        // A request that cannot be logged is still answered.
        let logged = sample
            .and_then(|sample| Some(Box::new((sample, interface.as_message(&call, &reply).ok()?))));
        Ok((call, reply, logged))
    })
    .await?;
    let outputs = run(version, api, call, deadline).await?;
    let bytes = size_of_all(&outputs) + if logged.is_some() { body_bytes } else { 0 };
    convert(version, bytes, move |interface| {
        let mut json = Vec::with_capacity(ANSWER_BYTES);
        interface.encode_json(&reply, &outputs, &mut json)?;
        if let Some((sample, (request, reply))) = logged.map(|logged| *logged) {
            let response = interface.respond(&reply, &[outputs]).ok();
            let record = interface.log_record(&request, response.as_ref(), sample.rate());
            sample.write(record);
        }
        Ok(json)
    })
    .await
}

/// `request` was decoded from `request_bytes` bytes. The answer is an encoded message.
pub async fn message(
    version: &Version,
    api: Api,
    request: Request,
    request_bytes: usize,
    deadline: Option<Instant>,
) -> Result<Vec<u8>> {
    version.attached().lanes.admit()?;
    let sample = version.sample();
    let (calls, reply, logged) = convert(version, request_bytes, move |interface| {
        let (calls, reply) = interface.prepare(&request)?;
        Ok((calls, reply, sample.map(|sample| (sample, request))))
    })
    .await?;
    let mut outputs = Vec::with_capacity(calls.len());
    for call in calls {
        outputs.push(run(version, api, call, deadline).await?);
    }
    let bytes = outputs.iter().map(|tensors| size_of_all(tensors)).sum::<usize>()
        + if logged.is_some() { request_bytes } else { 0 };
    convert(version, bytes, move |interface| {
        let response = interface.respond(&reply, &outputs)?;
        if let Some((sample, request)) = logged {
            let record = interface.log_record(&request, Some(&response), sample.rate());
            sample.write(record);
        }
        Ok(response.encode_to_vec())
    })
    .await
}
