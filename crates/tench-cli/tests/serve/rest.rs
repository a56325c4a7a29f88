//! The REST API.

use std::process::Command;

use serde_json::json;

use crate::server::{Scratch, Server, command};
use crate::{ONE, PREDICT, assert_has, eventually, gzip};

#[test]
fn every_route_answers() {
    let server = Server::start(&[]);
    let rows = server.post(PREDICT, r#"{"instances": [1, 2.5]}"#);
    assert_eq!(rows.json(), json!({"predictions": [2.0, 5.0]}));
    let columns =
        server.post("/v1/models/served/versions/1:predict?a=b", r#"{"inputs": {"x": [4]}}"#);
    assert_eq!(columns.json(), json!({"outputs": [8.0]}));
    let no_inputs = server.post(PREDICT, r#"{"signature_name": "pi", "inputs": {}}"#);
    assert_eq!(no_inputs.json(), json!({"outputs": 3.25}));

    let examples = |verb: &str| {
        let body = json!({"signature_name": verb, "examples": [{"x": 1.5}]});
        server.post(&format!("/v1/models/served:{verb}"), &body.to_string()).json()
    };
    assert_eq!(examples("regress"), json!({"results": [1.5]}));
    assert_eq!(examples("classify"), json!({"results": [[["", 1.5]]]}));

    let status = server.get("/v1/models/served").json();
    let fine = json!({"error_code": "OK", "error_message": ""});
    let expected = json!([{"version": "1", "state": "AVAILABLE", "status": fine}]);
    assert_eq!(status["model_version_status"], expected);
    let metadata = server.get("/v1/models/served/metadata").json();
    let signature = &metadata["metadata"]["signature_def"]["signature_def"]["serving_default"];
    assert_eq!(signature["inputs"]["x"]["dtype"], "DT_FLOAT");
    assert_eq!((server.get("/healthz").status, server.get("/readyz").status), (200, 200));
}

#[test]
fn errors_have_tf_servings_form_and_keep_the_connection() {
    let server = Server::start(&[]);
    let mut connection = server.connect();
    for (method, path, body, status, part) in [
        ("POST", "/v1/models/other:predict", ONE, 404, "other"),
        ("POST", "/v1/models/served/versions/2:predict", ONE, 404, "served"),
        ("POST", "/v1/models/served/labels/beta:predict", ONE, 400, "beta"),
        ("POST", PREDICT, "{", 400, "JSON"),
        ("POST", PREDICT, "", 400, "JSON"),
        ("POST", PREDICT, r#"{"signature_name": "nope", "inputs": 1}"#, 400, "nope"),
        ("GET", PREDICT, "", 400, "Malformed request: GET /v1/models/served:predict"),
        ("DELETE", "/v1/models/served", "", 400, "Malformed request"),
        ("GET", "/v1/models", "", 400, "Missing model name"),
        ("GET", "/v1/models/other", "", 404, "other"),
        ("GET", "/v1/models/other/metadata", "", 404, "other"),
        ("GET", "/", "", 404, "/v1/models/"),
    ] {
        connection.request(method, path, &[], body.as_bytes()).assert_error(status, part);
    }
    assert_eq!(connection.predict(ONE).json()["predictions"][0], 2.0);
}

#[test]
fn versions_and_labels_are_chosen_by_escaped_names() {
    let scratch = Scratch::new();
    scratch.add_version("base", 1);
    let base = scratch.add_version("base", 2);
    let config = format!(
        "model_config_list {{ config {{ name: 'a/b c' base_path: '{base}' model_platform: 'tensorflow'
           model_version_policy {{ all {{}} }} version_labels {{ key: 'the old' value: 1 }} }} }}"
    );
    let file = scratch.write("models.config", &config);
    let flags = ["--model_config_file", &file, "--allow_version_labels_for_unavailable_models"];
    let server = Server::of(command(&flags));
    for (choice, version) in [("", 2.0), ("/versions/1", 1.0), ("/labels/the%20old", 1.0)] {
        let path = format!("/v1/models/a%2Fb%20c{choice}:predict");
        let answer = server.post(&path, r#"{"signature_name": "pi", "inputs": {}}"#);
        assert_eq!(answer.json()["outputs"], version);
    }
}

#[test]
fn a_swap_fails_no_request() {
    let scratch = Scratch::new();
    let base = scratch.add_version("served", 1);
    let server = Server::of(command(&[&base]));
    let mut connection = server.connect();
    let mut version = || connection.predict(r#"{"signature_name": "pi", "inputs": {}}"#).json();
    assert_eq!(version()["outputs"], 1.0);
    scratch.add_version("served", 2);
    eventually(|| version()["outputs"] == 2.0);
}

#[test]
fn bodies_may_be_compressed_chunked_or_of_any_type() {
    let server = Server::start(&[]);
    let mut connection = server.connect();
    let two = json!({"predictions": [2.0]});
    let mut post = |header, body: &[u8]| connection.request("POST", PREDICT, &[header], body);
    assert_eq!(post("Content-Type: application/x-www-form-urlencoded", ONE.as_bytes()).json(), two);
    assert_eq!(post("Content-Encoding: gzip", &gzip(ONE.as_bytes())).json(), two);
    post("Content-Encoding: gzip", ONE.as_bytes()).assert_error(400, "decompressed");
    post("Content-Encoding: br", ONE.as_bytes()).assert_error(415, "br");

    connection.send(format!("POST {PREDICT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"));
    ONE.chars().for_each(|character| connection.send(format!("1\r\n{character}\r\n")));
    connection.send("0\r\n\r\n");
    assert_eq!(connection.answer().json(), two);

    connection.begin_predict(ONE.len());
    connection.send(ONE);
    assert_eq!(connection.answer().json(), two);
}

#[test]
fn a_client_that_closes_its_sending_half_gets_a_quick_answer() {
    let server = Server::start(&[]);
    let mut connection = server.connect();
    connection.send("GET /v1/models/served HTTP/1.0\r\n\r\n");
    connection.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    assert_has(&connection.answer().body, &["AVAILABLE"]);
}

#[test]
fn large_bodies_pass_both_ways() {
    let server = Server::start(&[]);
    let x = Vec::from_iter((0..100_000).map(f64::from));
    let answer = server.post(PREDICT, &json!({"inputs": x}).to_string());
    assert_eq!(answer.json()["outputs"], json!(Vec::from_iter(x.iter().map(|x| 2.0 * x))));
}

#[test]
fn cors_needs_its_flag() {
    let allows = "access-control-allow-origin: *";
    assert!(!Server::start(&[]).post(PREDICT, ONE).head.contains(allows));

    let server = Server::start(&["--rest_api_enable_cors_support=true"]);
    assert_has(&server.post(PREDICT, ONE).head, &[allows]);
    let preflight = |headers| server.connect().request("OPTIONS", PREDICT, headers, b"");
    let answer = preflight(&["Origin: https://example.test"]);
    assert_eq!(answer.status, 200);
    assert_has(&answer.head, &[allows, "methods: post, get", "headers: content-type"]);
    preflight(&[]).assert_error(400, "Origin");
}

#[test]
fn metrics_count_requests_where_the_config_says() {
    let server = Server::start(&[]);
    server.post(PREDICT, ONE).json();
    server.post(PREDICT, "{").assert_error(400, "");
    for status in ["\"OK\"", "INVALID_ARGUMENT"] {
        assert_eq!(server.metric(&[":request_count", "served", status]), 1.0);
    }

    let scratch = Scratch::new();
    for (config, status) in [("enable: true path: '/m'", 200), ("enable: false path: '/m'", 404)] {
        let file = scratch.write("monitoring", &format!("prometheus_config {{ {config} }}"));
        let server = Server::start(&["--monitoring_config_file", &file]);
        assert_eq!(server.get("/m").status, status);
        assert_eq!(server.get("/monitoring/prometheus/metrics").status, 404);
    }
}

#[test]
fn the_printed_command_works_over_both_versions_of_http() {
    let server = Server::start(&[]);
    for option in ["--http1.1", "--http2-prior-knowledge"] {
        let line = format!("{} --silent --noproxy '*' {option}", server.line("Try: "));
        let output = Command::new("sh").args(["-c", &line]).output().unwrap();
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(answer, json!({"outputs": [0.0]}));
    }
}
