//! The bodies of REST requests. An input starts with a byte that picks the model and the verb.

use std::sync::LazyLock;

use tench::{DType, Model};
use tench_formats::DataType;
use tench_protocol::{Interface, Options, Verb};

const SERVED: &[u8] =
    include_bytes!("../../../crates/tench-protocol/tests/data/served/saved_model.pbtxt");

/// A SavedModel, and a bare graph with a placeholder for each dtype.
static INTERFACES: LazyLock<[Interface; 2]> = LazyLock::new(|| {
    let placeholder = |&dtype: &DType| {
        let attr = format!("key: 'dtype' value {{ type: {} }}", DataType::from(dtype).enum_name());
        format!("node {{ name: '{dtype}' op: 'Placeholder' attr {{ {attr} }} }}")
    };
    let graph = String::from_iter(DType::ALL.iter().map(placeholder));
    [SERVED, graph.as_bytes()].map(|text| {
        Interface::new(Model::from_bytes(text).unwrap(), "m", 1, Options::default()).unwrap()
    })
});

/// What decodes must make the same call again from the message that a log would hold.
pub fn post(input: &[u8]) {
    let Some((&choice, body)) = input.split_first() else { return };
    let interface = &INTERFACES[usize::from(choice % 4 == 3)];
    let verb =
        [Verb::Predict, Verb::Classify, Verb::Regress, Verb::Predict][usize::from(choice % 4)];
    let Ok((call, reply)) = interface.decode_json(verb, body) else { return };
    let (request, _) = interface.as_message(&call, &reply).unwrap();
    assert!(interface.prepare(&request).unwrap().0[0].inputs == call.inputs);
    if let Ok(outputs) = call.run() {
        let mut out = Vec::new();
        let written = interface.encode_json(&reply, &outputs, &mut out);
        assert!(written.is_ok() != out.is_empty() && str::from_utf8(&out).is_ok());
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let examples = r#""context": {"bias": 1e0}, "examples": [{"x": [1.5], "label": {"b64": "YQ=="}, "n": [1, true]}]"#;
    let mut seeds = vec![
        (0, r#""instances": [[1, -2.5e3], [NaN, -Infinity]], "other": {"a": [null]}"#.to_owned()),
        (
            0,
            r#""inputs": {"x": [], "scale": 0.12345678901234567}, "signature_name": "scaled""#
                .into(),
        ),
        (
            0,
            r#""signature_name": "pair", "instances": [{"ids": [1], "words": "\ud83d\ude00\n"}]"#
                .into(),
        ),
        (0, r#""signature_name": "constant", "instances": [{}]"#.into()),
        (1, format!(r#""signature_name": "classify", {examples}"#)),
        (2, format!(r#""signature_name": "regress", {examples}"#)),
    ];
    for dtype in DType::ALL {
        for value in ["[[127], [-1]]", "[true]", r#"{"real": 1.5, "imag": 2}"#, r#"["a"]"#] {
            seeds.push((
                3,
                format!(r#""inputs": {{"{dtype}": {value}}}, "output_filter": ["{dtype}"]"#),
            ));
        }
    }
    let seed = |(choice, members)| [vec![choice], format!("{{{members}}}").into_bytes()].concat();
    seeds.into_iter().map(seed).collect()
}
