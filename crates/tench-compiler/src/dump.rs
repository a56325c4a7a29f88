//! `TENCH_DUMP`: numbered text files that show a compilation stage by stage.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use tench_tensor::{Result, error};

pub struct Dump {
    /// The folder, and this compilation's number in the process.
    target: Option<(PathBuf, usize)>,
    files: usize,
    outcome: Result<()>,
}

impl Dump {
    pub fn from_env() -> Dump {
        static COMPILATIONS: AtomicUsize = AtomicUsize::new(0);
        let folder = std::env::var_os("TENCH_DUMP").filter(|folder| !folder.is_empty());
        let target =
            folder.map(|folder| (folder.into(), COMPILATIONS.fetch_add(1, Ordering::Relaxed)));
        Dump { target, files: 0, outcome: Ok(()) }
    }

    pub fn is_wanted(&self) -> bool {
        self.target.is_some()
    }

    pub fn write(&mut self, name: &str, text: &dyn Display) {
        let Some((folder, compilation)) = &self.target else { return };
        let path = folder.join(format!("{compilation:03}-{:02}-{name}", self.files));
        self.files += 1;
        let draft = path.with_extension(format!("{}.tmp", std::process::id()));
        let written = std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&draft, text.to_string()))
            .and_then(|()| std::fs::rename(&draft, &path));
        if let Err(cause) = written {
            self.outcome = Err(error!(
                FailedPrecondition,
                "TENCH_DUMP: cannot write {}: {cause}",
                path.display()
            ));
        }
    }

    pub fn finish(self) -> Result<()> {
        self.outcome
    }
}
