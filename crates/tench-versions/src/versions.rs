//! The versions of one model: which to load, and which may go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tench::Interrupt;
use tench_codec::Digest;
use tench_protocol::messages::{ModelVersionStatus, State, StatusProto};
use tench_tensor::{Code, Error, Result, error};
use tracing::{error as log_error, info, warn};

use crate::config::{Entry, Policy};
use crate::counts::Counters;
use crate::folders::{self, Stamp};
use crate::loading::{Job, Loaded, Report};
use crate::request_log::{Queue, RequestLog};
use crate::snapshot::ModelView;
use crate::{Servable, Settings};

/// How many versions that have ended stay in a model's status.
const HISTORY: usize = 32;

/// A load that a newer version overtakes may go on for this long. Otherwise a model that is
/// exported faster than it loads would never be updated.
const OVERTAKEN_LOAD_TIME: Duration = Duration::from_secs(60);

/// Before another look at files that changed during their load.
const COPYING_PAUSE: Duration = Duration::from_secs(1);

pub struct Versions<T> {
    name: String,
    /// `None` once the config has dropped the model.
    entry: Option<Entry>,
    /// What the last listing found.
    found: BTreeMap<i64, PathBuf>,
    /// Why it found nothing, or not all that the policy names.
    shortfall: Option<Error>,
    versions: BTreeMap<i64, Version<T>>,
    /// Whether the server is not ready without it.
    pub is_required: bool,
}

struct Version<T> {
    live: Option<Live<T>>,
    attempt: Option<Attempt>,
    /// How many of its loaded copies still wait to be freed.
    unloading: usize,
    /// The files as the last attempt saw them. `None` calls for an attempt.
    tried: Option<Stamp>,
    /// Whether they have changed since.
    has_changed: bool,
    /// That of the last attempt.
    error: Option<Error>,
    retries: u32,
    retry_at: Option<Instant>,
    last_event: Instant,
}

struct Live<T> {
    servable: Arc<Servable<T>>,
    contents: Digest,
}

struct Attempt {
    path: PathBuf,
    started: Instant,
    interrupt: Interrupt,
    is_cancelled: bool,
}

/// What a model's versions need of the manager.
pub struct Context<T> {
    pub settings: Settings,
    pub counters: Arc<Counters>,
    pub request_logs: Arc<Queue>,
    /// To be freed, once requests no longer find them.
    pub retired: Vec<Arc<Servable<T>>>,
}

impl<T> Version<T> {
    fn new() -> Version<T> {
        Version {
            live: None,
            attempt: None,
            unloading: 0,
            tried: None,
            has_changed: false,
            error: None,
            retries: 0,
            retry_at: None,
            last_event: Instant::now(),
        }
    }

    fn is_broken(&self) -> bool {
        self.live.is_none() && self.tried.is_some() && self.error.is_some()
    }

    /// Whether it would load now, if the policy wanted it.
    fn is_due(&self) -> bool {
        let may_retry = self.retry_at.is_some_and(|at| at <= Instant::now());
        self.attempt.is_none() && (self.tried.is_none() || self.has_changed || may_retry)
    }

    fn retire(&mut self, cx: &mut Context<T>) {
        if let Some(Live { servable, .. }) = self.live.take() {
            self.unloading += 1;
            cx.retired.push(servable);
        }
    }

    fn state(&self, is_wanted: bool) -> State {
        match self {
            Version { live: Some(_), .. } => State::Available,
            Version { attempt: Some(_), .. } => State::Loading,
            Version { tried: None, .. } if is_wanted => State::Start,
            Version { unloading: 1.., .. } => State::Unloading,
            _ => State::End,
        }
    }

    fn note_failure(&mut self, error: Error, settings: &Settings) {
        let pause = match error.code() {
            Code::Aborted => Some(COPYING_PAUSE),
            _ => Some(settings.load_retry_interval)
                .filter(|_| self.retries < settings.max_load_retries),
        };
        self.retry_at = pause.and_then(|pause| Instant::now().checked_add(pause));
        self.error = Some(error);
    }
}

