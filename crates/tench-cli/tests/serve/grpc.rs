//! The gRPC services.

use bytes::Bytes;
use tench::Code;
use tench_protocol::messages::*;

use crate::grpc_client::{Channel, PREDICT, Status, assert_fails, doubling, frame, spec};
use crate::http_client::Connection;
use crate::server::{Scratch, Server};
use crate::{ONE, gzip};

const RELOAD: &str = "tensorflow.serving.ModelService/HandleReloadConfigRequest";

fn method(name: &str) -> String {
    format!("tensorflow.serving.PredictionService/{name}")
}

pub fn health(channel: &Channel, service: &str) -> Result<i32, Status> {
    let request = HealthCheckRequest { service: service.into() };
    channel.call("grpc.health.v1.Health/Check", &request).map(|x: HealthCheckResponse| x.status)
}

/// One example, whose feature `x` is 1.5.
fn input() -> Option<Input> {
    let text = b"example_list { examples { features {
        feature { key: 'x' value { float_list { value: 1.5 } } } } } }";
    Some(tench_protocol::parse_config(text).unwrap())
}

#[test]
fn every_method_answers() {
    let server = Server::start(&[]);
    let channel = server.channel();
    assert_eq!(channel.predict(&doubling(&[1.0, 2.5])).unwrap(), [2.0, 5.0]);

    let request = RegressionRequest { model_spec: spec("served", "regress"), input: input() };
    let response: RegressionResponse = channel.call(&method("Regress"), &request).unwrap();
    assert_eq!(response.result.unwrap().regressions[0].value, 1.5);

    let request = ClassificationRequest { model_spec: spec("served", "classify"), input: input() };
    let response: ClassificationResponse = channel.call(&method("Classify"), &request).unwrap();
    assert_eq!(response.result.unwrap().classifications[0].classes[0].score, 1.5);

    let tasks = ["regress", "classify"].map(|name| InferenceTask {
        model_spec: spec("served", name),
        method_name: format!("tensorflow/serving/{name}"),
    });
    let request = MultiInferenceRequest { tasks: tasks.into(), input: input() };
    let response: MultiInferenceResponse =
        channel.call(&method("MultiInference"), &request).unwrap();
    assert!(response.results[0].regression_result.is_some());
    assert!(response.results[1].classification_result.is_some());

    let metadata_field = vec!["signature_def".into()];
    let request = GetModelMetadataRequest { model_spec: spec("served", ""), metadata_field };
    let response: GetModelMetadataResponse =
        channel.call(&method("GetModelMetadata"), &request).unwrap();
    assert_eq!(response.model_spec.unwrap().version.unwrap().value, 1);

    let request = GetModelStatusRequest { model_spec: spec("served", "") };
    let response: GetModelStatusResponse =
        channel.call("tensorflow.serving.ModelService/GetModelStatus", &request).unwrap();
    assert_eq!(response.model_version_status[0].state, State::Available as i32);

    for service in ["", "PredictionService", "tensorflow.serving.ModelService"] {
        assert_eq!(health(&channel, service).unwrap(), HealthCheckResponse::SERVING);
    }
    assert_fails(health(&channel, "Other"), Code::NotFound, "Other");
}

#[test]
fn bad_calls_get_their_codes() {
    let server = Server::start(&[]);
    let channel = server.channel();
    let with = |model_spec| channel.predict(&PredictRequest { model_spec, ..doubling(&[1.0]) });
    assert_fails(with(None), Code::InvalidArgument, "ModelSpec");
    assert_fails(with(spec("other", "")), Code::NotFound, "other");
    // The message is cut to what clients take in a trailer.
    assert_fails(with(spec(&"é".repeat(100_000), "")), Code::NotFound, "");

    let raw = |method: &str, body| channel.floats(channel.start(method, &[], body));
    assert_fails(raw(&method("Explain"), frame(false, b"")), Code::Unimplemented, "Explain");
    assert_fails(raw(PREDICT, frame(false, b"\xff\xff")), Code::InvalidArgument, "valid message");
    assert_fails(raw(PREDICT, frame(false, b"cut short").slice(..8)), Code::Internal, "");
    assert_fails(raw(PREDICT, frame(true, b"")), Code::Internal, "grpc-encoding");
    assert_fails(raw(PREDICT, Bytes::new()), Code::Internal, "");
    assert_eq!(channel.predict(&doubling(&[1.0])).unwrap(), [2.0]);

    Connection::to(server.grpc_address()).predict(ONE).assert_error(415, "--rest_api_port");
}

#[test]
fn messages_may_be_large_or_compressed() {
    let server = Server::start(&[]);
    let channel = server.channel();
    // More than the 4 MiB that most gRPC servers take.
    assert!(channel.predict(&doubling(&vec![1.0; 1_100_000])).unwrap() == vec![2.0; 1_100_000]);

    let packed = frame(true, &gzip(&doubling(&[3.0]).encode_to_vec()));
    let send =
        |name| channel.floats(channel.start(PREDICT, &[("grpc-encoding", name)], packed.clone()));
    assert_eq!(send("gzip").unwrap(), [6.0]);
    assert_fails(send("snappy"), Code::Unimplemented, "snappy");
}

#[test]
fn reloading_needs_its_flag() {
    let scratch = Scratch::new();
    let config = format!(
        "config {{ model_config_list {{ config {{ name: 'new' base_path: '{}'
           model_platform: 'tensorflow' }} }} }}",
        scratch.add_version("base", 7)
    );
    let request: ReloadConfigRequest = tench_protocol::parse_config(config.as_bytes()).unwrap();
    let reload =
        |server: &Server, request| server.channel().call::<ReloadConfigResponse>(RELOAD, request);

    let server = Server::start(&[]);
    assert_fails(reload(&server, &request), Code::PermissionDenied, "--allow_reload_config");
    assert_eq!(server.get("/v1/models/new").status, 404);

    let server = Server::start(&["--allow_reload_config"]);
    let empty = ReloadConfigRequest::default();
    assert_fails(reload(&server, &empty), Code::InvalidArgument, "model_config_list");
    assert_eq!(reload(&server, &request).unwrap().status.unwrap().error_code, 0);
    assert_eq!(server.post("/v1/models/new/versions/7:predict", ONE).json()["predictions"][0], 2.0);
}

#[test]
fn a_unix_socket_replaces_a_stale_one_and_is_removed() {
    let scratch = Scratch::new();
    let path = scratch.path("grpc.sock");
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let mut server = Server::start(&["--port=0", "--grpc_socket_path", &path]);
    assert_eq!(server.line("gRPC: unix:"), path);
    let channel = Channel::over(tokio::net::UnixStream::connect(&path));
    assert_eq!(channel.predict(&doubling(&[1.0])).unwrap(), [2.0]);
    server.signal("TERM");
    assert_eq!(server.wait(), Some(0));
    assert!(!std::fs::exists(path).unwrap());
}
