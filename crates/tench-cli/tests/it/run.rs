use serde_json::{Value, json};

use crate::{COUNTER, DIGITS, GRAPH, SEVEN, Scratch, assert_has, command, root, tench};

#[test]
fn the_example_gives_tensorflows_answers_on_every_path() {
    let answers = std::fs::read(root().join("examples/digits/answers.json")).unwrap();
    let answers: Value = serde_json::from_slice(&answers).unwrap();
    for isa in tench::Isa::supported() {
        for drawing in ["seven.csv", "four.csv"] {
            let input = format!("image=examples/digits/{drawing}");
            let mut run = command(&["run", DIGITS, "--input", &input, "--json", "--threads", "2"]);
            let output = run.env("TENCH_ISA", isa.to_string()).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stderr), "");
            let (got, want): (Value, _) =
                (serde_json::from_slice(&output.stdout).unwrap(), &answers[drawing]);
            assert_eq!(got["digit"], json!([want["digit"]]));
            let error =
                got["confidence"][0].as_f64().unwrap() - want["confidence"].as_f64().unwrap();
            assert!(error.abs() < 1e-5, "{isa}: {got}");
        }
    }
}

fn summary_of(ids: &str) -> String {
    tench(&["run", GRAPH, "--input", &format!("ids={ids}"), "--fetch", "same_ids"]).success().stdout
}

#[test]
fn small_tensors_are_shown_whole() {
    assert_eq!(summary_of("5"), "same_ids: int32[] = 5\n");
    assert_eq!(summary_of("[[], []]"), "same_ids: int32[2, 0]\n");
    assert_eq!(summary_of("[[1, 2]]"), "same_ids: int32[1, 2] = [[1, 2]]\n");
    assert_eq!(
        summary_of("[[1, -20], [300, 4]]"),
        "same_ids: int32[2, 2]\n  [0]    1  -20\n  [1]  300    4\n"
    );
}

#[test]
fn large_tensors_are_abridged_with_statistics() {
    let rows: Vec<Vec<i32>> = (0..20).map(|row| (20 * row..20 * row + 20).collect()).collect();
    let expected = "\
same_ids: int32[20, 20]
  [0]     0    1    2  ...   17   18   19
  [1]    20   21   22  ...   37   38   39
  [2]    40   41   42  ...   57   58   59
  ...
  [17]  340  341  342  ...  357  358  359
  [18]  360  361  362  ...  377  378  379
  [19]  380  381  382  ...  397  398  399
  min 0 at [0, 0], max 399 at [19, 19], mean 199.5
";
    assert_eq!(summary_of(&format!("{rows:?}")), expected);
}

#[test]
fn json_stays_valid_for_any_value() {
    let inputs = ["x=[NaN, 1]", "y=Infinity", r#"text=["\"\n", {"b64": "/w=="}]"#];
    let line = [&["run", GRAPH, "--fetch", "sum:0,same_text", "--json", "--input"], &inputs[..]];
    let expected = json!({"sum:0": ["NaN", "Infinity"], "same_text": ["\"\n", {"b64": "/w=="}]});
    assert_eq!(tench(&line.concat()).json(), expected);
}

#[test]
fn saved_outputs_can_be_fed_back() {
    let scratch = Scratch::new();
    let saved = scratch.write("out.npz", "an older file");
    let add = ["run", GRAPH, "--fetch", "sum", "--input", "y=1", "--input"];
    tench(&[&add[..], &["x=[1, 2]", "--output", &saved]].concat()).success();
    let again = tench(&[&add[..], &[&format!("x={saved}[sum]"), "--json"]].concat());
    assert_eq!(again.json(), json!({"sum": [3.0, 4.0]}));
    assert_eq!(scratch.file_count(), 1);
}

#[test]
fn a_failed_call_leaves_the_output_file_alone() {
    let scratch = Scratch::new();
    let saved = scratch.write("out.npz", "an older file");
    let line =
        ["run", GRAPH, "--fetch", "sum", "--input", "x=[1, 2]", "y=[1, 2, 3]", "--output", &saved];
    tench(&line).failure(&["INVALID_ARGUMENT", "sum"]);
    assert_eq!(std::fs::read_to_string(saved).unwrap(), "an older file");
    assert_eq!(scratch.file_count(), 1);
}

#[test]
fn a_declared_dimension_is_a_hint() {
    let outcome =
        tench(&["run", GRAPH, "--fetch", "sum", "--input", "x=[1, 2, 3]", "y=1", "--json"]);
    assert_has(&outcome.stderr, &["warning: ", "x", "[2]", "[3]"]);
    assert_eq!(outcome.json(), json!({"sum": [2.0, 3.0, 4.0]}));
}

#[test]
fn a_signature_runs_beside_one_that_cannot() {
    let outcome = tench(&["run", "--input", "amount=2", COUNTER, "--signature", "add", "--json"]);
    assert_eq!(outcome.json(), json!({"amount": 2.0, "total": 2.0}));
}

#[test]
fn a_wrong_call_names_its_cause() {
    let cases: &[(&[&str], &[&str])] = &[
        (&[DIGITS, "--input", "img=1"], &["INVALID_ARGUMENT", "img", "image"]),
        (&[DIGITS], &["INVALID_ARGUMENT", "image"]),
        (&[DIGITS, "--input", SEVEN, SEVEN], &["given twice"]),
        (
            &[DIGITS, "--input", r#"image=["a"]"#],
            &["INVALID_ARGUMENT", "image", "float32", "string"],
        ),
        (&[DIGITS, "--input", "image=[[1, 2, 3]]"], &["INVALID_ARGUMENT", "[?, 8, 8]", "[1, 3]"]),
        (&[DIGITS, "--input", "image=absent.npy"], &["NOT_FOUND", "absent.npy"]),
        (&[COUNTER], &["NOT_FOUND", "serving_default", "add", "custom"]),
        (
            &[COUNTER, "--signature", "custom", "--input", "amount=1"],
            &["UNIMPLEMENTED", "CustomEncode"],
        ),
        (&[GRAPH], &["INVALID_ARGUMENT", "--fetch"]),
        (&[GRAPH, "--fetch", "summ"], &["summ"]),
        (&[GRAPH, "--fetch", "same_ids", "--input", "ids=[3000000000]"], &["3000000000", "int32"]),
    ];
    for (line, parts) in cases {
        assert_eq!(tench(&[&["run"], *line].concat()).failure(parts).stdout, "");
    }
}

#[test]
fn saves_the_state_after_the_call() {
    let scratch = crate::Scratch::new();
    let saved = scratch.path("saved");
    for (model, expected) in [(crate::STATEFUL, [2.0, 3.0]), (&saved, [3.0, 4.0])] {
        tench(&["run", model, "--signature", "add", "--input", "x=[1,1]", "--save", &saved])
            .success();
        let read = tench(&["run", &saved, "--signature", "read", "--json"]).json();
        assert_eq!(read["y"], serde_json::json!(expected));
    }
}

#[test]
fn both_copies_of_a_keras_weight_are_saved() {
    let scratch = crate::Scratch::new();
    let saved = scratch.path("saved");
    tench(&["run", "crates/tench-graph/tests/fixtures/twice", "--save", &saved]).success();
    // Copies that differed would be listed as two variables.
    let variables = tench(&["inspect", &saved, "--json"]).json()["variables"].take();
    assert_eq!(variables.as_array().unwrap().len(), 1);
    assert_eq!(tench(&["run", &saved, "--json"]).json()["y"], 3);
}
