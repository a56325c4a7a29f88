//! Rows, batches, and signatures that take none.

use serde_json::{Value, json};

use super::score;
use crate::{DIGITS, Scratch, assert_has, root, tench};

/// One output for rows of `x`, which must be the same at every batch size.
#[track_caller]
fn answers(signature: &str, xs: Value, output: &str) -> Value {
    let rows =
        String::from_iter(xs.as_array().unwrap().iter().map(|x| format!("{{\"x\": {x}}}\n")));
    let run =
        |size| score("a.jsonl", &rows, &format!("--signature {signature} --batch-size {size}"));
    let answers = run(100).column(output);
    assert_eq!(run(1).column(output), answers);
    assert_eq!(run(3).column(output), answers);
    answers
}

#[test]
fn one_value_fits_with_or_without_its_list() {
    assert_eq!(answers("column", json!([1, [2]]), "twice"), json!([[2.0], [4.0]]));
    assert_eq!(answers("scale", json!([1, [2]]), "product"), json!([10.0, 20.0]));
    score("a.jsonl", r#"{"x": [1, 2]}"#, "--signature scale").failure(&["got [2]", "--unbatched"]);
    let whole = score("a.jsonl", r#"{"x": [1, 2]}"#, "--signature scale --unbatched");
    assert_eq!(whole.column("product"), json!([[10.0, 20.0]]));
}

#[test]
fn an_image_is_nested_or_flat() {
    let pixels = std::fs::read_to_string(root().join("examples/digits/seven.csv")).unwrap();
    let lines = Vec::from_iter(pixels.lines());
    let (scratch, flat, nested) = (Scratch::new(), lines.join(","), lines.join("],["));
    let input =
        scratch.write("a.jsonl", format!("{{\"image\": [{flat}]}}\n{{\"image\": [[{nested}]]}}"));
    assert_eq!(tench(&["predict", DIGITS, &input, "-o", "-"]).column("digit"), json!([7, 7]));
    let input = scratch.write("a.jsonl", format!("{{\"image\": [[{flat}], [{flat}]]}}"));
    tench(&["predict", DIGITS, &input, "-o", "-"]).failure(&["expected shape [8, 8]", "[2, 64]"]);
}

#[test]
fn rows_of_varying_length_are_not_padded() {
    let twice = answers("lengths", json!([[1], [2], [1, 2], [], [3, 4], [5, 6]]), "twice");
    assert_eq!(twice, json!([[2.0], [4.0], [2.0, 4.0], [], [6.0, 8.0], [10.0, 12.0]]));
}

#[test]
fn a_fixed_batch_takes_any_number_of_rows() {
    assert_eq!(
        answers("fixed", json!([1, 2, 3, 4, 5]), "twice"),
        json!([2.0, 4.0, 6.0, 8.0, 10.0])
    );
    assert_eq!(answers("fixed", json!([[1, 2, 3, 4]]), "twice"), json!([[2.0, 4.0, 6.0, 8.0]]));
}

#[test]
fn a_model_that_cannot_batch_goes_row_by_row() {
    assert_eq!(answers("total", json!([1, [2, 3], 4, 5]), "total"), json!([1.0, 5.0, 4.0, 5.0]));
    assert_eq!(answers("single", json!([1, 2, 3, 4]), "twice"), json!([2.0, 4.0, 6.0, 8.0]));
    assert_eq!(answers("share", json!([1, 3, 4, 8]), "share"), json!([1.0, 1.0, 1.0, 1.0]));
    let run = score("a.csv", "x\n1\n3\n", "--signature share");
    assert_has(&run.stderr, &["note: output 'share' depends on the other rows"]);
}

#[test]
fn a_sparse_output_of_one_value_is_still_a_list() {
    let table = "age,tags\n1,5\n1,\"[6, 7]\"\n";
    let run = score("a.csv", table, "--signature sparse --batch-size 1");
    assert_eq!(run.column("tags.values"), json!([[5], [6, 7]]));
}

#[test]
fn a_last_row_is_not_lost_to_a_model_that_needs_two() {
    let run = score("a.jsonl", "[1, 2]\n[3, 4]\n[5, 6]", "--signature squeezed --batch-size 2");
    assert_eq!(run.column("sum"), json!([3.0, 7.0, 11.0]));
}
