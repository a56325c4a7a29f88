//! Metrics and logs.

mod exposition;
mod failures;
mod histogram;
mod line;
mod logging;
mod metrics;
mod model;

pub use logging::{LogFormat, LogGuard, LogLevel, start_logging};
pub use metrics::Metrics;
pub use model::{Api, Entrypoint, ModelMetrics};
