//! Rows that do not parse, and rows that the model refuses.

use serde_json::{Value, json};

use super::{data, lines, predict, read, score};
use crate::{Outcome, Scratch, assert_has};

/// The run, and the rows that it set aside.
fn set_aside(name: &str, contents: impl AsRef<[u8]>, flags: &str) -> (Outcome, Vec<Value>) {
    let scratch = Scratch::new();
    let bad = scratch.path("bad.jsonl");
    let run = score(name, contents, &format!("{flags} --bad-rows {bad}")).success();
    (run, lines(&read(&bad)))
}

fn all(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

const PICKS: &str = "id,n\n\"a\n\",0\nb,7\nc,1\nd,x\n\ne,2,2\nf,2\n\"g\"g,1\nh,-1\ni,0\n";

#[test]
fn the_first_bad_row_stops_the_run_and_leaves_the_old_output() {
    let scratch = Scratch::new();
    let (input, output) = (scratch.write("a.csv", PICKS), scratch.write("out.csv", "old"));
    predict(&input, &output, "--signature pick").failure(&["a.csv: row 2 (line 4): ", "picked"]);
    assert_eq!((read(&output), scratch.file_count()), ("old".to_owned(), 2));
}

#[test]
fn bad_rows_are_set_aside_with_their_numbers_and_text() {
    for size in [1, 2, 100] {
        let (run, bad) =
            set_aside("a.csv", PICKS, &format!("--signature pick --keep id --batch-size {size}"));
        assert_eq!(all(&bad, "row"), json!([2, 4, 5, 7, 8]));
        assert_eq!(all(&bad, "line"), json!([4, 6, 8, 10, 11]));
        assert_eq!(all(&bad, "text"), json!(["b,7", "d,x", "e,2,2", "\"g\"g,1", "h,-1"]));
        assert_has(&bad[2].to_string(), &["a.csv", "expected 2 cells"]);
        assert_has(&run.stderr, &["warning: set aside", "scored 4 rows", "set aside 5 bad rows"]);
        assert_eq!(all(&lines(&run.stdout), "id"), json!(["a\n", "c", "f", "i"]));
        assert_eq!(run.column("picked"), json!([10.0, 20.0, 30.0, 10.0]));
    }
}

#[test]
fn each_kind_of_bad_line_fails_alone() {
    let deep = "[".repeat(100_000);
    let (nested, unused) = (format!("{{\"x\": {deep}"), format!("{{\"y\": {deep}"));
    let faults = [
        (r#"{"x": [1, 2"#, "the end of the line"),
        (r#"{"x": [1, 2, 3]} 4"#, "expected the end"),
        (r#"{"x": [[1], 2, 3]}"#, "a list is followed"),
        (r#"{"x": [[1], [2, 3]]}"#, "ragged"),
        (r#"{"x": [1, 2, 3], "x": [1, 2, 3]}"#, "twice"),
        (r#"{"x": [1, null, 3]}"#, "at [1]: the value is null"),
        (r#"{"x": [1, 2, "3"]}"#, "got the string"),
        (r#"{"x": [1, 2, 3, 4, 5, 6]}"#, "expected shape [3]"),
        (r#"{"y": 1}"#, "no such column"),
        (&nested, "more than 64 deep"),
        (&unused, "more than 64 deep"),
    ];
    let rows = String::from_iter(faults.map(|(line, _)| format!("{line}\n{{\"x\": [1, 2, 3]}}\n")));
    let (run, bad) = set_aside("a.jsonl", rows, "");
    assert_eq!(run.column("sum"), json!(vec![6.0; faults.len()]));
    for (at, (line, cause)) in faults.into_iter().enumerate() {
        assert_eq!((&bad[at]["row"], &bad[at]["text"]), (&json!(2 * at + 1), &json!(line)));
        assert_has(bad[at]["error"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn a_row_past_the_limit_fails_alone() {
    let rows = format!("\"{}\"\n\"b\"", "a".repeat(64 << 20));
    let (run, bad) = set_aside("a.jsonl", rows, "--signature text");
    assert_has(bad[0]["error"].as_str().unwrap(), &["over the limit of 64 MiB"]);
    assert_eq!(run.column("same"), json!(["b"]));
}

#[test]
fn null_and_short_parquet_lists_are_bad() {
    let (_, bad) = set_aside("a.parquet", std::fs::read(data("types.parquet")).unwrap(), "");
    assert_eq!(all(&bad, "row"), json!([3, 4, 5]));
    assert_eq!(all(&bad, "text"), json!([r#"{"x":null}"#, r#"{"x":[1,null,3]}"#, r#"{"x":[]}"#]));
}

#[test]
fn a_record_that_is_damaged_or_no_example_fails_alone() {
    let scratch = Scratch::new();
    let path = scratch.path("a.tfrecord");
    predict(&data("plain.parquet"), &path, "--keep x").success();
    let mut records = std::fs::read(&path).unwrap();
    records[20] ^= 1;
    tench_formats::write_record(&mut records, b"\xff").unwrap();
    let (run, bad) = set_aside("a.tfrecord", records, "");
    assert_eq!((all(&bad, "row"), lines(&run.stdout).len()), (json!([1, 41]), 39));
    assert_has(&all(&bad, "error").to_string(), &["checksum", "not a tf.Example"]);
    assert_eq!(bad[1]["text"], json!({"b64": "/w=="}));
}

#[test]
fn a_signature_with_side_effects_runs_each_row_once() {
    // The last row's count of calls tells. The refused row's own call may have counted or not.
    let (run, bad) = set_aside("a.csv", "n\n0\n0\n0\n9\n0\n", "--signature counted");
    assert_eq!(all(&bad, "row"), json!([4]));
    let counted = run.column("counted");
    assert!(
        [14.0, 15.0].iter().any(|last| counted == json!([11.0, 12.0, 13.0, last])),
        "{counted}"
    );
}

#[test]
fn a_failure_that_is_no_rows_stops_the_run() {
    let scratch = Scratch::new();
    let aside = format!("--bad-rows {}", scratch.path("bad"));
    score("a.csv", "x\n1\n2\n", &format!("--signature broken {aside}")).failure(&["unset"]);
    score("a.csv", "n\n8\n9\n", &format!("--signature pick {aside}"))
        .failure(&["every row is bad", "row 1"]);
    score("a.csv", PICKS, &format!("--signature pick {aside} --max-bad-rows 2"))
        .failure(&["--max-bad-rows 2", "row 5"]);
    assert_eq!(scratch.file_count(), 0);
}
