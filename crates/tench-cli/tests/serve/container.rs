//! The Dockerfile's entry point, with its variables but without a container.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::server::{FREE_PORTS, Scratch, Server};
use crate::{assert_has, target};

const PI: &str = r#"{"signature_name": "pi", "inputs": {}}"#;

/// What `docker run IMAGE ARGUMENTS` starts, but on free ports of loopback.
fn entry_point(scratch: &Scratch, arguments: &[&str]) -> Command {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Dockerfile");
    let dockerfile = std::fs::read_to_string(path).unwrap();
    let instructions = |name| dockerfile.lines().filter_map(move |line| line.strip_prefix(name));
    let words = instructions("ENTRYPOINT ").next().unwrap();
    assert_has(words, &["--host=0.0.0.0 --port=8500 --rest_api_port=8501"]);
    let words: Vec<String> = serde_json::from_str(words).unwrap();

    let (runner, tench) = (target::runner(), env!("CARGO_BIN_EXE_tench"));
    let script = scratch.write("bin/tench", &format!("#!/bin/sh\nexec {runner} '{tench}' \"$@\""));
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg("--host=127.0.0.1").args(FREE_PORTS).args(arguments);
    command.envs(instructions("ENV ").map(|line| line.split_once('=').unwrap()));
    command.env("PATH", format!("{}:{}", scratch.path("bin"), std::env::var("PATH").unwrap()));
    command
}

#[test]
fn it_serves_the_model_that_its_variables_name_until_sigterm() {
    let scratch = Scratch::new();
    scratch.add_version("my models/model", 1);
    scratch.add_version("my models/other", 2);
    for (name, version) in [("model", "1.0"), ("other", "2.0")] {
        let mut command = entry_point(&scratch, &[]);
        command.env("MODEL_BASE_PATH", scratch.path("my models"));
        command.envs((name != "model").then_some(("MODEL_NAME", name)));
        let mut server = Server::of(command);
        assert_has(&server.post(&format!("/v1/models/{name}:predict"), PI).body, &[version]);
        // A shell that stayed in between would die of the signal.
        server.signal("TERM");
        assert_eq!(server.wait(), Some(0));
    }
}

#[test]
fn a_config_file_among_its_arguments_outranks_its_variables() {
    let scratch = Scratch::new();
    let base = scratch.add_version("listed", 3);
    let model = format!("name: 'listed' base_path: '{base}' model_platform: 'tensorflow'");
    let config =
        scratch.write("a config", &format!("model_config_list {{ config {{ {model} }} }}"));
    let server = Server::of(entry_point(&scratch, &["--model_config_file", &config]));
    assert_has(&server.post("/v1/models/listed:predict", PI).body, &["3.0"]);
}
