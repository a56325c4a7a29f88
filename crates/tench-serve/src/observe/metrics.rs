//! The server's metrics, and the page that Prometheus scrapes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tench::Error;
use tench_versions::Counts;

use super::exposition::Page;
use super::failures::Failures;
use super::logging::dropped_lines;
use super::model::{Batches, Model};
use super::{Api, Entrypoint, ModelMetrics};

pub struct Metrics {
    versions: Mutex<Vec<Weak<ModelMetrics>>>,
    batches: Arc<Batches>,
    unrouted: Failures,
    connections: Arc<AtomicUsize>,
}

/// Counts as an open connection until it is dropped.
pub struct ConnectionGuard(Arc<AtomicUsize>);

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Default for Metrics {
    fn default() -> Metrics {
        Metrics::new()
    }
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    pub fn new() -> Metrics {
        let (versions, batches, connections) = Default::default();
        Metrics { versions, batches, unrouted: Failures::new(), connections }
    }

    /// The handles for a version that has loaded. The name must not come from a request.
    pub fn model(&self, name: &str, version: i64) -> Arc<ModelMetrics> {
        let mut versions = self.versions();
        let sibling = versions.iter().filter_map(Weak::upgrade).find(|it| it.model.name == name);
        let model = sibling.map_or_else(|| Arc::new(Model::new(name)), |it| it.model.clone());
        let (batches, (queued_jobs, queued_bytes)) = (self.batches.clone(), Default::default());
        let new = Arc::new(ModelMetrics { model, version, batches, queued_jobs, queued_bytes });
        versions.push(Arc::downgrade(&new));
        new
    }

    /// Counts and logs a request that failed before it had a version.
    pub fn unrouted(&self, entrypoint: Entrypoint, error: &Error) {
        self.unrouted.add(None, entrypoint, error);
    }

    pub fn connection(&self) -> ConnectionGuard {
        self.connections.fetch_add(1, Relaxed);
        ConnectionGuard(self.connections.clone())
    }

    pub fn render(&self, counts: &Counts) -> String {
        let versions = Vec::from_iter(self.versions().iter().filter_map(Weak::upgrade));
        let by_name = BTreeMap::from_iter(versions.iter().map(|it| (&it.model.name, &*it.model)));
        let (models, mut page) = (Vec::from_iter(by_name.into_values()), Page::default());
        self.write_requests(&mut page, &models);
        self.write_batches(&mut page, &models);
        write_queues(&mut page, &models, &versions);
        self.write_process(&mut page, counts);
        page.text
    }

    fn versions(&self) -> MutexGuard<'_, Vec<Weak<ModelMetrics>>> {
        let mut versions = self.versions.lock().unwrap_or_else(PoisonError::into_inner);
        versions.retain(|version| version.strong_count() > 0);
        versions
    }

    fn write_requests(&self, page: &mut Page, models: &[&Model]) {
        page.metric("counter", ":tensorflow:serving:request_count", "Requests, by outcome.");
        for model in models {
            let answered = model.latency.iter().flatten().map(|it| it.snapshot().count());
            page.sample(&[("model_name", &model.name), ("status", "OK")], answered.sum::<u64>());
        }
        let named = models.iter().map(|model| (model.name.as_str(), &model.failures));
        for (name, failures) in named.chain([("", &self.unrouted)]) {
            for (code, count) in failures.counts() {
                page.sample(&[("model_name", name), ("status", code.name())], count);
            }
        }

        let each_api = || models.iter().flat_map(|model| Api::ALL.map(|api| (model, api)));
        let help = "Microseconds to answer a request that succeeds.";
        page.metric("histogram", ":tensorflow:serving:request_latency", help);
        for (model, api) in each_api() {
            for way in Entrypoint::ALL {
                let name = model.name.as_str();
                let labels =
                    [("model_name", name), ("API", api.name(way)), ("entrypoint", way.name())];
                page.histogram(&labels, &model.latency[api as usize][way as usize]);
            }
        }
        let help = "Microseconds to run the model, with the wait in the queue.";
        page.metric("histogram", ":tensorflow:serving:runtime_latency", help);
        for (model, api) in each_api() {
            let (name, method) = (model.name.as_str(), api.name(Entrypoint::Grpc));
            let labels = [("model_name", name), ("API", method), ("runtime", "TF1")];
            page.histogram(&labels, &model.runtime[api as usize]);
        }
    }

    fn write_batches(&self, page: &mut Page, models: &[&Model]) {
        let name = ":tensorflow:serving:batching_session:queuing_latency";
        page.metric("histogram", name, "Microseconds that a call waits for a compute thread.")
            .histogram(&[("thread_pool_name", "")], &self.batches.queueing);
        let name = ":tensorflow:serving:batching_session:wrapped_run_count";
        page.metric("counter", name, "Batches run.").sample(&[], self.batches.runs.load(Relaxed));
        page.metric("histogram", "tench_batch_rows", "Rows in a batch.");
        for model in models {
            page.histogram(&[("model_name", &model.name)], &model.batch_rows);
        }
    }

    fn write_process(&self, page: &mut Page, counts: &Counts) {
        let counters = [
            ("tench_model_loads_total", "Versions loaded.", counts.loads),
            ("tench_model_load_failures_total", "Loads that failed.", counts.failed_loads),
            ("tench_model_unloads_total", "Versions unloaded.", counts.unloads),
            ("tench_logged_requests_total", "Records in request logs.", counts.logged_requests),
            (
                "tench_dropped_request_logs_total",
                "Sampled requests that could not be written.",
                counts.dropped_request_logs,
            ),
            ("tench_dropped_log_lines_total", "Lines that stderr did not take.", dropped_lines()),
        ];
        for (name, help, count) in counters {
            page.metric("counter", name, help).sample(&[], count);
        }
        page.metric("gauge", "tench_open_connections", "Clients' connections.")
            .sample(&[], self.connections.load(Relaxed));
        if let Some(bytes) = resident_bytes() {
            page.metric("gauge", "process_resident_memory_bytes", "Resident memory.")
                .sample(&[], bytes);
        }
    }
}

