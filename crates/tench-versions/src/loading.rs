//! One attempt to load a version. Nothing that is incomplete or cannot answer gets through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tench::{Interrupt, Model};
use tench_codec::Digest;
use tench_formats::{Checkpoint, Files};
use tench_protocol::Interface;
use tench_tensor::{Result, bail, error};
use tracing::warn;

use crate::folders::{self, Stamp};
use crate::warm_up::warm_up;
use crate::{Servable, Settings};

pub const DEFAULT_SIGNATURE: &str = "serving_default";

/// Where no checksum tells that a copy is complete, it counts as such after this long at rest.
const SETTLING_TIME: Duration = Duration::from_secs(1);

pub type Attach<T> = dyn Fn(&str, i64, &Interface) -> Result<T> + Send + Sync;

pub struct Loader<T> {
    pub settings: Settings,
    pub attach: Box<Attach<T>>,
}

pub struct Job {
    pub name: String,
    pub version: i64,
    pub path: PathBuf,
    /// The contents that are being served under this number, if any are.
    pub serving: Option<Digest>,
    pub interrupt: Interrupt,
}

pub struct Report<T> {
    /// Taken before anything was read.
    pub stamp: Stamp,
    /// `None` if the files are those that are being served.
    pub outcome: Result<Option<Loaded<T>>>,
}

pub struct Loaded<T> {
    pub servable: Servable<T>,
    pub contents: Digest,
}

impl<T> Loader<T> {
    pub fn run(&self, job: &Job) -> Report<T> {
        let stamp = Stamp::of(&job.path);
        let attempt = AssertUnwindSafe(|| job.interrupt.watch(|| self.load(job, &stamp)));
        let outcome = catch_unwind(attempt).unwrap_or_else(|_| {
            Err(error!(Internal, "{}: tench panicked while loading it", job.path.display()))
        });
        Report { stamp, outcome }
    }

    fn load(&self, job: &Job, stamp: &Stamp) -> Result<Option<Loaded<T>>> {
        let (Job { name, version, path, .. }, started) = (job, Instant::now());
        let Some(graph_file) = folders::graph_file(path) else {
            bail!(NotFound, "{}: the folder has no saved_model.pb", path.display());
        };
        require_whole_checkpoint(path)?;
        let contents = folders::contents(path)?;
        if job.serving == Some(contents) {
            return Ok(None);
        }

        let model = self.settings.load.load(graph_file)?;
        model.require_all_files()?;
        for notice in model.notices() {
            warn!(model = name, version, "{notice}");
        }
        require_usable_signatures(&model, job)?;
        // Files that are overwritten one by one may be half old and half new.
        if job.serving.is_some() || model.is_bare_graph() || folders::has_assets(path) {
            wait_to_settle(stamp);
        }
        if Stamp::of(path) != *stamp {
            bail!(Aborted, "{}: its files changed while it was loading", path.display());
        }

        let interface = Interface::new(model, name, *version, self.settings.interface)?;
        if self.settings.warms_up {
            warm_up(&interface, path, self.settings.warm_up_iterations)?;
        }
        let servable = Servable {
            name: name.clone(),
            version: *version,
            attached: (self.attach)(name, *version, &interface)?,
            interface,
            load_time: started.elapsed(),
            request_log: Default::default(),
        };
        Ok(Some(Loaded { servable, contents }))
    }
}

/// A load reads only the variables in use. This also keeps each look at a slow copy cheap.
fn require_whole_checkpoint(path: &Path) -> Result<()> {
    if !path.join("variables").is_dir() {
        return Ok(());
    }
    let checkpoint = Checkpoint::open(&Files::Disk, &path.join("variables/variables"))?;
    checkpoint.as_ref().map_or(Ok(()), Checkpoint::require_whole_shards)
}

/// Fails if the default signature cannot run, or if none can. Any other is only logged.
fn require_usable_signatures(model: &Model, job: &Job) -> Result<()> {
    // Asking about effects makes the signature's plan, which finds every op that is missing.
    let failures =
        model.signatures().filter_map(|it| Some((it.name(), it.has_side_effects().err()?)));
    let failures = Vec::from_iter(failures);
    let none_works = failures.len() == model.signatures().len();
    let default = failures.iter().find(|(name, _)| *name == DEFAULT_SIGNATURE);
    if let Some((_, error)) = default.or(failures.first().filter(|_| none_works)) {
        return Err(error.clone().context(job.path.display()));
    }
    for (_, error) in failures {
        warn!(model = job.name, version = job.version, %error, "a signature cannot run");
    }
    Ok(())
}

fn wait_to_settle(stamp: &Stamp) {
    // A time in the future comes from another machine's clock, and says nothing.
    let at_rest = stamp.last_write.and_then(|time| time.elapsed().ok()).unwrap_or_default();
    std::thread::sleep(SETTLING_TIME.saturating_sub(at_rest));
}
