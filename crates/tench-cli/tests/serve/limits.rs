//! Limits on sizes, connections and queues.

use std::process::Command;

use tench::Code;
use tench_protocol::messages::Message;

use crate::grpc_client::{self, assert_fails, counting, doubling, frame, zeros};
use crate::server::{self, Server};
use crate::{ENDLESS, ONE, PREDICT, assert_has, eventually, gzip, padded};

#[test]
fn a_body_over_the_limit_is_refused_however_it_comes() {
    let server = Server::start(&["--max_body_size=64K"]);
    server.post(PREDICT, &padded(64 << 10)).json();
    server.post(PREDICT, &padded((64 << 10) + 1)).assert_error(413, "--max_body_size");
    // A client that sends it all before it reads still gets the answer.
    server.post(PREDICT, &padded(20 << 20)).assert_error(413, "65536 bytes");

    let mut declared = server.connect();
    declared.send_head("POST", PREDICT, &["Expect: 100-continue"], 1 << 40);
    declared.answer().assert_error(413, "65536 bytes");
    declared.wait_for_close();

    let mut chunked = server.connect();
    chunked.send(format!("POST {PREDICT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"));
    (0..100).for_each(|_| chunked.send(format!("400\r\n{:1024}\r\n", "")));
    chunked.answer().assert_error(413, "65536 bytes");

    let packed = gzip(padded(1 << 20).as_bytes());
    let inflated = server.connect().request("POST", PREDICT, &["Content-Encoding: gzip"], &packed);
    inflated.assert_error(413, "65536 bytes");
}

#[test]
fn a_message_over_the_limit_is_refused_from_its_length() {
    let server = Server::start(&[
        "--grpc_channel_arguments=grpc.max_receive_message_length=65536,grpc.max_send_message_length=999",
    ]);
    let channel = server.channel();
    let (response, mut stream) = channel.open(grpc_client::PREDICT, &[]);
    stream.send_data(vec![0, 0, 1, 0, 1].into(), false).unwrap();
    assert_fails(channel.floats(response), Code::ResourceExhausted, "65536 bytes");

    let packed = frame(true, &gzip(&doubling(&[0.0; 20_000]).encode_to_vec()));
    let response = channel.start(grpc_client::PREDICT, &[("grpc-encoding", "gzip")], packed);
    assert_fails(channel.floats(response), Code::ResourceExhausted, "65536 bytes");

    assert_fails(channel.predict(&zeros(250)), Code::ResourceExhausted, "max_send_message_length");
    assert_eq!(channel.predict(&zeros(200)).unwrap(), [0.0; 200]);
}

#[test]
fn deep_nesting_and_huge_headers_are_refused() {
    let server = Server::start(&[]);
    let deep = format!("{{\"instances\": {}", "[".repeat(1 << 20));
    assert_eq!(server.post(PREDICT, &deep).status, 400);
    let header = format!("Cookie: {}", "a".repeat(1 << 20));
    assert_eq!(server.connect().request("POST", PREDICT, &[&header], b"").status, 431);
    server.post(PREDICT, ONE).json();
}

#[test]
fn bodies_share_a_budget_that_only_real_bytes_take() {
    let server = Server::start(&["--max_body_memory=1M"]);
    let body = padded(600 << 10);
    let mut holder = server.connect();
    holder.begin_predict(body.len());
    server.post(PREDICT, &body).json();

    holder.send(&body[..body.len() - 1]);
    let is_refused = || {
        let mut asker = server.connect();
        asker.send_head("POST", PREDICT, &["Expect: 100-continue"], body.len());
        asker.answer().status == 429
    };
    eventually(is_refused);
    server.post(PREDICT, &body).assert_error(429, "--max_body_memory");
    let large = doubling(&vec![0.0; 150 << 10]);
    assert_fails(server.channel().predict(&large), Code::ResourceExhausted, "--max_body_memory");
    server.post(PREDICT, ONE).json();

    holder.send(" ");
    holder.answer().json();
    server.post(PREDICT, &body).json();
}

#[test]
fn connections_past_the_limit_are_told_so() {
    let server = Server::start(&["--max_connections=2"]);
    let mut kept = [server.connect(), server.connect()];
    kept.iter_mut().for_each(|connection| _ = connection.predict(ONE).json());
    server.post(PREDICT, ONE).assert_error(429, "--max_connections");
    let outcome = server.channel().predict(&doubling(&[1.0]));
    assert_fails(outcome, Code::ResourceExhausted, "--max_connections");
    assert_eq!(server.get("/healthz").status, 200);
    drop(kept);
    eventually(|| server.post(PREDICT, ONE).status == 200);
}

#[test]
fn running_out_of_files_does_not_stop_the_server() {
    let inner = server::command(&[&server::model()]);
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 48 && exec \"$@\"", "sh"]);
    command.arg(inner.get_program()).args(inner.get_args());
    let server = Server::of(command);
    let crowd = Vec::from_iter((0..100).map(|_| server.connect()));
    eventually(|| server.log().contains("cannot take a connection"));
    assert_has(&server.log(), &["open files"]);
    drop(crowd);
    eventually(|| server.post(PREDICT, ONE).status == 200);
}

#[test]
fn a_full_queue_refuses_and_recovers() {
    let server = Server::start(&["--tensorflow_inter_op_parallelism=1", "--max_queued_requests=1"]);
    let channel = server.channel();
    let running = channel.start_predict(&counting(1e30), &[]);
    eventually(|| server.calls_started() == 1.0);
    let waiting = channel.start_predict(&counting(1e30), &[]);
    eventually(|| server.metric(&["queued_requests"]) == 1.0);

    server.post(PREDICT, ENDLESS).assert_error(429, "queue");
    assert_fails(channel.predict(&counting(1e30)), Code::ResourceExhausted, "queue");
    drop((running, waiting));
    eventually(|| channel.predict(&counting(3.0)).is_ok_and(|count| count == [3.0]));
}
