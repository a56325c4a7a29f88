//! Compiling ahead of time, and the command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use pyo3::prelude::*;
use tench::aot::Library;

use crate::failure::{Result, warn};

/// `tench.compile` has the documentation and the defaults.
#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
pub fn write_library(
    py: Python,
    path: PathBuf,
    out: PathBuf,
    signatures: Vec<String>,
    fetches: Vec<String>,
    shapes: Vec<(String, Vec<Option<usize>>)>,
    variables: Vec<String>,
    tags: Vec<String>,
    isas: Vec<String>,
    name: Option<String>,
    max_batch: Option<usize>,
    max_threads: Option<usize>,
    precision: &str,
    weights_apart: bool,
) -> Result<Vec<PathBuf>> {
    let mut library =
        Library::new(path).tags(tags).precision(precision.parse()?).weights_apart(weights_apart);
    library = signatures.into_iter().fold(library, Library::signature);
    library = fetches.into_iter().fold(library, Library::fetch);
    library = shapes.into_iter().fold(library, |library, (name, sizes)| library.shape(name, sizes));
    library = variables.into_iter().fold(library, Library::variable);
    library = name.into_iter().fold(library, Library::name);
    library = max_batch.into_iter().fold(library, Library::max_batch);
    library = max_threads.into_iter().fold(library, Library::max_threads);
    if !isas.is_empty() {
        library =
            library.isas(isas.iter().map(|isa| isa.parse()).collect::<tench::Result<Vec<_>>>()?);
    }
    let written = py.detach(|| library.write(out))?;
    for notice in &written.notices {
        warn(py, "LoadWarning", notice)?;
    }
    Ok(written.files)
}

/// Runs the `tench` command, and gives its exit status. A wrong command line ends the process.
#[pyfunction]
pub fn run_command(py: Python, words: Vec<OsString>) -> u8 {
    let status = py.detach(|| tench_cli::run(&words));
    // An `ExitCode` does not give its number back.
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(1)
}
