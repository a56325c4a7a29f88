//! The limits belong to a process, so they are tested here, where each test has its own.

use std::fmt::Write;

use tench_formats::write_record;
use tench_protocol::{LoggedCall, LoggedRequest};
use tench_tensor::Tensor;

use crate::{DIGITS, SEVEN, Scratch, assert_has, tench};

fn node(name: &str, op: &str, inputs: &str, more: &str) -> String {
    let inputs = String::from_iter(inputs.split_whitespace().map(|it| format!("input: '{it}' ")));
    format!("{{ name: '{name}' op: '{op}' {inputs} {more} }}")
}

fn attr(key: &str, value: &str) -> String {
    format!("attr {{ key: '{key}' value {{ {value} }} }}")
}

fn constant(name: &str, tensor: &str) -> String {
    node(name, "Const", "", &attr("value", &format!("tensor {{ {tensor} }}")))
}

fn int(name: &str, value: i32) -> String {
    constant(name, &format!("dtype: DT_INT32 int_val: {value}"))
}

/// A function of `n` and `x`.
fn function(name: &str, nodes: &[String], results: &[&str]) -> String {
    let (mut outputs, mut body) = (String::new(), String::new());
    nodes.iter().for_each(|node| write!(body, "node_def {node} ").unwrap());
    for (at, result) in results.iter().enumerate() {
        write!(outputs, "output_arg {{ name: 'r{at}' }} ").unwrap();
        write!(body, "ret {{ key: 'r{at}' value: '{result}' }} ").unwrap();
    }
    let inputs = "input_arg { name: 'n' } input_arg { name: 'x' }";
    format!("function {{ signature {{ name: '{name}' {inputs} {outputs} }} {body} }}")
}

fn graph(nodes: &[String], functions: &[String]) -> String {
    let n = node("n", "Placeholder", "", &attr("dtype", "type: DT_INT32"));
    let nodes = String::from_iter(nodes.iter().chain([&n]).map(|node| format!("node {node}\n")));
    format!("{nodes} library {{ {} }}", functions.concat())
}

fn calling(key: &str, function: &str) -> String {
    attr(key, &format!("func {{ name: '{function}' }}"))
}

/// `y` is 0, after `n` trips that each make the state `result` by `step`.
fn looping(start: &[String], step: &[String], result: &str) -> String {
    let count = [int("one", 1), node("left", "Sub", "n one:output:0", "")];
    let functions = [
        function("step", &[step, &count].concat(), &["left:z:0", result]),
        function("more", &[], &["n"]),
    ];
    let repeat = node("w", "While", "n x", &(calling("cond", "more") + &calling("body", "step")));
    let after = [repeat, node("used", "Identity", "w:1", ""), node("y", "Identity", "w ^used", "")];
    graph(&[start, &after].concat(), &functions)
}

/// Replays a call with each `n` on one model, and gives the summary and the errors.
fn replay(graph: &str, limit: &str, calls: &[i32]) -> (String, String) {
    let (scratch, mut log) = (Scratch::new(), Vec::new());
    for &n in calls {
        let inputs = vec![("n".to_owned(), Tensor::scalar(n))];
        let request =
            LoggedRequest { signature: String::new(), inputs, output_filter: vec!["y".into()] };
        let record = LoggedCall::new(&request).unwrap().encode_with(None).unwrap();
        write_record(&mut log, &record).unwrap();
    }
    let (graph, log) = (scratch.write("graph.pbtxt", graph), scratch.write("log", log));
    let outcome = tench(&["replay", &graph, &log, "--limit", limit]);
    assert!(matches!(outcome.status, Some(0 | 1)), "{outcome:#?}");
    (outcome.stdout, outcome.stderr)
}

#[test]
fn whatever_a_loop_hoards_meets_the_memory_limit_and_the_model_lives_on() {
    let row = constant("x", "dtype: DT_FLOAT tensor_shape { dim { size: 1 } } float_val: 1");
    let floats = attr("element_dtype", "type: DT_FLOAT");
    let types = attr("key_dtype", "type: DT_INT32") + &attr("value_dtype", "type: DT_INT32");
    let graphs = [
        looping(
            &[row],
            &[int("axis", 0), node("c", "ConcatV2", "x x axis:output:0", &attr("N", "i: 2"))],
            "c:output:0",
        ),
        looping(
            &[constant("x", "dtype: DT_STRING string_val: 'a'")],
            &[node("c", "StringJoin", "x x", &attr("N", "i: 2"))],
            "c:output:0",
        ),
        looping(
            &[int("any", -1), node("x", "EmptyTensorList", "any any", &floats)],
            &[
                constant("item", "dtype: DT_FLOAT float_val: 1"),
                node("c", "TensorListPushBack", "x item:output:0", &floats),
            ],
            "c:output_handle:0",
        ),
        looping(
            &[node("x", "OptionalNone", "", "")],
            &[node("c", "OptionalFromValue", "x", "")],
            "c:optional:0",
        ),
        looping(
            &[node("x", "EmptyTensorMap", "", "")],
            &[node("c", "TensorMapInsert", "x n n", "")],
            "c:output_handle:0",
        ),
        looping(
            &[node("x", "AnonymousMutableHashTable", "", &types)],
            &[node("c", "LookupTableInsertV2", "x n n", "")],
            "x",
        ),
    ];
    for graph in graphs {
        let (summary, errors) = replay(&graph, "memory=2M", &[3, i32::MAX, 3]);
        assert_has(&errors, &["call 1: RESOURCE_EXHAUSTED", "memory of 2 MiB", "--limit memory=N"]);
        assert_has(&summary, &["1 failed, 2 answered"]);
    }
}

