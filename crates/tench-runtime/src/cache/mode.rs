//! The choice between waiting for code and running without it.

use std::fmt;
use std::str::FromStr;

use tench_tensor::{Error, Result, error};

/// What a call does when no compiled program fits its inputs. Most programs fit every batch size
/// and length, so this matters where an op needs a size or a value that keeps changing.
///
/// A call that does not wait for a program runs its ops one by one, which is slower and may round
/// differently. Functions with `jit_compile=True` always wait. A mode displays and parses as
/// `strict`, `lazy` or `background`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CompileMode {
    /// It compiles one, and waits for it.
    #[default]
    Strict,
    /// It compiles the first program at once, and any other when a second call needs it.
    Lazy,
    /// It has one compiled on another thread, unless ten are being compiled already.
    Background,
}

impl CompileMode {
    const ALL: [CompileMode; 3] = [CompileMode::Strict, CompileMode::Lazy, CompileMode::Background];

    fn name(self) -> &'static str {
        match self {
            CompileMode::Strict => "strict",
            CompileMode::Lazy => "lazy",
            CompileMode::Background => "background",
        }
    }
}

impl fmt::Display for CompileMode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for CompileMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<CompileMode> {
        let known = CompileMode::ALL.into_iter().find(|mode| mode.name() == name);
        known.ok_or_else(|| error!(InvalidArgument, "{name:?} is not strict, lazy or background"))
    }
}
