use tench_tensor::DType::{self, *};
use tench_values::convert;
use tench_values::files::json::parse;

use crate::check;

#[test]
fn arrays_convert_only_where_no_value_is_lost() {
    let cases: &[(&str, DType, DType, Result<&str, &str>)] = &[
        ("[0.1, NaN, -Infinity]", F64, F32, Ok(r#"[0.1, "NaN", "-Infinity"]"#)),
        ("[1, 1e39]", F64, F32, Err("float32, got float64: at [1]: 1e39 is out of range")),
        ("[70000]", I32, F16, Err("70000 is out of range for float16")),
        ("[-2147483648, 2147483647]", I64, I32, Ok("[-2147483648, 2147483647]")),
        ("[[0], [2147483648]]", I64, I32, Err("at [1, 0]: 2147483648 is out of range")),
        ("[-1]", I32, I64, Ok("[-1]")),
        ("[-1]", I8, U64, Err("-1 is out of range for uint64")),
        ("[18446744073709551615]", U64, I64, Err("18446744073709551615 is out of range")),
        ("[255]", U8, F32, Ok("[255.0]")),
        ("[3, -4]", F32, I8, Ok("[3, -4]")),
        ("[1.5]", F64, I32, Err("1.5 is not a whole number")),
        ("NaN", F32, I32, Err("NaN is not a whole number")),
        ("Infinity", F32, I64, Err("inf is not a whole number")),
        ("1e17", F64, I64, Err("too large to be exact")),
        ("[0, 1]", I64, Bool, Ok("[false, true]")),
        ("[2]", I64, Bool, Err("2 is out of range for bool")),
        ("[true]", Bool, BF16, Ok("[1.0]")),
        ("2", F32, C64, Ok(r#"{"real": 2.0, "imag": 0.0}"#)),
        ("2", C64, F32, Err("expected float32, got complex64")),
        (r#"["1"]"#, String, F32, Err("expected float32, got string")),
        ("[1]", I32, String, Err("expected string, got int32")),
        ("[[], []]", F64, String, Ok("[[], []]")),
    ];
    for &(text, from, to, expected) in cases {
        let converted = convert(parse(text, Some(from)).unwrap(), to);
        assert!(converted.iter().all(|tensor| tensor.dtype() == to));
        check((text, from, to), converted, expected);
    }
}
