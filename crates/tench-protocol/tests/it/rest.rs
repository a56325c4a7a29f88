use tench::{Code, DType, Error};
use tench_protocol::{Interface, Verb, error_json, http_status};

use crate::{assert_fails, echo, graph, post, served};

#[track_caller]
fn check(interface: &Interface, cases: &[(&str, &str)]) {
    for (body, expected) in cases {
        assert_eq!(post(interface, Verb::Predict, body).as_deref(), Ok(*expected), "{body}");
    }
}

#[track_caller]
fn refuse(interface: &Interface, cases: &[(&str, &str)]) {
    for (body, phrase) in cases {
        assert_fails(post(interface, Verb::Predict, body), Code::InvalidArgument, phrase);
    }
}

#[test]
fn one_input_comes_in_rows_or_columns_with_or_without_its_name() {
    let (rows, columns) =
        (r#"{"predictions": [[-1.0, 2.5], [-3.0, -4.0]]}"#, r#"{"outputs": [[-1.0, 2.5]]}"#);
    check(
        &served(),
        &[
            (r#"{"instances": [[1, -2.5], [3, 4e0]]}"#, rows),
            (
                r#"{"instances": [{"x": [1, -2.5]}, {"\u0078": [3, 4]}], "signature_name": ""}"#,
                rows,
            ),
            (r#"{"inputs": [[1, -2.5]]}"#, columns),
            (
                r#"{"id": {"a": [null, {}, []], "b": "]"}, "inputs": {"x": [[1, -2.5]], "more": 1}}"#,
                columns,
            ),
            ("\u{feff} {\r\n\t\"inputs\" : [ [ 1 , -2.5 ] ] }\n\0", columns),
            (r#"{"inputs": 3}"#, r#"{"outputs": -3.0}"#),
            (
                r#"{"inputs": [NaN, Infinity, -Inf, 1e39]}"#,
                r#"{"outputs": [NaN, -Infinity, Infinity, -Infinity]}"#,
            ),
        ],
    );
}

#[test]
fn several_outputs_have_names_and_binary_ones_are_base64() {
    check(
        &served(),
        &[
            (
                r#"{"signature_name": "pair", "instances": [{"ids": [1], "words": "a"}, {"words": {"b64": "/w=="}, "ids": [2]}]}"#,
                r#"{"predictions": [{"ids": [1], "words": "a", "words_bytes": {"b64": "YQ=="}}, {"ids": [2], "words": {"b64": "/w=="}, "words_bytes": {"b64": "/w=="}}]}"#,
            ),
            (
                r#"{"inputs": {"ids": [1, 2], "words": ""}, "signature_name": "pair"}"#,
                r#"{"outputs": {"ids": [1, 2], "words": "", "words_bytes": {"b64": ""}}}"#,
            ),
            (
                r#"{"inputs": {"ids": 1, "words": ""}, "signature_name": "pair", "output_filter": ["ids"]}"#,
                r#"{"outputs": 1}"#,
            ),
        ],
    );
}

#[test]
fn a_signature_named_last_counts_even_if_the_default_would_take_the_values() {
    check(
        &served(),
        &[(
            r#"{"instances": [[2, 4]], "signature_name": "scaled"}"#,
            r#"{"predictions": [[1.0, 2.0]]}"#,
        )],
    );
}

#[test]
fn an_input_with_a_default_may_be_left_out_but_not_misspelled() {
    let served = served();
    check(
        &served,
        &[
            (r#"{"signature_name": "scaled", "inputs": {"x": [4]}}"#, r#"{"outputs": [2.0]}"#),
            (
                r#"{"signature_name": "scaled", "inputs": {"x": [4], "scale": 3}}"#,
                r#"{"outputs": [12.0]}"#,
            ),
            (
                r#"{"signature_name": "scaled", "instances": [{"x": 4}, {"x": 2}]}"#,
                r#"{"predictions": [2.0, 1.0]}"#,
            ),
        ],
    );
    refuse(
        &served,
        &[
            (
                r#"{"signature_name": "scaled", "inputs": {"x": [4], "scael": 3}}"#,
                "no input 'scael'",
            ),
            (
                r#"{"signature_name": "scaled", "instances": [{"x": 4}, {"x": 2, "scale": 1}]}"#,
                "instance 1: input 'scale'",
            ),
        ],
    );
}

#[test]
fn a_signature_with_no_inputs_takes_any_way_of_sending_none() {
    let served = served();
    for (rest, key) in [
        ("", "outputs"),
        (r#", "inputs": {}"#, "outputs"),
        (r#", "inputs": []"#, "outputs"),
        (r#", "inputs": null"#, "outputs"),
        (r#", "instances": []"#, "predictions"),
        (r#", "instances": [{}]"#, "predictions"),
    ] {
        check(
            &served,
            &[(
                &format!(r#"{{"signature_name": "constant"{rest}}}"#),
                &format!(r#"{{"{key}": 42}}"#),
            )],
        );
    }
    refuse(&served, &[(r#"{"signature_name": "constant", "inputs": [1]}"#, "there are no inputs")]);
}

#[test]
fn an_empty_list_takes_its_inner_axes_from_the_signature() {
    let (call, _) = served().decode_json(Verb::Predict, br#"{"inputs": []}"#).unwrap();
    assert_eq!(call.inputs[0].as_ref().unwrap().shape(), [0, 2]);
    check(
        &served(),
        &[
            (r#"{"inputs": {"x": []}}"#, r#"{"outputs": []}"#),
            (r#"{"instances": [[], []]}"#, r#"{"predictions": [[], []]}"#),
        ],
    );
}

#[test]
fn sparse_and_ragged_tensors_go_by_their_components() {
    check(
        &served(),
        &[(
            r#"{"signature_name": "sparse", "inputs": {"s.indices": [[0]], "s.values": [1], "s.dense_shape": [5]}}"#,
            r#"{"outputs": {"r.row_splits_0": [5], "r.values": [-1.0]}}"#,
        )],
    );
}

#[test]
fn outputs_without_common_rows_need_the_column_form() {
    let served = served();
    let scalar =
        r#"{"signature_name": "scores", "instances": [{"b64": "Cg8KDQoBeBIIEgYKBAAAgD8="}]}"#;
    refuse(&served, &[(scalar, "output 'other' is a scalar")]);
    let (call, reply) = served.decode_json(Verb::Predict, scalar.as_bytes()).unwrap();
    let (mut outputs, mut out) = (call.run().unwrap(), Vec::new());
    outputs[0] = tench::Tensor::new(&[2], &[1, 2]).unwrap();
    assert_fails(
        served.encode_json(&reply, &outputs, &mut out),
        Code::InvalidArgument,
        "inconsistent batch size",
    );
    assert!(out.is_empty());
}

#[test]
fn every_dtype_goes_in_and_out() {
    for (dtype, values) in [
        (DType::Bool, "[true, false]"),
        (DType::I8, "[-128, 127]"),
        (DType::I16, "[-32768, 32767]"),
        (DType::I32, "[-2147483648, 2147483647]"),
        (DType::I64, "[-9223372036854775808, 9223372036854775807]"),
        (DType::U8, "[0, 255]"),
        (DType::U16, "[0, 65535]"),
        (DType::U32, "[0, 4294967295]"),
        (DType::U64, "[0, 18446744073709551615]"),
        (DType::F16, "[65504.0, -0.5, NaN]"),
        (DType::BF16, "[256.0, -Infinity]"),
        (DType::F32, "[0.1, -0.0, 1e-45, 3.4028235e+38]"),
        (DType::F64, "[0.30000000000000004, 5e-324]"),
        (DType::C64, r#"[{"real": 1.0, "imag": -2.0}]"#),
        (DType::C128, r#"[{"real": 0.1, "imag": NaN}]"#),
        (DType::String, r#"["", "é😀\n\"\\\u0000", {"b64": "/wA="}]"#),
    ] {
        let interface = echo(dtype);
        let body = format!(r#"{{"inputs": {{"x": {values}}}}}"#);
        check(&interface, &[(&body, &format!(r#"{{"outputs": {values}}}"#))]);
    }
}

#[test]
fn values_have_other_spellings() {
    check(
        &echo(DType::String),
        &[
            (r#"{"inputs": "\ud83d\ude00\u00e9\/\b"}"#, r#"{"outputs": "😀é/\b"}"#),
            (r#"{"inputs": {"b64": "YWI"}}"#, r#"{"outputs": "ab"}"#),
            (
                r#"{"instances": [{"b64": "YW\nI=\n"}, {"b64": "_-8="}]}"#,
                r#"{"predictions": ["ab", {"b64": "/+8="}]}"#,
            ),
        ],
    );
    let latin1 = post(&echo(DType::String), Verb::Predict, b"{\"inputs\": \"\xe9\"}");
    assert_eq!(latin1.unwrap(), r#"{"outputs": {"b64": "6Q=="}}"#);
    check(
        &echo(DType::C64),
        &[(
            r#"{"inputs": [2, {"imag": 1, "real": 3}]}"#,
            r#"{"outputs": [{"real": 2.0, "imag": 0.0}, {"real": 3.0, "imag": 1.0}]}"#,
        )],
    );
    // Just past a tie, which rounding to float32 first would land on.
    check(
        &echo(DType::F16),
        &[(r#"{"inputs": [2049.00001, 2049]}"#, r#"{"outputs": [2050.0, 2048.0]}"#)],
    );
}

#[test]
fn a_value_that_does_not_fit_its_dtype_is_refused() {
    for (dtype, value, phrase) in [
        (DType::U8, "256", "256 at offset 12 is out of range for uint8"),
        (DType::U8, "-1", "out of range"),
        (DType::I8, "-129", "out of range"),
        (DType::I32, "2147483648", "out of range"),
        (DType::I64, "9223372036854775808", "out of range"),
        (DType::U64, "18446744073709551616", "out of range"),
        (DType::U64, &"9".repeat(50), "out of range"),
        (DType::F32, "1e999", "out of range"),
        (DType::F64, "-1e999", "out of range"),
        (DType::I32, "1.0", "not of expected type: int32"),
        (DType::I64, "NaN", "not of expected type"),
        (DType::Bool, "1", "not of expected type: bool"),
        (DType::F32, r#""1""#, "not of expected type: float"),
        (DType::F32, "null", "null at offset 12"),
        (DType::F32, r#"{"b64": ""}"#, "an object"),
        (DType::String, "1", "not of expected type: string"),
        (DType::String, r#"{"b64": "!"}"#, "valid base64"),
        (DType::String, r#"{"b64": "", "more": 1}"#, "no other key"),
        (DType::C64, r#"{"real": 1, "real": 1}"#, "imag"),
    ] {
        refuse(&echo(dtype), &[(&format!(r#"{{"inputs": [{value}]}}"#), phrase)]);
    }
}

#[test]
fn bad_requests_say_what_is_wrong() {
    refuse(
        &served(),
        &[
            ("", "JSON Parse error: The document is empty"),
            ("instances = [1]", "JSON Parse error at offset 0"),
            ("[[1, 2]]", "a list at offset 0 is not a request"),
            ("{}", "Missing 'inputs' or 'instances' key"),
            (r#"{"inputs": [1]} {"inputs": [2]}"#, "expected the end of the body"),
            (r#"{"inputs": [1,]}"#, "JSON Parse error at offset 14"),
            (r#"{"inputs": [1],}"#, "expected a key"),
            (r#"{"inputs": [01]}"#, "JSON Parse error"),
            (r#"{"inputs": [1.]}"#, "JSON Parse error"),
            (r#"{"inputs": [1 2]}"#, "expected ',' or ']'"),
            (r#"{"inputs": [1], "a": "\ud800"}"#, "escape"),
            ("{\"inputs\": [1], \"a\": \"\n\"}", "closing quote"),
            (r#"{"inputs": [1], "instances": [1]}"#, "only one of"),
            (
                r#"{"signature_name": 5, "inputs": [1]}"#,
                "'signature_name' key must be a string value",
            ),
            (r#"{"signature_name": "", "signature_name": "pair"}"#, "given twice"),
            (r#"{"signature_name": "absent", "inputs": [1]}"#, "signature 'absent' not found"),
            (r#"{"inputs": [1], "output_filter": ["z"]}"#, "no output 'z'"),
            (r#"{"inputs": [1], "output_filter": "y"}"#, "list of names"),
            (r#"{"instances": []}"#, "'instances' is empty"),
            (r#"{"instances": {"x": [1]}}"#, "is not a list"),
            (r#"{"instances": [[1, 2], [3]]}"#, "has length 1, and the first on axis 1 has 2"),
            (r#"{"instances": [[[1]], []]}"#, "has length 0, and the first on axis 1 has 1"),
            (r#"{"instances": [[1], 2]}"#, "2 at offset 20 is not a list"),
            (r#"{"instances": [1, [2]]}"#, "nested too deep"),
            (r#"{"instances": [{"x": [1]}, [2]]}"#, "instance 1: a list"),
            (
                r#"{"instances": [{"x": [1]}, {"x": [[1]]}]}"#,
                "shape [1, 1], and in the first instance [1]",
            ),
            (r#"{"instances": [{"x": 1}, {}]}"#, "instance 1: input 'x': it is missing"),
            (r#"{"instances": [{"x": 1, "x": 2}]}"#, "given twice"),
            (r#"{"instances": [{"x": 1, "z": 2}]}"#, "no input 'z'; the inputs are 'x'"),
            (r#"{"inputs": {"x": 1, "x": 2}}"#, "given twice"),
            (r#"{"inputs": {}}"#, "input 'x' (float32[?, 2]) is missing"),
            (r#"{"signature_name": "pair", "instances": [1]}"#, "the keys 'ids', 'words'"),
        ],
    );
}

#[test]
fn nesting_is_bounded_wherever_it_is() {
    let deep = "[".repeat(500_000);
    for key in ["instances", "inputs", "other"] {
        refuse(&served(), &[(&format!(r#"{{"{key}": {deep}"#), "over the limit nesting")]);
    }
    refuse(&served(), &[(&r#"{"a": "#.repeat(500_000), "over the limit nesting")]);
}

#[test]
fn long_names_are_not_echoed_and_their_number_is_bounded() {
    let (long, many) = (format!("{:?}", "é".repeat(100_000)), vec![r#""y""#; 70_000]);
    for interface in [served(), echo(DType::F32)] {
        for body in [
            format!(r#"{{"instances": [{{{long}: 1}}]}}"#),
            format!(r#"{{"inputs": 1, "output_filter": [{long}]}}"#),
        ] {
            assert!(post(&interface, Verb::Predict, body).unwrap_err().message().len() < 300);
        }
    }
    refuse(
        &echo(DType::F32),
        &[
            (&format!(r#"{{"output_filter": [{}]}}"#, many.join(",")), "more than 65536 names"),
            (&format!(r#"{{"inputs": {{{}: 1}}}}"#, many.join(": 1,")), "more than 65536 inputs"),
        ],
    );
}

#[test]
fn a_bare_graph_is_fed_and_fetched_by_tensor_names() {
    let interface = graph(
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_INT32 } } }
         node { name: 'minus' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_INT32 } } }
         node { name: 'y' op: 'Square' input: 'minus' attr { key: 'T' value { type: DT_INT32 } } }",
    );
    check(
        &interface,
        &[
            (r#"{"instances": [3]}"#, r#"{"predictions": [9]}"#),
            (r#"{"instances": [{"minus:0": 4}]}"#, r#"{"predictions": [16]}"#),
            (
                r#"{"inputs": {"x": 3}, "output_filter": ["y:0", "minus"]}"#,
                r#"{"outputs": {"y:0": 9, "minus": -3}}"#,
            ),
        ],
    );
    refuse(&interface, &[(r#"{"inputs": {"z": 3}}"#, "no node 'z'")]);
}

#[test]
fn errors_have_tf_servings_shape_and_statuses() {
    assert_eq!(
        error_json(&Error::new(Code::NotFound, "no \"a\"\n")),
        b"{\"error\": \"no \\\"a\\\"\\n\"}\n"
    );
    let statuses = Vec::from_iter(Code::ALL.iter().map(|&code| http_status(code)));
    assert_eq!(
        statuses,
        [499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401]
    );
}
