use serde_json::json;

use crate::{Outcome, STATEFUL, Scratch, assert_has, tench};

const TF1: &str = "crates/tench-graph/tests/fixtures/tf1";

/// Gives back its strings.
const ECHO: &str = "meta_graphs { meta_info_def { tags: 'serve' }
    graph_def { node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } } }
    signature_def { key: 'echo' value {
        inputs { key: 'x' value { name: 'x:0' dtype: DT_STRING } }
        outputs { key: 'y' value { name: 'x:0' dtype: DT_STRING } } } } }";

fn run(folder: &str, signature: &str, rest: &[&str]) -> Outcome {
    tench(
        &[&["run", "--dir", folder, "--tag_set", "serve", "--signature_def", signature], rest]
            .concat(),
    )
}

/// The output `y`, read back from its file.
fn output(folder: &str, signature: &str, inputs: &[&str], dtype: &str) -> serde_json::Value {
    let scratch = Scratch::new();
    let outdir = scratch.path("out");
    let line = [inputs, &["--outdir", &outdir]].concat();
    assert_has(&run(folder, signature, &line).success().stdout, &["Result for output key y:"]);
    run(folder, signature, &line).failure(&["y.npy", "--overwrite"]);
    let node = format!(
        "node {{ name: 'y' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: {dtype} }} }} }}"
    );
    let (graph, input) = (scratch.write("y.pbtxt", node), format!("y={outdir}/y.npy"));
    tench(&["run", &graph, "--fetch", "y", "--input", &input, "--json"]).json()["y"].take()
}

#[test]
fn show_and_scan_describe_the_file() {
    let cases: &[(&[&str], &str)] = &[
        (&["show"], "tag-sets:\n'serve'\n"),
        (&["show", "--tag_set", "serve"], "SignatureDef key: \"serving_default\"\n"),
        (&["show", "--all"], "signature_def['serving_default']:\n  The given"),
        (
            &["show", "--tag_set=serve", "--signature_def=serving_default"],
            "  inputs['x'] tensor_info:\n      dtype: DT_INT32\n      shape: (3)\n      name: x:0\n",
        ),
        (&["scan"], "contains the following denylisted ops: {'ReadFile'}"),
        (&["scan", "--op_denylist", "PyFunc"], "does not contain"),
    ];
    for (line, expected) in cases {
        assert_has(&tench(&[line, &["--dir", TF1][..]].concat()).success().stdout, &[expected]);
    }
    tench(&["show", "--dir", TF1, "--tag_set", "train"]).failure(&["'train'", "serve"]);
}

#[test]
fn run_reads_files_and_expressions() {
    let scratch = Scratch::new();
    let file = format!("x={}", scratch.write("x.json", "[3, 4]"));
    let cases: &[(&[&str], [f32; 2])] = &[
        (&["--input_exprs", "x=np.ones((2,), dtype=np.float32); factor=(-2.5e0)"], [-2.5, -5.0]),
        (&["--input_exprs=x=np.zeros(2)"], [0.0, 0.0]),
        (&["--inputs", &file, "--input_exprs", "factor=2;"], [6.0, 16.0]),
    ];
    for (inputs, expected) in cases {
        assert_eq!(output(STATEFUL, "scale", inputs, "DT_FLOAT"), json!(expected));
    }
    for code in ["x=np.ones(2)*2", "x=[i for i in range(2)]", "x=np.random.rand(2)", "x=[1, 'a"] {
        run(STATEFUL, "scale", &["--input_exprs", code]).failure(&["code is never run"]);
    }
    let deep = format!("x={}", "[".repeat(10_000));
    run(STATEFUL, "scale", &["--input_exprs", &deep]).failure(&["nested"]);
}

#[test]
fn run_reads_strings_and_examples() {
    let scratch = Scratch::new();
    scratch.write("echo/saved_model.pbtxt", ECHO);
    let echo = |inputs: &[&str]| output(&scratch.path("echo"), "echo", inputs, "DT_STRING");
    assert_eq!(
        echo(&["--input_exprs", r#"x=['a;b', b"\x41\"", '\xe9']"#]),
        json!(["a;b", "A\"", "é"])
    );
    let examples = echo(&["--input_examples", r#"x=[{"a": [7]}, {'a': ['z']}, {"a": [2.0]}]"#]);
    let expected = [
        "\n\x0c\n\n\n\x01a\x12\x05\x1a\x03\n\x01\x07",
        "\n\x0c\n\n\n\x01a\x12\x05\n\x03\n\x01z",
        "\n\x0f\n\r\n\x01a\x12\x08\x12\x06\n\x04\0\0\0@",
    ];
    assert_eq!(examples, json!(expected));
}
