use std::process::Command;

use crate::{Outcome, Scratch, assert_has, command, tench};

#[test]
fn each_shell_gets_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = tench(&["completions", shell]).success().stdout;
        assert_has(&script, &["inspect", "aot_compile_cpu", "min-cluster-size"]);
    }
    let unknown = tench(&["completions", "csh"]);
    assert_eq!(unknown.status, Some(2));
    assert_has(&unknown.stderr, &["csh", "bash", "zsh", "fish"]);
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_options_and_values() {
    const COMPLETE: &str = r#"
        source "$0"
        COMP_WORDS=(tench "$@") COMP_CWORD=$#
        _tench tench "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
        echo "${COMPREPLY[@]}""#;
    let scratch = Scratch::new();
    let script = scratch.write("tench.bash", tench(&["completions", "bash"]).success().stdout);
    let complete = |words: &[&str]| {
        let mut bash = Command::new("bash");
        Outcome::of(bash.args(["-c", COMPLETE, &script]).args(words)).success().stdout
    };
    assert_eq!(complete(&["insp"]), "inspect\n");
    assert_eq!(complete(&["run", "--thr"]), "--threads\n");
    assert_eq!(complete(&["cache", "cl"]), "clear\n");
    assert_eq!(complete(&["export", "--format", "sta"]), "stablehlo\n");
}

#[test]
fn zsh_offers_options_after_the_model() {
    let script = tench(&["completions", "zsh"]).success().stdout;
    assert!(script.contains("'*:more_inputs") && !script.contains("'*::"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command(&["completions", "zsh"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
