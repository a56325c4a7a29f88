use std::path::Path;

use crate::{DIGITS, STATEFUL, Scratch, tench};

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
