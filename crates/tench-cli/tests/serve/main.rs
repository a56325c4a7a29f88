//! Starts `tench serve` as a user does, and calls it on loopback over both protocols.
#![cfg(unix)]

mod container;
mod flags;
mod grpc;
mod grpc_client;
mod http_client;
mod limits;
mod rest;
mod server;
mod shutdown;
#[path = "../it/target.rs"]
mod target;
mod timeouts;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod tls;

use std::io::Write;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

const PREDICT: &str = "/v1/models/served:predict";
const ONE: &str = r#"{"instances": [1]}"#;
const ENDLESS: &str = r#"{"signature_name": "count", "inputs": 1e30}"#;

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A request for [`ONE`]'s answer, of exactly this size.
fn padded(bytes: usize) -> String {
    ONE.to_owned() + &" ".repeat(bytes - ONE.len())
}
