use bytes::Bytes;
use tench::{Code, DType};
use tench_formats::proto;
use tench_protocol::messages::{LogMetadata, PredictionLog};
use tench_protocol::{Interface, LoggedCall, LoggedRequest, Request, Response, Verb};
use tench_tensor::Tensor;

use crate::examples::{INPUT, task};
use crate::{assert_fails, echo, message, served};

/// Logs a call, and checks that running the record gives what it holds.
fn assert_replays(interface: &Interface, request: &Request, response: &Response) -> PredictionLog {
    let record = Bytes::from(interface.log_record(request, Some(response), 0.25));
    let call = LoggedCall::decode(&record).unwrap();
    let logged = call.response().unwrap().unwrap();
    assert!(!logged.is_empty() && !call.has_failed());
    assert_eq!(call.answer(interface).unwrap().tensors().unwrap(), logged);
    interface.warm_up(&record).unwrap();
    proto::decode(&record).unwrap()
}

fn log_of(interface: &Interface, verb: Verb, body: &str) -> PredictionLog {
    let (call, reply) = interface.decode_json(verb, body.as_bytes()).unwrap();
    let (request, reply) = interface.as_message(&call, &reply).unwrap();
    assert_replays(interface, &request, &interface.respond(&reply, &[call.run().unwrap()]).unwrap())
}

#[test]
fn rest_calls_are_logged_as_their_messages() {
    let served = served();
    let log = log_of(&served, Verb::Predict, r#"{"signature_name": "scaled", "instances": [1]}"#);
    let metadata = log.log_metadata.unwrap();
    let expected = "model_spec { name: 'served' version { value: 7 } signature_name: 'scaled' }
        sampling_config { sampling_rate: 0.25 } saved_model_tags: 'serve'";
    assert!(metadata.timestamp_secs > 0 && log.predict_log.is_some());
    assert!(LogMetadata { timestamp_secs: 0, ..metadata } == message(expected));

    let filtered = r#"{"signature_name": "pair", "inputs": {"ids": 1, "words": "a"}, "output_filter": ["ids"]}"#;
    log_of(&served, Verb::Predict, filtered);
    log_of(&echo(DType::U8), Verb::Predict, r#"{"inputs": [1]}"#);
    let body = |name| {
        format!(
            r#"{{"signature_name": "{name}", "context": {{"bias": 1.0}}, "examples": [{{"x": 2.0}}]}}"#
        )
    };
    assert!(log_of(&served, Verb::Classify, &body("classify")).classify_log.is_some());
    assert!(log_of(&served, Verb::Regress, &body("regress")).regress_log.is_some());
}

#[test]
fn a_multi_inference_is_logged_whole() {
    let served = served();
    let tasks = [&task("regress", "regress"), &task("classify", "classify"), INPUT].join(" ");
    let request = Request::MultiInference(message(&tasks));
    let response = served.run(&request).unwrap();
    assert!(assert_replays(&served, &request, &response).multi_inference_log.is_some());
    let names = Vec::from_iter(response.tensors().unwrap().into_iter().map(|(name, _)| name));
    assert_eq!(names, ["task 0 outputs", "task 1 classes", "task 1 scores"]);
}

#[test]
fn a_failed_request_has_no_response() {
    let record = served().log_record(&Request::Predict(message("")), None, 1.0).into();
    let call = LoggedCall::decode(&record).unwrap();
    assert!(call.has_failed() && call.response() == Ok(None));
    assert_fails(served().warm_up(&record), Code::InvalidArgument, "'x'");
}

#[test]
fn a_logged_call_round_trips() {
    let bytes = Tensor::from_strings(&[1], [b"\xff"].into_iter().collect()).unwrap();
    let request = LoggedRequest {
        signature: "predict".into(),
        inputs: vec![("x".into(), Tensor::scalar(2.5_f32)), ("s".into(), bytes)],
        output_filter: vec!["y".into()],
    };
    let outputs = vec![("y".to_owned(), Tensor::scalar(true))];
    for response in [None, Some(Vec::new()), Some(outputs)] {
        let record = LoggedCall::new(&request).unwrap().encode_with(response.as_deref()).unwrap();
        let call = LoggedCall::decode(&record.into()).unwrap();
        assert_eq!(
            (call.request().unwrap(), call.response().unwrap()),
            (request.clone(), response)
        );
        assert!(!call.has_failed());
    }
}

#[test]
fn other_records_are_named() {
    let log = PredictionLog { session_run_log: Some(Bytes::new()), ..Default::default() };
    assert_fails(LoggedCall::decode(&proto::encode(&log)), Code::Unimplemented, "session_run_log");
    assert_fails(LoggedCall::decode(&Bytes::new()), Code::InvalidArgument, "not a PredictionLog");
    assert_fails(LoggedCall::decode(&Bytes::from("junk")), Code::DataLoss, "PredictionLog");
}
