//! The example as a user runs it: alone, on several devices, and under `mpirun`.
#![cfg(unix)]

#[path = "../../../crates/tench-parallel/tests/mpi/launcher.rs"]
mod launcher;
#[path = "../../../crates/tench-cli/tests/it/target.rs"]
mod target;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use data_parallel::{Trainer, UNTRAINED};
use tench::{Model, Tensor};

/// Cargo builds an example for the tests unless they are picked with `--test`, but gives no path.
fn program() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let program = test.parent().unwrap().with_file_name("examples").join("data-parallel");
    assert!(program.exists(), "run `cargo test -p data-parallel`, which builds the example");
    program
}

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn ranks(&self, count: usize, options: &[&str]) -> Command {
        let mut command = launcher::mpirun(count, self.0.path());
        command.args(options).args(target::runner().split_whitespace()).arg(program());
        command
    }

    /// The weights of the checkpoint `name` after training it up to `steps`.
    fn train(&self, mut command: Command, name: &str, devices: usize, steps: i64) -> Vec<f32> {
        command.arg(self.path(name)).args(["--batch", "64", "--devices", &devices.to_string()]);
        let output = command.args(["--steps", &steps.to_string()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let (step, weights) = read(&self.path(name));
        assert_eq!(step, steps);
        weights
    }
}

fn alone() -> Command {
    target::command(program())
}

fn read(checkpoint: &Path) -> (i64, Vec<f32>) {
    let model = Model::load(checkpoint).unwrap();
    let names = model.variables().iter().map(|spec| spec.name()).filter(|&name| name != "step");
    let weights = names.flat_map(|name| model.variable(name).unwrap().as_slice().unwrap().to_vec());
    (model.variable("step").unwrap().as_slice().unwrap()[0], weights.collect())
}

fn assert_close(actual: &[f32], expected: &[f32]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!((actual - expected).abs() <= 1e-5, "{actual} is not {expected}");
    }
}

#[test]
fn two_replicas_have_the_losses_that_tensorflow_has_on_the_joined_batch() {
    const POINTS: [[f32; 2]; 4] = [[0.5, -0.25], [-0.75, 0.125], [0.25, 0.5], [0.0, -1.0]];
    let pair = |rows: std::ops::Range<usize>| {
        let at = rows.start % 4;
        let points = Tensor::new(&[2, 2], POINTS[at..at + 2].as_flattened())?;
        Ok([points, Tensor::new(&[2], &[at as i32, at as i32 + 1])?])
    };
    let mut trainer = Trainer::new(Model::load(UNTRAINED).unwrap(), 2, 4, pair).unwrap();
    let losses = Vec::from_iter((0..4).map(|_| trainer.step().unwrap()));
    assert_close(&losses, &[1.630621, 0.841598, 0.504920, 0.408055]);
}

#[test]
fn replicas_learn_what_one_device_learns_from_the_joined_batch() {
    let scratch = Scratch::new();
    let one = scratch.train(alone(), "one", 1, 10);
    assert_close(&scratch.train(alone(), "four", 4, 10), &one);
    scratch.train(alone(), "resumed", 1, 4);
    assert!(scratch.train(alone(), "resumed", 1, 10) == one);

    let accuracy = |path: &Path| data_parallel::accuracy(&Model::load(path).unwrap()).unwrap();
    scratch.train(alone(), "trained", 2, 1500);
    assert!(accuracy(UNTRAINED.as_ref()) < 0.4);
    assert!(accuracy(&scratch.path("trained")) > 0.9);
}

#[test]
#[ignore = "needs mpirun"]
fn mpi_ranks_learn_what_one_process_learns_from_the_joined_batch() {
    let scratch = Scratch::new();
    let ranks = scratch.train(scratch.ranks(2, &[]), "ranks", 1, 10);
    assert_close(&ranks, &scratch.train(alone(), "one", 1, 10));
    // The same replicas give the same bits, wherever they run.
    assert!(ranks == scratch.train(alone(), "two", 2, 10));
    let mixed = scratch.train(scratch.ranks(2, &[]), "mixed", 2, 10);
    assert!(mixed == scratch.train(alone(), "four", 4, 10));
}

/// Kills a rank while rank 0 saves after every step. Gives `mpirun`'s success and its errors.
fn kill_a_rank(victim: usize, options: &[&str]) -> (bool, String) {
    let scratch = Scratch::new();
    let (checkpoint, log) = (scratch.path("killed"), scratch.path("errors"));
    let mut command = scratch.ranks(2, options);
    command.arg(&checkpoint).args(["--batch", "64", "--steps", "20000", "--save-every", "1"]);
    command.env("TENCH_MPI_TIMEOUT", "3").stdout(Stdio::piped());
    let mut mpirun = command.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();
    let mut lines = BufReader::new(mpirun.stdout.take().unwrap()).lines().map(Result::unwrap);

    let (mut process, mut saves) = (None, 0);
    let greeting = format!("rank {victim} of 2 is process ");
    while process.is_none() || saves < 3 {
        let line = lines.next().expect("the ranks should still be running");
        process = process.or(line.strip_prefix(&greeting).map(|id| id.parse::<u32>().unwrap()));
        saves += usize::from(line.ends_with("saved"));
    }
    let kill = format!("kill -KILL {}", process.unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    lines.for_each(drop);
    let status = mpirun.wait().unwrap();

    let (step, weights) = read(&checkpoint);
    assert!((3..20_000).contains(&step));
    assert!(weights == scratch.train(alone(), "unharmed", 2, step));
    scratch.train(alone(), "killed", 2, step + 1);
    (status.success(), std::fs::read_to_string(log).unwrap())
}

#[test]
#[ignore = "needs mpirun"]
fn mpi_killing_the_rank_that_saves_fails_the_job_and_leaves_a_whole_checkpoint() {
    let (has_succeeded, errors) = kill_a_rank(0, &[]);
    assert!(!has_succeeded, "{errors}");
}

#[test]
#[ignore = "needs mpirun"]
fn mpi_a_survivor_fails_by_itself_where_open_mpi_leaves_it_running() {
    let (_, errors) = kill_a_rank(1, &["--enable-recovery"]);
    assert!(errors.contains("error: UNAVAILABLE") && errors.contains("of rank 1"), "{errors}");
}
