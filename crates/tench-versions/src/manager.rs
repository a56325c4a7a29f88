//! The thread that owns every model's state. It lists folders, but never loads or frees.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tench_tensor::{Code, Error, Result, bail};
use tracing::info;

use crate::config::Config;
use crate::config_file::ConfigFile;
use crate::folders::Stamp;
use crate::loading::{Loader, Report};
use crate::memory::release_free_pages;
use crate::snapshot::Snapshot;
use crate::versions::{Context, Versions};
use crate::{Poll, Servable, spawn};

/// How many models that the config has dropped keep their status.
const HISTORY: usize = 32;

pub enum Event<T> {
    Reload(Option<Config>, Sender<Result<()>>),
    Wait(Sender<Result<()>>),
    Attempted(String, i64, Box<Report<T>>),
    Freed(String, i64),
    Stop,
}

/// Someone who waits for these models to have nothing loading.
struct Waiter {
    models: Vec<String>,
    reply: Sender<Result<()>>,
}

/// Something to do on a period, or never.
struct Timer {
    period: Option<Duration>,
    next: Option<Instant>,
}

impl Timer {
    fn new(poll: Poll) -> Timer {
        let period = poll.period();
        Timer { period, next: period.and_then(|period| Instant::now().checked_add(period)) }
    }

    /// Starts the next period if it has.
    fn has_run_out(&mut self) -> bool {
        let now = Instant::now();
        let has_run_out = self.next.is_some_and(|next| next <= now);
        if has_run_out {
            self.next = self.period.and_then(|period| now.checked_add(period));
        }
        has_run_out
    }
}

/// The manager's ways to the other threads.
pub struct Links<T> {
    pub loader: Arc<Loader<T>>,
    pub events: Sender<Event<T>>,
    pub unloader: Sender<Arc<Servable<T>>>,
    pub snapshot: Arc<ArcSwap<Snapshot<T>>>,
}

pub struct Manager<T> {
    links: Links<T>,
    cx: Context<T>,
    models: BTreeMap<String, Versions<T>>,
    has_config: bool,
    config_file: Option<ConfigFile>,
    config_timer: Timer,
    folder_timer: Timer,
    loading: usize,
    waiters: Vec<Waiter>,
}

