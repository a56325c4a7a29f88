use std::process::Command;

use crate::{DIGITS, SEVEN, Scratch, assert_has, command, root, tench};

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn info(folder: &str) -> serde_json::Value {
    tench(&["cache", "info", "--json", "--cache-dir", folder]).json()
}

#[test]
fn a_second_process_generates_no_code() {
    let scratch = Scratch::new();
    let folder = scratch.path("cache");
    let bench = || tench(&["bench", DIGITS, "--seconds", "0", "--cache-dir", &folder]).success();
    assert_has(&bench().stdout, &["disk cache  0 found, 3 written, "]);
    assert_has(&bench().stdout, &["disk cache  3 found, 0 written, 0 kernels generated"]);
}

#[test]
fn info_shows_the_folder_and_clear_empties_it() {
    let scratch = Scratch::new();
    let folder = scratch.path("cache");
    let mine = scratch.write("cache/notes.txt", "mine");
    tench(&["run", DIGITS, "--input", SEVEN, "--cache-dir", &folder]).success();
    let status = info(&folder);
    assert!(status["entries"] == 3 && status["bytes"].as_u64() > Some(1000), "{status}");
    if cfg!(target_os = "linux") {
        let real = std::fs::canonicalize(&folder).unwrap();
        assert!(real.starts_with(status["mount_point"].as_str().unwrap()), "{status}");
        assert_ne!(status["device"], "unknown");
    }
    let text = tench(&["cache", "info", "--cache-dir", &folder, "--cache-limit", "3M"]).success();
    assert_has(&text.stdout, &[&folder, "limit        3.0 MiB", "mount point  ", "device  "]);

    assert_has(&tench(&["cache", "clear", "--cache-dir", &folder]).success().stdout, &["removed"]);
    assert!(info(&folder)["bytes"] == 0 && std::fs::exists(mine).unwrap());
}

#[test]
fn the_environment_moves_it_and_turns_it_off() {
    let scratch = Scratch::new();
    let home = scratch.path("");
    let entries_after = |settings: &[(&str, &str)], folder: &str| {
        let mut run = command(&["run", DIGITS, "--input", SEVEN]);
        for name in ["TENCH_CACHE", "TENCH_CACHE_DIR", "TENCH_CACHE_LIMIT", "XDG_CACHE_HOME"] {
            run.env_remove(name);
        }
        stdout(run.env("HOME", &home).envs(settings.iter().copied()));
        info(&scratch.path(folder))["entries"].as_u64().unwrap()
    };
    let usual = if cfg!(target_os = "macos") { "Library/Caches/tench" } else { ".cache/tench" };
    for setting in
        [("TENCH_CACHE", "off"), ("TENCH_CACHE", "read-only"), ("TENCH_CACHE_LIMIT", "0")]
    {
        assert_eq!((entries_after(&[setting], usual), scratch.file_count()), (0, 0));
    }
    assert_eq!(entries_after(&[("XDG_CACHE_HOME", &scratch.path("xdg"))], "xdg/tench"), 3);
    assert_eq!(entries_after(&[("TENCH_CACHE_DIR", &scratch.path("own"))], "own"), 3);
    assert_eq!(entries_after(&[], usual), 3);

    for (name, value) in [("TENCH_CACHE", "maybe"), ("TENCH_CACHE_LIMIT", "-1")] {
        let mut run = command(&["run", DIGITS, "--input", SEVEN, "--cache-dir", &home]);
        let output = run.env(name, value).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), &[name, value]);
    }
}

#[test]
fn a_disk_that_takes_nothing_only_costs_speed() {
    let scratch = Scratch::new();
    let arguments = ["run", DIGITS, "--input", SEVEN, "--json", "--cache-dir"];
    let expected = tench(&arguments[..5]).success().stdout;
    assert_eq!(stdout(command(&arguments).arg(scratch.write("file", ""))), expected);

    // qemu-user writes files of its own, so it would not survive the limit.
    if !crate::target::runner().is_empty() {
        return;
    }
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 0 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_tench")]);
    limited.args(arguments).arg(scratch.path("full")).current_dir(root());
    assert_eq!(stdout(&mut limited), expected);
    assert_eq!(info(&scratch.path("full"))["entries"], 0);
}
