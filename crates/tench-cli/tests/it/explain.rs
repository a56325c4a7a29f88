use crate::{COUNTER, DIGITS, STATEFUL, Scratch, assert_has, tench};

/// A host op between two clusters, in a function, with a name that is markup in every format.
const MIXED: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "before" op: "Neg" input: "x" }
node { name: "<b>\"&\\\n" op: "parse" input: "before" }
node { name: "y" op: "Neg" input: "<b>\"&\\\n" }
library { function {
  signature { name: "parse" input_arg { name: "x" } output_arg { name: "y" } }
  node_def { name: "text" op: "AsString" input: "x" }
  node_def { name: "back" op: "StringToNumber" input: "text:output:0" }
  ret { key: "y" value: "back:output:0" }
} }"#;

fn explain_mixed(flags: &[&str]) -> String {
    let scratch = Scratch::new();
    tench(&[&["explain", &scratch.write("mixed.pbtxt", MIXED)], flags].concat()).success().stdout
}

#[test]
fn a_numeric_model_is_one_cluster() {
    let text = tench(&["explain", DIGITS]).success().stdout;
    assert_has(&text, &["signature serving_default\n  1 cluster, 0 host steps", "MatMul"]);
    tench(&["explain", DIGITS, "--signature", "x"]).failure(&["NOT_FOUND", "'serving_default'"]);
}

#[test]
fn each_host_op_has_its_reason_and_its_call_stack() {
    let expected = r#"fetching y:0
  2 clusters, 2 host steps
  cluster 1, 1 node: 1 Neg
  host AsString '<b>"&\\n/text': it works on strings
      in 'parse', called by '<b>"&\\n'
  host StringToNumber '<b>"&\\n/back': it works on strings
      in 'parse', called by '<b>"&\\n'
  cluster 2, 1 node: 1 Neg
"#;
    assert_eq!(explain_mixed(&[]), expected);
    assert_has(&explain_mixed(&["--fetch", "before"]), &["1 cluster, 0 host steps"]);
}

#[test]
fn a_host_loop_shows_the_clusters_inside_it() {
    let model = "crates/tench/tests/fixtures/control_flow";
    let text = tench(&["explain", model, "--signature", "count_on_host"]).success().stdout;
    assert_has(&text, &["  host StatelessWhile", "it carries strings", "    condition: cluster"]);
}

#[test]
fn a_model_that_cannot_run_is_explained_too() {
    let text = tench(&["explain", COUNTER]).success().stdout;
    assert_has(&text, &["cannot run: UNIMPLEMENTED", "host CustomEncode 'first': tench cannot"]);
}

#[test]
fn names_stay_text_in_the_pictures() {
    let dot = explain_mixed(&["--dot"]);
    assert_has(&dot, &["digraph", r#"'<b>\"&amp;\\\\n/text'"#, "n0_0 -> n0_1", "n0_2 -> n0_3"]);
    let page = explain_mixed(&["--html"]);
    assert_has(&page, &["<svg", "&lt;b&gt;&quot;&amp;", "<td>it works on strings</td>"]);
    assert!(["<b>", "<script", "http"].iter().all(|part| !page.contains(part)), "{page}");
}

fn explain_chain(ops: &[&str], flags: &[&str]) -> String {
    let mut graph = "node { name: 'n0' op: 'Placeholder' }".to_owned();
    for (at, op) in ops.iter().enumerate() {
        graph += &format!("node {{ name: 'n{}' op: '{op}' input: 'n{at}' }}", at + 1);
    }
    let scratch = Scratch::new();
    tench(&[&["explain", &scratch.write("chain.pbtxt", graph)], flags].concat()).success().stdout
}

#[test]
fn h3_a_minimum_size_leaves_a_chain_of_three_unclustered() {
    let flags = ["--min-cluster-size", "4"];
    let parts = ["0 clusters, 3 lone ops", "alone Neg 'n3': its cluster would have 3 of the 4"];
    assert_has(&explain_chain(&["Neg"; 3], &flags), &parts);
    assert_has(&explain_chain(&["Neg"; 4], &flags), &["cluster 1, 4 nodes"]);
}

#[test]
fn rule_h_filters_give_their_names_as_reasons() {
    for (filter, op) in [
        ("random", "RandomShuffle"),
        ("asserts", "CheckNumerics"),
        ("variants", "TensorListLength"),
        ("slow", "MatrixInverse"),
        ("inexact", "Svd"),
    ] {
        let text = explain_chain(&["Neg", op, "Neg"], &["--unclustered", filter]);
        assert_has(&text, &["2 clusters", &format!("{op} 'n2': the filter '{filter}'")]);
    }
    let line = ["--signature", "add_then_assert", "--unclustered", "string-constants"];
    let text = tench(&[&["explain", STATEFUL], &line[..]].concat()).success().stdout;
    assert_has(&text, &["the filter 'string-constants'"]);
}

#[test]
fn rule_h_the_whole_graphs_arguments_and_marks_are_reported() {
    let scratch = Scratch::new();
    let graph = "node { name: 'a' op: '_Arg' }
        node { name: 'y' op: 'Neg' input: 'a' attr { key: '_tpu_replicate' value { s: 'c' } } }";
    let outcome = tench(&["explain", &scratch.write("g.pbtxt", graph), "--fetch", "y"]).success();
    assert_has(&outcome.stdout, &["_Arg 'a': it is an argument or a result of the whole graph"]);
    assert_has(&outcome.stderr, &["marked for replication"]);
}

#[test]
fn rule_k_a_variable_is_a_global_that_is_mutable_only_where_it_is_written() {
    let explain = |name| tench(&["explain", STATEFUL, "--signature", name]).success().stdout;
    assert_has(&explain("scale"), &["1 variable, only read"]);
    assert_has(&explain("add"), &["1 variable, 1 written: v (float32[?])"]);
}

#[test]
fn rule_h_the_ir_is_printed_before_or_after_the_passes() {
    let ir = |flags: &[&str]| tench(&[&["ir", DIGITS], flags].concat());
    let lowered = ir(&["--shape", "image=1x8x8"]).success().stdout;
    let optimized = ir(&["--shape", "image=1x8x8", "--optimized"]).success().stdout;
    assert_has(&lowered, &["dot", "return"]);
    assert!(optimized.contains("dot") && optimized != lowered, "{lowered}{optimized}");
    ir(&[]).failure(&["'image'", "missing"]);
}
