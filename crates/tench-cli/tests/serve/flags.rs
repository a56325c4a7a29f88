//! The command line, and the start.

use std::net::TcpListener;

use tench_protocol::messages::{HealthCheckResponse, PredictResponse};

use crate::grpc::health;
use crate::grpc_client::{self, doubling};
use crate::http_client::Connection;
use crate::server::{FREE_PORTS, Scratch, Server, command, failure, model};
use crate::{ONE, PREDICT, assert_has, eventually, target};

#[test]
fn it_listens_on_loopback_and_says_so() {
    let server = Server::start(&[]);
    assert_has(&server.banner, &["gRPC: 127.0.0.1:", "REST: http://127.0.0.1:", "loopback only"]);
    if TcpListener::bind("[::1]:0").is_ok() {
        let address = server.rest_address().replace("127.0.0.1", "[::1]");
        Connection::to(&address).predict(ONE).json();
    }
    // All of 127/8 is loopback on Linux, so another such address shows what `--host` binds.
    if cfg!(target_os = "linux") {
        let server = Server::start(&["--host=127.0.0.2"]);
        assert_has(&server.banner, &["gRPC: 127.0.0.2:", "REST: http://127.0.0.2:"]);
        server.post(PREDICT, ONE).json();
    }
}

#[test]
fn tf_servings_command_line_works_under_its_name() {
    let scratch = Scratch::new();
    let program = scratch.path("tensorflow_model_server");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tench"), &program).unwrap();
    let batching = scratch.write("batching", "max_batch_size { value: 8 } batch_timeout_micros {}");
    let mut command = target::command(program);
    command.args(FREE_PORTS).arg(format!("--model_base_path={}", scratch.add_version("base", 3)));
    command.arg(format!("--batching_parameters_file={batching}"));
    command.args(
        "--model_name=first --model-name=served --enable_batching --enable_model_warmup=false
         --rest_api_num_threads=48 --rest_api_timeout_in_ms=60000 --saved_model_tags=serve
         --model_config_file= --ssl_config_file= --use_alts_credentials=false --num_load_threads=0
         --num_unload_threads=2 --max_num_load_retries=0 --load_retry_interval_micros=-1
         --file_system_poll_wait_seconds=0 --flush_filesystem_caches=false --grpc_max_threads=8
         --tensorflow_intra_op_parallelism=1 --tensorflow_inter_op_parallelism=0
         --tensorflow_session_parallelism=0 --per_process_gpu_memory_fraction=0.5
         --grpc_channel_arguments=grpc.keepalive_time_ms=1000 --enable_profiler
         --enable_grpc_healthcheck_service=true --xla_cpu_compilation_enabled=true
         --num_request_iterations_for_warmup=0 --enable_serialization_as_tensor_content=1
         --enable_signature_method_name_check --cache_limit=1M --limit=memory=1G --log_format=json"
            .split_whitespace(),
    );
    let server = Server::of(command);
    let response: PredictResponse =
        server.channel().call(grpc_client::PREDICT, &doubling(&[1.0])).unwrap();
    assert_eq!(response.outputs[0].value.as_ref().unwrap().tensor_content, 2f32.to_le_bytes()[..]);
    assert_eq!(server.post("/v1/models/served/versions/3:predict", ONE).status, 200);

    eventually(|| server.log().contains("grpc.keepalive_time_ms"));
    let note = server.log().lines().find(|x| x.contains("--enable_profiler")).unwrap().to_owned();
    let note: serde_json::Value = serde_json::from_str(&note).unwrap();
    assert_eq!(note["flag"], "--enable_profiler");
}

#[test]
fn an_empty_base_path_is_not_ready_until_a_version_comes() {
    let scratch = Scratch::new();
    let mut server = Server::spawn(command(&["--model_base_path", &scratch.path("base")]));
    assert!(server.read_up_to("Listening"));
    assert_eq!((server.get("/healthz").status, server.get("/readyz").status), (200, 503));
    assert_eq!(health(&server.channel(), "").unwrap(), HealthCheckResponse::NOT_SERVING);
    scratch.add_version("base", 1);
    assert!(server.read_up_to("Ready"));
    assert_eq!(server.get("/readyz").status, 200);
    server.post("/v1/models/default:predict", ONE).json();
}

#[test]
fn what_cannot_start_says_why() {
    let scratch = Scratch::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let (model, wrong) = (model(), scratch.write("wrong.config", "colour: 1"));
    let broken =
        scratch.write("broken/1/saved_model.pb", "not a model").replace("/1/saved_model.pb", "");
    let cases: &[(&[&str], &[&str])] = &[
        (&[], &["nothing to serve"]),
        (&[&scratch.path("missing")], &["missing"]),
        (&[&broken], &["broken"]),
        (&[&model, "--rest_api_port", &port], &[&port, "in use", "--rest_api_port"]),
        (&[&model, "--port", &port, "--rest_api_port", &port], &["must differ"]),
        (&[&model, "--port=0", "--rest_api_port=0"], &["--port=auto"]),
        (&[&model, "--grpc_socket_path", &wrong], &["cannot listen on", "wrong.config"]),
        (&[&model, "--use_alts_credentials"], &["UNIMPLEMENTED", "ALTS"]),
        (&[&model, "--batching_parameters_file", &wrong], &["--enable_batching"]),
        (&[&model, "--enable_batching", "--batching_parameters_file", &wrong], &["colour"]),
        (&[&model, "--monitoring_config_file", &wrong], &["wrong.config", "colour"]),
        (&["--model_config_file", &wrong], &["wrong.config", "colour"]),
        (&[&model, "--grpc_channel_arguments=grpc.max_concurrent_streams=many"], &["a number"]),
    ];
    for (arguments, parts) in cases {
        assert_has(&failure(arguments), parts);
    }
    for flag in ["--colour=1", "--port=65536", "--enable_batching=maybe", "--model_base_path=x"] {
        assert_eq!(command(&[&model, flag]).output().unwrap().status.code(), Some(2), "{flag}");
    }
}
