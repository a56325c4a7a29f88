use std::path::Path;

use crate::{COUNTER, DIGITS, STATEFUL, Scratch, assert_has, root, tench};

const CONTROL_FLOW: &str = "crates/tench/tests/fixtures/control_flow";

#[test]
fn an_exported_graph_gives_the_signatures_answers() {
    type Inputs<'a> = &'a [(&'a str, &'a str)];
    let cases: &[(&str, &str, Inputs)] = &[
        (DIGITS, "serving_default", &[("image", "examples/digits/seven.csv")]),
        (CONTROL_FLOW, "recurrent", &[("tokens", "[[1, 2, 3], [9, 0, 4]]")]),
        (CONTROL_FLOW, "choose", &[("x", "[1, 2]"), ("n", "1")]),
        ("crates/tench-graph/tests/fixtures/tf1", "serving_default", &[("x", "[1, 2, 3]")]),
    ];
    let scratch = Scratch::new();
    let file = scratch.path("frozen.pb");
    for &(model, signature, inputs) in cases {
        let line =
            ["export", model, "--format", "graphdef", "--signature", signature, "--output", &file];
        let listing = tench(&line).success().stdout;
        let tensor = |role: &str, key: &str| {
            let start = format!("  {role} {key}: ");
            listing.lines().find_map(|line| line.strip_prefix(&start)).unwrap()
        };
        let run = |line: &[&str], name: &dyn Fn(&str) -> String| {
            let inputs =
                Vec::from_iter(inputs.iter().map(|(k, v)| format!("--input={}={v}", name(k))));
            tench(&[line, &Vec::from_iter(inputs.iter().map(String::as_str))].concat()).json()
        };
        let expected = run(&["run", model, "--json", "--signature", signature], &|key| key.into());
        for (key, value) in expected.as_object().unwrap() {
            let fetch = tensor("output", key);
            let got = run(&["run", &file, "--json", "--fetch", fetch], &|key| {
                tensor("input", key).into()
            });
            assert_eq!(got[fetch], *value, "{model} {signature}");
        }
    }
}

#[test]
fn state_that_cannot_be_baked_is_refused() {
    let scratch = Scratch::new();
    let file = scratch.path("frozen.pb");
    for (signature, cause) in [("add", "AssignAddVariableOp"), ("lookup", "lookup table")] {
        tench(&["export", STATEFUL, "--signature", signature, "--output", &file]).failure(&[cause]);
    }
    assert!(!Path::new(&file).exists());
}

#[test]
fn a_graph_is_not_pruned_over_itself() {
    let scratch = Scratch::new();
    let file = scratch.write("graph.pbtxt", "node { name: 'x' op: 'Placeholder' }");
    tench(&["export", &file, "--fetch", "x", "--output", &file]).failure(&["the model itself"]);
}

#[test]
fn k4_a_baked_model_runs_with_no_checkpoint() {
    let scratch = Scratch::new();
    let baked = scratch.path("baked");
    let bake =
        |model: &str| tench(&["export", model, "--format", "saved-model", "--output", &baked]);
    let run = |model: &str, line: &[&str]| tench(&[&["run", model, "--json"], line].concat());
    let cases: [(&str, &[&str]); 5] = [
        ("crates/tench-graph/tests/fixtures/tf1", &["--input", "x=[1, 2, 3]"]),
        (COUNTER, &["--signature", "add", "--input", "amount=2"]),
        (STATEFUL, &["--signature", "add", "--input", "x=[1, 1]"]),
        (STATEFUL, &["--signature", "lookup", "--input", r#"words=["c", "z"]"#]),
        (STATEFUL, &["--signature", "read"]),
    ];
    for (model, line) in cases {
        bake(model).success();
        assert!(!Path::new(&baked).join("variables").exists());
        assert_eq!(run(&baked, line).json(), run(model, line).json(), "{model}");
    }
    assert_eq!(run(&baked, cases[4].1).json()["y"], serde_json::json!([1.0, 2.0]));
    bake(&baked).failure(&["the model itself"]);
    bake("crates/tench/tests/fixtures/tables").failure(&["UNIMPLEMENTED", "mutable table"]);
}

#[test]
fn rule_k_baking_skips_a_variable_with_no_live_value() {
    let scratch = Scratch::new();
    for file in ["saved_model.pb", "assets/words.txt"] {
        let contents = std::fs::read(root().join(STATEFUL).join(file)).unwrap();
        scratch.write(&format!("model/{file}"), contents);
    }
    let (model, baked) = (scratch.path("model"), scratch.path("baked"));
    let outcome = tench(&["export", &model, "--format", "saved-model", "--output", &baked]);
    assert_has(&outcome.success().stderr, &["'v' was never initialised, so it is left out"]);
    tench(&["run", &baked, "--signature", "read"]).failure(&["FAILED_PRECONDITION", "'v'"]);
}
