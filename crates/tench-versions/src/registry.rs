//! A server's handle on its models.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use arc_swap::ArcSwap;
use tench_protocol::Interface;
use tench_protocol::messages::{GetModelStatusResponse, ModelServerConfig};
use tench_tensor::{Result, error};

use crate::config_file::ConfigFile;
use crate::counts::Counters;
use crate::loading::Loader;
use crate::manager::{Event, Links, Manager};
use crate::request_log::Queue;
use crate::snapshot::Snapshot;
use crate::unloading::free_retired;
use crate::versions::Context;
use crate::{Choice, Counts, Servable, Settings, Source, config, spawn};

/// The models of a server, each version with a `T` of the server's own. Dropping it stops it.
pub struct Registry<T> {
    snapshot: Arc<ArcSwap<Snapshot<T>>>,
    events: Sender<Event<T>>,
    counters: Arc<Counters>,
    request_logs: Arc<Queue>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl<T: Send + Sync + 'static> Registry<T> {
    /// Checks the config and returns, while the models load.
    ///
    /// `attach` gets each version's name, number and interface, on the thread that loaded it.
    pub fn start(
        source: Source,
        settings: Settings,
        attach: impl Fn(&str, i64, &Interface) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Registry<T>> {
        let (config, file) = match source {
            Source::Config(config) => (config::check(&config)?, None),
            Source::File { path, poll } => {
                let file = ConfigFile::new(path);
                (file.read()?, Some((file, poll)))
            }
        };
        let ((events, inbox), (unloader, retired)) = (channel(), channel());
        let (snapshot, counters) = (Arc::new(ArcSwap::default()), Arc::new(Counters::default()));
        let request_logs = Arc::new(Queue::new(counters.clone(), settings.request_log_file_bytes));
        let links = Links {
            loader: Arc::new(Loader { settings: settings.clone(), attach: Box::new(attach) }),
            events: events.clone(),
            unloader,
            snapshot: snapshot.clone(),
        };
        let cx = Context {
            settings,
            counters: counters.clone(),
            request_logs: request_logs.clone(),
            retired: Vec::new(),
        };
        let manager = Manager::new(links, cx, config, file)?;

        let (queue, notify) = (request_logs.clone(), events.clone());
        let freed = move |name, version| _ = notify.send(Event::Freed(name, version));
        let registry =
            Registry { snapshot, events, counters, request_logs, threads: Mutex::default() };
        registry.add_thread("tench-versions", move || manager.run(&inbox))?;
        registry.add_thread("tench-unload", move || free_retired(&retired, freed))?;
        registry.add_thread("tench-requests", move || queue.write_until_closed())?;
        Ok(registry)
    }
}

impl<T> Registry<T> {
    /// Waits until every model has been looked at and nothing is loading.
    ///
    /// The error names each model that has no version available, though they are still tried. Its
    /// code is `UNAVAILABLE` if their base paths just hold no version yet.
    pub fn wait_until_loaded(&self) -> Result<()> {
        self.ask(Event::Wait)
    }

    /// The version for a request. It is not freed while the result is held.
    pub fn resolve(&self, name: &str, choice: Choice) -> Result<Arc<Servable<T>>> {
        self.snapshot.load().resolve(name, choice).cloned()
    }

    /// [`Choice::Latest`] stands for every version here.
    pub fn status(&self, name: &str, choice: Choice) -> Result<GetModelStatusResponse> {
        self.snapshot.load().status(name, choice)
    }

    /// Replaces the config, and waits for the models that this adds or changes.
    ///
    /// A config that is invalid changes nothing. One whose model fails to load stays in force.
    pub fn reload(&self, config: &ModelServerConfig) -> Result<()> {
        let config = config::check(config)?;
        self.ask(|reply| Event::Reload(config, reply))
    }

    /// Whether each model has a version available. One that a later config added does not count
    /// until it has had one, so that a mistake there takes no server out of service.
    pub fn is_ready(&self) -> bool {
        self.snapshot.load().is_ready
    }

    /// By name, and the newest first.
    pub fn available(&self) -> Vec<Arc<Servable<T>>> {
        let snapshot = self.snapshot.load();
        let mut all = Vec::from_iter(snapshot.models.values().flat_map(|it| it.available.clone()));
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    pub fn counts(&self) -> Counts {
        self.counters.read()
    }

    /// Writes the request logs that are queued, and lets go of every model. A load in progress is
    /// cancelled, but not waited for.
    pub fn stop(&self) {
        _ = self.events.send(Event::Stop);
        self.request_logs.close();
        for thread in self.threads.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            _ = thread.join();
        }
    }

    fn add_thread(&self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner).push(spawn(name, work)?);
        Ok(())
    }

    fn ask(&self, event: impl FnOnce(Sender<Result<()>>) -> Event<T>) -> Result<()> {
        let (reply, answer) = channel();
        _ = self.events.send(event(reply));
        answer.recv().unwrap_or_else(|_| Err(error!(Cancelled, "the server is stopping")))
    }
}

impl<T> Drop for Registry<T> {
    fn drop(&mut self) {
        self.stop();
    }
}
