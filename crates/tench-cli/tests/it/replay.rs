use std::path::Path;

use tench_formats::{RecordReader, write_record};
use tench_protocol::{Interface, LoggedCall, LoggedRequest, Options, Request, Verb};
use tench_tensor::Tensor;

use crate::{COUNTER, GRAPH, Scratch, assert_has, root, tench};

type Named = Vec<(String, Tensor)>;

fn scalars(values: &[(&str, f32)]) -> Named {
    values.iter().map(|&(name, value)| (name.to_owned(), Tensor::scalar(value))).collect()
}

fn request(signature: &str, inputs: Named, filter: &[&str]) -> LoggedRequest {
    let output_filter = filter.iter().map(|&name| name.to_owned()).collect();
    LoggedRequest { signature: signature.to_owned(), inputs, output_filter }
}

fn add(amount: f32) -> LoggedRequest {
    request("add", scalars(&[("amount", amount)]), &["total"])
}

fn total(value: f32) -> Option<Named> {
    Some(scalars(&[("total", value)]))
}

fn log(calls: &[(LoggedRequest, Option<Named>)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (request, response) in calls {
        let record = LoggedCall::new(request).unwrap().encode_with(response.as_deref()).unwrap();
        write_record(&mut bytes, &record).unwrap();
    }
    bytes
}

fn responses(path: &str) -> Vec<Option<Named>> {
    let records = RecordReader::open(Path::new(path)).unwrap();
    records
        .map(|record| LoggedCall::decode(&record.unwrap()).unwrap().response().unwrap())
        .collect()
}

#[test]
fn state_carries_over_and_a_failed_call_does_not_stop_the_rest() {
    let scratch = Scratch::new();
    let calls = [
        (add(1.0), total(99.0)),
        (request("add", vec![("amount".into(), Tensor::scalar(1.0f64))], &[]), total(99.0)),
        (request("add", scalars(&[("amount", 1.0)]), &["absent"]), None),
        (request("", scalars(&[("amount", 1.0)]), &[]), None),
        (request("add", scalars(&[("amount", 2.0)]), &[]), None),
    ];
    let (log, out) = (scratch.write("log", log(&calls)), scratch.path("out"));
    let outcome = tench(&["replay", COUNTER, &log, "--output", &out]);
    assert_eq!(outcome.status, Some(1));
    let errors = [
        "call 1: INVALID_ARGUMENT",
        "call 2: INVALID_ARGUMENT",
        "call 3: NOT_FOUND",
        "serving_default",
    ];
    assert_has(&outcome.stderr, &errors);
    let last = Some(scalars(&[("amount", 2.0), ("total", 3.0)]));
    assert_eq!(responses(&out), [total(1.0), None, None, None, last]);
}

#[test]
fn a_bare_graph_answers_under_the_names_of_its_fetches() {
    let scratch = Scratch::new();
    let call = request("", scalars(&[("x:0", 1.0), ("y", 2.0)]), &["sum:0", "x", "x"]);
    let (log, out) = (scratch.write("log", log(&[(call, None)])), scratch.path("out"));
    assert_eq!(tench(&["replay", GRAPH, &log, "--output", &out]).success().stderr, "");
    assert_eq!(responses(&out), [Some(scalars(&[("sum:0", 3.0), ("x", 1.0)]))]);
}

#[test]
fn without_output_the_responses_are_compared() {
    let scratch = Scratch::new();
    let near = [(add(1.0), total(1.001)), (add(1.0), None), (add(f32::NAN), total(f32::NAN))];
    let outcome = tench(&["replay", COUNTER, &scratch.write("near", log(&near))]).success();
    assert_has(&outcome.stdout, &["3 calls: 2 match, 0 differ, 0 failed, 1 answered with no"]);

    let far = [
        (add(1.0), total(1.002)),
        (add(1.0), total(f32::INFINITY)),
        (add(1.0), Some(vec![("total".into(), Tensor::scalar(3.0f64))])),
        (add(1.0), Some(scalars(&[("sum", 4.0)]))),
    ];
    let outcome = tench(&["replay", COUNTER, &scratch.write("far", log(&far))]);
    let expected = "\
call 0: total: 1 of 1 values differ; at [] got 1.0, logged 1.002
call 1: total: 1 of 1 values differ; at [] got 2.0, logged inf
call 2: total: got float32[], logged float64[]
call 3: sum: the log has this output, and the model does not
call 3: total: the log lacks this output
4 calls: 0 match, 4 differ, 0 failed
";
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(1), expected));
}

#[test]
fn a_log_that_is_cut_short_keeps_the_whole_calls() {
    let scratch = Scratch::new();
    let bytes = log(&[(add(1.0), None), (add(1.0), None)]);
    let (log, out) = (scratch.write("log", &bytes[..bytes.len() - 5]), scratch.path("out"));
    tench(&["replay", COUNTER, &log, "--output", &out]).failure(&["DATA_LOSS", &log]);
    assert_eq!(responses(&out), [total(1.0)]);
}

