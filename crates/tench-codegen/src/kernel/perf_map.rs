//! `TENCH_PERF_MAP`: names for generated code, in the file where Linux's `perf` looks for them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

use tench_tensor::{Result, error};

use super::Spec;
use crate::formula::{Formula, TermOp};

/// Enough to tell formulas apart in a column of a report.
const MOST_OPS: usize = 6;

pub(super) fn is_wanted() -> bool {
    static WANTED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("TENCH_PERF_MAP").is_some_and(|value| value == "1"));
    *WANTED
}

pub(super) fn add(spec: &Spec, code: &[u8]) -> Result<()> {
    let process = std::process::id();
    let path = format!("/tmp/perf-{process}.map");
    let line = format!("{:x} {:x} tench::{}\n", code.as_ptr().addr(), code.len(), name(spec));
    append(process, &path, &line)
        .map_err(|cause| error!(FailedPrecondition, "TENCH_PERF_MAP: cannot write {path}: {cause}"))
}

fn append(process: u32, path: &str, line: &str) -> io::Result<()> {
    /// With its process, since a forked child needs a file of its own.
    static MAP: Mutex<Option<(u32, File)>> = Mutex::new(None);
    let mut map = MAP.lock().unwrap_or_else(PoisonError::into_inner);
    let file = match map.take().filter(|(owner, _)| *owner == process) {
        Some((_, file)) => file,
        // Anyone may write to /tmp, so whatever has the name is replaced and never followed.
        None => {
            _ = fs::remove_file(path);
            File::options().append(true).create_new(true).open(path)?
        }
    };
    map.insert((process, file)).1.write_all(line.as_bytes())
}

fn name(spec: &Spec) -> String {
    match spec {
        Spec::Rows(formula) | Spec::ShortRows(formula) => with_ops("rows".into(), formula),
        Spec::Gemm(gemm) | Spec::ListedRow(gemm) => {
            let dtype = gemm.stored.short_name();
            with_ops(format!("gemm_{dtype}_{}x{}", gemm.rows, gemm.columns), &gemm.epilogue)
        }
        Spec::Outer(tile) => format!("outer_{}x{}", tile.offsets.len(), tile.columns),
        Spec::Window(window) => {
            let kind = format!("window_{:?}_{}_channels", window.taps, window.channels);
            with_ops(kind.to_lowercase(), &window.epilogue)
        }
        Spec::WinogradInput(tile) => format!("winograd{}_input", tile.side),
        Spec::WinogradOutput(tile) => {
            with_ops(format!("winograd{}_output", tile.side), &tile.epilogue)
        }
    }
}

fn with_ops(kind: String, formula: &Formula) -> String {
    let ops = formula.terms.iter().filter_map(|term| match term.op {
        TermOp::Unary(op) => Some(op.name()),
        TermOp::Binary(op) => Some(op.name()),
        TermOp::Compare(op) => Some(op.name()),
        TermOp::Reduce(_) => Some("reduce"),
        _ => None,
    });
    ops.take(MOST_OPS).fold(kind, |name, op| name + "_" + op)
}
