use crate::{COUNTER, DIGITS, Scratch, assert_has, tench};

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
