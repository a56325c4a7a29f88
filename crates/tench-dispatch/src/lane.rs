//! What is known of one signature. It holds no [`Signature`], which would keep the model alive.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tench::{Signature, TensorSpec};

use crate::Observer;
use crate::batch::Trust;
use crate::brevity::{Brevity, SizeClass};

/// How many of the latest jobs tell what the next will take.
const PACE_SAMPLES: usize = 8;

/// What a version's lanes share. The counts change only under the schedule's lock.
pub(crate) struct Version {
    pub observer: Arc<dyn Observer>,
    pub waiting_jobs: AtomicUsize,
    pub waiting_bytes: AtomicUsize,
    pub running: AtomicUsize,
}

pub(crate) struct Lane {
    pub version: Arc<Version>,
    /// `None` for a lane that takes any job, and so learns nothing of them.
    identity: Option<Identity>,
    is_repeatable: OnceLock<bool>,
    brevity: Brevity,
    pub trust: Trust,
    /// What the latest jobs took, oldest first.
    pace: Mutex<[Duration; PACE_SAMPLES]>,
    /// Whether a new request would wait too long.
    is_full: AtomicBool,
}

struct Identity {
    name: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl Lane {
    pub fn new(version: &Arc<Version>, signature: Option<&Signature>) -> Arc<Lane> {
        let names = |specs: &[TensorSpec]| specs.iter().map(|it| it.name().to_owned()).collect();
        Arc::new(Lane {
            version: version.clone(),
            identity: signature.map(|signature| Identity {
                name: signature.name().to_owned(),
                inputs: names(signature.inputs()),
                outputs: names(signature.outputs()),
            }),
            is_repeatable: OnceLock::new(),
            brevity: Brevity::new(),
            trust: Trust::new(signature),
            pace: Mutex::default(),
            is_full: AtomicBool::new(false),
        })
    }

    pub fn serves(&self, signature: &Signature) -> bool {
        let same = |names: &[String], specs: &[TensorSpec]| {
            names.iter().eq(specs.iter().map(TensorSpec::name))
        };
        self.identity.as_ref().is_some_and(|Identity { name, inputs, outputs }| {
            // A name settles the inputs. A subgraph has none.
            name == signature.name()
                && same(outputs, signature.outputs())
                && (!name.is_empty() || same(inputs, signature.inputs()))
        })
    }

    /// Whether a call may run twice. Finding out may plan the signature.
    pub fn is_repeatable(&self, signature: &Signature) -> bool {
        if let Some(&known) = self.is_repeatable.get() {
            return known;
        }
        let Ok(has_side_effects) = signature.has_side_effects() else { return false };
        if has_side_effects {
            self.trust.withdraw();
        }
        *self.is_repeatable.get_or_init(|| !has_side_effects && self.identity.is_some())
    }

    /// Whether such a call is short, and may be redone if it turns out not to be.
    pub fn is_short(&self, class: SizeClass) -> bool {
        self.brevity.is_short(class)
    }

    pub fn record(&self, signature: &Signature, class: SizeClass, took: Duration) {
        if self.is_repeatable(signature) {
            self.brevity.record(class, took);
        }
    }

    pub fn record_pace(&self, job: Duration) {
        let mut pace = self.lock_pace();
        pace.rotate_left(1);
        pace[PACE_SAMPLES - 1] = job;
    }

    /// What a job takes. A median, since the odd one compiles.
    pub fn pace(&self) -> Duration {
        let mut samples = *self.lock_pace();
        *samples.select_nth_unstable(PACE_SAMPLES / 2 - 1).1
    }

    fn lock_pace(&self) -> MutexGuard<'_, [Duration; PACE_SAMPLES]> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    pub fn set_full(&self, is_full: bool) {
        if self.is_full() != is_full {
            self.is_full.store(is_full, Relaxed);
        }
    }
}
