//! C programs against the shared library. `harness.rs` says how to run them on TensorFlow's.
#![cfg(target_os = "linux")]

mod eager;
mod gradients;
mod harness;
mod interface;
mod sessions;
#[path = "../../../tench-cli/tests/it/target.rs"]
mod target;
