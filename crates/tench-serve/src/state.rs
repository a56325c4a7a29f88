//! What all connections share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tench_dispatch::Lanes;
use tench_versions::{Registry, Servable};

use crate::body::Budget;
use crate::observe::{Metrics, ModelMetrics};
use crate::settings::{Features, Limits};

/// What the server keeps for a version, and drops with it.
pub struct Attached {
    pub lanes: Lanes,
    pub metrics: Arc<ModelMetrics>,
}

pub type Version = Arc<Servable<Attached>>;

pub struct State {
    pub registry: Registry<Attached>,
    pub metrics: Arc<Metrics>,
    pub metrics_path: Option<String>,
    pub budget: Arc<Budget>,
    pub limits: Limits,
    pub features: Features,
    /// Held through a reload, so that waiting reloads take no threads.
    pub reloading: Arc<tokio::sync::Mutex<()>>,
    pub draining: AtomicBool,
}

impl State {
    pub fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    pub fn is_ready(&self) -> bool {
        !self.is_draining() && self.registry.is_ready()
    }
}
