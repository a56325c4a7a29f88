//! The limits that a user can set. They belong to the process, as its memory does.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Code, Error, Result, bail, ensure, machine};

/// A bound on what a model or a request may make this process do. It holds for every model.
///
/// It displays and parses as `message_size`, `nesting`, `call_depth`, `tensor_size` or `memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The bytes of a protobuf, a log record, or any other file that is read whole. 2 GiB at first.
    MessageSize,
    /// How deep the messages of a text protobuf nest, or the lists that one op looks into.
    /// 100 at first, and at most 250.
    Nesting,
    /// How deep a graph's calls, loops and branches nest. 100 at first, and at most 250.
    CallDepth,
    /// The bytes of one tensor. 64 GiB at first.
    TensorSize,
    /// The bytes of all live tensors, lists, tables and temporaries together. At first, nine tenths
    /// of the machine's memory, or of its control group's if that is less.
    Memory,
}

/// Stands for the default memory limit, until someone needs to ask the machine.
const NOT_ASKED: u64 = 0;

/// Any machine has this much, so a small model never waits for the answer.
const LEAST_MEMORY: u64 = 32 << 20;

/// Each level takes stack, and an overflow would abort the process.
const DEEPEST: u64 = 250;

static VALUES: [AtomicU64; Limit::ALL.len()] = [
    AtomicU64::new(2 << 30),
    AtomicU64::new(100),
    AtomicU64::new(100),
    AtomicU64::new(64 << 30),
    AtomicU64::new(NOT_ASKED),
];

const UNITS: [(&str, u64); 4] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

impl Limit {
    /// Every limit.
    pub const ALL: &[Limit] =
        &[Limit::MessageSize, Limit::Nesting, Limit::CallDepth, Limit::TensorSize, Limit::Memory];

    /// Its value, in bytes or levels.
    pub fn get(self) -> u64 {
        let value = &VALUES[self as usize];
        if value.load(Relaxed) == NOT_ASKED {
            let default = machine::memory().map_or(u64::MAX, |bytes| bytes / 10 * 9);
            let _ = value.compare_exchange(NOT_ASKED, default.max(LEAST_MEMORY), Relaxed, Relaxed);
        }
        value.load(Relaxed)
    }

    /// Changes it for whatever any thread does from now on. Nothing that exists already is freed.
    pub fn set(self, value: u64) -> Result<()> {
        ensure!(value > 0, "the limit {self} must be at least 1");
        ensure!(
            self.is_size() || value <= DEEPEST,
            "the limit {self} can be at most {DEEPEST}, got {value}"
        );
        VALUES[self as usize].store(value, Relaxed);
        Ok(())
    }

    fn is_size(self) -> bool {
        !matches!(self, Limit::Nesting | Limit::CallDepth)
    }

    fn name(self) -> &'static str {
        match self {
            Limit::MessageSize => "message_size",
            Limit::Nesting => "nesting",
            Limit::CallDepth => "call_depth",
            Limit::TensorSize => "tensor_size",
            Limit::Memory => "memory",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Limit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Limit> {
        let all = Limit::ALL.iter().copied();
        if let Some(limit) = all.clone().find(|limit| limit.name() == name.replace('-', "_")) {
            return Ok(limit);
        }
        let names = Vec::from_iter(all.map(Limit::name)).join(", ");
        bail!(InvalidArgument, "there is no limit '{name}'; the limits are {names}")
    }
}

/// Fails if `amount` is over `limit`. `what` is the subject of the error's sentence.
#[inline]
pub fn check_limit(limit: Limit, amount: u64, what: impl fmt::Display) -> Result<()> {
    let allowed = match VALUES[limit as usize].load(Relaxed) {
        NOT_ASKED => amount <= LEAST_MEMORY || amount <= limit.get(),
        value => amount <= value,
    };
    if allowed { Ok(()) } else { Err(exceeded(limit, amount, &what)) }
}

#[cold]
fn exceeded(limit: Limit, amount: u64, what: &dyn fmt::Display) -> Error {
    let (code, [amount, value]) = match limit.is_size() {
        true => (Code::ResourceExhausted, [amount, limit.get()].map(size_text)),
        false => (Code::InvalidArgument, [amount, limit.get()].map(|n| format!("{n} levels"))),
    };
    let ways = format!("--limit {limit}=N, tench.set_limits({limit}=N) or Limit::{limit:?}.set(N)");
    Error::new(
        code,
        format!("{what} needs {amount}, over the limit {limit} of {value}; raise it with {ways}"),
    )
}

fn size_text(bytes: u64) -> String {
    match UNITS.into_iter().find(|&(_, size)| bytes >= size) {
        Some((unit, size)) if bytes.is_multiple_of(size) => format!("{} {unit}", bytes / size),
        Some((unit, size)) => format!("{:.2} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} bytes"),
    }
}

/// A whole number, which for a size may end in a binary unit: `4G`, `4GB` and `4 GiB` are the same.
pub fn parse_limit(limit: Limit, text: &str) -> Result<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let (digits, unit) = (&text[..text.len() - unit.len()], unit.trim().to_ascii_uppercase());
    let is_named = |name: &str| unit.strip_prefix(&name[..1]).is_some_and(is_bytes_suffix);
    let scale = match UNITS.into_iter().find(|(name, _)| limit.is_size() && is_named(name)) {
        Some((_, size)) => Some(size),
        None => unit.is_empty().then_some(1),
    };
    let value = digits.parse::<u64>().ok().zip(scale).and_then(|(n, scale)| n.checked_mul(scale));
    let example = if limit.is_size() { "4096, 512M or 4G" } else { "50" };
    value.ok_or_else(|| {
        crate::error!(InvalidArgument, "{limit} must be a number such as {example}, got '{text}'")
    })
}

fn is_bytes_suffix(text: &str) -> bool {
    matches!(text, "" | "B" | "IB")
}
