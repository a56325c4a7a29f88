//! From listening sockets to HTTP requests.

mod accept;
mod authority;
mod client;
mod listen;
mod socket;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "no_tls.rs")]
mod tls;
mod watchdog;
mod workers;

pub use accept::Acceptor;
pub use client::{Client, Protocol, Running};
pub use listen::{Bound, Listener, bind_tcp, resolve_host};
pub use tls::Tls;
pub use watchdog::Watchdog;
pub use workers::{Workers, runtime};
