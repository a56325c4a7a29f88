use tench::{Code, DType, Result};
use tench_formats::DataType;
use tench_protocol::messages::{PredictRequest, PredictResponse, TensorProto};
use tench_protocol::{Interface, Options, Request, Response, decode_request};

use crate::{assert_fails, echo, message, served, served_with};

const X: &str =
    "inputs { key: 'x' value { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 3 } }";

fn predict(interface: &Interface, request: &str) -> Result<PredictResponse> {
    match interface.run(&Request::Predict(message(request)))? {
        Response::Predict(response) => Ok(response),
        _ => panic!("not a prediction"),
    }
}

#[test]
fn a_response_names_the_version_and_lists_its_values() {
    let expected = |values| {
        message::<PredictResponse>(&format!(
            "model_spec {{ name: 'served' version {{ value: 7 }} signature_name: 'serving_default' }}
             outputs {{ key: 'y' value {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 2 }} }} {values} }} }}"
        ))
    };
    let request = format!("model_spec {{ name: 'served' version_label: 'stable' }} {X}");
    assert!(predict(&served(), &request).unwrap() == expected("float_val: [-3, -3]"));
    let packing = served_with(Options { tensor_content: true, ..Options::default() });
    assert!(
        predict(&packing, X).unwrap() == expected(r"tensor_content: '\0\0\100\300\0\0\100\300'")
    );
}

#[test]
fn each_dtype_has_its_own_list() {
    for (dtype, values) in [
        (DType::Bool, "bool_val: true"),
        (DType::I8, "int_val: -3"),
        (DType::U16, "int_val: 65535"),
        (DType::I32, "int_val: -3"),
        (DType::I64, "int64_val: -3"),
        (DType::U32, "uint32_val: 4294967295"),
        (DType::U64, "uint64_val: 18446744073709551615"),
        (DType::F16, "half_val: 48128"),
        (DType::BF16, "half_val: 16256"),
        (DType::F64, "double_val: 0.1"),
        (DType::C64, "scomplex_val: [1, 2]"),
        (DType::C128, "dcomplex_val: [1, 2]"),
        (DType::String, r"string_val: '\377'"),
    ] {
        let tensor =
            format!("dtype: {} tensor_shape {{}} {values}", DataType::from(dtype).enum_name());
        let request = format!("inputs {{ key: 'x:0' value {{ {tensor} }} }} output_filter: 'y'");
        let response = predict(&echo(dtype), &request).unwrap();
        assert!(response.outputs[0].value == Some(message::<TensorProto>(&tensor)), "{dtype}");
    }
}

#[test]
fn a_filter_chooses_outputs_and_defaults_fill_in_inputs() {
    let names = |request: &str| {
        let outputs = predict(&served(), request).unwrap().outputs;
        Vec::from_iter(outputs.into_iter().map(|entry| entry.key))
    };
    let pair = "model_spec { signature_name: 'pair' }
        inputs { key: 'words' value { dtype: DT_STRING } } inputs { key: 'ids' value { dtype: DT_INT64 } }";
    assert_eq!(names(pair), ["ids", "words", "words_bytes"]);
    assert_eq!(names(&format!("{pair} output_filter: ['words', 'ids']")), ["ids", "words"]);
    assert_eq!(names("model_spec { signature_name: 'constant' }"), ["answer"]);
    let scaled =
        predict(&served(), &format!("model_spec {{ signature_name: 'scaled' }} {X}")).unwrap();
    assert_eq!(scaled.outputs[0].value.as_ref().unwrap().float_val, [1.5, 1.5]);
}

#[test]
fn bad_requests_have_tf_servings_codes() {
    let served = served();
    let missing = predict(&served, "model_spec { signature_name: 'absent' }");
    assert_fails(missing, Code::FailedPrecondition, "signature 'absent' not found");
    for (request, phrase) in [
        ("", "input 'x' (float32[?, 2]) is missing"),
        (&format!("{X} inputs {{ key: 'z' }}"), "no input 'z'"),
        (&format!("{X} output_filter: 'z'"), "no output 'z'"),
        (&format!("{X} output_filter: ['y', 'y']"), "twice"),
        ("inputs { key: 'x' }", "no tensor"),
        ("inputs { key: 'x' value {} }", "dtype is not set"),
        ("inputs { key: 'x' value { dtype: DT_DOUBLE } }", "must be float32[?, 2], got float64"),
        ("inputs { key: 'x' value { dtype: DT_FLOAT tensor_content: 'abc' } }", "needs 4 bytes"),
        (
            "inputs { key: 'x' value { dtype: DT_FLOAT tensor_shape { dim { size: -1 } } } }",
            "size -1",
        ),
    ] {
        assert_fails(
            served.prepare(&Request::Predict(message(request))),
            Code::InvalidArgument,
            phrase,
        );
    }
    assert_fails(
        Request::Predict(message("")).model_spec(),
        Code::InvalidArgument,
        "Missing ModelSpec",
    );
}

#[test]
fn a_huge_shape_with_few_values_is_refused() {
    for (dtype, values) in
        [(DType::F32, "float_val: 1"), (DType::F32, ""), (DType::String, "string_val: 'a'")]
    {
        let name = DataType::from(dtype).enum_name();
        let tensor = format!("dtype: {name} tensor_shape {{ dim {{ size: 40000000 }} }} {values}");
        let refused = predict(&echo(dtype), &format!("inputs {{ key: 'x' value {{ {tensor} }} }}"));
        assert_fails(refused, Code::ResourceExhausted, "over the limit of 128 MiB");
    }
}

#[test]
fn method_names_are_checked_only_on_request() {
    let checking = served_with(Options { checks_method_names: true, ..Options::default() });
    assert!(predict(&checking, X).is_ok());
    let custom = predict(&checking, "model_spec { signature_name: 'constant' }");
    assert_fails(custom, Code::Internal, "method_name 'custom'");
}

#[test]
fn a_flood_of_empty_entries_is_refused_before_it_is_decoded() {
    let decode = |bytes: Vec<u8>| decode_request::<PredictRequest>(bytes.into());
    assert_eq!(decode(b"\x12\x00".repeat(3)).unwrap().inputs.len(), 3);
    assert_fails(
        decode(b"\x12\x00".repeat(70_000)),
        Code::InvalidArgument,
        "more than 65536 fields",
    );
    assert_fails(decode(b"\x12\x05".into()), Code::InvalidArgument, "not a valid message");
}
