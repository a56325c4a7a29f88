//! Runs the `tench` executable as a user does, from the root of the repository.

mod bench;
#[cfg(unix)]
mod cache;
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod compile;
mod completions;
mod explain;
mod export;
mod export_stablehlo;
mod inspect;
mod limits;
mod loading;
#[cfg(unix)]
mod manual;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
mod no_compile;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod plugins;
mod predict;
mod profile;
mod readme;
mod replay;
mod run;
mod saved_model_cli;
mod stablehlo;
mod target;
mod tf_mlir;

use std::path::{Path, PathBuf};
use std::process::Command;

const DIGITS: &str = "examples/digits/model";
const SEVEN: &str = "image=examples/digits/seven.csv";
const GRAPH: &str = "crates/tench-cli/tests/data/arithmetic.pbtxt";
const STATEFUL: &str = "crates/tench/tests/fixtures/stateful";
const COUNTER: &str = "crates/tench-cli/tests/data/counter";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn command(arguments: &[&str]) -> Command {
    let mut command = target::command(env!("CARGO_BIN_EXE_tench"));
    command.args(arguments).current_dir(root());
    command
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn tench(arguments: &[&str]) -> Outcome {
    Outcome::of(&mut command(arguments))
}

impl Outcome {
    fn of(command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn success(self) -> Outcome {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    #[track_caller]
    fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.success().stdout).unwrap()
    }

    /// Failed with one error, which holds each of `parts`.
    #[track_caller]
    fn failure(self, parts: &[&str]) -> Outcome {
        let errors: Vec<&str> = self.stderr.lines().filter(|l| l.starts_with("error: ")).collect();
        assert_eq!((self.status, errors.len()), (Some(1), 1), "{self:#?}");
        assert_has(errors[0], parts);
        self
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A temporary folder.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    fn file_count(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }
}

#[test]
fn every_help_has_examples() {
    assert_has(&tench(&["--help"]).success().stdout, &["Examples:", "TENCH_ISA"]);
    for name in ["inspect", "explain", "ir", "run", "bench", "profile", "replay", "export"] {
        let help = tench(&[name, "--help"]).success().stdout;
        assert_has(&help, &[&format!("Examples:\n  tench {name} "), "--threads", "--tags"]);
    }
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let lines: &[&[&str]] = &[
        &[],
        &["run"],
        &["replay", DIGITS],
        &["run", DIGITS, "--input", "image"],
        &["run", DIGITS, "--threads", "0"],
        &["run", DIGITS, "--output", "out.json"],
        &["run", DIGITS, "--json", "--output", "out.npz"],
        &["bench", DIGITS, "--shape", "image=1x-8"],
        &["bench", DIGITS, "--seconds", "NaN"],
    ];
    for line in lines {
        assert_eq!(tench(line).status, Some(2), "{line:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command(&["inspect", DIGITS]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
