use tench::Code;
use tench_protocol::messages::{
    ClassificationResponse, MultiInferenceResponse, RegressionResponse,
};
use tench_protocol::{Options, Request, Response, Verb};

use crate::{assert_fails, message, post, served, served_with};

pub const INPUT: &str = "input { example_list_with_context {
    context { features { feature { key: 'bias' value { float_list { value: 10 } } } } }
    examples { features { feature { key: 'x' value { float_list { value: 1 } } } } }
} }";

pub fn task(signature: &str, method: &str) -> String {
    format!(
        "tasks {{ model_spec {{ name: 'served' signature_name: '{signature}' }} method_name: 'tensorflow/serving/{method}' }}"
    )
}

fn spec(signature: &str) -> String {
    format!("model_spec {{ name: 'served' version {{ value: 7 }} signature_name: '{signature}' }}")
}

#[test]
fn rest_joins_the_context_to_each_example() {
    let served = served();
    let body = |name| {
        format!(
            r#"{{"examples": [{{"x": 1.0, "label": "a", "n": [1, true], "none": []}}, {{"x": [2e0], "label": {{"b64": "/w=="}}}}],
                "context": {{"bias": 0.5}}, "signature_name": "{name}"}}"#
        )
    };
    assert_eq!(
        post(&served, Verb::Regress, body("regress")).unwrap(),
        r#"{"results": [1.5, 2.5]}"#
    );
    assert_eq!(
        post(&served, Verb::Classify, body("classify")).unwrap(),
        r#"{"results": [[["a", 1.5]], [[{"b64": "/w=="}, 2.5]]]}"#
    );
    assert_eq!(
        post(&served, Verb::Classify, body("scores")).unwrap(),
        r#"{"results": [[["", 1.5]], [["", 2.5]]]}"#
    );
}

#[test]
fn bad_examples_are_named() {
    let served = served();
    for (rest, phrase) in [
        (r#""instances": [1]"#, "'examples' is missing"),
        (r#""examples": []"#, "Input is empty"),
        (r#""examples": {}"#, "is not a list"),
        (r#""examples": [1]"#, "example 0: 1 at offset"),
        (r#""examples": [{}], "context": []"#, "context: a list"),
        (r#""examples": [{}, {"x": null}]"#, "example 1: feature 'x': null"),
        (r#""examples": [{"x": [[1.0]]}]"#, "feature 'x': a list"),
        (r#""examples": [{"x": [1.5, 2]}]"#, "write floats as 1.0"),
        (r#""examples": [{"x": 9223372036854775808}]"#, "out of range for int64"),
        (r#""examples": [{"x": 1}]"#, "x"),
    ] {
        let body = format!(r#"{{"signature_name": "regress", {rest}}}"#);
        assert_fails(post(&served, Verb::Regress, body), Code::InvalidArgument, phrase);
    }
}

#[test]
fn the_signature_must_suit_the_method() {
    let checking = served_with(Options { checks_method_names: true, ..Options::default() });
    for (interface, verb, name, phrase) in [
        (&served(), Verb::Regress, "absent", "not found"),
        (&served(), Verb::Regress, "", "'serving_default' goes from 'x' to 'y'"),
        (&served(), Verb::Regress, "classify", "to 'outputs'"),
        (&served(), Verb::Classify, "regress", "'classes', 'scores' or both"),
        (
            &served(),
            Verb::Regress,
            "misshapen",
            "must be float32[2] or float32[2, 1], got float32[1]",
        ),
        (&checking, Verb::Classify, "scores", "method_name 'tensorflow/serving/predict'"),
    ] {
        let body = format!(r#"{{"signature_name": "{name}", "examples": [{{}}, {{}}]}}"#);
        assert_fails(post(interface, verb, body), Code::InvalidArgument, phrase);
    }
}

#[test]
fn grpc_classifies_regresses_and_does_both() {
    let served = served();
    let (classes, values) =
        ("classifications { classes { label: 'none' score: 11 } }", "regressions { value: 11 }");
    let (classify, regress) = (spec("classify"), spec("regress"));

    let expected: ClassificationResponse = message(&format!("{classify} result {{ {classes} }}"));
    assert!(
        served.run(&Request::Classify(message(&format!("{classify} {INPUT}"))))
            == Ok(Response::Classify(expected))
    );
    let expected: RegressionResponse = message(&format!("{regress} result {{ {values} }}"));
    assert!(
        served.run(&Request::Regress(message(&format!("{regress} {INPUT}"))))
            == Ok(Response::Regress(expected))
    );

    let both = [&task("regress", "regress"), &task("classify", "classify"), INPUT].join(" ");
    let expected: MultiInferenceResponse = message(&format!(
        "results {{ {regress} regression_result {{ {values} }} }} results {{ {classify} classification_result {{ {classes} }} }}"
    ));
    assert!(
        served.run(&Request::MultiInference(message(&both)))
            == Ok(Response::MultiInference(expected))
    );
}

#[test]
fn bad_tasks_have_tf_servings_codes() {
    let good = task("regress", "regress");
    for (tasks, code, phrase) in [
        (String::new(), Code::InvalidArgument, "no tasks"),
        ("tasks {}".to_owned(), Code::InvalidArgument, "names no model"),
        (good.repeat(2), Code::InvalidArgument, "duplicate"),
        (good.clone() + &good.replace("served", "other"), Code::InvalidArgument, "one model"),
        (task("absent", "regress"), Code::InvalidArgument, "not found"),
        (task("regress", "predict"), Code::Unimplemented, "method_name"),
        (good.clone(), Code::InvalidArgument, "Input is empty"),
    ] {
        assert_fails(served().run(&Request::MultiInference(message(&tasks))), code, phrase);
    }
}

#[test]
fn copies_of_the_context_are_bounded() {
    let (text, examples) = ("a".repeat(100_000), ["{}"; 2_000].join(","));
    let body = format!(
        r#"{{"signature_name": "regress", "context": {{"a": "{text}"}}, "examples": [{examples}]}}"#
    );
    assert_fails(post(&served(), Verb::Regress, body), Code::ResourceExhausted, "128 MiB");
}