impl<T> Versions<T> {
    pub fn new(name: &str) -> Versions<T> {
        Versions {
            name: name.to_owned(),
            entry: None,
            found: BTreeMap::new(),
            shortfall: None,
            versions: BTreeMap::new(),
            is_required: false,
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entry.as_ref()
    }

    pub fn is_available(&self, number: i64) -> bool {
        self.versions.get(&number).is_some_and(|version| version.live.is_some())
    }

    pub fn is_serving(&self) -> bool {
        self.versions.values().any(|version| version.live.is_some())
    }

    pub fn configure(&mut self, entry: Option<Entry>, cx: &Context<T>) {
        let old = std::mem::replace(&mut self.entry, entry);
        let (old, new) = (old.as_ref(), self.entry.as_ref());
        if old.map(|it| &it.base_path) != new.map(|it| &it.base_path) {
            (self.found, self.shortfall) = Default::default();
        }
        if old.map(|it| &it.logging) != new.map(|it| &it.logging) {
            let serving = self.versions.values().filter_map(|version| version.live.as_ref());
            serving.for_each(|live| self.start_request_log(&live.servable, cx));
        }
        if old != new {
            for version in self.versions.values_mut().filter(|version| version.is_broken()) {
                (version.retries, version.retry_at) = (0, Some(Instant::now()));
            }
        }
        self.is_required &= new.is_some();
    }

    fn start_request_log(&self, servable: &Servable<T>, cx: &Context<T>) {
        let logging = self.entry.as_ref().and_then(|entry| entry.logging.as_ref());
        let log = |it| RequestLog::new(&cx.request_logs, it, &self.name, servable.version);
        servable.set_request_log(logging.map(log));
    }

    /// Lists the base path, and notes whose files have changed.
    pub fn look(&mut self) {
        let Some(Entry { base_path, policy, .. }) = &self.entry else { return };
        let listing = folders::list_versions(base_path);
        let mut shortfall = listing.as_ref().err().cloned();
        self.found = listing.unwrap_or_default();
        if let (Policy::Specific(listed), None) = (policy, &shortfall) {
            let missing = listed.iter().find(|number| !self.found.contains_key(number));
            let base = base_path.display();
            shortfall = missing.map(|it| error!(Unavailable, "{base}: it has no version {it}"));
        }
        if let Some(error) = shortfall.as_ref().filter(|_| shortfall != self.shortfall) {
            warn!(model = self.name, %error, "waiting for a version");
        }
        self.shortfall = shortfall;

        for (number, version) in &mut self.versions {
            if let (Some(tried), Some(path)) = (&version.tried, self.found.get(number)) {
                version.has_changed = Stamp::of(path) != *tried;
            }
        }
    }

    /// The versions on disk that the policy asks for. One that is broken takes no place among the
    /// latest, so the next older one is wanted too.
    fn wanted(&self) -> BTreeSet<i64> {
        let newest_first = self.found.keys().rev().copied();
        match self.entry.as_ref().map(|entry| &entry.policy) {
            None => BTreeSet::new(),
            Some(Policy::All) => newest_first.collect(),
            Some(Policy::Specific(listed)) => {
                newest_first.filter(|it| listed.contains(it)).collect()
            }
            Some(&Policy::Latest(mut places)) => {
                let has_place = |number: &i64| {
                    let is_broken = self.versions.get(number).is_some_and(Version::is_broken);
                    let has_place = places > 0;
                    places = places.saturating_sub(usize::from(!is_broken));
                    has_place
                };
                newest_first.take_while(has_place).collect()
            }
        }
    }

    /// Enters the versions that are wanted, and stops or retires those that are not.
    pub fn reconcile(&mut self, cx: &mut Context<T>) {
        let wanted = self.wanted();
        for &number in &wanted {
            self.versions.entry(number).or_insert_with(Version::new);
        }
        let successors = || wanted.iter().map(|number| &self.versions[number]);
        let has_successors = successors().any(|version| version.live.is_some())
            && successors().all(|version| version.live.is_some() || version.is_broken());
        let follows_latest = matches!(self.entry, Some(Entry { policy: Policy::Latest(_), .. }));

        for (number, version) in &mut self.versions {
            let is_wanted = wanted.contains(number);
            if let Some(attempt) = &mut version.attempt {
                let is_overtaken =
                    follows_latest && attempt.started.elapsed() < OVERTAKEN_LOAD_TIME;
                if self.found.get(number) != Some(&attempt.path) || !is_wanted && !is_overtaken {
                    attempt.interrupt.cancel();
                    attempt.is_cancelled = true;
                }
            }
            if !is_wanted && version.live.is_some() && (has_successors || self.entry.is_none()) {
                version.retire(cx);
                version.error = None;
            }
            // That it is broken stays known, for when a newer one turns out to be broken too.
            let stays_broken = version.is_broken() && self.found.contains_key(number);
            if !is_wanted && version.live.is_none() && !stays_broken {
                version.tried = None;
            }
        }
        self.forget_history(&wanted);
    }

    fn forget_history(&mut self, wanted: &BTreeSet<i64>) {
        let unwanted = self.versions.iter().filter(|(number, _)| !wanted.contains(number));
        let ended = unwanted.filter(|(_, version)| version.state(false) == State::End);
        let mut ended = Vec::from_iter(ended.map(|(&number, it)| (it.last_event, number)));
        ended.sort();
        for (_, number) in ended.iter().rev().skip(HISTORY) {
            self.versions.remove(number);
        }
    }

    /// The version to load next, and since when it has waited. First attempts go before retries,
    /// and new versions before old ones.
    pub fn next_due(&self) -> Option<(Instant, i64)> {
        let due = self.wanted().into_iter().filter_map(|number| {
            let version = self.versions.get(&number).filter(|version| version.is_due())?;
            Some((version.tried.is_none(), number, version.last_event))
        });
        due.max().map(|(_, number, since)| (since, number))
    }

    /// The first retry that is not due yet.
    pub fn next_retry(&self) -> Option<Instant> {
        let times = self.versions.values().filter_map(|version| version.retry_at);
        times.filter(|&at| at > Instant::now()).min()
    }

    /// `number` is what [`Versions::next_due`] gave.
    pub fn begin(&mut self, number: i64) -> Job {
        let (path, interrupt) = (self.found[&number].clone(), Interrupt::new());
        let version = self.versions.get_mut(&number).expect("a version that is due has an entry");
        let is_retry = version.tried.is_some() && !version.has_changed;
        version.retries = if is_retry { version.retries.saturating_add(1) } else { 0 };
        version.retry_at = None;
        version.attempt = Some(Attempt {
            path: path.clone(),
            started: Instant::now(),
            interrupt: interrupt.clone(),
            is_cancelled: false,
        });
        let serving = version.live.as_ref().map(|live| live.contents);
        if serving.is_none() && version.tried.is_none() {
            version.error = None;
            info!(model = self.name, version = number, path = %path.display(), "loading");
        }
        Job { name: self.name.clone(), version: number, path, serving, interrupt }
    }

    pub fn finish(&mut self, number: i64, report: Report<T>, cx: &mut Context<T>) {
        let Report { stamp, outcome } = report;
        if let Ok(Some(loaded)) = &outcome {
            self.start_request_log(&loaded.servable, cx);
        }
        let version = self.versions.get_mut(&number).expect("a version that loads has an entry");
        let Attempt { path, is_cancelled, .. } = version.attempt.take().expect("it was loading");
        version.last_event = Instant::now();
        let (model, path) = (&self.name, path.display());
        // Files that were the same as a copy which has since been retired still need their load.
        if is_cancelled || matches!(outcome, Ok(None)) && version.live.is_none() {
            if let Ok(Some(Loaded { servable, .. })) = outcome {
                version.unloading += 1;
                cx.retired.push(Arc::new(servable));
            }
            version.tried = None;
            return;
        }
        (version.tried, version.has_changed) = (Some(stamp), false);
        match outcome {
            Ok(None) => version.error = None,
            Ok(Some(Loaded { servable, contents })) => {
                let milliseconds = servable.load_time.as_millis() as u64;
                info!(model, version = number, %path, milliseconds, "loaded");
                cx.counters.loads.add(1);
                version.retire(cx);
                version.live = Some(Live { servable: Arc::new(servable), contents });
                (version.error, self.is_required) = (None, true);
            }
            Err(error) => {
                if version.error.as_ref() != Some(&error) {
                    log_error!(model, version = number, %path, %error, "cannot load");
                }
                cx.counters.failed_loads.add(1);
                version.note_failure(error, &cx.settings);
            }
        }
    }

    pub fn note_freed(&mut self, number: i64, cx: &Context<T>) {
        let version = self.versions.get_mut(&number).expect("a version that unloads has an entry");
        version.unloading -= 1;
        version.last_event = Instant::now();
        cx.counters.unloads.add(1);
        info!(model = self.name, version = number, "unloaded");
    }

    /// Whether nothing is loading or about to.
    pub fn is_settled(&self) -> bool {
        self.versions.values().all(|version| version.attempt.is_none()) && self.next_due().is_none()
    }

    /// When the last of it ended, if the config has dropped it and nothing of it is left.
    pub fn gone_since(&self) -> Option<Option<Instant>> {
        let has_ended = self.versions.values().all(|version| version.state(false) == State::End);
        let last_event = self.versions.values().map(|version| version.last_event).max();
        (self.entry.is_none() && has_ended).then_some(last_event)
    }

    /// Why no version is available, if none is.
    pub fn health(&self) -> Result<()> {
        if self.is_serving() || self.entry.is_none() {
            return Ok(());
        }
        let failure = |number: i64| {
            Some(
                self.versions
                    .get(&number)?
                    .error
                    .clone()?
                    .context(format_args!("version {number}")),
            )
        };
        let cause = self.wanted().into_iter().rev().find_map(failure).or(self.shortfall.clone());
        let cause = cause.unwrap_or_else(|| error!(Unavailable, "its base path is not polled"));
        Err(cause.context(format_args!("model '{}'", self.name)))
    }

    pub fn view(&self) -> ModelView<T> {
        let wanted = self.wanted();
        let status = |(&number, version): (&i64, &Version<T>)| ModelVersionStatus {
            version: number,
            state: version.state(wanted.contains(&number)) as i32,
            status: Some(version.error.as_ref().map(StatusProto::from).unwrap_or_default()),
        };
        let serving = self.versions.values().rev().filter_map(|version| version.live.as_ref());
        ModelView {
            available: serving.map(|live| live.servable.clone()).collect(),
            statuses: self.versions.iter().rev().map(status).collect(),
            labels: self.entry.as_ref().map(|entry| entry.labels.clone()).unwrap_or_default(),
        }
    }
}

impl<T> Drop for Versions<T> {
    fn drop(&mut self) {
        let attempts = self.versions.values().filter_map(|version| version.attempt.as_ref());
        attempts.for_each(|attempt| attempt.interrupt.cancel());
    }
}
