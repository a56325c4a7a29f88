//! Which columns feed which inputs, and what their values become.

use serde_json::json;

use super::{predict, score};
use crate::{GRAPH, Scratch, assert_has, tench};

#[test]
fn a_vector_comes_from_named_numbered_or_all_columns() {
    let twice = |table: &str, flags| score("a.csv", table, flags).column("twice");
    let want = json!([[2.0, 4.0, 6.0]]);
    assert_eq!(twice("c,id,b,a\n3,9,2,1\n", "--column x=a,b,c"), want);
    assert_eq!(twice("id,a,b,c,d\n9,1,2,3,4\n", "--column x=a..c"), want);
    assert_eq!(twice("id,a,b,c\n9,1,2,3\n", "--keep id"), want);
    assert_eq!(twice(",0,1,2\n0,1,2,3\n", ""), want);
    assert_eq!(twice("1,2,3\n", ""), want);
    score("a.csv", "id,a,b,c\n9,1,2,3\n", "").failure(&["input 'x' has no column", "'id', 'a'"]);
    // A first row with a fault is not passed over as a header.
    score("a.csv", "1,NA,3\n4,5,6\n", "").failure(&["input 'x' has no column"]);
}

#[test]
fn wrong_names_are_refused_before_any_row() {
    let row = r#"{"x": [1, 2, 3], "sum": 1}"#;
    score("a.jsonl", row, "--column y=x").failure(&["--column", "no 'y'"]);
    score("a.jsonl", row, "--column x=y").failure(&["no column 'y'"]);
    score("a.jsonl", row, "--keep id").failure(&["--keep", "no column 'id'"]);
    score("a.jsonl", row, "--keep sum").failure(&["two columns named 'sum'"]);
    score("a.jsonl", row, "--fill x=none").failure(&["--fill x", "not a plain number"]);
    score("a.csv", "x,x\n1,2\n", "--signature column").failure(&["two columns are named 'x'"]);
}

#[test]
fn keys_are_copied_exactly() {
    let row = r#"{"id": 123456789012345678901234567890, "k": [1.10], "other": {"a": []}, "x": 1}"#;
    let printed = score("a.jsonl", row, "--signature column --keep id,k").success().stdout;
    assert_eq!(printed, "{\"id\":123456789012345678901234567890,\"k\":[1.10],\"twice\":[2.0]}\n");
    assert_eq!(
        score("a.csv", "id,x\n007,1\n", "--signature column --keep id").column("id"),
        json!(["007"])
    );
}

