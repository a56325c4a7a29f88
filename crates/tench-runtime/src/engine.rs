//! What the plans of one model share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tench_compiler::{Backend, Executable, Isa};
use tench_ir::Program;
use tench_ops::{FileReader, Resources};
use tench_tensor::Result;
use tench_threads::Pool;

pub struct Engine {
    pub(crate) resources: Resources,
    pub(crate) pool: Arc<Pool>,
    backend: Backend,
    compilations: AtomicUsize,
    compile_nanos: AtomicU64,
}

impl Engine {
    pub(crate) fn new(isa: Isa, threads: usize, files: FileReader) -> Result<Engine> {
        let pool = Arc::new(Pool::new(threads));
        Ok(Engine {
            resources: Resources::new(files),
            backend: Backend::new(isa, pool.clone())?,
            pool,
            compilations: AtomicUsize::new(0),
            compile_nanos: AtomicU64::new(0),
        })
    }

    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    pub fn compilations(&self) -> usize {
        self.compilations.load(Relaxed)
    }

    pub fn compile_time(&self) -> Duration {
        Duration::from_nanos(self.compile_nanos.load(Relaxed))
    }

    pub(crate) fn reset_counters(&self) {
        self.compilations.store(0, Relaxed);
        self.compile_nanos.store(0, Relaxed);
    }

    pub(crate) fn compile(&self, program: Program) -> Result<Executable> {
        self.compilations.fetch_add(1, Relaxed);
        self.backend.compile(program)
    }

    /// Counts the time that `work` takes as compile time.
    pub(crate) fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, before) = (Instant::now(), self.compile_nanos.load(Relaxed));
        let result = work();
        // Not a sum, so that nested and overlapping work counts once.
        self.compile_nanos.fetch_max(before + start.elapsed().as_nanos() as u64, Relaxed);
        result
    }
}
