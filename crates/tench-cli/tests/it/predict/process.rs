//! Signals, full disks, pipes, terminals and memory.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::{MODEL, predict, read};
use crate::{Outcome, Scratch, assert_has, command, root, target};

const ROW: &str = "{\"x\": [1, 2, 3]}\n";

fn start(output: &str, flags: &[&str]) -> Child {
    let mut command = command(&["predict", MODEL, "-", "--output", output]);
    command.args(flags).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Returns once all but a pipe's and the queues' worth of them are scored.
fn feed(run: &mut Child, rows: usize) {
    run.stdin.as_mut().unwrap().write_all(ROW.repeat(rows).as_bytes()).unwrap();
}

/// A shell's words for scoring `input` into `output`.
fn line(input: &str, output: &str) -> String {
    let (runner, program) = (target::runner(), env!("CARGO_BIN_EXE_tench"));
    format!("{runner} '{program}' predict {MODEL} '{input}' -o '{output}'")
}

fn shell(line: &str) -> Outcome {
    Outcome::of(Command::new("sh").args(["-c", line]).current_dir(root()))
}

#[test]
fn a_signal_leaves_the_old_output() {
    for (signal, status) in [("INT", Some(130)), ("TERM", Some(143)), ("KILL", None)] {
        let scratch = Scratch::new();
        let output = scratch.write("out.jsonl", "old");
        let mut run = start(&output, &[]);
        feed(&mut run, 1000);
        while scratch.file_count() < 2 {
            assert!(run.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(5));
        }
        // The input stays open, so the run is waiting for more.
        let _input = run.stdin.take();
        // Twice, as `timeout` sends it.
        shell(&format!("kill -{signal} {0} {0}", run.id())).success();
        assert_eq!((run.wait().unwrap().code(), read(&output)), (status, "old".to_owned()));
        let names = fs::read_dir(scratch.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        let others = Vec::from_iter(names.filter(|name| name != "out.jsonl"));
        assert_eq!(others.len(), usize::from(status.is_none()));
        assert!(others.iter().all(|name| name.to_str().unwrap().starts_with(".tench-")));
    }
}

#[test]
fn a_full_disk_leaves_the_old_output() {
    let scratch = Scratch::new();
    let (input, output) =
        (scratch.write("a.jsonl", ROW.repeat(2000)), scratch.write("out.csv", "old"));
    shell(&format!("ulimit -f 8; {} --cache off", line(&input, &output))).failure(&["out.csv"]);
    assert_eq!((read(&output), scratch.file_count()), ("old".to_owned(), 2));
    predict(&input, "/dev/full", "").failure(&["RESOURCE_EXHAUSTED", "/dev/full"]);
}

#[test]
fn an_output_that_is_an_input_is_refused() {
    let scratch = Scratch::new();
    let (input, link) = (scratch.write("in/a.jsonl", ROW), scratch.path("link.jsonl"));
    fs::hard_link(&input, &link).unwrap();
    let other = scratch.path("b.jsonl");
    let runs = [
        predict(&input, &input, ""),
        predict(&input, &link, ""),
        predict(&input, &other, &format!("--bad-rows {input}")),
        predict(&input, &other, &format!("--bad-rows {other}")),
        predict(&scratch.path("in"), &scratch.path("in/new.jsonl"), ""),
        predict(&input, &scratch.path("b.xlsx"), ""),
        shell(&format!("{} < '{input}'", line("-", &input))),
        shell(&format!("{} >> '{input}'", line(&input, "-"))),
    ];
    runs.iter().for_each(|run| assert_eq!(run.status, Some(2), "{run:#?}"));
    assert_eq!((read(&input), scratch.file_count()), (ROW.to_owned(), 2));
}

#[test]
fn a_reader_that_leaves_ends_the_run_quietly() {
    let run =
        shell(&format!("yes '[1, 2, 3]' 2>/dev/null | {} | head -1", line("-", "-"))).success();
    assert_eq!((&*run.stdout, &*run.stderr), ("{\"sum\":6.0,\"twice\":[2.0,4.0,6.0]}\n", ""));
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let scratch = Scratch::new();
    let line = line(&scratch.write("a.jsonl", ROW.repeat(600)), &scratch.path("b.csv"));
    assert_eq!(shell(&line).success().stderr.lines().count(), 1);
    let shown =
        shell(&format!("TERM=xterm script -qec \"stty cols 100; {line}\" /dev/null")).success();
    assert_has(&shown.stdout, &["% ", " rows, ", " rows/s, ", " left", "scored 600 rows"]);
}

#[test]
fn ten_times_the_rows_take_the_same_memory() {
    const ROWS: usize = 20_000;
    let peak_kib = |run: &Child| {
        let status = read(&format!("/proc/{}/status", run.id()));
        let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next();
        peak.unwrap().parse::<usize>().unwrap()
    };
    let mut run = start("/dev/null", &["--keep", "x"]);
    feed(&mut run, ROWS);
    let before = peak_kib(&run);
    feed(&mut run, 9 * ROWS);
    // Keeping the rows' keys alone would take 15 MB.
    let growth = peak_kib(&run) - before;
    assert_has(
        &String::from_utf8(run.wait_with_output().unwrap().stderr).unwrap(),
        &["200000 rows"],
    );
    assert!(growth < 2048, "{growth} KiB");
}
