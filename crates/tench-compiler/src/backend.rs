//! What the programs of one model share: code, prepared weights, arenas and threads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tench_codegen::{Isa, KernelCache};
use tench_ir::Program;
use tench_tensor::Result;
use tench_threads::Pool;

use crate::dump::Dump;
use crate::executable::Executable;
use crate::frame::Workspace;
use crate::prepare::PreparedCache;

#[derive(Clone)]
pub struct Backend(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub kernels: KernelCache,
    pub pool: Arc<Pool>,
    pub prepared: PreparedCache,
    /// One for each call that has run at the same time as others.
    pub idle_workspaces: Mutex<Vec<Workspace>>,
}

impl Backend {
    pub fn new(isa: Isa, pool: Arc<Pool>) -> Result<Backend> {
        Ok(Backend(Arc::new(Shared {
            kernels: KernelCache::new(isa)?,
            pool,
            prepared: PreparedCache::default(),
            idle_workspaces: Mutex::default(),
        })))
    }

    pub fn isa(&self) -> Isa {
        self.0.kernels.isa()
    }

    /// With `TENCH_DUMP=DIR`, also writes the program after each pass, and its steps.
    pub fn compile(&self, program: Program) -> Result<Executable> {
        let mut dump = Dump::from_env();
        let program = tench_passes::optimize(program, &mut |pass, program| {
            dump.write(&format!("{pass}.ir"), program)
        })?;
        let executable = Executable::new(self, program, true)?;
        dump.write("steps.txt", &executable);
        dump.finish()?;
        Ok(executable)
    }
}

/// What these locks guard is whole between any two statements, so a panic spoils nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
