//! A server in a process of its own.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::{NamedTempFile, TempDir};

use crate::grpc_client::Channel;
use crate::http_client::{Answer, Connection};
use crate::{eventually, target};

pub const FREE_PORTS: [&str; 2] = ["--port=auto", "--rest_api_port=auto"];

pub fn model() -> String {
    format!("{}/tests/data/served", env!("CARGO_MANIFEST_DIR"))
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = target::command(env!("CARGO_BIN_EXE_tench"));
    command.arg("serve").args(FREE_PORTS).args(arguments);
    command
}

/// The error of a server that cannot start.
#[track_caller]
pub fn failure(arguments: &[&str]) -> String {
    let mut server = Server::spawn(command(arguments));
    assert!(!server.read_up_to("gRPC"));
    assert_eq!(server.wait(), Some(1), "{}", server.log());
    server.log().lines().find(|line| line.starts_with("error: ")).unwrap().to_owned()
}

pub struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    pub banner: String,
    log: NamedTempFile,
}

impl Server {
    /// Serves [`model`], under the name `served`.
    #[track_caller]
    pub fn start(flags: &[&str]) -> Server {
        Server::of(command(&[&[model().as_str()], flags].concat()))
    }

    #[track_caller]
    pub fn of(command: Command) -> Server {
        let mut server = Server::spawn(command);
        assert!(server.read_up_to("Ready"));
        server
    }

    pub fn spawn(mut command: Command) -> Server {
        let log = NamedTempFile::new().unwrap();
        command.env("TENCH_CACHE", "off").stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Server { process, output, banner: String::new(), log }
    }

    /// Reads the start-up lines up to one that starts so. False if the server ends first.
    pub fn read_up_to(&mut self, start: &str) -> bool {
        let lines = self.output.by_ref().lines().map(Result::unwrap);
        lines
            .inspect(|line| self.banner += &format!("{line}\n"))
            .any(|line| line.starts_with(start))
    }

    /// The rest of the start-up line that starts so.
    #[track_caller]
    pub fn line(&self, start: &str) -> &str {
        self.banner.lines().find_map(|line| line.strip_prefix(start)).unwrap()
    }

    pub fn rest_address(&self) -> &str {
        self.line("REST: ").split_once("://").unwrap().1
    }

    pub fn grpc_address(&self) -> &str {
        self.line("gRPC: ").split(' ').next().unwrap()
    }

    pub fn connect(&self) -> Connection {
        Connection::to(self.rest_address())
    }

    pub fn channel(&self) -> Channel {
        Channel::to(self.grpc_address())
    }

    pub fn get(&self, path: &str) -> Answer {
        self.connect().request("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: &str) -> Answer {
        self.connect().request("POST", path, &[], body.as_bytes())
    }

    /// The sum of the samples whose lines hold all of `parts`.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let page = self.get("/monitoring/prometheus/metrics").body;
        let samples = page.lines().filter(|line| !line.starts_with('#'));
        let samples = samples.filter(|line| parts.iter().all(|part| line.contains(part)));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// How many calls have left a queue for a compute thread.
    pub fn calls_started(&self) -> f64 {
        self.metric(&["queuing_latency_count"])
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// The exit status.
    pub fn wait(&mut self) -> Option<i32> {
        eventually(|| self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

/// A temporary folder.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, contents: &str) -> String {
        let path = PathBuf::from(self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self.path(name)
    }

    /// Puts [`model`] in `base`, as a version whose signature `pi` gives the version's number.
    pub fn add_version(&self, base: &str, version: u32) -> String {
        let text = std::fs::read_to_string(Path::new(&model()).join("saved_model.pbtxt")).unwrap();
        self.write("new/saved_model.pbtxt", &text.replace("3.25", &version.to_string()));
        std::fs::create_dir_all(self.path(base)).unwrap();
        std::fs::rename(self.path("new"), self.path(&format!("{base}/{version}"))).unwrap();
        self.path(base)
    }
}
