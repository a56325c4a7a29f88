//! What the programs of one model share: code, prepared weights, arenas and threads.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tench_cache::{Blob, Store};
use tench_codec::Digest;
use tench_codegen::{Isa, KernelCache};
use tench_ir::Program;
use tench_passes::Precision;
use tench_tensor::{Result, Tensor};
use tench_threads::{Idle, Pool};

use crate::dump::Dump;
use crate::executable::Executable;
use crate::prepare::PreparedCache;
use crate::program_entry::ProgramEntry;
use crate::weights_entry::{Provenance, StoredWeights};
use crate::work::Workspace;

/// A matrix with this many weights comes from memory rather than a cache, and is worth screening.
const LEAST_SCREENED: usize = 4 << 20;

#[derive(Clone)]
pub struct Backend(pub(crate) Arc<Shared>, Own);

/// What differs between the programs' clones of a back end.
#[derive(Clone)]
struct Own {
    kernels: KernelCache,
    entry: Option<Arc<ProgramEntry>>,
}

pub(crate) struct Shared {
    pub pool: Arc<Pool>,
    precision: Precision,
    pub prepared: PreparedCache,
    pub store: OnceLock<Arc<Store>>,
    pub stored_weights: StoredWeights,
    /// One for each call that has run at the same time as others.
    pub idle_workspaces: Idle<Workspace>,
}

impl Backend {
    pub fn new(isa: Isa, pool: Arc<Pool>) -> Result<Backend> {
        Backend::with_precision(isa, pool, Precision::Float32)
    }

    /// The weights of its large `f32` products are stored in this precision.
    pub fn with_precision(isa: Isa, pool: Arc<Pool>, precision: Precision) -> Result<Backend> {
        let shared = Shared {
            pool,
            precision,
            prepared: PreparedCache::default(),
            store: OnceLock::new(),
            stored_weights: StoredWeights::default(),
            idle_workspaces: Idle::default(),
        };
        Ok(Backend(Arc::new(shared), Own { kernels: KernelCache::new(isa)?, entry: None }))
    }

    pub fn isa(&self) -> Isa {
        self.kernels().isa()
    }

    pub fn precision(&self) -> Precision {
        self.0.precision
    }

    /// Every option that shapes a program or its prepared weights. The disk cache's keys hold it.
    pub fn settings(&self) -> impl Hash + use<> {
        (self.isa().name(), self.precision())
    }

    pub fn kernels(&self) -> &KernelCache {
        &self.1.kernels
    }

    /// From now on, programs and prepared weights are looked for there, and kept there.
    pub fn use_store(&self, store: Arc<Store>) {
        let _ = self.0.store.set(store);
    }

    pub fn store(&self) -> Option<&Arc<Store>> {
        self.0.store.get()
    }

    /// Lets the disk cache keep what is prepared from a weight, whose bytes have this digest.
    /// If it lies in a `blob`, its pages are given back once it has been prepared.
    pub fn identify(&self, weight: &Tensor, digest: Digest, blob: Option<Blob>) {
        self.0.stored_weights.identify(weight, Provenance { digest, blob });
    }

    /// As [`Backend::identify`], with the digest taken here unless it is known or of no use.
    pub fn identify_by_content(&self, weight: &Tensor) {
        if self.store().is_some() && self.0.stored_weights.provenance(weight).is_none() {
            self.identify(weight, Digest::of_bytes(weight.bytes()), None);
        }
    }

    /// With `TENCH_DUMP=DIR`, also writes the program after each pass, and its steps.
    pub fn compile(&self, program: Program) -> Result<Executable> {
        let mut dump = Dump::from_env();
        let store = self.store().filter(|_| !dump.is_wanted());
        let place =
            store.and_then(|store| Some((store, ProgramEntry::key(&program, self.settings())?)));
        if let Some(executable) = place.and_then(|(_, key)| self.recall(key)) {
            return Ok(executable);
        }
        let program = self.optimize(program, &mut dump)?;
        let own =
            place.map(|(store, key)| self.with_entry(ProgramEntry::new(store, key, &program)));
        let executable = Executable::new(own.as_ref().unwrap_or(self), program, true)?;
        dump.write("steps.txt", &executable);
        dump.finish()?;
        Ok(executable)
    }

    pub(crate) fn optimize(&self, program: Program, dump: &mut Dump) -> Result<Program> {
        let program = tench_passes::optimize(program, &mut |pass, program| {
            dump.write(&format!("{pass}.ir"), program)
        })?;
        let program = tench_passes::screen(program, LEAST_SCREENED)?;
        let program = tench_passes::store_weights(program, self.precision())?;
        dump.write("stored.ir", &program);
        Ok(program)
    }

    /// The program with this [`Executable::stored_as`], if the disk cache still has it.
    pub fn recall(&self, key: Digest) -> Option<Executable> {
        let (entry, program) = ProgramEntry::read(self.store()?, key)?;
        Executable::new(&self.with_entry(entry), program, true).ok()
    }

    fn with_entry(&self, entry: ProgramEntry) -> Backend {
        let kernels = self.kernels().with_book(entry.code.clone());
        Backend(self.0.clone(), Own { kernels, entry: Some(entry.into()) })
    }

    pub(crate) fn entry(&self) -> Option<&ProgramEntry> {
        self.1.entry.as_deref()
    }

    /// For the small programs that prepare weights. Their code waits for their owner's next write.
    pub(crate) fn for_preparing(&self) -> Backend {
        Backend(self.0.clone(), Own { kernels: self.kernels().clone(), entry: None })
    }
}

/// What these locks guard is whole between any two statements, so a panic spoils nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
