//! Builds and starts programs for the tests' own target, which may need an emulator.
#![allow(dead_code, reason = "the tests of several crates share this file")]

use std::env;
use std::ffi::OsStr;
use std::process::Command;

/// The words that Cargo puts before this test's own path. Usually there are none.
pub fn runner() -> String {
    let name = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH);
    env::var(name.to_uppercase()).unwrap_or_default()
}

/// Starts `program` as Cargo started this test.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let runner = runner();
    let mut words = runner.split_whitespace().map(OsStr::new).chain([program.as_ref()]);
    let mut command = Command::new(words.next().expect("the program is a word"));
    command.args(words);
    command
}

pub fn c_compiler() -> String {
    env::var("CC").unwrap_or_else(|_| "cc".into())
}
