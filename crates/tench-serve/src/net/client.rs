//! One connection, as its requests and the watchdog see it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use tench::Result;
use tench_tensor::bail;

use crate::body::Pace;
use crate::state::State;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Rest,
    Grpc,
}

pub struct Client {
    pub state: Arc<State>,
    pub protocol: Protocol,
    /// It came during the drain or past the limit on connections, and is only kept to be told so.
    pub is_surplus: bool,
    pub activity: Activity,
}

impl Client {
    /// Whether this connection may start new work.
    pub fn admit(&self) -> Result<()> {
        if self.state.is_draining() {
            bail!(Unavailable, "the server is shutting down");
        }
        if self.is_surplus {
            bail!(
                ResourceExhausted,
                "the server has its limit of {} connections (--max_connections); try again later",
                self.state.limits.connections
            );
        }
        Ok(())
    }
}

/// Marks that the watchdog samples, so that a request needs no timer of its own.
#[derive(Default)]
pub struct Activity {
    pub(super) running: AtomicUsize,
    pub(super) finished: AtomicUsize,
    /// Bytes have come since a request last ended.
    pub(super) has_read: AtomicBool,
    pub(super) is_write_blocked: AtomicBool,
    /// HTTP/2, where bytes between requests are no sign of one.
    pub(super) is_multiplexed: AtomicBool,
    pub(super) has_unread_body: AtomicBool,
    downloads: Mutex<Vec<Weak<Mutex<Pace>>>>,
}

impl Activity {
    /// The client may still be sending a body that was refused.
    pub fn leave_body_unread(&self) {
        self.has_unread_body.store(true, Relaxed);
    }

    /// The connection is closed if this pace's deadline passes before it is dropped.
    pub fn watch_download(&self, pace: Pace) -> Arc<Mutex<Pace>> {
        let pace = Arc::new(Mutex::new(pace));
        let mut downloads = self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        downloads.retain(|download| download.strong_count() > 0);
        downloads.push(Arc::downgrade(&pace));
        pace
    }

    pub(super) fn has_late_download(&self, now: Instant) -> bool {
        let downloads = self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        let mut paces = downloads.iter().filter_map(Weak::upgrade);
        paces.any(|pace| pace.lock().unwrap_or_else(PoisonError::into_inner).deadline() < now)
    }
}

/// While this lives, its connection is not idle.
pub struct Running(Arc<Client>);

impl Running {
    pub fn new(client: Arc<Client>) -> Running {
        client.activity.running.fetch_add(1, Relaxed);
        Running(client)
    }

    pub fn client(&self) -> &Arc<Client> {
        &self.0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let activity = &self.0.activity;
        activity.has_read.store(false, Relaxed);
        activity.finished.fetch_add(1, Relaxed);
        activity.running.fetch_sub(1, Relaxed);
    }
}
