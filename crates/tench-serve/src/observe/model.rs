//! The metrics of one model and of one of its versions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tench::Error;
use tench_dispatch::Observer;

use super::failures::Failures;
use super::histogram::{Histogram, LATENCY, QUEUEING, ROWS};

#[derive(Clone, Copy, Debug)]
pub enum Api {
    Predict,
    Classify,
    Regress,
    MultiInference,
    GetModelMetadata,
    GetModelStatus,
}

impl Api {
    pub(super) const ALL: [Api; 6] = [
        Api::Predict,
        Api::Classify,
        Api::Regress,
        Api::MultiInference,
        Api::GetModelMetadata,
        Api::GetModelStatus,
    ];

    /// TF Serving labels a REST request with the verb in its URL.
    pub(super) fn name(self, entrypoint: Entrypoint) -> &'static str {
        let names = match self {
            Api::Predict => ["predict", "Predict"],
            Api::Classify => ["classify", "Classify"],
            Api::Regress => ["regress", "Regress"],
            Api::MultiInference => ["MultiInference"; 2],
            Api::GetModelMetadata => ["metadata", "GetModelMetadata"],
            Api::GetModelStatus => ["status", "GetModelStatus"],
        };
        names[entrypoint as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Entrypoint {
    Rest,
    Grpc,
}

impl Entrypoint {
    pub(super) const ALL: [Entrypoint; 2] = [Entrypoint::Rest, Entrypoint::Grpc];

    pub(super) fn name(self) -> &'static str {
        ["REST", "GRPC"][self as usize]
    }
}

/// What all models share, since TF Serving gives these series no model's name.
pub(super) struct Batches {
    pub queueing: Histogram,
    pub runs: AtomicU64,
}

impl Default for Batches {
    fn default() -> Batches {
        Batches { queueing: Histogram::new(&QUEUEING), runs: AtomicU64::new(0) }
    }
}

/// What a model's versions share, so that its counters outlive a swap.
pub(super) struct Model {
    pub name: String,
    /// Of the requests that succeeded, by API and entrypoint.
    pub latency: [[Histogram; Entrypoint::ALL.len()]; Api::ALL.len()],
    pub runtime: [Histogram; Api::ALL.len()],
    pub failures: Failures,
    pub refusals: AtomicU64,
    pub batch_rows: Histogram,
}

impl Model {
    pub fn new(name: &str) -> Model {
        Model {
            name: name.to_owned(),
            latency: Api::ALL.map(|_| Entrypoint::ALL.map(|_| Histogram::new(&LATENCY))),
            runtime: Api::ALL.map(|_| Histogram::new(&LATENCY)),
            failures: Failures::new(),
            refusals: AtomicU64::new(0),
            batch_rows: Histogram::new(&ROWS),
        }
    }
}

/// A version's handles. Its series go when it does, and the model's with its last version.
pub struct ModelMetrics {
    pub(super) model: Arc<Model>,
    pub(super) version: i64,
    pub(super) batches: Arc<Batches>,
    pub(super) queued_jobs: AtomicUsize,
    pub(super) queued_bytes: AtomicUsize,
}

impl ModelMetrics {
    /// Counts a request, and logs it if it failed.
    pub fn finished(
        &self,
        api: Api,
        entrypoint: Entrypoint,
        started: Instant,
        error: Option<&Error>,
    ) {
        let (model, version) = (self.model.name.as_str(), self.version);
        if let Some(error) = error {
            return self.model.failures.add(Some((model, version)), entrypoint, error);
        }
        let took = started.elapsed();
        self.model.latency[api as usize][entrypoint as usize].add_microseconds(took);
        tracing::debug!(
            model,
            version,
            entrypoint = entrypoint.name(),
            api = api.name(Entrypoint::Grpc),
            microseconds = took.as_micros() as u64,
            "answered a request"
        );
    }

    /// Counts a call of the model that has succeeded, with its wait in the queue.
    pub fn ran(&self, api: Api, since: Instant) {
        self.model.runtime[api as usize].add_microseconds(since.elapsed());
    }
}

impl Observer for ModelMetrics {
    fn queued(&self, jobs: usize, bytes: usize) {
        self.queued_jobs.store(jobs, Relaxed);
        self.queued_bytes.store(bytes, Relaxed);
    }

    fn refused(&self) {
        self.model.refusals.fetch_add(1, Relaxed);
    }

    fn waited(&self, wait: Duration) {
        self.batches.queueing.add_microseconds(wait);
    }

    fn batched(&self, rows: usize) {
        self.batches.runs.fetch_add(1, Relaxed);
        self.model.batch_rows.add(rows);
    }

    fn unbatched(&self, signature: &str, padded: bool) {
        let (model, version) = (self.model.name.as_str(), self.version);
        let message = match padded {
            true => "padding changes this signature's results, so only equal shapes share a batch",
            false => "batching changes this signature's results, so its requests run one by one",
        };
        tracing::warn!(model, version, signature, "{message}");
    }
}
