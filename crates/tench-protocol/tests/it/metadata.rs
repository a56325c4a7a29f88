use serde_json::{Value, json};
use tench::{Code, DType, Error, Model};
use tench_formats::proto::{self, OpaqueSavedModel};
use tench_protocol::messages::{
    GetModelStatusResponse, ModelVersionStatus, SignatureDefMap, State, StatusProto,
};
use tench_protocol::{Interface, Options, status_json};

use crate::{assert_fails, echo, message, served};

fn signatures(interface: &Interface) -> Value {
    let mut response: Value = serde_json::from_slice(&interface.metadata_json().unwrap()).unwrap();
    response["metadata"]["signature_def"]["signature_def"].take()
}

#[test]
fn json_has_every_default_and_int64_as_strings() {
    let response: Value = serde_json::from_slice(&served().metadata_json().unwrap()).unwrap();
    assert_eq!(
        response["model_spec"],
        json!({"name": "served", "signature_name": "", "version": "7"})
    );
    let signatures = signatures(&served());
    let shape = json!({"dim": [{"size": "-1", "name": ""}, {"size": "2", "name": ""}], "unknown_rank": false});
    let expected = json!({
        "inputs": {"x": {"dtype": "DT_FLOAT", "tensor_shape": shape, "name": "x:0"}},
        "outputs": {"y": {"dtype": "DT_FLOAT", "tensor_shape": shape, "name": "y:0"}},
        "method_name": "tensorflow/serving/predict",
        "defaults": {},
    });
    assert_eq!(signatures["serving_default"], expected);
    let default = &signatures["scaled"]["defaults"]["scale"];
    assert_eq!((&default["float_val"], &default["int_val"]), (&json!([0.5]), &json!([])));
    let sparse = &signatures["sparse"]["inputs"]["s"];
    assert_eq!(
        (sparse.get("name"), &sparse["coo_sparse"]["values_tensor_name"]),
        (None, &json!("x:0"))
    );
}

#[test]
fn signatures_keep_the_fields_that_tench_does_not_read() {
    let field = |key: &[u8], value: &[u8]| [key, &[value.len() as u8], value].concat();
    // A ragged tensor's spec, whose state is the tuple (-1,).
    let state = field(b"\x12", &field(b"\xa2\x03", &field(b"\x0a", b"\x60\x01")));
    let composite = field(b"\x2a", &field(b"\x0a", &[b"\x08\x03", &state[..]].concat()));
    let entry = |key, value: &[u8]| [field(b"\x0a", key), field(b"\x12", value)].concat();
    let signature = entry(b"f", &field(b"\x12", &entry(b"r", &composite)));

    let mut saved: OpaqueSavedModel = message(
        "saved_model_schema_version: 1
         meta_graphs { meta_info_def { tags: 'train' } signature_def { key: 'other' } }
         meta_graphs { meta_info_def { tags: 'serve' } graph_def { node { name: 'n' op: 'NoOp' } } }",
    );
    saved.meta_graphs[1].signature_def.push(signature.clone().into());
    let model = Model::from_bytes(&proto::encode(&saved)).unwrap();
    let interface = Interface::new(model, "m", 3, Options::default()).unwrap();

    let response = interface.metadata(&message("metadata_field: 'signature_def'")).unwrap();
    assert!(response.model_spec == Some(message("name: 'm' version { value: 3 }")));
    let any = response.metadata[0].value.as_ref().unwrap();
    assert_eq!(any.type_url, "type.googleapis.com/tensorflow.serving.SignatureDefMap");
    assert_eq!(proto::decode::<SignatureDefMap>(&any.value).unwrap().signature_def, [signature]);
    let expected = json!({
        "type_spec_class": "RAGGED_TENSOR_SPEC",
        "type_state": {"tuple_value": {"values": [{"int64_value": "-1"}]}},
        "type_spec_class_name": "",
        "num_flat_components": 0,
    });
    assert_eq!(
        signatures(&interface)["f"]["outputs"]["r"]["composite_tensor"]["type_spec"],
        expected
    );
}

#[test]
fn a_bare_graph_shows_its_usual_feeds_and_fetches() {
    let signature = &signatures(&echo(DType::U8))["serving_default"];
    assert_eq!(signature["inputs"]["x:0"]["dtype"], "DT_UINT8");
    assert_eq!(signature["outputs"]["y:0"]["tensor_shape"]["unknown_rank"], true);
}

#[test]
fn signatures_are_the_only_metadata() {
    assert_fails(served().metadata(&message("")), Code::InvalidArgument, "is empty");
    assert_fails(served().metadata(&message("metadata_field: 'a'")), Code::InvalidArgument, "'a'");
}

#[test]
fn a_status_is_laid_out_as_tf_serving_does() {
    let version =
        |version, state: State, status| ModelVersionStatus { version, state: state as i32, status };
    let broken = StatusProto::from(&Error::new(Code::DataLoss, "\"cut\" short"));
    let model_version_status =
        vec![version(2, State::End, Some(broken)), version(1, State::Available, None)];
    let text =
        String::from_utf8(status_json(&GetModelStatusResponse { model_version_status })).unwrap();
    assert!(text.contains("\n   \"state\": \"AVAILABLE\",\n"));
    let expected = json!({"model_version_status": [
        {"version": "2", "state": "END", "status": {"error_code": "DATA_LOSS", "error_message": "\"cut\" short"}},
        {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}},
    ]});
    assert_eq!(text.parse::<Value>().unwrap(), expected);
}
