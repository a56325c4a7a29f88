//! TLS on both ports, with `curl` as the client and certificates from `openssl`.

use std::process::Command;

use tench_protocol::messages::{Message, PredictResponse};

use crate::grpc_client::{self, doubling, frame};
use crate::server::{Scratch, Server, failure, model};
use crate::{ONE, PREDICT, assert_has};

/// Makes `NAME.key` and `NAME.pem`, signed by itself.
fn make_certificate(scratch: &Scratch, name: &str, key: &str) {
    let line = format!(
        "req -x509 -nodes -days 2 -newkey {key} -keyout {name}.key -out {name}.pem -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -config none"
    );
    scratch.write("none", "[req]\ndistinguished_name = name\n[name]\n");
    let mut openssl = Command::new("openssl");
    let output = openssl.args(line.split(' ')).current_dir(scratch.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

const ELLIPTIC: &str = "ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve";

/// The flag for a config whose fields hold these files.
fn ssl_flag(scratch: &Scratch, files: &[(&str, &str)], more: &str) -> String {
    let field = |(field, file): &(&str, &str)| {
        format!("{field}: {:?}\n", std::fs::read_to_string(scratch.path(file)).unwrap())
    };
    let config = files.iter().map(field).collect::<String>() + more;
    format!("--ssl_config_file={}", scratch.write("ssl.config", &config))
}

const SERVER: [(&str, &str); 2] = [("server_key", "server.key"), ("server_cert", "server.pem")];

fn curl(scratch: &Scratch, url: &str, options: &[&str]) -> Option<Vec<u8>> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", "--cacert", "server.pem", url]);
    let output = curl.args(options).current_dir(scratch.path("")).output().unwrap();
    output.status.success().then_some(output.stdout)
}

#[test]
fn both_ports_speak_only_tls() {
    let scratch = Scratch::new();
    make_certificate(&scratch, "server", "rsa:2048");
    let server = Server::start(&[&ssl_flag(&scratch, &SERVER, "")]);
    let url = format!("{}{PREDICT}", server.line("REST: "));
    for option in ["--http1.1", "--http2", "--tls-max 1.2"] {
        let options = Vec::from_iter(option.split(' ').chain(["-d", ONE]));
        let answer = String::from_utf8(curl(&scratch, &url, &options).unwrap()).unwrap();
        assert_has(&answer, &["predictions", "2.0"]);
    }
    assert_eq!(curl(&scratch, &url.replace("https:", "http:"), &["-d", ONE]), None);

    std::fs::write(scratch.path("call"), frame(false, &doubling(&[4.0]).encode_to_vec())).unwrap();
    let url = format!("https://{}/{}", server.grpc_address(), grpc_client::PREDICT);
    let options = ["--http2", "-H", "content-type: application/grpc", "--data-binary", "@call"];
    let response = PredictResponse::decode(&curl(&scratch, &url, &options).unwrap()[5..]).unwrap();
    assert_eq!(response.outputs[0].value.as_ref().unwrap().float_val, [8.0]);

    let server = Server::start(&[&ssl_flag(&scratch, &SERVER, ""), "--client_timeout_in_ms=100"]);
    let mut slow = server.connect();
    slow.send([0x16, 3, 1]);
    assert_eq!(slow.wait_for_close(), 0);
}

#[test]
fn client_verify_takes_only_the_authoritys_certificates() {
    let scratch = Scratch::new();
    for name in ["server", "client", "stranger"] {
        make_certificate(&scratch, name, ELLIPTIC);
    }
    let files = [SERVER[0], SERVER[1], ("custom_ca", "client.pem")];
    let server = Server::start(&[&ssl_flag(&scratch, &files, "client_verify: true")]);
    let url = format!("{}/readyz", server.line("REST: "));
    assert!(curl(&scratch, &url, &["--cert", "client.pem", "--key", "client.key"]).is_some());
    assert!(curl(&scratch, &url, &["--cert", "stranger.pem", "--key", "stranger.key"]).is_none());
    assert!(curl(&scratch, &url, &[]).is_none());
}

#[test]
fn a_bad_config_names_its_field() {
    let scratch = Scratch::new();
    for name in ["server", "other"] {
        make_certificate(&scratch, name, ELLIPTIC);
    }
    let error = |files: &[_], more| failure(&[&model(), &ssl_flag(&scratch, files, more)]);
    assert_has(&error(&SERVER[..1], ""), &["ssl.config", "server_cert"]);
    assert_has(&error(&SERVER[1..], "server_key: 'server.key'"), &["server_key", "PEM"]);
    assert_has(
        &error(&[("server_key", "other.key"), SERVER[1]], ""),
        &["server_key and server_cert"],
    );
    assert_has(&error(&SERVER, "client_verify: true"), &["custom_ca"]);
}
