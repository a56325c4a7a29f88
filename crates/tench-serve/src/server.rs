//! A server's life: bind, load, listen, drain.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tench::{Code, Result};
use tench_dispatch::Dispatcher;
use tench_tensor::ensure;
use tench_versions::Registry;

use crate::body::Budget;
use crate::net::{
    Acceptor, Bound, Protocol, Tls, Watchdog, Workers, bind_tcp, resolve_host, runtime,
};
use crate::observe::Metrics;
use crate::rest::example_command;
use crate::settings::{Network, Port, Settings};
use crate::signals::Signals;
use crate::state::{Attached, State};
use crate::wait::blocking;

/// Where a server can be reached.
pub struct Listening {
    pub grpc: Option<SocketAddr>,
    pub grpc_socket: Option<PathBuf>,
    pub rest_url: Option<String>,
    pub is_loopback_only: bool,
    pub has_tls: bool,
}

/// The steps of a start, in order.
pub enum Progress {
    Listening(Listening),
    /// Every model has a version. The example is a `curl` command that calls the first.
    Ready {
        example: Option<String>,
    },
}

/// Serves until SIGTERM or SIGINT, and then drains. A second signal ends the process.
pub fn serve(settings: Settings, announce: fn(Progress) -> Result<()>) -> Result<()> {
    tench_versions::limit_heaps();
    let workers = Arc::new(Workers::start(settings.network.threads)?);
    // This thread accepts connections and watches them.
    let runtime = runtime()?;
    let outcome = runtime.block_on(run(settings, workers, announce));
    runtime.shutdown_background();
    outcome
}

async fn run(
    settings: Settings,
    workers: Arc<Workers>,
    announce: fn(Progress) -> Result<()>,
) -> Result<()> {
    let mut signals = Signals::catch()?;
    let tls = settings.network.ssl_config_file.as_deref().map(Tls::from_file).transpose()?;
    let sockets = Sockets::bind(&settings.network)?;
    let waits_for_versions = settings.waits_for_versions;
    let state = start(settings)?;

    let outcome = async {
        tokio::select! {
            loaded = load(&state, waits_for_versions) => loaded?,
            _ = signals.next() => return Ok(()),
        }
        let listening = sockets.describe(tls.is_some());
        let base_url = sockets.base_url(tls.is_some());
        let watchdog = Watchdog::new(state.clone());
        let acceptor = Acceptor::new(&state.limits, tls, watchdog.clone());
        for (protocol, sockets) in
            [(Protocol::Grpc, &sockets.grpc), (Protocol::Rest, &sockets.rest)]
        {
            for socket in sockets {
                let listener = socket.listen()?;
                tokio::spawn(acceptor.clone().accept_from(listener, protocol, workers.clone()));
            }
        }
        tokio::spawn(watchdog.clone().patrol());
        announce(Progress::Listening(listening))?;

        tokio::select! {
            biased;
            example = ready(&state, base_url) => {
                announce(Progress::Ready { example })?;
                signals.next().await;
            }
            _ = signals.next() => {}
        }
        tracing::info!("draining");
        tokio::select! {
            () = watchdog.drain() => {}
            () = tokio::time::sleep(state.limits.drain_timeout) => {
                tracing::warn!("cancelling the requests that outlasted --drain_timeout_in_ms");
            }
            status = signals.next() => std::process::exit(status),
        }
        tracing::info!("stopped");
        Ok(())
    };
    let outcome = outcome.await;
    tokio::spawn(async move { std::process::exit(signals.next().await) });
    let stop = move || {
        state.registry.stop();
        Ok(())
    };
    outcome.and(blocking(stop).await)
}

fn start(settings: Settings) -> Result<Arc<State>> {
    let Settings { source, versions, dispatch, mut limits, features, .. } = settings;
    let metrics_path = features.metrics_path()?;
    let connections = Watchdog::affordable_connections(limits.connections);
    if connections < limits.connections {
        tracing::warn!(connections, "the limit on open files allows fewer than --max_connections");
        limits.connections = connections;
    }
    let dispatcher = Dispatcher::new(dispatch)?;
    let metrics = Arc::new(Metrics::new());
    let all_metrics = metrics.clone();
    let registry = Registry::start(source, versions, move |name, version, _| {
        let metrics = all_metrics.model(name, version);
        Ok(Attached { lanes: dispatcher.lanes(metrics.clone()), metrics })
    })?;
    Ok(Arc::new(State {
        registry,
        metrics,
        metrics_path,
        budget: Budget::new(limits.body_memory_bytes),
        limits,
        features,
        reloading: Arc::default(),
        draining: AtomicBool::new(false),
    }))
}

async fn load(state: &Arc<State>, waits_for_versions: bool) -> Result<()> {
    let state = state.clone();
    match blocking(move || state.registry.wait_until_loaded()).await {
        Err(error)
            if waits_for_versions && matches!(error.code(), Code::Unavailable | Code::NotFound) =>
        {
            tracing::warn!(error = error.message(), "not ready until each model has a version");
            Ok(())
        }
        outcome => outcome,
    }
}

/// Waits until the server is ready, and gives a command to try on it.
async fn ready(state: &State, base_url: Option<String>) -> Option<String> {
    while !state.is_ready() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let version = state.registry.available().into_iter().next()?;
    Some(example_command(&base_url?, version.name(), version.interface().model()))
}

struct Sockets {
    grpc: Vec<Bound>,
    rest: Vec<Bound>,
    grpc_socket: Option<PathBuf>,
}

impl Sockets {
    fn bind(network: &Network) -> Result<Sockets> {
        let &Network { grpc_port, rest_port, .. } = network;
        ensure!(
            grpc_port != rest_port || !matches!(rest_port, Port::Number(_)),
            "--port and --rest_api_port must differ"
        );
        let hosts = resolve_host(network.host.as_deref())?;
        let mut grpc = bind_tcp(&hosts, grpc_port, "--port")?;
        let rest = bind_tcp(&hosts, rest_port, "--rest_api_port")?;
        grpc.extend(network.grpc_socket.as_deref().map(Bound::unix).transpose()?);
        ensure!(
            !grpc.is_empty() || !rest.is_empty(),
            "nothing to listen on: port 0 means off, and --port=auto picks a free one"
        );
        Ok(Sockets { grpc, rest, grpc_socket: network.grpc_socket.clone() })
    }

    fn describe(&self, has_tls: bool) -> Listening {
        let mut addresses = self.grpc.iter().chain(&self.rest).filter_map(Bound::address);
        Listening {
            grpc: self.grpc.first().and_then(Bound::address),
            grpc_socket: self.grpc_socket.clone(),
            rest_url: self.rest.first().and_then(Bound::address).map(|x| url(x, has_tls)),
            is_loopback_only: addresses.all(|address| address.ip().is_loopback()),
            has_tls,
        }
    }

    /// REST's URL for a client on this machine.
    fn base_url(&self, has_tls: bool) -> Option<String> {
        let mut address = self.rest.first()?.address()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Some(url(address, has_tls))
    }
}

fn url(address: SocketAddr, has_tls: bool) -> String {
    format!("{}://{address}", if has_tls { "https" } else { "http" })
}
