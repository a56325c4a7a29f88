use serde_json::{Value, json};

use crate::{COUNTER, DIGITS, GRAPH, assert_has, tench};

fn field(items: &Value, name: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

#[test]
fn a_saved_model_shows_tags_signatures_and_variables() {
    let signature = "\
signature serving_default
  input  image       float32[?, 8, 8]
  output confidence  float32[?]
  output digit       int64[?]
";
    let text = tench(&["inspect", DIGITS]).success().stdout;
    assert_has(
        &text,
        &["tags: serve", signature, "6 variables with 9930 values", "every op is supported"],
    );

    let model = tench(&["inspect", DIGITS, "--json"]).json();
    let image = json!({"name": "image", "dtype": "float32", "shape": [null, 8, 8]});
    assert_eq!(model["signatures"][0]["inputs"], json!([image]));
    assert_eq!((&model["tags"], &model["unsupported_ops"]), (&json!(["serve"]), &json!([])));
}

#[test]
fn unsupported_ops_are_listed_all_at_once() {
    let text = tench(&["inspect", COUNTER]).success().stdout;
    assert_has(
        &text,
        &["it needs CustomDecode, CustomEncode", "CustomEncode: 1 node, such as 'first'"],
    );

    let model = tench(&["inspect", COUNTER, "--json"]).json();
    assert_eq!(field(&model["unsupported_ops"], "op"), json!(["CustomDecode", "CustomEncode"]));
    assert_eq!(model["signatures"][0]["error"], Value::Null);
    assert_has(model["signatures"][1]["error"].as_str().unwrap(), &["UNIMPLEMENTED"]);
}

#[test]
fn a_bare_graph_gets_suggestions() {
    let model = tench(&["inspect", GRAPH, "--json"]).json();
    assert_eq!(field(&model["suggested_inputs"], "name"), json!(["x:0", "y:0", "ids:0", "text:0"]));
    assert_eq!(
        field(&model["suggested_outputs"], "name"),
        json!(["sum:0", "same_ids:0", "same_text:0"])
    );
    assert_has(&tench(&["inspect", GRAPH]).success().stdout, &["--fetch", "output sum:0"]);
}