#[test]
fn integers_are_exact_or_refused() {
    let long = "--signature long";
    let same =
        score("a.csv", "n\n9007199254740993\n-9223372036854775808\n3.0\n", long).column("same");
    assert_eq!(same, json!([9007199254740993i64, i64::MIN, 3]));
    score("a.jsonl", r#"{"n": 9223372036854775808}"#, long).failure(&["out of range for int64"]);
    score("a.jsonl", r#"{"n": 9007199254740993.0}"#, long).failure(&["too large to be exact"]);
    score("a.jsonl", r#"{"n": 1.5}"#, long).failure(&["not a whole number"]);
    score("a.csv", "n\n4294967296\n", "--signature pick").failure(&["out of range for int32"]);
    score("a.jsonl", "[1, 2, 1e39]", "").failure(&["at [2]", "out of range for float32"]);
}

#[test]
fn a_missing_value_is_bad_unless_something_stands_for_it() {
    let table = "x_0,x_1,x_2\n1,,3\n";
    score("a.csv", table, "").failure(&["row 1 (line 2)", "column 'x_1'", "null or empty"]);
    assert_eq!(score("a.csv", table, "--fill x=10").column("sum"), json!([14.0]));
    // With one column, a blank line is how polars writes a null.
    score("a.csv", "x\n1\n\n2\n", "--signature column")
        .failure(&["row 2 (line 3)", "null or empty"]);
    let filled = score("a.csv", "s\n\"\"\n\nb\n", "--signature text --fill s=?").column("same");
    assert_eq!(filled, json!(["", "?", "b"]));
    assert_eq!(
        score("a.csv", "x\n2\n", "--signature scale --fill y=4").column("product"),
        json!([8.0])
    );
}

#[test]
fn inputs_with_defaults_may_be_left_out_of_any_row() {
    let rows = "{\"x\": 1}\n{\"x\": 2, \"y\": 3}\n{\"x\": 3, \"y\": null}\n{\"x\": 4}";
    assert_eq!(
        score("a.jsonl", rows, "--signature scale").column("product"),
        json!([10.0, 6.0, 30.0, 40.0])
    );
    assert_has(
        &score("a.csv", "x\n2\n", "--signature scale").stderr,
        &["input 'y'", "its default"],
    );
}

#[test]
fn strings_may_be_bytes() {
    let rows = "{\"s\": {\"b64\": \"/wA=\"}}\n{\"s\": \"\\u00e9\\n\"}\n{\"s\": \"[a]\"}";
    let want = json!([{"b64": "/wA="}, "é\n", "[a]"]);
    assert_eq!(score("a.jsonl", rows, "--signature text").column("same"), want);
    let scratch = Scratch::new();
    for name in ["b.csv", "b.parquet", "b.tfrecord"] {
        predict(&scratch.write("a.jsonl", rows), &scratch.path(name), "--signature text").success();
        assert_eq!(
            predict(&scratch.path(name), "-", "--signature text --column s=same").column("same"),
            want
        );
    }
    score("a.csv", b"s\nK\xf6ln\n", "--signature text").failure(&["row 1", "not UTF-8"]);
    score("a.jsonl", r#"{"s": 5}"#, "--signature text")
        .failure(&["expected string, got the number"]);
}

#[test]
fn rows_become_examples_with_the_parsers_types() {
    let (scratch, flags) = (Scratch::new(), "--signature examples");
    let input = scratch.write("a.csv", "age,city,tags\n30,007,\"[1, 2]\"\n41,,\n");
    let want = "{\"town\":\"007\",\"years\":30.0}\n{\"town\":\"?\",\"years\":41.0}\n";
    assert_eq!(predict(&input, "-", flags).success().stdout, want);
    assert_eq!(predict(&input, "-", "--signature tags").column("sum"), json!([3, 0]));
    let renamed = score("a.jsonl", r#"{"born": 5}"#, "--signature examples --column age=born");
    assert_has(&renamed.stderr, &["'tags', 'city' have no column"]);
    assert_eq!(renamed.column("years"), json!([5.0]));
    score("a.csv", "city\nOslo\n", flags).failure(&["feature 'age' has no column"]);
}

#[test]
fn records_pass_through_to_a_parser() {
    let scratch = Scratch::new();
    let rows = "{\"id\": 1, \"age\": 2.5, \"x\": 0}\n{\"id\": 2, \"age\": 3, \"x\": 0}";
    let records = scratch.path("a.tfrecord");
    predict(&scratch.write("a.jsonl", rows), &records, "--signature column --keep id,age")
        .success();
    // The second record's age is an integer, which the model's own parser refuses.
    let run = predict(&records, "-", "--signature examples --keep id")
        .failure(&["row 2", "ParseExampleV2"]);
    assert_eq!(run.stdout, "{\"id\":1,\"town\":\"?\",\"years\":2.5}\n");
}

#[test]
fn a_bare_graph_takes_its_placeholders() {
    let scratch = Scratch::new();
    let graph =
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'y' op: 'Neg' input: 'x' }";
    let (graph, input) = (scratch.write("graph.pbtxt", graph), scratch.write("a.csv", "x\n1\n2\n"));
    let run = tench(&["predict", &graph, &input, "-o", "-", "--fetch", "y"]);
    assert_eq!(run.column("y"), json!([-1.0, -2.0]));
    tench(&["predict", GRAPH, &input, "-o", "-"]).failure(&["--fetch"]);
}
