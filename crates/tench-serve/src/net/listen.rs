//! Listening sockets. They are bound before the models load, so that a port in use fails at once,
//! and listen afterwards, so that an open port means a server that answers.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;

use socket2::{Domain, Socket, Type};
use tench::{Code, Error, Result};
use tench_tensor::{bail, error};
use tokio::net::TcpListener;

use super::socket::Stream;
use crate::settings::Port;

const BACKLOG: i32 = 4096;
/// A port that is free on the first address may be taken on the second.
const FREE_PORT_ATTEMPTS: usize = 16;

pub enum Bound {
    Tcp(Socket, SocketAddr),
    #[cfg(unix)]
    Unix(Socket, unix::SocketFile),
}

pub enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(tokio::net::UnixListener),
}

/// Loopback is both families, since clients differ in which they try first for `localhost`.
pub fn resolve_host(host: Option<&str>) -> Result<Vec<IpAddr>> {
    let Some(host) = host.filter(|host| *host != "localhost") else {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    };
    let found = (host.trim_start_matches('[').trim_end_matches(']'), 0).to_socket_addrs();
    let found = found.map_err(|cause| error!(InvalidArgument, "--host={host}: {cause}"))?;
    let mut addresses = Vec::from_iter(found.map(|address| address.ip()));
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}

/// Binds one port on each address that this machine has. `flag` is what chose the port.
pub fn bind_tcp(hosts: &[IpAddr], port: Port, flag: &str) -> Result<Vec<Bound>> {
    let (number, attempts) = match port {
        Port::Off => return Ok(Vec::new()),
        Port::Any => (0, FREE_PORT_ATTEMPTS),
        Port::Number(number) => (number, 1),
    };
    let mut outcome = bind_each(hosts, number, flag);
    for _ in 1..attempts {
        outcome = outcome.or_else(|_| bind_each(hosts, number, flag));
    }
    outcome
}

fn bind_each(hosts: &[IpAddr], mut port: u16, flag: &str) -> Result<Vec<Bound>> {
    let mut sockets = Vec::new();
    let mut failure = error!(InvalidArgument, "--host names no address");
    for &host in hosts {
        let address = SocketAddr::new(host, port);
        match bind_one(address) {
            Ok((socket, address)) => {
                port = address.port();
                sockets.push(Bound::Tcp(socket, address));
            }
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => bail!(
                Unavailable,
                "cannot listen on {address}: the port is in use; choose another with {flag}=N or {flag}=auto"
            ),
            Err(cause) => failure = cannot_listen(&address, &cause),
        }
    }
    if sockets.is_empty() { Err(failure) } else { Ok(sockets) }
}

fn bind_one(address: SocketAddr) -> io::Result<(Socket, SocketAddr)> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // A restart must not wait for the last run's connections to time out.
    socket.set_reuse_address(cfg!(unix))?;
    if address.is_ipv6() {
        socket.set_only_v6(!address.ip().is_unspecified())?;
    }
    // Connections inherit this. It ends the health watches of machines that have vanished.
    socket.set_keepalive(true)?;
    socket.bind(&address.into())?;
    let address = socket.local_addr()?.as_socket().unwrap_or(address);
    Ok((socket, address))
}

fn cannot_listen(place: &dyn std::fmt::Display, cause: &io::Error) -> Error {
    let is_denied = cause.kind() == ErrorKind::PermissionDenied;
    let code = if is_denied { Code::PermissionDenied } else { Code::Unavailable };
    Error::new(code, format!("cannot listen on {place}: {cause}"))
}

impl Bound {
    #[cfg(unix)]
    pub fn unix(path: &Path) -> Result<Bound> {
        let (socket, file) = unix::bind(path).map_err(|x| cannot_listen(&path.display(), &x))?;
        Ok(Bound::Unix(socket, file))
    }

    #[cfg(not(unix))]
    pub fn unix(path: &Path) -> Result<Bound> {
        bail!(Unimplemented, "cannot listen on {}: this system has no Unix sockets", path.display())
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Bound::Tcp(_, address) => Some(*address),
            #[cfg(unix)]
            Bound::Unix(..) => None,
        }
    }

    pub fn listen(&self) -> Result<Listener> {
        let open = |socket: &Socket| {
            socket.listen(BACKLOG)?;
            socket.set_nonblocking(true)?;
            socket.try_clone()
        };
        match self {
            Bound::Tcp(socket, address) => open(socket)
                .and_then(|socket| TcpListener::from_std(socket.into()))
                .map(Listener::Tcp)
                .map_err(|cause| cannot_listen(address, &cause)),
            #[cfg(unix)]
            Bound::Unix(socket, file) => open(socket)
                .map(std::os::fd::OwnedFd::from)
                .and_then(|socket| tokio::net::UnixListener::from_std(socket.into()))
                .map(Listener::Unix)
                .map_err(|cause| cannot_listen(&file.0.display(), &cause)),
        }
    }
}

impl Listener {
    pub(super) async fn accept(&self) -> io::Result<Accepted> {
        match self {
            Listener::Tcp(listener) => listener.accept().await?.0.into_std().map(Accepted::Tcp),
            #[cfg(unix)]
            Listener::Unix(listener) => listener.accept().await?.0.into_std().map(Accepted::Unix),
        }
    }
}

/// A connection that belongs to no runtime yet.
pub(super) enum Accepted {
    Tcp(std::net::TcpStream),
    #[cfg(unix)]
    Unix(std::os::unix::net::UnixStream),
}

impl Accepted {
    pub fn is_unix(&self) -> bool {
        !matches!(self, Accepted::Tcp(_))
    }

    /// Joins the runtime of this thread.
    pub fn into_stream(self) -> io::Result<Stream> {
        match self {
            Accepted::Tcp(stream) => {
                stream.set_nodelay(true)?;
                Ok(Box::pin(tokio::net::TcpStream::from_std(stream)?))
            }
            #[cfg(unix)]
            Accepted::Unix(stream) => Ok(Box::pin(tokio::net::UnixStream::from_std(stream)?)),
        }
    }
}

#[cfg(unix)]
mod unix {
    use std::io::{self, ErrorKind};
    use std::os::unix::fs::FileTypeExt;
    use std::os::unix::net::UnixStream;
    use std::path::{Path, PathBuf};

    use socket2::{Domain, SockAddr, Socket, Type};

    /// Removes the file when it is dropped.
    pub struct SocketFile(pub PathBuf);

    impl Drop for SocketFile {
        fn drop(&mut self) {
            _ = std::fs::remove_file(&self.0);
        }
    }

    /// Replaces the socket of a server that was killed, but no other file.
    pub fn bind(path: &Path) -> io::Result<(Socket, SocketFile)> {
        let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
        let is_refused = |cause: io::Error| cause.kind() == ErrorKind::ConnectionRefused;
        if is_socket && UnixStream::connect(path).is_err_and(is_refused) {
            std::fs::remove_file(path)?;
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&SockAddr::unix(path)?)?;
        Ok((socket, SocketFile(path.to_owned())))
    }
}