fn write_queues(page: &mut Page, models: &[&Model], versions: &[Arc<ModelMetrics>]) {
    page.metric("counter", "tench_refused_requests_total", "Requests that met a full queue.");
    for model in models {
        page.sample(&[("model_name", &model.name)], model.refusals.load(Relaxed));
    }
    let mut gauge = |name, help, value: fn(&ModelMetrics) -> &AtomicUsize| {
        // A version that is loaded again may overlap with its former self.
        let mut sums = BTreeMap::<_, usize>::new();
        for it in versions {
            *sums.entry((&it.model.name, it.version)).or_default() += value(it).load(Relaxed);
        }
        page.metric("gauge", name, help);
        for ((model, version), sum) in sums {
            page.sample(&[("model_name", model), ("version", &version.to_string())], sum);
        }
    };
    gauge("tench_queued_requests", "Requests that wait for a thread.", |it| &it.queued_jobs);
    gauge("tench_queued_bytes", "The size of those requests.", |it| &it.queued_bytes);
}

/// `None` where there is no `/proc`.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(size.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use tench::Code;
    use tench_dispatch::Observer;

    use super::*;

    #[track_caller]
    fn assert_has(metrics: &Metrics, lines: &[&str]) {
        let page = metrics.render(&Counts::default());
        for wanted in lines {
            assert!(page.lines().any(|line| line == *wanted), "{wanted} in\n{page}");
        }
    }

    #[test]
    fn requests_have_tf_servings_names_and_labels() {
        let (metrics, now) = (Metrics::new(), Instant::now());
        let model = metrics.model("m", 7);
        model.ran(Api::Predict, now);
        model.finished(Api::Predict, Entrypoint::Rest, now, None);
        model.finished(Api::Classify, Entrypoint::Grpc, now, None);
        let error = Error::new(Code::NotFound, "no model 'a-clients-word'");
        model.finished(Api::Predict, Entrypoint::Rest, now, Some(&error));
        metrics.unrouted(Entrypoint::Grpc, &error);
        model.queued(3, 40);
        model.refused();
        model.batched(6);
        let _open = [metrics.connection(), metrics.connection()];
        drop(metrics.connection());
        let lines = r#":tensorflow:serving:request_count{model_name="m",status="OK"} 2
            :tensorflow:serving:request_count{model_name="m",status="NOT_FOUND"} 1
            :tensorflow:serving:request_count{model_name="",status="NOT_FOUND"} 1
            :tensorflow:serving:request_latency_count{model_name="m",API="predict",entrypoint="REST"} 1
            :tensorflow:serving:request_latency_count{model_name="m",API="Classify",entrypoint="GRPC"} 1
            :tensorflow:serving:runtime_latency_count{model_name="m",API="Predict",runtime="TF1"} 1
            :tensorflow:serving:batching_session:wrapped_run_count 1
            tench_batch_rows_sum{model_name="m"} 6
            tench_refused_requests_total{model_name="m"} 1
            tench_queued_requests{model_name="m",version="7"} 3
            tench_queued_bytes{model_name="m",version="7"} 40
            tench_open_connections 2"#;
        assert_has(&metrics, &Vec::from_iter(lines.lines().map(str::trim)));
        let page = metrics.render(&Counts::default());
        assert!(!page.contains("a-clients-word"));
        assert_eq!(page.contains("\nprocess_resident_memory_bytes "), cfg!(target_os = "linux"));
    }

    #[test]
    fn counters_outlive_a_swap_and_series_go_with_their_version() {
        let metrics = Metrics::new();
        let old = metrics.model("m", 1);
        old.finished(Api::Predict, Entrypoint::Rest, Instant::now(), None);
        let new = metrics.model("m", 2);
        drop(old);
        assert_has(
            &metrics,
            &[r#":tensorflow:serving:request_count{model_name="m",status="OK"} 1"#],
        );
        let page = || metrics.render(&Counts::default());
        assert!(page().contains(r#"version="2""#) && !page().contains(r#"version="1""#));
        drop(new);
        assert!(!page().contains("model_name"));
    }
}