impl<T: Send + Sync + 'static> Manager<T> {
    /// Takes the first config, but lists no folder yet.
    pub fn new(
        links: Links<T>,
        cx: Context<T>,
        config: Option<Config>,
        file: Option<(ConfigFile, Poll)>,
    ) -> Result<Manager<T>> {
        let (config_file, config_poll) = file.unzip();
        let mut manager = Manager {
            config_timer: Timer::new(config_poll.unwrap_or(Poll::Never)),
            folder_timer: Timer::new(cx.settings.poll),
            links,
            cx,
            models: BTreeMap::new(),
            has_config: false,
            config_file,
            loading: 0,
            waiters: Vec::new(),
        };
        manager.configure(config)?;
        manager.models.values_mut().for_each(|model| model.is_required = true);
        manager.publish();
        Ok(manager)
    }

    pub fn run(mut self, events: &Receiver<Event<T>>) {
        self.look();
        loop {
            let retries = self.models.values().filter_map(Versions::next_retry);
            let wake = retries.chain(self.folder_timer.next).chain(self.config_timer.next).min();
            self.advance();
            let wait =
                wake.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            match events.recv_timeout(wait) {
                Ok(Event::Stop) => break,
                Ok(event) => self.handle(event),
                Err(_) => {}
            }
            if self.config_timer.has_run_out() {
                self.read_config_file();
            }
            if self.folder_timer.has_run_out() {
                self.look();
            }
        }
        self.links.snapshot.store(Arc::default());
    }

    fn handle(&mut self, event: Event<T>) {
        match event {
            Event::Reload(config, reply) => match self.configure(config) {
                Ok(models) => {
                    self.look();
                    self.waiters.push(Waiter { models, reply });
                }
                Err(error) => _ = reply.send(Err(error)),
            },
            Event::Wait(reply) => {
                self.waiters.push(Waiter { models: self.models.keys().cloned().collect(), reply });
            }
            Event::Attempted(name, version, report) => {
                self.loading -= 1;
                let model = self.models.get_mut(&name).expect("a model that loads is kept");
                model.finish(version, *report, &mut self.cx);
            }
            Event::Freed(name, version) => {
                let model = self.models.get_mut(&name).expect("a model that unloads is kept");
                model.note_freed(version, &self.cx);
            }
            Event::Stop => {}
        }
    }

    fn look(&mut self) {
        if self.cx.settings.poll != Poll::Never {
            self.models.values_mut().for_each(Versions::look);
        }
    }

    /// A config that was refused is tried again each time, since its labels may be valid by now.
    fn read_config_file(&mut self) {
        let Some(mut file) = self.config_file.take() else { return };
        let changed = file.read().and_then(|config| match config {
            Some(config) if self.is_current(&config) => Ok(Vec::new()),
            config => self.configure(config),
        });
        if changed.as_ref().is_ok_and(|changed| !changed.is_empty()) {
            self.look();
        }
        file.report(changed.map(drop));
        self.config_file = Some(file);
    }

    fn is_current(&self, config: &Config) -> bool {
        let entries = self.models.iter().filter_map(|(name, model)| Some((name, model.entry()?)));
        entries.eq(config)
    }

    /// Takes all of a config or none of it. Gives the models that are new or changed.
    fn configure(&mut self, config: Option<Config>) -> Result<Vec<String>> {
        let Some(mut config) = config else {
            if self.has_config {
                bail!(FailedPrecondition, "the new config has no model_config_list");
            }
            return Ok(Vec::new());
        };
        self.check_labels(&config)?;
        if self.has_config && !self.is_current(&config) {
            info!(models = config.len(), "took a new config");
        }
        self.has_config = true;
        for name in config.keys() {
            self.models.entry(name.clone()).or_insert_with(|| Versions::new(name));
        }
        let mut changed = Vec::new();
        for (name, model) in &mut self.models {
            let entry = config.remove(name);
            if entry.is_some() && (model.entry() != entry.as_ref() || !model.is_serving()) {
                changed.push(name.clone());
            }
            model.configure(entry, &self.cx);
        }
        Ok(changed)
    }

    /// Requests that use a label must not start to fail because it was moved too early.
    fn check_labels(&self, config: &Config) -> Result<()> {
        let is_allowed = self.cx.settings.labels_unavailable_versions;
        for (name, entry) in config {
            let model = self.models.get(name);
            for (label, &version) in &entry.labels {
                let old = model.and_then(|model| model.entry()?.labels.get(label));
                let is_moved = old.is_some_and(|&old| old != version);
                if model.is_some_and(|it| it.is_available(version)) || is_allowed && !is_moved {
                    continue;
                }
                let advice = match is_moved {
                    true => "load that version first",
                    false => "pass --allow_version_labels_for_unavailable_models",
                };
                bail!(
                    FailedPrecondition,
                    "model '{name}': label '{label}' names version {version}, which is not \
                     currently available for inference; {advice}"
                );
            }
        }
        Ok(())
    }

    /// Does all that the last event has made possible.
    fn advance(&mut self) {
        self.models.values_mut().for_each(|model| model.reconcile(&mut self.cx));
        self.start_loads();
        self.forget_history();
        self.publish();
        for servable in self.cx.retired.drain(..) {
            _ = self.links.unloader.send(servable);
        }
        let models = &self.models;
        self.waiters.retain(|waiter| {
            let awaited = || waiter.models.iter().filter_map(|name| models.get(name));
            let is_over = awaited().all(Versions::is_settled);
            if is_over {
                let errors = awaited().filter_map(|model| model.health().err());
                _ = waiter.reply.send(errors.reduce(joined).map_or(Ok(()), Err));
            }
            !is_over
        });
    }

    fn start_loads(&mut self) {
        while self.loading < self.cx.settings.load_threads.max(1) {
            let due = self.models.values_mut().filter_map(|model| Some((model.next_due()?, model)));
            // A model that serves nothing goes first.
            let first = due.min_by_key(|((since, _), model)| (model.is_serving(), *since));
            let Some(((_, version), model)) = first else { return };
            let job = model.begin(version);
            let (name, path) = (job.name.clone(), job.path.clone());
            let (loader, events) = (self.links.loader.clone(), self.links.events.clone());
            // A thread for each load, so that its scratch memory ends with it.
            let started = spawn("tench-load", move || {
                let report = Box::new(loader.run(&job));
                release_free_pages();
                _ = events.send(Event::Attempted(job.name, version, report));
            });
            if let Err(error) = started {
                let report = Box::new(Report { stamp: Stamp::of(&path), outcome: Err(error) });
                _ = self.links.events.send(Event::Attempted(name, version, report));
            }
            self.loading += 1;
        }
    }

    fn forget_history(&mut self) {
        let gone =
            self.models.iter().filter_map(|(name, it)| Some((it.gone_since()?, name.clone())));
        let mut gone = Vec::from_iter(gone);
        gone.sort();
        for (_, name) in gone.iter().rev().skip(HISTORY) {
            self.models.remove(name);
        }
    }

    fn publish(&self) {
        let models = self.models.iter().map(|(name, model)| (name.clone(), model.view())).collect();
        let is_ready = self.models.values().all(|model| model.is_serving() || !model.is_required);
        self.links.snapshot.store(Arc::new(Snapshot { models, is_ready }));
    }
}

/// Both messages, with the code of the worse: a version that is broken, then a path that is missing.
fn joined(first: Error, second: Error) -> Error {
    let mildness =
        |code: &Code| [Code::NotFound, Code::Unavailable].iter().position(|it| it == code);
    let code = std::cmp::min_by_key(first.code(), second.code(), mildness);
    Error::new(code, format!("{}; {}", first.message(), second.message()))
}
