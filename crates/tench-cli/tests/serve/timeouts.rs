//! Slow clients, idle connections and deadlines.

use std::io::Write;

use tench::Code;

use crate::grpc_client::{self, assert_fails, counting, doubling, zeros};
use crate::http_client::Connection;
use crate::server::Server;
use crate::{ENDLESS, ONE, PREDICT, eventually};

const IMPATIENT: &str = "--client_timeout_in_ms=500";
/// With one thread, a second count can only end if the first was stopped.
const ONE_THREAD: &str = "--tensorflow_inter_op_parallelism=1";

/// Waits until the only connection is the one that asks.
fn wait_until_alone(server: &Server) {
    eventually(|| server.metric(&["open_connections"]) == 1.0);
}

#[test]
fn slow_heads_and_bodies_are_dropped() {
    let server = Server::start(&[IMPATIENT]);
    let mut resting = server.connect();
    resting.predict(ONE).json();

    let mut silent = [server.connect(), Connection::to(server.grpc_address())];
    let mut stalled = server.connect();
    stalled.begin_predict(100);
    let channel = server.channel();
    let (response, _unfinished) = channel.open(grpc_client::PREDICT, &[]);

    let mut trickling = server.connect();
    trickling.predict(ONE).json();
    trickling.send("POST /");
    eventually(|| trickling.0.get_mut().write_all(b"a").is_err());
    let mut trickling = server.connect();
    trickling.begin_predict(1 << 20);
    eventually(|| trickling.0.get_mut().write_all(b" ").is_err());

    silent.iter_mut().for_each(|connection| assert_eq!(connection.wait_for_close(), 0));
    stalled.answer().assert_error(408, "--client_timeout_in_ms");
    assert_fails(channel.floats(response), Code::DeadlineExceeded, "--client_timeout_in_ms");
    // Waiting between requests is not slowness.
    resting.predict(ONE).json();
    assert_eq!(channel.predict(&doubling(&[1.0])).unwrap(), [2.0]);
}

#[test]
fn a_client_that_does_not_read_is_dropped() {
    let server = Server::start(&[IMPATIENT]);
    let channel = server.channel();
    let _unread = channel.messages(channel.start_predict(&zeros(100_000), &[])).unwrap();
    wait_until_alone(&server);

    // More than the system's buffers hold.
    let size = 3_000_000;
    let body = format!(r#"{{"signature_name": "zeros", "inputs": [{size}]}}"#);
    let mut connection = server.connect();
    connection.send_head("POST", PREDICT, &[], body.len());
    connection.send(body);
    connection.head();
    wait_until_alone(&server);
    assert!(connection.wait_for_close() < 4 * size);
}

#[test]
fn idle_and_old_connections_are_closed() {
    let server = Server::start(&["--idle_timeout_in_ms=500"]);
    let (mut connection, channel) = (server.connect(), server.channel());
    connection.predict(ONE).json();
    assert_eq!(connection.wait_for_close(), 0);
    eventually(|| !channel.is_open());

    let server = Server::start(&["--grpc_channel_arguments=grpc.max_connection_age_ms=100"]);
    let channel = server.channel();
    eventually(|| !channel.is_open());
}

#[test]
fn deadlines_cancel_the_work() {
    let server = Server::start(&[ONE_THREAD, "--rest_api_timeout_in_ms=200"]);
    let channel = server.channel();
    server.post(PREDICT, ENDLESS).assert_error(504, "deadline");
    let response = channel.start_predict(&counting(1e30), &[("grpc-timeout", "200m")]);
    assert_fails(channel.floats(response), Code::DeadlineExceeded, "deadline");
    let response = channel.start_predict(&counting(3.0), &[("grpc-timeout", "99999999H")]);
    assert_eq!(channel.floats(response).unwrap(), [3.0]);
}

#[test]
fn a_client_that_leaves_cancels_the_work() {
    let server = Server::start(&[ONE_THREAD, "--rest_api_timeout_in_ms=0"]);
    let wait_for_start = |count| eventually(|| server.calls_started() == count);
    let mut connection = server.connect();
    connection.begin_predict(ENDLESS.len());
    connection.send(ENDLESS);
    wait_for_start(1.0);
    drop(connection);

    let channel = server.channel();
    let response = channel.start_predict(&counting(1e30), &[]);
    wait_for_start(2.0);
    drop(response);
    assert_eq!(channel.predict(&counting(3.0)).unwrap(), [3.0]);
    assert_eq!(server.metric(&[":request_count", "CANCELLED"]), 2.0);
}