#[test]
fn nothing_is_replaced_when_nothing_ran() {
    let scratch = Scratch::new();
    let log = scratch.write("log", log(&[(add(1.0), total(5.0))]));
    let (junk, out) =
        (scratch.write("junk", "this is not a TFRecord file"), scratch.write("out", "old"));
    tench(&["replay", "no/model", &log, "--output", &out]).failure(&["NOT_FOUND"]);
    tench(&["replay", COUNTER, &junk, "--output", &out]).failure(&["DATA_LOSS", &junk]);
    assert_eq!(tench(&["replay", COUNTER, &log, "--output", &log]).status, Some(2));
    assert_eq!(std::fs::read_to_string(out).unwrap(), "old");
    assert_eq!((responses(&log), scratch.file_count()), (vec![total(5.0)], 3));
}

#[test]
fn what_an_output_filter_leaves_out_does_not_run() {
    let scratch = Scratch::new();
    let filtered = |filter| (request("add", scalars(&[("amount", 5.0)]), filter), None);
    let calls = [filtered(&["amount"]), filtered(&["total", "total"]), (add(1.0), None)];
    let (log, out) = (scratch.write("log", log(&calls)), scratch.path("out"));
    let outcome = tench(&["replay", COUNTER, &log, "--output", &out]);
    assert_has(&outcome.stderr, &["call 1: INVALID_ARGUMENT", "'total' is asked for twice"]);
    assert_eq!(responses(&out), [Some(scalars(&[("amount", 5.0)])), None, total(1.0)]);
}

#[test]
fn a_lower_precision_adds_the_largest_error() {
    let scratch = Scratch::new();
    let logged = |name| tench(&["replay", COUNTER, name, "--precision", "int8"]).stdout;
    let (log_of_one, out) = (scratch.write("one", log(&[(add(1.0), None)])), scratch.path("out"));
    tench(&["replay", COUNTER, &log_of_one, "--output", &out]);
    let right = responses(&out)[0].as_ref().unwrap()[0].1.as_slice::<f32>().unwrap()[0];
    let wrong = scratch.write("wrong", log(&[(add(1.0), total(right * 2.0))]));
    assert_has(&logged(&wrong), &["1 differ", "largest error with int8 weights: 5.0e-1"]);
    assert_has(&logged(&out), &["1 match", "largest error with int8 weights: 0.0e0"]);
}

#[test]
fn a_servers_log_has_every_kind_of_call_and_those_that_it_refused() {
    const SERVED: &str = "crates/tench-protocol/tests/data/served";
    let model = tench::Model::load(root().join(SERVED)).unwrap();
    let server = Interface::new(model, "served", 1, Options::default()).unwrap();
    let request = |verb, signature: &str, x: &str| {
        let body = format!(r#"{{"signature_name": "{signature}", "examples": [{{"x": {x}}}]}}"#);
        let (call, reply) = server.decode_json(verb, body.as_bytes()).unwrap();
        server.as_message(&call, &reply).unwrap().0
    };
    let record = |request: &Request, answered: &Request| {
        let mut bytes = Vec::new();
        let record = server.log_record(request, server.run(answered).ok().as_ref(), 1.0);
        write_record(&mut bytes, &record).unwrap();
        bytes
    };
    let tasks = b"input { example_list { examples {
            features { feature { key: 'x' value { float_list { value: 1 } } } } } } }
        tasks { model_spec { name: 'served' signature_name: 'regress' }
            method_name: 'tensorflow/serving/regress' }";
    let requests = [
        request(Verb::Classify, "classify", "1.0"),
        request(Verb::Classify, "classify", "2.0"),
        request(Verb::Regress, "regress", "1.0"),
        request(Verb::Regress, "regress", "true"),
        Request::MultiInference(tench_formats::text::parse(tasks).unwrap()),
    ];
    let scratch = Scratch::new();
    let log = scratch.write("log", requests.each_ref().map(|it| record(it, it)).concat());
    let out = scratch.path("out");
    tench(&["replay", SERVED, &log, "--output", &out]).success();
    assert_eq!(responses(&out), responses(&log));
    let outcome = tench(&["replay", SERVED, &log]).success();
    assert_has(&outcome.stdout, &["5 calls: 4 match, 0 differ, 0 failed, 1 refused as by"]);

    let wrong = [record(&requests[0], &requests[1]), record(&requests[3], &requests[2])];
    let outcome = tench(&["replay", SERVED, &scratch.write("wrong", wrong.concat())]);
    let differs = "call 0: scores: 1 of 1 values differ; at [0, 0] got 1.0, logged 2.0";
    assert_has(&outcome.stdout, &[differs, "1 differ, 1 failed"]);
    assert_eq!(outcome.status, Some(1));
}
