//! Builds a program in `programs/` once, runs it, and compares what it prints with its `.txt`.
//!
//! | Variable | Effect |
//! |---|---|
//! | `TENCH_LIBTENSORFLOW=FILE` | The same binary also runs on this library, such as `libtensorflow_cc.so.2` in TensorFlow's wheel, and must print the same. |
//! | `TENCH_VALGRIND=1` | Our run is under valgrind, where a bad access or a leak fails it. |
//! | `TENCH_BLESS=1` | Writes the expectation first: from TensorFlow's run if there is one. |

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::target;

/// A path under this crate.
pub fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The library that cargo built beside this test.
pub fn our_library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libtensorflow.so")
}

/// What the command prints. It must succeed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    let [printed, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{printed}\n{errors}", output.status);
    printed
}

pub struct Program {
    name: String,
    folder: TempDir,
    arguments: Vec<OsString>,
    suits_tensorflow: bool,
}

impl Program {
    pub fn build(name: &str) -> Program {
        let folder = TempDir::new().unwrap();
        let program =
            Program { name: name.into(), folder, arguments: Vec::new(), suits_tensorflow: true };
        program.compile(name, "program", &[]);
        program
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Program {
        self.arguments.push(argument.as_ref().into());
        self
    }

    /// Builds another source as a shared object, and passes its path as the next argument.
    pub fn plugin(self, name: &str) -> Program {
        let path = self.compile(name, &format!("lib{name}.so"), &["-shared", "-fPIC"]);
        self.arg(path)
    }

    /// For a program that TensorFlow crashes on, or that checks a decision of tench's own.
    pub fn only_ours(self) -> Program {
        Program { suits_tensorflow: false, ..self }
    }

    pub fn check(self) {
        let is_set = |name| env::var_os(name).is_some();
        let reference = env::var_os("TENCH_LIBTENSORFLOW").filter(|_| self.suits_tensorflow);
        let theirs = reference.map(|library| self.run("theirs", Path::new(&library), false));
        let ours = || self.run("ours", &our_library(), is_set("TENCH_VALGRIND"));
        let path = in_crate(&format!("tests/c/programs/{}.txt", self.name));
        if is_set("TENCH_BLESS") {
            fs::write(&path, theirs.clone().unwrap_or_else(ours)).unwrap();
        }
        let expected = fs::read_to_string(&path).expect("the expectation is missing");
        if let Some(theirs) = theirs {
            assert_same(&expected, &theirs, "TensorFlow");
        }
        assert_same(&expected, &ours(), "tench");
    }

    fn compile(&self, source: &str, target: &str, flags: &[&str]) -> PathBuf {
        let target = self.folder.path().join(target);
        let mut cc = Command::new(target::c_compiler());
        cc.args(["-std=gnu11", "-g", "-Wall", "-Werror", "-pthread"]).args(flags);
        cc.arg("-I").arg(in_crate("include")).arg("-o").arg(&target);
        cc.arg(in_crate(&format!("tests/c/programs/{source}.c")));
        output_of(cc.arg(our_library()).arg("-lm"));
        target
    }

    /// Runs in an empty folder, where the soname leads to `library`.
    fn run(&self, label: &str, library: &Path, uses_valgrind: bool) -> String {
        let (folder, program) =
            (self.folder.path().join(label), self.folder.path().join("program"));
        fs::create_dir_all(&folder).unwrap();
        let _ = symlink(library, folder.join("libtensorflow.so.2"));
        let mut command =
            if uses_valgrind { Command::new("valgrind") } else { target::command(&program) };
        if uses_valgrind {
            command.args(["-q", "--error-exitcode=99", "--leak-check=full"]);
            command.args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]);
            command.arg(&program);
        }
        let search_path = env::join_paths([&folder, library.parent().unwrap()]).unwrap();
        command.args(&self.arguments).current_dir(&folder).env("LD_LIBRARY_PATH", search_path);
        output_of(command.env("TENCH_CACHE", "off"))
    }
}

fn assert_same(expected: &str, printed: &str, library: &str) {
    let lines = expected.lines().zip(printed.lines()).enumerate().filter(|(_, (a, b))| a != b);
    let lines = lines.take(20).map(|(at, (a, b))| format!("line {}\n- {a}\n+ {b}\n", at + 1));
    let (wanted, got) = (expected.lines().count(), printed.lines().count());
    let report: String = lines.collect();
    assert!(expected == printed, "{library} printed {got} lines, of {wanted} expected:\n{report}");
}
