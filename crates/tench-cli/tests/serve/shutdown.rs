//! The drain.

use tench::Code;
use tench_protocol::messages::{HealthCheckResponse, Message};

use crate::grpc::health;
use crate::grpc_client::{self, assert_fails, doubling, frame};
use crate::server::{Scratch, Server, model};
use crate::{ENDLESS, ONE, PREDICT, assert_has, eventually, target};

const NOT_SERVING: i32 = HealthCheckResponse::NOT_SERVING;

#[test]
fn a_drain_finishes_old_work_and_refuses_new() {
    let mut server = Server::start(&["--drain_timeout_in_ms=600000"]);
    let (mut idle, mut busy, channel) = (server.connect(), server.connect(), server.channel());
    idle.predict(ONE).json();
    busy.begin_predict(ONE.len());
    let (response, mut unfinished) = channel.open(grpc_client::PREDICT, &[]);
    let watch = channel.start("grpc.health.v1.Health/Watch", &[], frame(false, b""));
    let mut watch = channel.messages(watch).unwrap();
    let mut next_health = || channel.next(&mut watch).map(|x: HealthCheckResponse| x.status);
    assert_eq!(next_health(), Some(HealthCheckResponse::SERVING));

    server.signal("TERM");
    assert_eq!((next_health(), next_health()), (Some(NOT_SERVING), None));
    assert_eq!((server.get("/readyz").status, server.get("/healthz").status), (503, 200));
    assert_eq!(health(&server.channel(), "").unwrap(), NOT_SERVING);
    server.post(PREDICT, ONE).assert_error(503, "shutting down");
    assert_fails(server.channel().predict(&doubling(&[1.0])), Code::Unavailable, "shutting down");
    assert_eq!(idle.wait_for_close(), 0);

    busy.send(ONE);
    assert_eq!(busy.answer().json()["predictions"][0], 2.0);
    unfinished.send_data(frame(false, &doubling(&[2.0]).encode_to_vec()), true).unwrap();
    assert_eq!(channel.floats(response).unwrap(), [4.0]);
    assert_eq!(server.wait(), Some(0));
    assert_has(&server.log(), &["draining", "stopped"]);
}

#[test]
fn a_busy_client_is_refused_rather_than_cut_off() {
    let mut server = Server::start(&[]);
    let mut connection = server.connect();
    let last = std::thread::scope(|scope| {
        connection.predict(ONE).json();
        scope.spawn(|| server.signal("TERM"));
        let mut answers = std::iter::repeat_with(|| connection.predict(ONE));
        answers.find(|answer| answer.head.contains("connection: close")).unwrap()
    });
    assert!(matches!(last.status, 200 | 503), "{last:?}");
    drop(connection);
    assert_eq!(server.wait(), Some(0));
}

#[test]
fn a_drain_is_bounded() {
    let mut server = Server::start(&["--drain_timeout_in_ms=100", "--rest_api_timeout_in_ms=0"]);
    let mut connection = server.connect();
    connection.begin_predict(ENDLESS.len());
    connection.send(ENDLESS);
    server.signal("INT");
    assert_eq!(server.wait(), Some(0));
    assert_has(&server.log(), &["--drain_timeout_in_ms"]);
}

#[test]
fn a_second_signal_ends_it_at_once() {
    let mut server = Server::start(&["--drain_timeout_in_ms=600000"]);
    let mut connection = server.connect();
    connection.begin_predict(ONE.len());
    server.signal("TERM");
    eventually(|| server.get("/readyz").status == 503);
    server.signal("INT");
    assert_eq!(server.wait(), Some(130));
}

#[test]
fn the_request_log_is_flushed_and_replays() {
    let scratch = Scratch::new();
    let prefix = scratch.path("logs/requests");
    std::fs::create_dir(scratch.path("logs")).unwrap();
    let mut server = Server::start(&["--request_log", &prefix, "--request_log_sampling_rate=1"]);
    server.post(PREDICT, ONE).json();
    server.channel().predict(&doubling(&[1.0])).unwrap();
    server.signal("TERM");
    assert_eq!(server.wait(), Some(0));

    let log = std::fs::read_dir(scratch.path("logs")).unwrap().next().unwrap().unwrap().path();
    let mut replay = target::command(env!("CARGO_BIN_EXE_tench"));
    let output = replay.args(["replay", "--cache=off", &model()]).arg(log).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_has(&String::from_utf8_lossy(&output.stdout), &["2 "]);
}