#[test]
fn a_tensor_may_be_as_large_as_the_limit() {
    let one = constant("one", "dtype: DT_FLOAT float_val: 1");
    let shape = node("shape", "Pack", "n", &attr("N", "i: 1"));
    let filling = graph(&[one, shape, node("y", "Fill", "shape one", "")], &[]);
    let (summary, errors) = replay(&filling, "tensor_size=1k", &[256, 257, 256]);
    assert_has(&errors, &["call 1: RESOURCE_EXHAUSTED", "[257]", "tensor_size of 1 KiB"]);
    assert_has(&summary, &["1 failed, 2 answered"]);
}

/// Branches within branches, which take the most stack for each level.
fn tower(depth: usize) -> String {
    let branch = |level: usize, inputs| {
        let sides = calling("then_branch", &format!("f{level}")) + &calling("else_branch", "f1");
        node("y", "If", inputs, &(sides + &attr("Tout", "list { type: DT_INT32 }")))
    };
    let above =
        |level| function(&format!("f{level}"), &[branch(level - 1, "n n x")], &["y:output:0"]);
    let mut functions = vec![function("f1", &[node("y", "Neg", "x", "")], &["y:y:0"])];
    functions.extend((2..=depth).map(above));
    graph(&[branch(depth, "n n n")], &functions)
}

#[test]
fn depths_can_be_lowered_and_raised_as_far_as_the_stack_allows() {
    let scratch = Scratch::new();
    let run = |text: String, limits: &[&str]| {
        let file = scratch.write("graph.pbtxt", text);
        tench(&[&["run", &file, "--fetch", "y", "--input", "n=7"], limits].concat())
    };
    run(tower(3), &["--limit", "call_depth=2"]).failure(&["INVALID_ARGUMENT", "call_depth of 2"]);
    run(tower(101), &[]).failure(&["INVALID_ARGUMENT", "--limit call_depth=N"]);
    assert_has(&run(tower(250), &["--limit", "call-depth=250"]).success().stdout, &["-7"]);

    let nested = |depth| tower(1) + &"unknown {".repeat(depth) + &"}".repeat(depth);
    run(nested(101), &[]).failure(&["INVALID_ARGUMENT", "--limit nesting=N"]);
    run(nested(250), &["--limit", "nesting=250"]).success();
}

#[test]
fn every_command_takes_a_limit() {
    let lines: [&[&str]; 4] = [
        &["run", DIGITS, "--input", SEVEN],
        &["inspect", DIGITS],
        &["show", "--dir", DIGITS],
        &["run", "--dir", DIGITS],
    ];
    for line in lines {
        let parts = ["RESOURCE_EXHAUSTED", "saved_model.pb", "message_size of 1 KiB"];
        tench(&[line, &["--limit", "message_size=1KiB"]].concat()).failure(&parts);
    }
    for wrong in ["memory", "size=1", "memory=0", "memory=-1", "nesting=1k", "call_depth=251"] {
        assert_eq!(tench(&["inspect", DIGITS, "--limit", wrong]).status, Some(2), "{wrong}");
    }
}

#[test]
fn a_path_can_be_allowed() {
    let scratch = Scratch::new();
    let note = scratch.write("notes/note.txt", "hello");
    let path = constant("path", &format!("dtype: DT_STRING string_val: '{note}'"));
    let file = scratch.write("graph.pbtxt", graph(&[path, node("y", "ReadFile", "path", "")], &[]));
    let line = ["run", &file, "--fetch", "y", "--allow-path", &scratch.path("notes")];
    tench(&line[..4]).failure(&["PERMISSION_DENIED", "note.txt", "--allow-path"]);
    assert_has(&tench(&line).success().stdout, &["hello"]);
}
