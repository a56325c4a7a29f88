//! Accepts connections, and speaks HTTP/1.1 or HTTP/2 on each.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::sync::oneshot;

use super::listen::Accepted;
use super::socket::Socket;
use super::watchdog::Ticket;
use super::{Client, Listener, Protocol, Running, Tls, Watchdog, Workers};
use crate::body::Outgoing;
use crate::settings::Limits;
use crate::{grpc, rest};

const MAX_HEAD_BYTES: u32 = 64 << 10;
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 4 << 20;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub struct Acceptor {
    http: auto::Builder<TokioExecutor>,
    tls: Option<Tls>,
    watchdog: Arc<Watchdog>,
}

impl Acceptor {
    pub fn new(limits: &Limits, tls: Option<Tls>, watchdog: Arc<Watchdog>) -> Arc<Acceptor> {
        let mut http = auto::Builder::new(TokioExecutor::new());
        // The watchdog times heads. For a short response, one copy is cheaper than `writev`.
        http.http1().header_read_timeout(None).writev(false).max_buf_size(MAX_HEAD_BYTES as usize);
        http.http2()
            .max_concurrent_streams(limits.streams_per_connection)
            // Clients whose deadlines pass together reset all their streams at once.
            .max_pending_accept_reset_streams(limits.streams_per_connection as usize)
            .max_header_list_size(MAX_HEAD_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        Arc::new(Acceptor { http, tls, watchdog })
    }

    pub async fn accept_from(
        self: Arc<Self>,
        listener: Listener,
        protocol: Protocol,
        workers: Arc<Workers>,
    ) {
        let mut last_warning: Option<Instant> = None;
        let mut warn = |cause: &dyn std::fmt::Display| {
            if last_warning.is_none_or(|last| last.elapsed() > WARNING_INTERVAL) {
                last_warning = Some(Instant::now());
                tracing::warn!(error = %cause, "cannot take a connection");
            }
        };
        loop {
            match listener.accept().await {
                Ok(stream) => match self.watchdog.enter(protocol) {
                    Some(ticket) => workers.spawn(self.clone().attend(stream, ticket)),
                    None => warn(&"too many are open (--max_connections)"),
                },
                Err(cause) if cause.kind() == ErrorKind::ConnectionAborted => {}
                Err(cause) => {
                    // Out of files or memory: the listener stays readable, so trying again would spin.
                    warn(&cause);
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    async fn attend(self: Arc<Self>, stream: Accepted, mut ticket: Ticket) {
        let _counted = ticket.client.state.metrics.connection();
        tokio::select! {
            biased;
            outcome = self.converse(stream, &ticket.client, &mut ticket.finish) => {
                if let Err(cause) = outcome {
                    tracing::debug!(error = %cause, "a connection failed");
                }
            }
            _ = &mut ticket.close => tracing::debug!("closed a slow or idle connection"),
        }
    }

    async fn converse(
        &self,
        stream: Accepted,
        client: &Arc<Client>,
        finish: &mut oneshot::Receiver<()>,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let (is_unix, mut stream) = (stream.is_unix(), stream.into_stream()?);
        if let Some(tls) = &self.tls {
            stream = Box::pin(tls.accept(stream)).await?;
        }
        let socket = TokioIo::new(Socket::new(stream, client.clone(), is_unix));
        let client = client.clone();
        let service = service_fn(move |request| answer(Running::new(client.clone()), request));
        let mut connection = pin!(self.http.serve_connection(socket, service));
        tokio::select! {
            biased;
            outcome = &mut connection => return outcome,
            _ = finish => connection.as_mut().graceful_shutdown(),
        }
        connection.await
    }
}

/// hyper drops this future when its client leaves, which cancels the work.
async fn answer(
    running: Running,
    request: Request<Incoming>,
) -> Result<Response<Outgoing>, Infallible> {
    let client = running.client();
    let is_http2 = request.version() == Version::HTTP_2;
    client.activity.is_multiplexed.store(is_http2, Relaxed);
    Ok(match client.protocol {
        Protocol::Rest => {
            let (mut head, mut body) = request.into_parts();
            rest::answer(client, &mut head, &mut body).await
        }
        // Boxed, so that it adds nothing to the size of the other future.
        Protocol::Grpc => Box::pin(grpc::answer(client, request)).await,
    })
}
