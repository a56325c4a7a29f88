use tench_tensor::DType::{self, *};
use tench_values::files::{json::parse, read};

use crate::{check, read_saved, target, to_json};

#[test]
fn literals() {
    let cases: &[(&str, DType, Result<&str, &str>)] = &[
        (" [[1, 2.5],\r\n [-0, 1e-3,]] ", F32, Ok("[[1.0, 2.5], [-0.0, 0.001]]")),
        ("9007199254740993", I64, Ok("9007199254740993")),
        ("9007199254740993.0", I64, Err("too large to be exact")),
        ("[12.0, 1e2]", I32, Ok("[12, 100]")),
        ("[[1, 2], [3]]", F32, Err("the item at [1] has length 1, and the lists before it have 2")),
        ("[[1], 2]", F32, Err("the item at [1] is 2")),
        ("[1, [2]]", F32, Err("the item at [1] is a list")),
        ("[[], [[]]]", F32, Err("ragged")),
        ("[[], [1]]", F32, Err("ragged")),
        ("[[], 1]", F32, Err("ragged")),
        ("[[1, 0.5]]", I32, Err("at [0, 1]: 0.5 is not a whole number")),
        ("[1e999]", F64, Err("1e999 is out of range")),
        (r#"["1.5"]"#, F32, Err(r#"expected float32, got the string "1.5""#)),
        ("[1]", String, Err("expected string, got the number 1")),
        ("[1,\n null]", F32, Err("line 2, column 2: null is not a value")),
        ("[1 2]", F32, Err(r#"expected a comma or ], got "2""#)),
        ("[1, 2", F32, Err("got the end")),
        ("[,]", F32, Err(r#"got ",""#)),
        ("[1] [2]", F32, Err("expected the end")),
        (r#"["abc]"#, String, Err("not closed")),
        (r#"{"x": [1]}"#, F32, Err(r#"an object with the key "x""#)),
        (r#"{"b64": "?"}"#, String, Err("bad base64")),
        (r#"["a.npz[b]", "c.csv"]"#, String, Ok(r#"["a.npz[b]", "c.csv"]"#)),
        ("hello", String, Err(r#"write JSON as 'x=["text"]'"#)),
        ("Cargo.toml", F32, Err("a file must be .npy")),
        ("absent.npy", F32, Err("NOT_FOUND: absent.npy")),
        ("a.npy[b]", F32, Err("only .npz and .csv files take a [key]")),
    ];
    for &(text, dtype, expected) in cases {
        check(text, read(text, &target(dtype), &mut vec![]), expected);
    }
}

#[test]
fn what_is_written_is_read_back() {
    for (text, dtype) in [
        (r#"["NaN", "Infinity", "-Infinity", 1e-45, 3.4028235e38]"#, F32),
        ("[0.30000000000000004]", F64),
        (r#"["NaN", "\"\\\n\u0000é", {"b64": "/wA="}]"#, String),
        (r#"[{"real": 1.0, "imag": "NaN"}]"#, C128),
        ("[[true], [false]]", Bool),
    ] {
        assert_eq!(to_json(&parse(text, Some(dtype)).unwrap()), text);
    }
}

#[test]
fn without_a_dtype_the_values_choose_it() {
    for (text, dtype, json) in [
        ("[1, 2]", I32, "[1, 2]"),
        ("[1, 4294967296]", I64, "[1, 4294967296]"),
        ("[1, 2.5, 3]", F32, "[1.0, 2.5, 3.0]"),
        ("true", Bool, "true"),
        (r#""a""#, String, r#""a""#),
        ("[]", F32, "[]"),
    ] {
        let tensor = parse(text, None).unwrap();
        assert_eq!((tensor.dtype(), to_json(&tensor).as_str()), (dtype, json));
    }
}

#[test]
fn nesting_is_limited() {
    assert_eq!(parse(&("[".repeat(64) + &"]".repeat(64)), None).unwrap().rank(), 64);
    check("deep", parse(&"[".repeat(1_000_000), None), Err("more than 64 deep"));
}

#[test]
fn encodings() {
    let text = "\u{feff}[\"é\"]\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let cases: &[(&[u8], Result<&str, &str>)] = &[
        (text.as_bytes(), Ok(r#"["é"]"#)),
        (&little, Ok(r#"["é"]"#)),
        (&little[2..], Ok(r#"["é"]"#)),
        (&big, Ok(r#"["é"]"#)),
        (&big[..5], Err("not valid UTF-16")),
        (b"[\n\"\xe9\"]", Err("line 2 is not UTF-8")),
        (b"", Err("the file is empty")),
        (b"PK\x03\x04", Err("workbook")),
    ];
    for &(bytes, expected) in cases {
        check(bytes, read_saved("a.JSON", bytes, &target(String)).0, expected);
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    file.as_file().set_len(2 << 30).unwrap();
    let tensor = read(file.path().to_str().unwrap(), &target(F32), &mut vec![]);
    check("sparse", tensor, Err("over the limit of 1 GiB"));
}
